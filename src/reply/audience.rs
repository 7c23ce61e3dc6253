//! The callers of something that can be asked for again and again, such as a daemon.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Caller, Report, attend};
use crate::model::{Code, Error, elapsed};
use crate::ports::Replies;

const HEARTBEAT: Duration = Duration::from_secs(45);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audience {
    /// They wait for the latest request.
    pub callers: Vec<Caller>,
    /// They waited for an earlier one, and have yet to hear how it ended.
    earlier: Vec<(Caller, Result<(), Error>)>,
    heartbeat_at: Option<Timestamp>,
}

impl Audience {
    pub fn is_empty(&self) -> bool {
        self.callers.is_empty() && self.earlier.is_empty()
    }

    /// Makes way for a new request. `verdict` is that of the last one, if it got one.
    pub fn turn_over(&mut self, verdict: Option<Result<(), Error>>) {
        let verdict = verdict.unwrap_or_else(|| Err(Self::superseded()));
        self.earlier.extend(self.callers.drain(..).map(|caller| (caller, verdict.clone())));
    }

    pub fn superseded() -> Error {
        Error::new(Code::Superseded, "a later request took this one's place before it had ended")
    }

    /// Sends what is due, and forgets those that wait no longer.
    pub async fn attend(&mut self, replies: &dyn Replies, report: &Report, now: Timestamp) {
        for (caller, verdict) in std::mem::take(&mut self.earlier) {
            let theirs =
                Report { verdict: Some(verdict.clone().map(|()| Vec::new())), ..report.clone() };
            if attend(replies, std::slice::from_ref(&caller), &theirs, now).await.is_empty() {
                self.earlier.push((caller, verdict));
            }
        }
        let is_late = |caller: &Caller| caller.answer_by().is_some_and(|at| now >= at);
        let heartbeat_due = self.heartbeat_at.is_none_or(|at| elapsed(at, now) >= HEARTBEAT);
        if !self.callers.is_empty()
            && (report.verdict.is_some() || heartbeat_due || self.callers.iter().any(is_late))
        {
            let finished = attend(replies, &self.callers, report, now).await;
            self.callers.retain(|caller| !finished.contains(caller));
            self.heartbeat_at = Some(now);
        }
    }
}
