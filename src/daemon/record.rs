//! A daemon as it is stored: what it should run, and how far that has got.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::spec::Pace;
use crate::model::{
    ClusterArn, Code, DefinitionArn, Error, HostArn, Launch, Network, Overrides, Placement, Tags,
    Task, digest,
};
use crate::reply::Audience;

/// With a revision's id it fits StartTask's 36 characters.
const STARTED_BY_PREFIX: &str = "gatepost/daemon/";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Daemon {
    pub name: String,
    /// The cluster's generation when this was last put or deleted.
    pub generation: u64,
    pub required: bool,
    pub needs: BTreeSet<String>,
    pub pace: Pace,
    pub wanted: Revision,
    /// The last revision whose rollout succeeded.
    pub good: Option<Revision>,
    pub phase: Phase,
    /// The ids of the hosts on which a ready task may be stopped, to replace it.
    pub turns: BTreeSet<String>,
    pub audience: Audience,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// Until `canaries` more hosts have passed, the rest stay on the good revision.
    Rolling {
        canaries: u32,
    },
    Done,
    RolledBack(String),
    Halted(String),
    Deleting {
        keep_tasks: bool,
    },
    /// Only its callers are left to answer.
    Deleted,
}

/// Everything that a daemon's task is started with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// A digest of the rest. Each task carries it in `startedBy`.
    pub id: String,
    pub definition: DefinitionArn,
    pub overrides: Option<Overrides>,
    pub network: Option<Network>,
    pub tags: Tags,
    pub health_check: bool,
    /// The longest that its containers may take to stop, in seconds.
    pub stop_timeout: u32,
}

impl Revision {
    #[must_use]
    pub fn identified(self) -> Self {
        let id = digest(&(&self.definition, &self.overrides, &self.network, &self.tags));
        Self { id: id[..16].to_owned(), ..self }
    }

    pub fn launch(&self, cluster: &ClusterArn) -> Launch {
        Launch {
            cluster: cluster.clone(),
            definition: self.definition.clone(),
            started_by: format!("{STARTED_BY_PREFIX}{}", self.id),
            overrides: self.overrides.clone(),
            placement: Placement { network: self.network.clone(), ..Placement::default() },
            tags: self.tags.clone(),
        }
    }
}

impl Daemon {
    pub fn group(&self) -> String {
        format!("daemon:{}", self.name)
    }

    pub fn is_leaving(&self) -> bool {
        matches!(self.phase, Phase::Deleting { .. } | Phase::Deleted)
    }

    /// The id of the revision that `task` runs, if it is this daemon's.
    pub fn revision_of<'a>(&self, task: &'a Task) -> Option<&'a str> {
        daemon_of_task(task).filter(|name| *name == self.name)?;
        task.started_by.strip_prefix(STARTED_BY_PREFIX)
    }

    pub fn revision(&self, id: &str) -> Option<&Revision> {
        [Some(&self.wanted), self.good.as_ref()]
            .into_iter()
            .flatten()
            .find(|revision| revision.id == id)
    }

    /// The revision that every host is headed for.
    pub fn goal(&self) -> &Revision {
        match (&self.phase, &self.good) {
            (Phase::RolledBack(_), Some(good)) => good,
            _ => &self.wanted,
        }
    }

    /// The revision for a host that was last given the revision `last`.
    pub fn target(&self, host: &HostArn, last: &str) -> &Revision {
        let on_trial = matches!(self.phase, Phase::Rolling { canaries: 1.. } | Phase::Halted(_));
        let chosen = self.turns.contains(host.name()) || last == self.wanted.id;
        self.good.as_ref().filter(|_| on_trial && !chosen).unwrap_or(self.goal())
    }

    /// How the last request for it ended, once it has.
    pub fn verdict(&self) -> Option<Result<(), Error>> {
        match &self.phase {
            Phase::Rolling { .. } | Phase::Deleting { .. } => None,
            Phase::Done | Phase::Deleted => Some(Ok(())),
            Phase::RolledBack(why) | Phase::Halted(why) => {
                Some(Err(Error::new(Code::RolloutFailed, why)))
            }
        }
    }
}

/// The name of the daemon that gatepost started `task` for.
pub fn daemon_of_task(task: &Task) -> Option<&str> {
    task.group.strip_prefix("daemon:").filter(|_| task.started_by.starts_with(STARTED_BY_PREFIX))
}
