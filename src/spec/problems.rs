//! Everything that is wrong with a spec, to be told at once.

use std::collections::BTreeSet;
use std::fmt;

use super::Name;
use crate::model::{Author, Code, Environment, Error, Problem, ProblemKind, Seconds, Tags};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Problems {
    found: Vec<Problem>,
}

impl Problems {
    /// More than anybody reads, and few enough for a Lambda error.
    const MOST_SHOWN: usize = 100;

    pub fn one(path: &str, message: &str) -> Self {
        let mut one = Self::default();
        one.add(path, message);
        one
    }

    pub fn add(&mut self, path: impl Into<String>, message: impl Into<String>) {
        self.push(Problem {
            kind: ProblemKind::Invalid,
            path: path.into(),
            message: message.into(),
        });
    }

    fn push(&mut self, problem: Problem) {
        // Each step inherits the spec's defaults, so one bad default is found once for each step.
        if !self.found.iter().take(Self::MOST_SHOWN).any(|known| *known == problem) {
            self.found.push(problem);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn names_something_missing(&self) -> bool {
        self.found.iter().any(|problem| problem.kind == ProblemKind::Missing)
    }

    /// Whether one more would be counted, and not shown.
    pub(super) fn is_full(&self) -> bool {
        self.found.len() >= Self::MOST_SHOWN
    }

    /// The spec names something that the account does not have.
    pub fn add_missing(&mut self, path: impl Into<String>, message: impl Into<String>) {
        self.push(Problem {
            kind: ProblemKind::Missing,
            path: path.into(),
            message: message.into(),
        });
    }

    pub fn note<T>(&mut self, path: impl Into<String>, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.add(path, message)).ok()
    }

    pub fn name<'a>(&mut self, path: &str, kind: Name, name: impl Into<Option<&'a String>>) {
        if let Some(name) = name.into() {
            self.note(path, kind.check(name));
        }
    }

    pub fn names<'a>(
        &mut self,
        path: &str,
        kind: Name,
        names: impl IntoIterator<Item = &'a String>,
    ) {
        for (index, name) in names.into_iter().enumerate() {
            self.name(&format!("{path}[{index}]"), kind, name);
        }
    }

    pub fn positive(&mut self, path: &str, duration: Option<Seconds>) {
        if duration == Some(Seconds(0)) {
            self.add(path, "must be more than zero");
        }
    }

    pub fn environment(&mut self, path: &str, environment: &Environment) {
        // The name is not repeated: in `KEY=value` it would be the secret.
        if environment.iter().any(|(name, _)| name.contains('=') || name.contains(char::is_control))
        {
            self.add(path, "a variable's name may not hold `=` or control characters");
        }
    }

    pub fn tags(&mut self, path: &str, tags: &Tags) {
        if tags.0.len() > Tags::MAX {
            self.add(path, format!("has {} tags, and ECS's limit is {}", tags.0.len(), Tags::MAX));
        }
    }

    pub fn author(&mut self, author: &Author) {
        self.name("Actor", Name::Label, &author.actor);
        self.remark("Note", &author.note);
    }

    /// For free text that is kept in a record.
    pub fn remark<'a>(&mut self, path: &str, text: impl Into<Option<&'a String>>) {
        const MAX_BYTES: usize = 2000;
        if let Some(size) = text.into().map(String::len).filter(|size| *size > MAX_BYTES) {
            self.add(path, format!("has {size} bytes, and the limit is {MAX_BYTES}"));
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.found.extend(other.found);
    }

    /// Adds those of `other` that are not about a value that already has a problem.
    pub(super) fn add_unrelated(&mut self, mut other: Self) {
        let known: BTreeSet<&str> = self.found.iter().map(|it| it.path.as_str()).collect();
        other.found.retain(|Problem { path, .. }| {
            let parents = path.match_indices(['.', '[']).map(|(end, _)| &path[..end]);
            !parents.chain(["", path.as_str()]).any(|path| known.contains(path))
        });
        self.extend(other);
    }

    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.found.is_empty() { Ok(value) } else { Err(self) }
    }

    /// Both values, or the problems of both.
    pub fn both<A, B>(a: Result<A, Self>, b: Result<B, Self>) -> Result<(A, B), Self> {
        match (a, b) {
            (Ok(a), Ok(b)) => Ok((a, b)),
            (a, b) => {
                let mut all = a.err().unwrap_or_default();
                all.extend(b.err().unwrap_or_default());
                Err(all)
            }
        }
    }
}

/// One problem a line.
impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.found.iter().take(Self::MOST_SHOWN);
        let mut lines: Vec<String> = shown.map(ToString::to_string).collect();
        if self.found.len() > lines.len() {
            lines.push(format!("and {} more", self.found.len() - lines.len()));
        }
        f.write_str(&lines.join("\n"))
    }
}

impl From<Problems> for Error {
    fn from(problems: Problems) -> Self {
        let code =
            if problems.names_something_missing() { Code::NotFound } else { Code::InvalidSpec };
        let message = problems.to_string();
        let problems = problems.found.into_iter().take(Problems::MOST_SHOWN).collect();
        Self { problems, ..Self::new(code, message) }
    }
}
