//! Simulated time: timers for what is to come, and histories for reads that lag.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Deref;
use std::time::Duration;

use jiff::Timestamp;

#[derive(Clone, Copy)]
pub struct Clock {
    pub start: Timestamp,
    pub now: Timestamp,
    pub read_lag: Duration,
}

impl Clock {
    /// The moment that a lagging read shows.
    pub fn horizon(self) -> Timestamp {
        self.start.max(self.now - self.read_lag)
    }
}

/// Timers fire in order of time, and then in the order in which they were set.
pub struct Timers<T> {
    heap: BinaryHeap<Reverse<(Timestamp, u64, T)>>,
    set: u64,
}

impl<T: Ord> Timers<T> {
    pub fn new() -> Self {
        Self { heap: BinaryHeap::new(), set: 0 }
    }

    pub fn set(&mut self, at: Timestamp, timer: T) {
        self.set += 1;
        self.heap.push(Reverse((at, self.set, timer)));
    }

    pub fn pop_due(&mut self, now: Timestamp) -> Option<(Timestamp, T)> {
        self.heap.peek().filter(|Reverse((at, ..))| *at <= now)?;
        self.heap.pop().map(|Reverse((at, _, timer))| (at, timer))
    }
}

/// A value, and as much of its past as a lagging read can still see. It derefs to the present.
pub struct History<T> {
    present: T,
    since: Timestamp,
    /// Earlier values, oldest first, each with the time at which it began.
    past: VecDeque<(Timestamp, T)>,
}

impl<T: Clone> History<T> {
    pub fn new(now: Timestamp, present: T) -> Self {
        Self { present, since: now, past: VecDeque::new() }
    }

    pub fn edit(&mut self, clock: Clock) -> &mut T {
        if self.since < clock.now && !clock.read_lag.is_zero() {
            self.past.push_back((self.since, self.present.clone()));
            while self.past.get(1).is_some_and(|(since, _)| *since <= clock.horizon()) {
                self.past.pop_front();
            }
        }
        self.since = clock.now;
        &mut self.present
    }

    /// The value as it was, or `None` if it did not exist yet.
    pub fn at(&self, moment: Timestamp) -> Option<&T> {
        if self.since <= moment {
            return Some(&self.present);
        }
        self.past.iter().rev().find(|(since, _)| *since <= moment).map(|(_, value)| value)
    }
}

impl<T> Deref for History<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.present
    }
}
