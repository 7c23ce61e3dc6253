//! A daemon as it is stored: what it should run, and how far that has got.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    Backing, PastTask, RestartRequests, Revision, STARTED_BY_PREFIX, daemon_of_task, is_default,
};
use crate::api::ResourceState;
use crate::daemon::filter::Filter;
use crate::daemon::spec::{Pace, Share};
use crate::model::{Code, Error, HostArn, Task};
use crate::resource::{Ownership, Resource};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Daemon {
    pub name: String,
    /// The DAEMON service that starts its tasks. Without one, gatepost starts them.
    pub service: Option<Backing>,
    /// The spec's `Where`.
    pub r#where: Option<String>,
    /// `Where`, joined with the constraints of its definition and of its service.
    pub filter: Option<Filter>,
    pub required: bool,
    pub needs: BTreeSet<String>,
    pub pace: Pace,
    pub wanted: Revision,
    /// The last revision whose rollout succeeded.
    pub good: Option<Revision>,
    pub phase: Phase,
    /// How often it was put again after a rollout had failed.
    #[serde(default)]
    pub retries: u32,
    /// The ids of the hosts on which a ready task may be stopped, to replace it.
    pub turns: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub make_room: bool,
    /// The ids of the hosts that may be drained to make room for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub room_turns: BTreeSet<String>,
    /// Whether a host still has no room for it after a room drain. If so, even an unchanged put
    /// begins a new generation, which lets that host be drained again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_full_hosts: bool,
    /// `None` if `MaxUnready` sets no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unready: Option<Unready>,
    #[serde(default, skip_serializing_if = "RestartRequests::is_empty")]
    pub restarts: RestartRequests,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    #[serde(rename = "tenure")]
    pub ownership: Ownership,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub announced: Option<Announced>,
}

/// What a daemon's last event said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Announced {
    pub generation: u64,
    pub state: ResourceState,
    pub is_gone: bool,
    pub sequence: u64,
}

/// The hosts that a daemon's failures take the ready attribute from, within its `MaxUnready`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unready {
    pub limit: Share,
    /// By id.
    pub hosts: BTreeSet<String>,
    /// Whether no other host may lose the attribute.
    pub is_full: bool,
}

/// The task that made a rollout fail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// Its host, by the name that people know.
    pub host: String,
    pub task: PastTask,
    pub log_tail: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// Until `canaries` more hosts are ready on it, the rest stay on the good revision.
    Rolling {
        canaries: u32,
    },
    Done,
    RolledBack(String),
    Halted(String),
    Deleting {
        keep_tasks: bool,
    },
    /// The deletion is over. The record stays until its waiters have been answered.
    Deleted,
}

impl Daemon {
    /// The id of the revision that `task` runs, if it is this daemon's.
    pub fn revision_of<'a>(&self, task: &'a Task) -> Option<&'a str> {
        if daemon_of_task(task) == Some(&self.name) {
            return task.started_by.strip_prefix(STARTED_BY_PREFIX);
        }
        // Anybody may give a task a group. Only the scheduler's tasks are started by a deployment.
        let is_its = task.group.strip_prefix("service:") == Some(self.service.as_ref()?.arn.name())
            && task.started_by.starts_with("ecs-svc/");
        is_its.then(|| task.definition.name())
    }

    pub fn revisions(&self) -> impl Iterator<Item = &Revision> {
        [Some(&self.wanted), self.good.as_ref(), self.canary()].into_iter().flatten()
    }

    pub fn revision(&self, id: &str) -> Option<&Revision> {
        self.revisions().find(|revision| revision.is(id))
    }

    /// The revision that every host is headed for.
    pub fn goal(&self) -> &Revision {
        match (&self.phase, &self.good) {
            (Phase::RolledBack(_), Some(good)) => good,
            _ => &self.wanted,
        }
    }

    /// The last good revision, if it is another than the wanted one.
    pub fn fallback(&self) -> Option<&Revision> {
        self.good.as_ref().filter(|good| good.id != self.wanted.id)
    }

    /// Whether its put has succeeded with no host to try the revision on.
    pub fn is_untried(&self) -> bool {
        self.phase == Phase::Done
            && (self.fallback().is_some() || (self.good.is_none() && self.service.is_none()))
    }

    /// Whether a turn or an update of its service is under way, which the review has to follow.
    pub fn has_work(&self) -> bool {
        (!self.turns.is_empty() && !matches!(self.phase, Phase::Halted(_)))
            || !self.room_turns.is_empty()
            || self.service.as_ref().is_some_and(Backing::is_updating)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.phase, Phase::Halted(_) | Phase::RolledBack(_))
    }

    pub fn canary(&self) -> Option<&Revision> {
        self.service.as_ref()?.canary.as_ref()
    }

    /// Whether gatepost may have put its service on another revision than the good one.
    pub fn has_moved_service(&self) -> bool {
        let update = self.service.as_ref().and_then(|service| service.update.as_ref());
        let sent = update.and_then(|update| update.revision.as_ref());
        sent.zip(self.good.as_ref()).is_some_and(|(sent, good)| sent.id != good.id)
    }

    /// What gatepost is to run on `host` in the place of the daemon's service.
    pub fn canary_on(&self, host: &HostArn) -> Option<&Revision> {
        self.canary().filter(|_| !self.is_leaving() && self.turns.contains(host.name()))
    }
}

impl Resource for Daemon {
    fn ownership(&mut self) -> &mut Ownership {
        &mut self.ownership
    }

    fn is_leaving(&self) -> bool {
        matches!(self.phase, Phase::Deleting { .. } | Phase::Deleted)
    }

    fn verdict(&self) -> Option<Result<(), Error>> {
        match &self.phase {
            Phase::Rolling { .. } | Phase::Deleting { .. } => None,
            Phase::Done | Phase::Deleted => Some(Ok(())),
            Phase::RolledBack(why) | Phase::Halted(why) => {
                let tail = self.failure.as_ref().map_or(&[][..], |failure| &failure.log_tail);
                let has_conflict = self.service.as_ref().is_some_and(|it| it.has_conflict);
                let code = if has_conflict { Code::Conflict } else { Code::RolloutFailed };
                Some(Err(Error::new(code, why).with_log_tail(tail)))
            }
        }
    }
}
