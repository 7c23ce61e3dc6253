//! The ways in which a command can end badly.

use crate::model::{Code, Error, Fault, FaultKind, Problem};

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
    /// Advice that is printed after the message. It is kept apart because each line of the message
    /// may get the name of a spec file put before it, and this must not.
    pub remark: Option<String>,
    /// What to do next: each has a purpose, and a command to copy.
    pub hints: Vec<Hint>,
    /// The API's own code, if it refused the request.
    pub code: Option<Code>,
    /// What the message says, one problem at a time, if the API has listed them.
    pub problems: Vec<Problem>,
    /// The code that `--json` reports if the command refused the request itself.
    pub local_code: Code,
}

pub type Hint = (&'static str, String);

impl Failure {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self {
            exit,
            message: message.into(),
            remark: None,
            hints: Vec::new(),
            code: None,
            problems: Vec::new(),
            local_code: Code::InvalidSpec,
        }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Exit::Failed, message)
    }

    /// For a failure of CloudFormation's. It gives each cause only as the words of the service that
    /// it called, so those alone show a denial.
    pub fn of_cloudformation(message: String) -> Self {
        let is_denial = message.contains("AccessDenied") || message.contains("not authorized");
        let local_code = if is_denial { Code::AccessDenied } else { Code::InvalidSpec };
        Self { local_code, ..Self::failed(message) }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Exit::Usage, message)
    }

    /// For a request that the command refuses itself, for a reason other than bad input.
    pub fn refused(local_code: Code, message: impl Into<String>) -> Self {
        Self { local_code, ..Self::usage(message) }
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self::new(Exit::Unknown, message)
    }

    #[must_use]
    pub fn with_hints(mut self, hints: impl IntoIterator<Item = Hint>) -> Self {
        self.hints.extend(hints);
        self
    }

    /// For a status check that failed after the work began. The work may still succeed or fail, so
    /// the exit code becomes "unknown".
    #[must_use]
    pub fn while_following(self) -> Self {
        Self { exit: Exit::Unknown, ..self }
    }

    /// Where AWS denied something, says which of the shipped policies has what the command needs.
    #[must_use]
    pub fn naming_policy(mut self, file: &str) -> Self {
        if self.code.is_none() && self.local_code == Code::AccessDenied {
            self.remark.get_or_insert(format!(
                "The permissions that this command needs are in {file}, which comes with gatepost."
            ));
        }
        self
    }

    /// The code that `--json` gives it, if it is a refusal.
    pub fn refusal(&self) -> Option<Code> {
        self.code.or((self.exit == Exit::Usage).then_some(self.local_code))
    }

    pub fn is_not_found(&self) -> bool {
        self.code == Some(Code::NotFound)
    }
}

/// For a call that the command makes to AWS itself.
impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let message = fault.to_string();
        match fault.kind {
            FaultKind::Denied => Self::refused(Code::AccessDenied, message),
            FaultKind::NotFound => Self::refused(Code::NotFound, message),
            FaultKind::Rejected | FaultKind::Unreadable => Self::usage(message),
            FaultKind::Throttled | FaultKind::Unanswered => Self::unknown(message),
        }
    }
}

impl From<Error> for Failure {
    fn from(Error { code, message, problems, .. }: Error) -> Self {
        let exit = match code {
            Code::InvalidSpec
            | Code::NotFound
            | Code::AccessDenied
            | Code::Frozen
            | Code::Conflict
            | Code::Outdated
            | Code::QueueFull => Exit::Usage,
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
        Self { code: Some(code), problems, ..Self::new(exit, message) }
    }
}
