//! Spec files: reading them, telling each spec's kind, and saying where a problem is.

mod definitions;
mod text;
mod variables;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde_json::Value;

pub use text::Text;
pub use variables::Variables;

use super::failure::{Failure, Outcome};
use crate::daemon::DaemonSpec;
use crate::fleet::FleetSpec;
use crate::model::name_in;
use crate::release::ReleaseSpec;
use crate::spec::{self, Input, Problems};
use definitions::DefinitionFiles;

/// Enough for five clusters that each have the most daemons allowed.
const MAX_SPECS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Release,
    Daemon,
    Fleet,
}

impl Kind {
    /// The subcommand that sends a spec of this kind.
    fn command(self) -> &'static str {
        match self {
            Self::Release => "deploy",
            Self::Daemon | Self::Fleet => "apply",
        }
    }
}

/// A spec as it was written.
pub struct Draft {
    /// Its file, and its place there if the file has several.
    pub origin: String,
    pub input: Input,
}

/// A spec that has passed every check that can be made offline.
pub struct Spec {
    pub origin: String,
    pub kind: Kind,
    pub value: Value,
    /// Those that need no account. The stack gives them again when it is sent the spec.
    pub warnings: Vec<String>,
    definition_files: DefinitionFiles,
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
        name_in(&self.cluster)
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

    /// If the API refused this spec, puts the name of its file before each line of the message.
    pub fn add_origin(&self, mut failure: Failure) -> Failure {
        if failure.code.is_some() {
            failure.message = located(&self.origin, &self.definition_files, &failure.message);
        }
        failure
    }
}

/// `-` is standard input.
pub fn read(path: &Path, variables: &Variables) -> Outcome<Vec<Draft>> {
    let text = Text::read(path).map_err(Failure::usage)?;
    let (name, documents) = (&text.name, text.documents().map_err(Failure::usage)?);
    let count = documents.len();
    if count == 0 {
        return Err(Failure::usage(format!("{name}: holds no spec")));
    } else if count > MAX_SPECS {
        let why = format!("{name}: holds {count} specs, and the limit is {MAX_SPECS}");
        return Err(Failure::usage(why));
    }
    let draft = |(number, mut input)| {
        let origin = if count == 1 { name.clone() } else { format!("{name} (spec {number})") };
        let refuse = |why: String| Failure::usage(at(&origin, &why));
        DefinitionFiles::parse_inline(&mut input).map_err(refuse)?;
        variables.apply(&mut input).map_err(refuse)?;
        DefinitionFiles::anchor(&mut input, path.parent().unwrap_or(Path::new("")));
        Ok(Draft { origin, input })
    };
    (1..).zip(documents).map(draft).collect()
}

/// Gives all of the specs, or else the problems of all of them. A spec that is not of one of
/// `kinds` is a problem. `add_flags` may change each release before it is checked, or refuse it.
pub fn check(
    drafts: Vec<Draft>,
    variables: &Variables,
    kinds: &[Kind],
    add_flags: impl Fn(&mut Input) -> Result<(), &'static str>,
) -> Outcome<Vec<Spec>> {
    let (mut specs, mut complaints) = (Vec::new(), Vec::new());
    let mut first_seen = BTreeMap::new();
    for draft in drafts {
        match understand(draft, variables, kinds, &add_flags) {
            Ok(spec) => specs.push(spec),
            Err(complaint) => complaints.push(complaint),
        }
    }
    for spec in &specs {
        let Some(target) = spec.target() else { continue };
        let identity = (target.kind, target.cluster_name().to_owned(), target.name.clone());
        if let Some(first) = first_seen.insert(identity, &spec.origin) {
            complaints.push(format!("{}: {target} is also defined in {first}", spec.origin));
        }
    }
    if complaints.is_empty() { Ok(specs) } else { Err(Failure::usage(complaints.join("\n"))) }
}

fn understand(
    Draft { origin, mut input }: Draft,
    variables: &Variables,
    kinds: &[Kind],
    add_flags: impl Fn(&mut Input) -> Result<(), &'static str>,
) -> Result<Spec, String> {
    let told = take_kind(&mut input)
        .map_err(|why| at(&origin, &Problems::one("Kind", &why).to_string()))?;
    let kind = told.unwrap_or(Kind::Release);
    // A daemon that lacks its `Name` is read as a release, so messages say that this was a guess.
    let guess =
        if told.is_none() && !origin.is_empty() { " (a daemon would have a Name)" } else { "" };
    if !kinds.contains(&kind) {
        return Err(format!(
            "{origin}: is a {kind}{guess}; use gatepost {} for it",
            kind.command()
        ));
    }
    let definition_files = match kind {
        Kind::Release => {
            add_flags(&mut input).map_err(|why| at(&origin, why))?;
            DefinitionFiles::load(&mut input, variables)?
        }
        Kind::Daemon | Kind::Fleet => DefinitionFiles::default(),
    };
    let read = match kind {
        Kind::Release => {
            spec::understand::<ReleaseSpec>(&input).map(|(_, keys)| (keys, Vec::new()))
        }
        Kind::Daemon => spec::understand::<DaemonSpec>(&input).map(|(_, keys)| (keys, Vec::new())),
        Kind::Fleet => spec::understand::<FleetSpec>(&input).map(|(_, keys)| (keys, Vec::new())),
    };
    let (value, warnings) = read.map_err(|problems| {
        let subject = if origin.is_empty() { "this" } else { &origin };
        let problems = located(&origin, &definition_files, &problems.to_string());
        let lacks_a_variable = problems.contains(spec::UNREPLACED);
        let advice = if lacks_a_variable { "\nGive variables with --var or --vars." } else { "" };
        format!("{subject} is not a valid {kind}{guess}\n{problems}{advice}")
    })?;
    Ok(Spec { origin, kind, value, warnings, definition_files })
}

/// Removes the key `Kind`, or else infers the kind from the other keys. `None` if neither tells.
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
        (Kind::Release, &["Services", "Steps", "Images", "Definitions", "Publish"]),
        (Kind::Daemon, &["Name", "Rollout", "Needs", "Where", "Required"]),
        (Kind::Fleet, &["AutoScalingGroup", "LaunchTimeout", "OnLaunchTimeout", "DrainTimeout"]),
        (Kind::Release, &["Image", "Lock", "Version", "After", "LaunchLike"]),
    ];
    let has = |keys: &[&str]| keys.iter().any(|key| input.get(key).is_some());
    Ok(telling.into_iter().find_map(|(kind, keys)| has(keys).then_some(kind)))
}

/// Each line of `problems`, after the file that it is about.
fn located(origin: &str, definitions: &DefinitionFiles, problems: &str) -> String {
    let locate = |line| definitions.locate(line).unwrap_or_else(|| at(origin, line));
    problems.lines().map(locate).collect::<Vec<_>>().join("\n")
}

/// Each line of `problems`, after its origin. A spec that was made from flags has none.
fn at(origin: &str, problems: &str) -> String {
    if origin.is_empty() {
        return problems.to_owned();
    }
    problems.lines().map(|line| format!("{origin}: {line}")).collect::<Vec<_>>().join("\n")
}
