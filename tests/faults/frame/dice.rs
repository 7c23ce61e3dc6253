//! Chance. A seed runs on one thread, and gatepost and the SDK draw from this same generator.

use std::ops::RangeInclusive;
use std::time::Duration;

pub fn chance(percent: u32) -> bool {
    fastrand::u32(..100) < percent
}

pub fn pick<T: Clone>(items: &[T]) -> T {
    items[fastrand::usize(..items.len())].clone()
}

/// A time within so many seconds, to the millisecond.
pub fn seconds(range: RangeInclusive<u64>) -> Duration {
    Duration::from_millis(fastrand::u64(range.start() * 1000..=range.end() * 1000))
}

pub async fn linger(range: RangeInclusive<u64>) {
    tokio::time::sleep(seconds(range)).await;
}
