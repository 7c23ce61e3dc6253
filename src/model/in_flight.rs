//! A call that has been recorded, and may reach AWS late.
//!
//! An invocation records a call before it sends it, and may be paused between the two. So the call
//! can come at any time until that invocation ends, and whatever would undo it must wait.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Fault, FaultKind, READ_LAG, with_margin};

/// The last moment at which the call may be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InFlight(Timestamp);

impl InFlight {
    /// For a call of the invocation that ends at `deadline`.
    pub fn until(deadline: Timestamp) -> Self {
        Self(deadline)
    }

    /// What is left of a call once its sender has heard `answer`. It has been sent by then.
    pub fn after<T>(answer: Result<T, &Fault>, now: Timestamp) -> Option<Self> {
        answer.is_err_and(|fault| fault.kind == FaultKind::Unanswered).then_some(Self(now))
    }

    pub fn arrives_by(self) -> Timestamp {
        with_margin(self.0)
    }

    pub fn may_arrive(self, now: Timestamp) -> bool {
        now < self.arrives_by()
    }

    /// From then on, a read that shows no sign of it proves that it never arrived.
    pub fn shows_by(self) -> Timestamp {
        self.arrives_by() + READ_LAG
    }
}

/// One of several sends of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sending {
    pub serial: u32,
    /// When it was recorded.
    pub at: Timestamp,
    #[serde(rename = "deadline")]
    pub flight: InFlight,
}

impl Sending {
    pub fn new(serial: u32, now: Timestamp, deadline: Timestamp) -> Self {
        Self { serial, at: now, flight: InFlight(deadline) }
    }

    /// Whether ECS dated something before this was recorded, however the two clocks differ.
    pub fn follows(self, at: Timestamp) -> bool {
        with_margin(at) < self.at
    }
}
