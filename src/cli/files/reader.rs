//! From a file to its specs.

use std::collections::BTreeMap;
use std::path::Path;

use super::definitions;
use super::gaps::{Gaps, Typed};
use super::kind::{Kind, take_kind};
use super::sources::Sources;
use super::spec::Spec;
use super::text::{Allowance, Text, at};
use super::variables::Variables;
use crate::cli::args::Vars;
use crate::cli::failure::{Failure, Outcome};
use crate::daemon::DaemonSpec;
use crate::fleet::FleetSpec;
use crate::model::{Grant, Images, OneOrSeveral, name_in};
use crate::release::ReleaseSpec;
use crate::spec::{self, Input, Problems};

/// Enough for five clusters that each have the most daemons allowed.
const MAX_SPECS: usize = 100;

/// A spec as it was written, but for its variables.
pub struct Draft {
    /// Its file, and its place there if the file has several. A spec made from flags has none.
    pub origin: String,
    pub input: Input,
    pub sources: Sources,
    /// `None` if its keys do not tell.
    kind: Result<Option<Kind>, String>,
    gaps: Gaps,
    typed: Typed,
}

impl Draft {
    pub fn empty() -> Self {
        let (origin, sources, gaps, typed) = Default::default();
        Self { origin, input: Input::Map(Vec::new()), sources, kind: Ok(None), gaps, typed }
    }

    pub fn is_release(&self) -> bool {
        matches!(self.kind, Ok(None | Some(Kind::Release)))
    }

    pub fn is_daemon(&self) -> bool {
        self.kind == Ok(Some(Kind::Daemon))
    }

    /// The text or texts at `key`, for a command that needs no other part's variables.
    pub fn texts(&self, key: &str) -> Outcome<Vec<String>> {
        self.texts_in(key, self.input.get(key).cloned().unwrap_or(Input::List(Vec::new())))
    }

    /// The names of its `Services`.
    pub fn services(&self) -> Outcome<Vec<String>> {
        let listed = self.input.get("Services").map(Input::items).unwrap_or_default();
        let names = listed.iter().map(|it| it.get("Name").unwrap_or(it).clone()).collect();
        let names = self.texts_in("Services", Input::List(names))?;
        Ok(names.iter().map(|name| name_in(name).to_owned()).collect())
    }

    /// As [`Self::texts`], for a `value` that has been taken from somewhere in it.
    pub fn texts_in(&self, key: &str, value: Input) -> Outcome<Vec<String>> {
        let refuse = |why: &str| Failure::usage(at(&self.origin, why));
        let mut part = Input::Map(vec![(key.to_owned(), value)]);
        self.gaps.check(&mut part, &Images::default()).map_err(|it| refuse(&it.to_string()))?;
        let text = |item: &Input| item.text().filter(|it| !it.is_empty()).map(str::to_owned);
        let texts: Option<_> = part.take(key).items().iter().map(text).collect();
        texts.ok_or_else(|| refuse(&format!("{key}: must be a name, or a list of names")))
    }

    /// For a command that takes only names from the spec, and so needs no other variable.
    pub fn need_only_names(&mut self) {
        self.gaps.keep_only_names();
    }
}

/// What a command asks of a file's specs.
pub struct Rules<'a> {
    pub kinds: &'a [Kind],
    /// May change a release before it is checked, or refuse it.
    pub add_flags: &'a dyn Fn(&mut Input, &mut Sources) -> Result<(), String>,
    /// The stack answers a request id that it knows, even with a spec that it would now refuse.
    pub may_be_a_repeat: bool,
}

pub struct Reader {
    variables: Variables,
    allowance: Allowance,
}

impl Reader {
    pub fn new(vars: &Vars) -> Outcome<Self> {
        Ok(Self { variables: Variables::read(vars)?, allowance: Allowance::default() })
    }

