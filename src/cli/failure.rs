//! The ways in which a command can end badly.

use crate::model::{Code, Error};

pub type Outcome<T = ()> = Result<T, Failure>;

/// Part of the public contract: scripts match on these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    Usage = 2,
    Unknown = 3,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub exit: Exit,
    /// It may have several lines.
    pub message: String,
    /// What to do next: each has a purpose, and a command to copy.
    pub hints: Vec<Hint>,
    /// The API's own code, if it refused the request.
    pub code: Option<Code>,
}

pub type Hint = (&'static str, String);

impl Failure {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into(), hints: Vec::new(), code: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Exit::Failed, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self::new(Exit::Unknown, message)
    }

    #[must_use]
    pub fn with_hints(mut self, hints: impl IntoIterator<Item = Hint>) -> Self {
        self.hints.extend(hints);
        self
    }

    pub fn is_not_found(&self) -> bool {
        self.code == Some(Code::NotFound)
    }
}

impl From<Error> for Failure {
    fn from(Error { code, message }: Error) -> Self {
        let exit = match code {
            Code::InvalidSpec | Code::NotFound | Code::AccessDenied => Exit::Usage,
            Code::Unavailable | Code::OutcomeUnknown => Exit::Unknown,
            Code::LaunchFailed
            | Code::StepFailed
            | Code::StepInterrupted
            | Code::StepTimedOut
            | Code::DeploymentFailed
            | Code::Superseded
            | Code::TimedOut
            | Code::Cancelled
            | Code::RolloutFailed => Exit::Failed,
        };
        Self { code: Some(code), ..Self::new(exit, message) }
    }
}
