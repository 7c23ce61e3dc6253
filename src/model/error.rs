//! The errors that callers see.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultKind, LogTail};

/// Callers match on these names, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Code {
    InvalidSpec,
    NotFound,
    AccessDenied,
    Frozen,
    Conflict,
    Outdated,
    QueueFull,
    Unavailable,
    LaunchFailed,
    StepFailed,
    StepInterrupted,
    StepTimedOut,
    OutcomeUnknown,
    DeploymentFailed,
    Superseded,
    TimedOut,
    Cancelled,
    RolloutFailed,
}

impl Code {
    /// Whether the same request may be accepted later, with nothing changed.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Unavailable | Self::QueueFull)
    }

    /// The name that Lambda and Step Functions give the error.
    pub fn error_type(self) -> String {
        format!("Gatepost.{self:?}")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// For a refusal of a spec: what `message` says, one problem at a time.
    #[serde(skip)]
    pub problems: Vec<Problem>,
    #[serde(default, skip_serializing_if = "LogTail::is_empty")]
    pub log_tail: LogTail,
}

/// One thing that is wrong with a spec or a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Problem {
    pub kind: ProblemKind,
    /// Such as `Steps[0].Command`. It is empty for the spec as a whole.
    pub path: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ProblemKind {
    Invalid,
    /// It names something that the account does not have.
    Missing,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { path, message, .. } = self;
        if path.is_empty() { f.write_str(message) } else { write!(f, "{path}: {message}") }
    }
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), problems: Vec::new(), log_tail: LogTail::default() }
    }

    #[must_use]
    pub fn with_log_tail(self, lines: &[String]) -> Self {
        Self { log_tail: LogTail(lines.to_vec()), ..self }
    }

    /// The message and then the log tail, for a caller that gets no status with it. Never log it.
    pub fn for_caller(&self) -> String {
        let heading = if self.log_tail.is_empty() { "" } else { "\nIts last lines:" };
        let lines = self.log_tail.0.iter().flat_map(|line| ["\n  ", line]);
        [&self.message, heading].into_iter().chain(lines).collect()
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidSpec, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Code::NotFound, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(Code::Unavailable, message)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let code = match fault.kind {
            FaultKind::Throttled | FaultKind::Unanswered | FaultKind::Unreadable => {
                Code::Unavailable
            }
            FaultKind::Denied => Code::AccessDenied,
            FaultKind::NotFound => Code::NotFound,
            FaultKind::Rejected => Code::InvalidSpec,
        };
        Self::new(code, fault.to_string())
    }
}