    /// `-` is standard input.
    pub fn read(&mut self, path: &Path) -> Outcome<Vec<Draft>> {
        self.allowance = Allowance::default();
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
            definitions::parse_inline(&mut input).map_err(refuse)?;
            let (gaps, typed) = self.variables.apply(&mut input).map_err(refuse)?;
            self.allowance.take(input.size()).map_err(refuse)?;
            definitions::anchor(&mut input, path.parent().unwrap_or(Path::new("")), &gaps);
            let kind = take_kind(&mut input);
            Ok(Draft { origin, input, sources: Sources::default(), kind, gaps, typed })
        };
        (1..).zip(documents).map(draft).collect()
    }

    /// The task definitions that `given` names or holds, as far as they can be read. What cannot is
    /// refused when the spec is checked.
    pub fn peek_at(&self, given: &Input) -> Vec<Input> {
        given.items().iter().filter_map(|item| definitions::peek(item, &self.variables)).collect()
    }

    /// Gives all of the specs, or else the problems of all of them.
    pub fn check(&mut self, drafts: Vec<Draft>, rules: &Rules) -> Outcome<Vec<Spec>> {
        let (mut specs, mut complaints) = (Vec::new(), Vec::new());
        for draft in drafts {
            match self.understand(draft, rules) {
                Ok(spec) => specs.push(spec),
                Err(complaint) => complaints.push(complaint),
            }
            if self.allowance.is_spent() {
                break;
            }
        }
        let mut first_seen = BTreeMap::new();
        for spec in &specs {
            let Some(target) = spec.target() else { continue };
            if let Some(first) = first_seen.insert(target.to_string(), &spec.origin) {
                complaints.push(format!("{}: {target} is also defined in {first}", spec.origin));
            }
        }
        if complaints.is_empty() { Ok(specs) } else { Err(Failure::usage(complaints.join("\n"))) }
    }

    fn understand(&mut self, draft: Draft, rules: &Rules) -> Result<Spec, String> {
        let Draft { origin, mut input, mut sources, kind, gaps, mut typed } = draft;
        let told = kind.map_err(|why| at(&origin, &format!("Kind: {why}")))?;
        let kind = told.unwrap_or(Kind::Release);
        // A daemon that lacks its `Name` is read as a release, so messages say that this was a guess.
        let guess =
            if told.is_none() && !origin.is_empty() { " (a daemon would have a Name)" } else { "" };
        if !rules.kinds.contains(&kind) {
            let command = kind.command();
            return Err(format!("{origin}: is a {kind}{guess}; use gatepost {command} for it"));
        }
        if kind == Kind::Release {
            (rules.add_flags)(&mut input, &mut sources).map_err(|why| at(&origin, &why))?;
        }
        let images = images_of(&input);
        gaps.check(&mut input, &images).map_err(|it| at(&origin, &it.to_string()))?;
        if kind == Kind::Release {
            let (variables, allowance) = (&self.variables, &mut self.allowance);
            definitions::load(&mut input, variables, &images, allowance, &mut typed, &mut sources)?;
        }
        let json = to_send(kind, input, rules).map_err(|problems| {
            let subject = if origin.is_empty() { "this" } else { &origin };
            let problems = sources.describe(&origin, problems);
            format!("{subject} is not a valid {kind}{guess}\n{problems}")
        })?;
        Ok(Spec { origin, kind, json, typed, sources })
    }
}

/// The keys that were given, as JSON. A large spec takes tens of megabytes in each of its other
/// forms, so each is dropped as soon as it can be.
fn to_send(kind: Kind, mut input: Input, rules: &Rules) -> Result<String, Problems> {
    match kind {
        Kind::Release => {
            let (release, keys) = spec::understand::<ReleaseSpec>(&input)?;
            let json = keys.to_string();
            drop((input, keys));
            if rules.may_be_a_repeat { Ok(json) } else { release.check_intent().map(|()| json) }
        }
        Kind::Daemon => spec::understand::<DaemonSpec>(&input).map(|(_, keys)| keys.to_string()),
        Kind::Grant if input.get("Services").is_none() && input.get_mut("Services").is_some() => {
            let why = "is empty; give [] for no service, or leave it out for all of the cluster's";
            Err(Problems::one("Services", why))
        }
        Kind::Grant => spec::understand::<Grant>(&input).map(|(_, keys)| keys.to_string()),
        Kind::Fleet => spec::understand::<FleetSpec>(&input).map(|(_, keys)| keys.to_string()),
    }
}

/// As far as they can be read. What cannot is refused later.
pub fn images_of(spec: &Input) -> Images {
    let listed = spec.get("Image").map(Input::items).unwrap_or_default();
    let named = spec.get("Images").and_then(|it| spec::read_pairs(it).ok()).unwrap_or_default();
    Images {
        by_repository: OneOrSeveral(
            listed.iter().filter_map(Input::text).map(Into::into).collect(),
        ),
        by_container: named.into_iter().collect(),
    }
}
