//! A call to the outside world that did not succeed.

use serde::{Deserialize, Serialize};

/// Known, absent or unread. The last two never mean the same.
pub type Observed<T> = Result<Option<T>, Fault>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultKind {
    /// Refused for now. It had no effect.
    Throttled,
    /// A timeout, a broken connection or a server error. It may have taken effect.
    Unanswered,
    Denied,
    NotFound,
    /// Refused for good.
    Rejected,
    /// Stored by a newer gatepost, or damaged.
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{operation} failed: {detail}")]
pub struct Fault {
    pub kind: FaultKind,
    pub operation: String,
    /// AWS's error code and message, where it gave them.
    pub detail: String,
}

impl Fault {
    pub fn new(kind: FaultKind, operation: &str, detail: impl Into<String>) -> Self {
        Self { kind, operation: operation.to_owned(), detail: detail.into() }
    }

    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, FaultKind::Throttled | FaultKind::Unanswered)
    }
}

/// Whether ECS's `reason` for not starting a task is a shortage or a limit, and so transient.
pub fn is_transient_cause(reason: &str) -> bool {
    const OPENINGS: [&str; 12] = [
        "resource:",
        "agent",
        "no active instances",
        "empty capacity provider",
        "capacity is unavailable",
        "limit on the number of",
        "rate exceeded",
        "rate limit exceeded",
        "tasks provisioning capacity limit exceeded",
        "timeout waiting for network interface",
        "timeout waiting for ephemeralstorage",
        "too many concurrent attempts",
    ];
    const PREAMBLES: [&str; 5] = [
        "taskfailedtostart:",
        "clientexception:",
        "resourceinitializationerror:",
        "you've reached the",
        "you have reached the",
    ];
    // ECS has used both kinds of apostrophe.
    let reason = reason.to_lowercase().replace('\u{2019}', "'");
    let reason = PREAMBLES.iter().fold(reason.trim_start(), |rest, preamble| {
        rest.strip_prefix(preamble).unwrap_or(rest).trim_start()
    });
    // Only ECS's own opening words count: the rest can quote an image's or a secret's name.
    OPENINGS.iter().any(|opening| reason.starts_with(opening))
}
