//! The errors that callers see.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultKind};

/// Callers match on these names, so they never change. Only `Unavailable` is worth a retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Code {
    InvalidSpec,
    NotFound,
    AccessDenied,
    Frozen,
    Conflict,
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
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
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
