//! Putting variables into one text, and noticing what should have been replaced and was not.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::places::Place;
use crate::model::clip;

/// Ours come first. A template is matched as far as its first word and that word's argument.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) (?<escape>\$\$\{)
        | \$\{ (?<ours>[\w.-]*) (?<closed>\})?
        | \$ (?<dollar>[A-Za-z_]\w*) | < (?<angle>[A-Za-z_][\w.-]*) > | % (?<percent>[A-Za-z_]\w*) %
        | \{\{ -? \s* (?<template>[\w.]*) (?:\s+ [`"] (?<argument>\w*))?"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// The functions of ecspresso's templates. Those of its plugins may have a prefix.
const ENVIRONMENT_FUNCTIONS: [&str; 2] = ["must_env", "env"];
const PLUGIN_FUNCTIONS: [&str; 6] =
    ["tfstate", "tfstatef", "ssm", "secretsmanager_arn", "cfn_output", "cfn_export"];

/// Why a text may not go to the stack as it is. Each has a name from the text, and nothing else of
/// it, since it may be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    Missing(String),
    /// `${NAME:-default}` and the like.
    Unreadable(String),
    Emptied(String),
    InKey(String),
    /// Another tool's placeholder, and the variable to write in its place.
    Foreign(String, String),
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(name) => write!(
                f,
                "${{{name}}} has no value; give it one with --var {name}=VALUE or --vars FILE, or write \
                 $${{{name}}} for that very text"
            ),
            Self::Unreadable(name) => write!(
                f,
                "${{{name}…}} is not a variable; write ${{NAME}}, with any default in a --vars \
                 file, or write $${{ for the text ${{"
            ),
            Self::Emptied(name) => {
                write!(f, "is empty once ${{{name}}} is replaced; give that variable a value")
            }
            Self::InKey(name) => write!(
                f,
                "has ${{{name}}} in its key, and only values take variables; write the map as a \
                 list of {{Name: …, Value: …}}"
            ),
            Self::Foreign(typed, name) => write!(
                f,
                "{typed} is another tool's placeholder; write ${{{name}}}, with --var {name}=VALUE"
            ),
        }
    }
}

pub struct Filled {
    pub text: String,
    /// The first that it has.
    pub gap: Option<Gap>,
    /// The first variable that was put in.
    pub used: Option<String>,
}

pub struct Filler<'a> {
    pub values: &'a BTreeMap<String, String>,
    /// Whether `${NAME}` with no value is a gap even where a program might expand it.
    pub is_strict: bool,
    /// How many bytes the values may still add.
    pub room: usize,
}

impl Filler<'_> {
    /// `None` once there is no room. What a value holds is never looked at.
    pub fn fill(&mut self, typed: &str, place: Place) -> Option<Filled> {
        let mut filled = Filled { text: String::new(), gap: None, used: None };
        let mut done = 0;
        let may_have_any = typed.contains(['$', '<', '%', '{']);
        for found in PLACEHOLDER.captures_iter(if may_have_any { typed } else { "" }) {
            let whole = found.get(0).expect("every match has a whole");
            let part = |name| found.name(name).map(|it| it.as_str());
            let value = part("closed").and(part("ours")).and_then(|it| self.values.get(it));
            filled.text.push_str(&typed[done..whole.start()]);
            done = whole.end();
            if let Some(value) = value.filter(|_| place != Place::Key) {
                self.room = self.room.checked_sub(value.len())?;
                filled.text.push_str(value);
                filled.used = filled.used.or_else(|| part("ours").map(str::to_owned));
            } else if part("escape").is_some() {
                filled.text.push_str("${");
            } else {
                filled.text.push_str(whole.as_str());
                filled.gap = filled.gap.or_else(|| match part("ours") {
                    Some(name) => self.unfilled(name, part("closed").is_some(), place),
                    None => self.foreign(&found, place, typed.starts_with("arn:")),
                });
            }
        }
        filled.text.push_str(&typed[done..]);
        Some(filled)
    }

    fn unfilled(&self, name: &str, is_closed: bool, place: Place) -> Option<Gap> {
        let name = clip(name, 80);
        match place {
            Place::Shell => None,
            Place::EnvironmentValue | Place::LogOption | Place::LogGroup if !self.is_strict => None,
            Place::Key => Some(Gap::InKey(name)),
            _ if is_closed && !name.is_empty() => Some(Gap::Missing(name)),
            _ => Some(Gap::Unreadable(name)),
        }
    }

    fn foreign(&self, found: &regex_lite::Captures, place: Place, is_arn: bool) -> Option<Gap> {
        let part = |name| found.name(name).map(|it| it.as_str());
        let is_a_name = matches!(place, Place::Name | Place::LogGroup)
            || (is_arn && place != Place::Shell && part("dollar") != Some("LATEST"));
        let is_meant =
            |name: &str| place != Place::Key && (is_a_name || self.values.contains_key(name));
        let Some(word) = part("template") else {
            let of_a_shell = part("dollar").or(part("percent")).filter(|_| place != Place::Shell);
            let name = of_a_shell.or(part("angle")).filter(|name| is_meant(name))?;
            return Some(Gap::Foreign(clip(&found[0], 80), clip(name, 80)));
        };
        let name = match part("argument") {
            Some(name) if ENVIRONMENT_FUNCTIONS.contains(&word) => name,
            Some(_) if PLUGIN_FUNCTIONS.iter().any(|it| word.ends_with(it)) => "NAME",
            // Go's own templates, such as a log tag's `{{.Name}}`, begin with a dot.
            _ if is_meant(word) => word.trim_start_matches('.'),
            _ => return None,
        };
        let name = if name.is_empty() { "NAME" } else { name };
        Some(Gap::Foreign(format!("{{{{ {} … }}}}", clip(word, 80)), clip(name, 80)))
    }
}
