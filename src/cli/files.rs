//! Spec files: reading them, telling each spec's kind, and saying where a problem is.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;

use super::failure::{Failure, Outcome};
use crate::daemon::DaemonSpec;
use crate::fleet::FleetSpec;
use crate::model::printable;
use crate::release::ReleaseSpec;
use crate::spec::yaml::{self, SyntaxError};
use crate::spec::{self, Input, Problems};

/// Room for sixteen specs of the largest size.
const MAX_BYTES: u64 = 1024 * 1024;
/// Twenty daemons in each of five clusters.
const MAX_SPECS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Release,
    Daemon,
    Fleet,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Release => "release",
            Self::Daemon => "daemon",
            Self::Fleet => "fleet",
        })
    }
}

/// A spec as it was written.
pub struct Draft {
    /// Its file, and its place there if the file has several.
    pub origin: String,
    pub input: Input,
}

/// A spec in which no check that needs no account has found a problem.
pub struct Spec {
    pub origin: String,
    pub kind: Kind,
    pub value: Value,
}

/// A daemon or a fleet.
pub struct Target {
    pub kind: Kind,
    pub cluster: String,
    pub name: String,
}

impl Target {
    /// The same whether the cluster was given by name or by ARN.
    pub fn cluster_name(&self) -> &str {
        self.cluster.rsplit('/').next().unwrap_or_default()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} in {}", self.kind, self.name, self.cluster_name())
    }
}

impl Spec {
    pub fn target(&self) -> Option<Target> {
        let key = match self.kind {
            Kind::Release => return None,
            Kind::Daemon => "Name",
            Kind::Fleet => "AutoScalingGroup",
        };
        let (cluster, name) = (self.value["Cluster"].as_str()?, self.value[key].as_str()?);
        Some(Target { kind: self.kind, cluster: cluster.into(), name: name.into() })
    }

    /// Names this spec in what the API said when it refused it.
    pub fn blame(&self, mut failure: Failure) -> Failure {
        if failure.code.is_some() {
            failure.message = at(&self.origin, &failure.message);
        }
        failure
    }
}

/// `-` is standard input.
pub fn read(path: &Path) -> Outcome<Vec<Draft>> {
    let from_stdin = path == Path::new("-");
    let name =
        if from_stdin { "standard input".into() } else { printable(&path.to_string_lossy()) };
    let source: io::Result<Box<dyn Read>> = if from_stdin {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(path).map(|it| Box::new(it) as _)
    };
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        // A word that names no file may be a stray `NAME=value`.
        .map_err(|error| {
            Failure::usage(format!("{}: cannot be read: {error}", spec::before_value(&name)))
        })?;
    parse(&name, &bytes).map_err(Failure::usage)
}

fn parse(name: &str, bytes: &[u8]) -> Result<Vec<Draft>, String> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("{name}: is larger than a file's limit of 1 MiB; a spec's is 64 KiB"));
    }
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    if damaged {
        return Err(format!("{name}: is not UTF-8 text; save it as UTF-8"));
    }
    let documents = yaml::documents(&text).map_err(|SyntaxError { line, column, message }| {
        format!("{name}:{line}:{column}: {message}")
    })?;
    let count = documents.len();
    if count == 0 {
        return Err(format!("{name}: holds no spec"));
    } else if count > MAX_SPECS {
        return Err(format!("{name}: holds {count} specs, and the limit is {MAX_SPECS}"));
    }
    let draft = |(number, input)| Draft {
        origin: if count == 1 { name.to_owned() } else { format!("{name} (spec {number})") },
        input,
    };
    Ok((1..).zip(documents).map(draft).collect())
}

/// All of the specs, or the problems of all. `admit` says why a spec will not do for the command,
/// and may first change it.
pub fn check(
    drafts: Vec<Draft>,
    admit: impl Fn(Kind, &mut Input) -> Result<(), &'static str>,
) -> Outcome<Vec<Spec>> {
    let (mut specs, mut complaints) = (Vec::new(), Vec::new());
    let mut first_seen = BTreeMap::new();
    for draft in drafts {
        match understand(draft, &admit) {
            Ok(spec) => specs.push(spec),
            Err(complaint) => complaints.push(complaint),
        }
    }
    for spec in &specs {
        let Some(target) = spec.target() else { continue };
        let identity = (target.kind, target.cluster_name().to_owned(), target.name.clone());
        if let Some(first) = first_seen.insert(identity, &spec.origin) {
            complaints.push(format!("{}: {target} is in {first} too", spec.origin));
        }
    }
    if complaints.is_empty() { Ok(specs) } else { Err(Failure::usage(complaints.join("\n"))) }
}

fn understand(
    Draft { origin, mut input }: Draft,
    admit: impl Fn(Kind, &mut Input) -> Result<(), &'static str>,
) -> Result<Spec, String> {
    let refuse = |problems: Problems| at(&origin, &problems.to_string());
    let told = take_kind(&mut input).map_err(|why| refuse(Problems::one("Kind", &why)))?;
    let kind = told.unwrap_or(Kind::Release);
    // It may have been meant for a daemon.
    let guess = if told.is_none() && !origin.is_empty() {
        " (it has no Name, as a daemon would)"
    } else {
        ""
    };
    admit(kind, &mut input).map_err(|why| format!("{origin}: is a {kind}{guess}; {why}"))?;
    let value = match kind {
        Kind::Release => spec::understand::<ReleaseSpec>(&input).map(|(_, keys)| keys),
        Kind::Daemon => spec::understand::<DaemonSpec>(&input).map(|(_, keys)| keys),
        Kind::Fleet => spec::understand::<FleetSpec>(&input).map(|(_, keys)| keys),
    };
    let value = value.map_err(|problems| {
        let subject = if origin.is_empty() { "this" } else { &origin };
        format!("{subject} is not a valid {kind}{guess}\n{}", refuse(problems))
    })?;
    Ok(Spec { origin, kind, value })
}

/// `None` if no key tells.
fn take_kind(input: &mut Input) -> Result<Option<Kind>, String> {
    let stated = input.take("Kind");
    if !input.take("Kind").is_absent() {
        return Err("is given twice".into());
    }
    if !stated.is_absent() {
        let word = stated.text().ok_or("must be Release, Daemon or Fleet")?;
        return Ok(Some(match spec::choose(word, &["Release", "Daemon", "Fleet"])? {
            "Daemon" => Kind::Daemon,
            "Fleet" => Kind::Fleet,
            _ => Kind::Release,
        }));
    }
    // Several keys for each, so that a spec that lacks or misspells one is still read as meant.
    let telling: [(Kind, &[&str]); 4] = [
        (Kind::Release, &["Services", "Steps"]),
        (Kind::Daemon, &["Name", "Rollout", "Needs", "Where", "Required"]),
        (Kind::Fleet, &["AutoScalingGroup", "LaunchTimeout", "OnLaunchTimeout", "DrainTimeout"]),
        (Kind::Release, &["Image", "Lock", "Version", "After", "LaunchLike"]),
    ];
    let has = |keys: &[&str]| keys.iter().any(|key| input.get(key).is_some());
    Ok(telling.into_iter().find_map(|(kind, keys)| has(keys).then_some(kind)))
}

/// Each line of `problems`, after its origin. A spec that was made from flags has none.
fn at(origin: &str, problems: &str) -> String {
    if origin.is_empty() {
        return problems.to_owned();
    }
    problems.lines().map(|line| format!("{origin}: {line}")).collect::<Vec<_>>().join("\n")
}
