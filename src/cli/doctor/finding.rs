//! The result of one check.

use serde::Serialize;

use crate::cli::view::{Line, Tone};
use crate::model::{Fault, FaultKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Ok,
    NotApplicable,
    /// It works, but may not do what the user expects.
    Warning,
    Problem,
    /// What the check needs could not be read.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Finding {
    pub check: String,
    pub verdict: Verdict,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// A command that carries out the fix, or its first step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The words of that command if it is the AWS CLI's, until the account's flags are added.
    #[serde(skip)]
    aws_words: Vec<String>,
}

impl Finding {
    pub fn new(verdict: Verdict, check: &str, message: impl Into<String>) -> Self {
        Self {
            check: check.to_owned(),
            verdict,
            message: message.into(),
            fix: None,
            command: None,
            aws_words: Vec::new(),
        }
    }

    pub fn ok(check: &str, message: impl Into<String>) -> Self {
        Self::new(Verdict::Ok, check, message)
    }

    pub fn warning(check: &str, message: impl Into<String>, fix: &str) -> Self {
        Self { fix: Some(fix.into()), ..Self::new(Verdict::Warning, check, message) }
    }

    pub fn problem(check: &str, message: impl Into<String>, fix: &str) -> Self {
        Self { fix: Some(fix.into()), ..Self::new(Verdict::Problem, check, message) }
    }

    pub fn unread(check: &str, fault: &Fault) -> Self {
        let fix = if fault.kind == FaultKind::Denied {
            Some("Run doctor with credentials that may make this call.")
        } else {
            fault.is_transient().then_some("Run doctor again.")
        };
        Self {
            fix: fix.map(str::to_owned),
            ..Self::new(Verdict::Unknown, check, fault.to_string())
        }
    }

    #[must_use]
    pub fn by(self, command: String) -> Self {
        Self { command: Some(command), ..self }
    }

    /// `words` follow `aws`.
    #[must_use]
    pub fn by_aws(self, words: &[&str]) -> Self {
        Self { aws_words: words.iter().map(|word| (*word).to_owned()).collect(), ..self }
    }

    /// Has `spell` make a command of the words that [`Self::by_aws`] was given.
    pub fn spell_command(&mut self, spell: impl Fn(&[&str]) -> String) {
        if !self.aws_words.is_empty() {
            self.command =
                Some(spell(&self.aws_words.iter().map(String::as_str).collect::<Vec<_>>()));
        }
    }

    pub fn lines(&self) -> Vec<Line> {
        let (tone, word) = match self.verdict {
            Verdict::Ok => (Tone::Good, "ok"),
            Verdict::NotApplicable => (Tone::Quiet, "n/a"),
            Verdict::Warning => (Tone::Wary, "warning"),
            Verdict::Problem => (Tone::Bad, "problem"),
            Verdict::Unknown => (Tone::Wary, "unknown"),
        };
        let margin = |tone, word| Line::new().cell(tone, word, "warning".len());
        let first = margin(tone, word).prose(format!("{}: {}", self.check, self.message));
        let fix = self.fix.iter().map(|fix| margin(Tone::Quiet, "    fix").prose(fix));
        let command = self.command.iter().map(|command| margin(Tone::Plain, "").plain(command));
        [first].into_iter().chain(fix).chain(command).collect()
    }
}

/// The findings of a check, or that it could not be made.
pub fn or_unread(check: &str, found: Result<Vec<Finding>, Fault>) -> Vec<Finding> {
    found.unwrap_or_else(|fault| vec![Finding::unread(check, &fault)])
}

/// What is wrong, or `fine` if nothing is.
pub fn or_ok(check: &str, wrong: impl IntoIterator<Item = Finding>, fine: String) -> Vec<Finding> {
    let wrong: Vec<_> = wrong.into_iter().collect();
    if wrong.is_empty() { vec![Finding::ok(check, fine)] } else { wrong }
}
