//! Keeping to our share of ECS's reads. For each kind, the account has 20 a second for every tool
//! that it runs.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

pub struct Pacer {
    interval: Duration,
    burst: u32,
    /// When the reads made so far would have ended, at one for each `interval`. A read waits if
    /// this is more than a burst ahead.
    paid_at: Mutex<Option<Instant>>,
}

impl Pacer {
    /// At most two controllers run at once, so this keeps gatepost under half of the account's rate
    /// in any minute.
    pub fn for_tasks_and_hosts() -> Self {
        Self { interval: Duration::from_millis(220), burst: 20, paid_at: Mutex::default() }
    }

    /// These come in short bursts. The largest release has 40 families, and ECS saves up 50 reads.
    pub fn for_definitions() -> Self {
        Self { interval: Duration::from_millis(125), burst: 40, paid_at: Mutex::default() }
    }

    /// All that ECS allows, for the few seconds that a large rollback needs.
    pub fn for_urgent_definitions() -> Self {
        Self { interval: Duration::from_millis(50), ..Self::for_definitions() }
    }

    /// Whether half of the burst is used up.
    pub fn is_busy(&self) -> bool {
        let paid_at = *self.paid_at.lock().unwrap_or_else(PoisonError::into_inner);
        paid_at.is_some_and(|at| at > Instant::now() + self.interval * self.burst / 2)
    }

    pub async fn turn(&self) {
        let now = Instant::now();
        let paid_at = {
            let mut paid_at = self.paid_at.lock().unwrap_or_else(PoisonError::into_inner);
            let next = paid_at.map_or(now, |at| at.max(now)) + self.interval;
            *paid_at.insert(next)
        };
        let wait = (paid_at - now).saturating_sub(self.interval * self.burst);
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
    }
}
