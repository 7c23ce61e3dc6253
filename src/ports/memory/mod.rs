//! The ports in memory, for the demo and the tests. They keep the limits of the real ones.

mod queue;
mod replies;
mod store;

use jiff::Timestamp;
use tokio::time::Instant;

pub use queue::{MemoryQueue, Message};
pub use replies::MemoryReplies;
pub use store::MemoryStore;

use super::Clock;

/// Follows tokio's clock from a given start, so it is virtual when that is paused.
#[derive(Clone, Copy, Debug)]
pub struct TokioClock {
    start: Timestamp,
    origin: Instant,
}

impl TokioClock {
    pub fn starting_at(start: Timestamp) -> Self {
        Self { start, origin: Instant::now() }
    }
}

impl Clock for TokioClock {
    fn now(&self) -> Timestamp {
        self.start + self.origin.elapsed()
    }
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
