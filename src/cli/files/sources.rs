//! Where the parts of a spec were typed, so that a refusal names the place to mend.

use super::text::at;
use crate::cli::failure::Failure;
use crate::model::{Code, Error, Problem};
use crate::spec::Problems;

/// What is not in the spec's own file, by its path in the spec. A later entry wins.
#[derive(Default)]
pub struct Sources(Vec<(String, Source)>);

enum Source {
    File(String),
    Flag(String),
}

impl Sources {
    pub fn add_file(&mut self, path: impl Into<String>, name: String) {
        self.0.push((path.into(), Source::File(name)));
    }

    pub fn add_flag(&mut self, path: impl Into<String>, flag: impl Into<String>) {
        self.0.push((path.into(), Source::Flag(flag.into())));
    }

    /// One problem a line, each after its source, or else after `origin`.
    pub fn describe(&self, origin: &str, problems: Problems) -> String {
        let Error { problems, message, .. } = problems.into();
        self.locate(origin, &problems, &message)
    }

    /// The same for a spec that the API has refused.
    pub fn add_to(&self, origin: &str, mut failure: Failure) -> Failure {
        failure.message = match failure.code {
            None => failure.message,
            Some(code) if code != Code::InvalidSpec && failure.problems.is_empty() => {
                // One refusal, whose later lines are advice.
                let (first, advice) = failure
                    .message
                    .split_at(failure.message.find('\n').unwrap_or(failure.message.len()));
                at(origin, first) + advice
            }
            Some(_) => self.locate(origin, &failure.problems, &failure.message),
        };
        failure
    }

    /// `message` has the same problems, and then a count of any that are not listed.
    fn locate(&self, origin: &str, problems: &[Problem], message: &str) -> String {
        let locate = |Problem { path, message, .. }: &Problem| match self.find(path) {
            Some((Source::File(name), rest)) => at(name, &at(rest, message)),
            Some((Source::Flag(flag), _)) => at(flag, message),
            None => at(origin, &at(path, message)),
        };
        let listed: usize = problems.iter().map(|problem| problem.message.lines().count()).sum();
        let rest = message.lines().skip(listed).map(|line| at(origin, line));
        problems.iter().map(locate).chain(rest).collect::<Vec<_>>().join("\n")
    }

    /// The source that `path` leads into, and the rest of the path.
    fn find<'a>(&self, path: &'a str) -> Option<(&Source, &'a str)> {
        self.0.iter().rev().find_map(|(start, source)| {
            let rest = path.strip_prefix(start)?;
            let is_within = rest.is_empty() || rest.starts_with(['.', '[', ' ']);
            is_within.then(|| (source, rest.trim_start_matches(['.', ' '])))
        })
    }
}
