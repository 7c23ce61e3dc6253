//! Callers that keep what they are sent.

use std::collections::BTreeSet;
use std::sync::Mutex;

use async_trait::async_trait;
use tokio::time::Instant;

use super::lock;
use crate::model::{Fault, FaultKind};
use crate::ports::{Replies, Reply};

#[derive(Default)]
pub struct MemoryReplies(Mutex<State>);

#[derive(Default)]
struct State {
    received: Vec<(Instant, Reply)>,
    closed: BTreeSet<String>,
}

impl MemoryReplies {
    pub fn received(&self) -> Vec<(Instant, Reply)> {
        lock(&self.0).received.clone()
    }

    /// Ends the task that `token` belongs to, as stopping its execution does.
    pub fn close(&self, token: &str) {
        lock(&self.0).closed.insert(token.to_owned());
    }
}

#[async_trait]
impl Replies for MemoryReplies {
    async fn send(&self, reply: &Reply) -> Result<(), Fault> {
        let mut state = lock(&self.0);
        let open = match reply {
            Reply::Heartbeat { token } => !state.closed.contains(token.expose()),
            Reply::TaskSuccess { token, .. } | Reply::TaskFailure { token, .. } => {
                state.closed.insert(token.expose().to_owned())
            }
            Reply::Upload { .. } => true,
        };
        if !open {
            return Err(Fault::new(FaultKind::NotFound, "SendTask", "TaskTimedOut"));
        }
        state.received.push((Instant::now(), reply.clone()));
        Ok(())
    }
}
