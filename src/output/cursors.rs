//! How far each of a service's log streams has been read. Pure.
//!
//! Lines reach CloudWatch some seconds after their own times, and each stream has its own delay.
//! So one time for all would lose the lines of whichever is late. Within a stream, lines arrive in
//! order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Error, digest};

/// A quiet stream is searched this far back, for lines that were still on their way.
const LATE_MILLISECONDS: i64 = 30_000;

/// A token must fit in a request.
const MOST_KEPT: usize = 1000;

/// A millisecond, and how many of that millisecond's events have been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cursor(pub i64, pub usize);

/// What a `NextToken` holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Cursors {
    /// Where a stream begins that has not been seen before.
    pub since: i64,
    /// By a digest of the stream's name, which keeps the token short.
    of: BTreeMap<String, Cursor>,
}

fn key(stream: &str) -> String {
    digest(&stream)[..10].to_owned()
}

impl Cursors {
    pub fn new(since: i64) -> Self {
        Self { since, of: BTreeMap::new() }
    }

    pub fn parse(token: &str) -> Result<Self, Error> {
        serde_json::from_str(token).map_err(|_| {
            Error::invalid("NextToken: is not a token that GetLogs gave for a service")
        })
    }

    pub fn token(&self) -> String {
        serde_json::to_string(self).expect("plain data serializes")
    }

    pub fn get(&self, stream: &str) -> Cursor {
        self.of.get(&key(stream)).copied().unwrap_or(Cursor(self.since, 0))
    }

    pub fn raise(&mut self, stream: &str, to: Cursor) {
        self.of.insert(key(stream), self.get(stream).max(to));
    }

    /// For a stream that has been read as far as `horizon`, at the time `now`.
    pub fn settle(&mut self, stream: &str, horizon: i64, now: i64) {
        self.raise(stream, Cursor(horizon.min(now - LATE_MILLISECONDS), 0));
    }

    /// Forgets the streams that are not among `listed`, once ECS no longer has their tasks. One read
    /// may miss a task, and to forget it then would repeat its lines.
    pub fn forget_others<'a>(&mut self, listed: impl Iterator<Item = &'a str>, before: i64) {
        let listed: Vec<_> = listed.map(key).collect();
        let has_room = self.of.len() < MOST_KEPT;
        self.of.retain(|key, cursor| (has_room && cursor.0 >= before) || listed.contains(key));
    }
}

impl Cursor {
    /// The cursor just after an event at `millisecond`, if this one was just before it.
    #[must_use]
    pub fn past(self, millisecond: i64) -> Self {
        Self(millisecond, if self.0 == millisecond { self.1 + 1 } else { 1 })
    }
}
