//! Keeping to our share of ECS's task and host reads.
//!
//! The account has 20 a second for every tool that it runs. At most two controllers run at once, so
//! this pace keeps gatepost under half of that in any minute.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_millis(220);
const BURST: u32 = 20;

/// Holds the time at which the reads made so far will have been paid for.
#[derive(Default)]
pub struct Pacer(Mutex<Option<Instant>>);

impl Pacer {
    /// Whether half of the burst is used up.
    pub fn is_busy(&self) -> bool {
        let paid_at = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        paid_at.is_some_and(|at| at > Instant::now() + INTERVAL * BURST / 2)
    }

    pub async fn turn(&self) {
        let now = Instant::now();
        let paid_at = {
            let mut paid_at = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let next = paid_at.map_or(now, |at| at.max(now)) + INTERVAL;
            *paid_at.insert(next)
        };
        let wait = (paid_at - now).saturating_sub(INTERVAL * BURST);
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
    }
}
