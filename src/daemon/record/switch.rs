//! A change that gatepost makes to a host and must later undo.
//!
//! A call that arrived after its undoing would leave the change behind for ever. So each call is
//! recorded first, and the next is sent only when that one can no longer arrive.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Fault, FaultKind, InFlight};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Switch {
    #[default]
    Off,
    On,
    /// It may be either. `call` is the last one, if that has no answer.
    Turning {
        on: bool,
        call: Option<InFlight>,
    },
}

impl Switch {
    pub fn is_off(self) -> bool {
        self == Self::Off
    }

    /// Whether it is on, or meant to be.
    pub fn is_wanted(self) -> bool {
        matches!(self, Self::On | Self::Turning { on: true, .. })
    }

    /// Records a call by the invocation that ends at `deadline`, and says whether it may be sent.
    pub fn turn(&mut self, on: bool, now: Timestamp, deadline: Timestamp) -> bool {
        if matches!(self, Self::Turning { call: Some(sent), .. } if sent.may_arrive(now)) {
            return false;
        }
        *self = Self::Turning { on, call: Some(InFlight::until(deadline)) };
        true
    }

    /// Records the answer to that call.
    pub fn record_answer(
        &mut self,
        answer: Result<(), &Fault>,
        now: Timestamp,
        deadline: Timestamp,
    ) {
        let Self::Turning { on, call } = *self else { return };
        if call != Some(InFlight::until(deadline)) {
            return;
        }
        *self = match answer {
            Ok(()) if on => Self::On,
            Ok(()) => Self::Off,
            // What ECS cannot find has nothing to remove.
            Err(fault) if !on && fault.kind == FaultKind::NotFound => Self::Off,
            Err(_) => Self::Turning { on, call: InFlight::after(answer, now) },
        };
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn no_call_is_sent_while_an_earlier_one_may_still_arrive() {
        let at = |seconds| Timestamp::UNIX_EPOCH + Duration::from_secs(seconds);
        let fault = |kind| Some(Err(Fault::new(kind, "PutAttributes", "")));
        for (rule, answer, free_from) in [
            ("an answer", Some(Ok(())), 2),
            ("a refusal", fault(FaultKind::Throttled), 2),
            ("a timeout", fault(FaultKind::Unanswered), 17),
            ("an invocation that died", None, 75),
        ] {
            let mut switch = Switch::Off;
            assert!(switch.turn(true, at(0), at(60)));
            if let Some(answer) = answer {
                switch.record_answer(answer.as_ref().map(drop), at(2), at(60));
            }
            let first = (2..100).find(|now| switch.turn(false, at(*now), at(200)));
            assert_eq!(first, Some(free_from), "{rule}");
        }
    }
}
