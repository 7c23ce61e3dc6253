//! Values that are stored and sent to AWS, but never shown.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::{Tags, url_password};

/// Such as a task token or a response URL, whose holder can answer in gatepost's name.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: String) -> Self {
        Self(text)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

/// A task's last lines. They may hold any secret that it was given, so they are for the caller, and
/// never for a log: this has no `Display`, and its `Debug` shows no line.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogTail(pub(super) Vec<String>);

impl LogTail {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Debug for LogTail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} lines", self.0.len())
    }
}

/// Environment variables. Only their names are ever shown.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// Hiding `1` or `true` would shred a log and protect nothing.
    const SHORTEST_HIDDEN: usize = 6;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// These variables, overridden by `other`'s.
    #[must_use]
    pub fn with(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    /// `text` with each value replaced by `${NAME}`, and the password in any URL by `***`.
    pub fn redact(&self, text: &str) -> String {
        Self::redact_all([self], text)
    }

    /// As [`Self::redact`], for the values of several environments. A value of several lines is
    /// hidden line by line, since that is how a log holds it.
    pub fn redact_all<'a>(environments: impl IntoIterator<Item = &'a Self>, text: &str) -> String {
        // Every value is found before any is replaced. Replacing one that is part of another would
        // leave the rest of that one to be read.
        let mut found = Vec::new();
        for (name, value) in environments.into_iter().flat_map(Self::iter) {
            for line in value.lines().map(str::trim).filter(|it| it.len() >= Self::SHORTEST_HIDDEN)
            {
                found.extend(
                    text.match_indices(line).map(|(at, _)| (at..at + line.len(), Some(name))),
                );
            }
        }
        found.extend(url_password::find(text).into_iter().map(|span| (span, None)));
        found.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
        let (mut safe, mut done) = (String::new(), 0);
        for (span, name) in found {
            if span.end > done {
                safe.push_str(&text[done..span.start.max(done)]);
                match name {
                    Some(name) => safe.extend(["${", name, "}"]),
                    None => safe.push_str("***"),
                }
                done = span.end;
            }
        }
        safe + &text[done..]
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Environment {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl JsonSchema for Environment {
    fn schema_name() -> Cow<'static, str> {
        "Environment".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Tags::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_give_way_to_their_names() {
        let environment: Environment = [
            ("HOST", "db.internal"),
            ("URL", "postgres://u:hunter2@db.internal/app"),
            ("KEY", "first-line\nsecond-line"),
            ("DEBUG", "1"),
        ]
        .into_iter()
        .collect();
        assert_eq!(
            environment.redact("1: postgres://u:hunter2@db.internal/app, db.internal, second-line"),
            "1: ${URL}, ${HOST}, ${KEY}"
        );
        assert_eq!(format!("{environment:?}"), r#"{"DEBUG", "HOST", "KEY", "URL"}"#);
    }

    #[test]
    fn values_that_overlap_or_hold_each_other_are_hidden_whole() {
        let step: Environment = [("USER", "postgres"), ("A", "abc-1234")].into_iter().collect();
        let container: Environment =
            [("URL", "postgres://u:pw@db/app"), ("B", "1234-xyz")].into_iter().collect();
        assert_eq!(
            Environment::redact_all([&step, &container], "postgres://u:pw@db/app abc-1234-xyz"),
            "${URL} ${A}${B}"
        );
    }
}
