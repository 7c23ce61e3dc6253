//! Durations, and the rules of timing that both jobs share.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// How stale AWS says that an ECS read can be. Until then `MISSING` may mean "not yet".
pub const READ_LAG: Duration = Duration::from_mins(5);

/// How old a read can be when it is acted on, since the invocation that made it may be paused.
pub const READ_AGE: Duration = READ_LAG.saturating_add(Duration::from_mins(2));

/// How long after a container's exit its last lines can still reach CloudWatch Logs.
pub const LOG_DELAY: Duration = Duration::from_secs(5);

/// As messages and the command write a time.
pub fn moment(at: Timestamp) -> String {
    at.strftime("%F %T UTC").to_string()
}

/// `time`, plus a margin for a request on the wire and for clocks that disagree.
pub fn with_margin(time: Timestamp) -> Timestamp {
    time + Duration::from_secs(15)
}

/// Zero when `since` is ahead of `now`, as another machine's clock can be.
pub fn elapsed(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}

/// When to look again at something that began at `since`. An event usually reports the change
/// first, so this matters only when that event is lost.
pub fn poll_at(since: Timestamp, now: Timestamp) -> Timestamp {
    now + elapsed(since, now).clamp(Duration::from_secs(10), Duration::from_mins(1))
}

/// As [`poll_at`], for work that is rarely over in seconds.
pub fn poll_slowly_at(since: Timestamp, now: Timestamp) -> Timestamp {
    poll_at(since, now).max(now + Duration::from_secs(20))
}

/// 5 s after the first failure, then doubling up to `cap`.
pub fn backoff(failures: u32, cap: Duration) -> Duration {
    Duration::from_secs(5).saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(cap)
}

/// A duration in a spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seconds(pub u32);

impl From<Seconds> for Duration {
    fn from(seconds: Seconds) -> Self {
        Self::from_secs(seconds.0.into())
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", SignedDuration::from_secs(self.0.into()))
    }
}

impl JsonSchema for Seconds {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["integer", "string"], "x-shape": "duration"})
    }
}
