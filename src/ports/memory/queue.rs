//! The queue and its dead letters, with the settings that `template.yaml` gives them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::lock;
use crate::model::{Fault, FaultKind};
use crate::ports::Queue;

const VISIBILITY_TIMEOUT: Duration = Duration::from_mins(6);
const MAX_RECEIVES: u32 = 5;

#[derive(Default)]
pub struct MemoryQueue {
    state: Mutex<State>,
    pushed: Notify,
}

#[derive(Default)]
struct State {
    /// By the time at which each becomes visible.
    messages: BTreeMap<(Instant, u64), Message>,
    dead_letters: Vec<String>,
    sent: u64,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub id: u64,
    pub body: String,
    visible_at: Instant,
    receives: u32,
}

impl MemoryQueue {
    pub fn push(&self, body: String, delay: Duration) {
        let mut state = lock(&self.state);
        state.sent += 1;
        let message =
            Message { id: state.sent, body, visible_at: Instant::now() + delay, receives: 0 };
        state.messages.insert((message.visible_at, message.id), message);
        self.pushed.notify_waiters();
    }

    /// Waits until a message may be due.
    pub async fn long_poll(&self) {
        let pushed = self.pushed.notified();
        let first = lock(&self.state).messages.keys().next().map(|(at, _)| *at);
        match first {
            Some(at) => drop(timeout_at(at, pushed).await),
            None => pushed.await,
        }
    }

    /// Messages that are due. Each comes back unless it is deleted.
    pub fn receive(&self, most: usize) -> Vec<Message> {
        let mut state = lock(&self.state);
        let now = Instant::now();
        let mut batch = Vec::new();
        while batch.len() < most {
            let Some(due) = state.messages.first_entry().filter(|due| due.key().0 <= now) else {
                break;
            };
            let mut message = due.remove();
            if message.receives == MAX_RECEIVES {
                state.dead_letters.push(message.body);
                continue;
            }
            message.receives += 1;
            message.visible_at = now + VISIBILITY_TIMEOUT;
            state.messages.insert((message.visible_at, message.id), message.clone());
            batch.push(message);
        }
        batch
    }

    pub fn delete(&self, message: &Message) {
        lock(&self.state).messages.remove(&(message.visible_at, message.id));
    }

    /// The bodies of all messages, due or not.
    pub fn pending(&self) -> Vec<String> {
        lock(&self.state).messages.values().map(|message| message.body.clone()).collect()
    }

    pub fn dead_letters(&self) -> Vec<String> {
        lock(&self.state).dead_letters.clone()
    }
}

#[async_trait]
impl Queue for MemoryQueue {
    async fn send(&self, body: String, delay: Duration) -> Result<(), Fault> {
        if delay > Duration::from_mins(15) || body.len() > 256 * 1024 {
            return Err(Fault::new(
                FaultKind::Rejected,
                "SendMessage",
                "the message breaks a limit",
            ));
        }
        self.push(body, delay);
        Ok(())
    }
}
