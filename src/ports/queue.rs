//! Wake-ups: how a reconcile asks to be run again, instead of waiting.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::FORMAT;
use crate::model::{ClusterArn, Error, Fault, HostArn, InstanceId, ReleaseId};

#[async_trait]
pub trait Queue: Send + Sync {
    /// `delay` is whole seconds, and at most 15 minutes.
    async fn send(&self, body: String, delay: Duration) -> Result<(), Fault>;
}

/// Names something to look at. Losing or repeating one does no harm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wake {
    Release(ReleaseId),
    Hosts {
        cluster: ClusterArn,
        hosts: Vec<HostArn>,
    },
    Backlog(ClusterArn),
    Review(ClusterArn),
    Outbox,
    /// A repeat of Spot warnings, in case their first handling failed: each instance, and when Spot
    /// takes it.
    Spot(BTreeMap<InstanceId, Timestamp>),
    /// With a `slice`, it goes on with a sweep only if nobody else has.
    Sweep {
        cluster: ClusterArn,
        slice: Option<u64>,
    },
}

impl Wake {
    pub fn encode(&self) -> String {
        json!({"format": FORMAT, "wake": self}).to_string()
    }

    /// `None` if `message` is not a wake-up at all.
    pub fn decode(message: &Value) -> Option<Result<Self, Error>> {
        let format = message.get("format")?.as_u64()?;
        Some(if format > FORMAT.into() {
            Err(Error::unavailable(format!(
                "a newer gatepost sent this message, in format {format}"
            )))
        } else {
            Self::deserialize(&message["wake"])
                .map_err(|_| Error::invalid("the wake-up is damaged"))
        })
    }

    /// Sets `pending`, a record's note of its next wake-up, if a message must be sent for it to be
    /// looked at by `wanted`. This keeps a record to one chain of wake-ups.
    pub fn schedule(pending: &mut Option<Timestamp>, wanted: Timestamp, now: Timestamp) -> bool {
        let covered = pending.is_some_and(|at| Self::is_still_to_come(at, now) && at <= wanted);
        if !covered {
            *pending = Some(wanted);
        }
        !covered
    }

    /// The wake-up that woke us can seem a little early on this machine's clock.
    pub fn is_still_to_come(at: Timestamp, now: Timestamp) -> bool {
        at > now + Duration::from_secs(2)
    }
}
