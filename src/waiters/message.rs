//! Sending heartbeats and answers.

use futures_util::future::join_all;
use jiff::Timestamp;

use super::Waiter;
use crate::model::{Fault, FaultKind};
use crate::ports::{Replies, Reply};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub waiter: Waiter,
    /// Whether it is about a request that a later one has replaced.
    pub is_earlier: bool,
    pub reply: Reply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The waiter has its answer, or has gone.
    Over,
    /// It was a heartbeat, and nothing says that the waiter has gone.
    StillWaits,
    AnswerMissed,
}

/// What came of sending some messages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    pub(super) at: Timestamp,
    pub(super) outcomes: Vec<(Message, Outcome)>,
}

impl Message {
    pub(super) fn outcome(&self, result: &Result<(), Fault>) -> Outcome {
        match (result, &self.reply) {
            (Err(fault), _) if fault.kind == FaultKind::NotFound => Outcome::Over,
            (_, Reply::Heartbeat { .. }) => Outcome::StillWaits,
            (Ok(()), _) => Outcome::Over,
            (Err(_), _) => Outcome::AnswerMissed,
        }
    }
}

pub async fn send(replies: &dyn Replies, messages: Vec<Message>, now: Timestamp) -> Delivery {
    let sends = messages.into_iter().map(|message| async move {
        let result = replies.send(&message.reply).await;
        if let Err(fault) = &result {
            tracing::warn!(%fault, "a caller was not reached");
        }
        let outcome = message.outcome(&result);
        (message, outcome)
    });
    Delivery { at: now, outcomes: join_all(sends).await }
}
