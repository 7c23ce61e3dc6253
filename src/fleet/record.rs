//! Fleets and holds as they are stored.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Action, ClusterArn, Error, Hook, HookResult, HookSettings, InFlight, Seconds};
use crate::resource::{Ownership, Resource};

/// How much longer a hook's timeout is than the fleet's. This way gatepost decides what happens at
/// the deadline, and not the hook's default result.
const HOOK_MARGIN: Duration = Duration::from_mins(10);
/// Auto Scaling's limit. Heartbeats take a hook past it.
const MAX_HOOK_TIMEOUT: Duration = Duration::from_hours(2);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fleet {
    pub group: String,
    pub launch_timeout: Seconds,
    pub on_launch_timeout: HookResult,
    pub drain_timeout: Seconds,
    pub phase: Phase,
    /// The deadline of the invocation that may be changing its hooks. Only one does at a time, or a
    /// paused put could land after a deletion.
    pub lease: Option<InFlight>,
    #[serde(rename = "tenure")]
    pub ownership: Ownership,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Applying,
    Steady,
    /// Its hooks could not be put, or deleted.
    Failed(Error),
    Deleting,
    /// The deletion is over. The record stays until its waiters have been answered.
    Deleted,
}

/// An instance that waits in one of the fleet's hooks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub action: Action,
    pub since: Timestamp,
    pub heartbeat_at: Timestamp,
    /// Whether any hint has shown that it goes into service, or comes out of it. A stale hint that
    /// says otherwise is then ignored.
    #[serde(rename = "serves")]
    pub is_for_service: bool,
}

impl Fleet {
    pub fn timeout(&self, hook: Hook) -> Duration {
        match hook {
            Hook::Launch => self.launch_timeout.into(),
            Hook::Terminate => self.drain_timeout.into(),
        }
    }

    pub fn hooks(&self, cluster: &ClusterArn) -> [HookSettings; 2] {
        Hook::BOTH.map(|hook| HookSettings {
            hook,
            cluster: cluster.clone(),
            timeout: (self.timeout(hook) + HOOK_MARGIN).min(MAX_HOOK_TIMEOUT),
        })
    }
}

impl Resource for Fleet {
    fn ownership(&mut self) -> &mut Ownership {
        &mut self.ownership
    }

    fn is_leaving(&self) -> bool {
        matches!(self.phase, Phase::Deleting | Phase::Deleted)
    }

    fn verdict(&self) -> Option<Result<(), Error>> {
        match &self.phase {
            Phase::Applying | Phase::Deleting => None,
            Phase::Steady | Phase::Deleted => Some(Ok(())),
            Phase::Failed(error) => Some(Err(error.clone())),
        }
    }
}
