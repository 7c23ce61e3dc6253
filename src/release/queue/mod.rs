//! Queues of releases: one for each lock, and one for each service. A release joins all of its
//! queues in one write, so any two releases are in the same order everywhere, and none can wait for
//! one that waits for it.
//!
//! Only a release's own reconcile takes it out of a queue, so no timer or rival can free a lock.

mod restarts;
mod stored;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use restarts::go_ahead;
pub use stored::Queues;

use super::record::{Place, QueueId, Release};
use crate::model::{Author, ClusterArn, Code, Error, ReleaseId, moment, printable};

const MAX_WAITING: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queue {
    #[serde(rename = "queue")]
    pub entries: Vec<Entry>,
    /// These stay after they have expired, so read them through [`Self::freeze_at`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freezes: Vec<Freeze>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Freeze {
    /// The queue that was named, and the lock that was frozen with it. Format 2 did not say.
    pub of: Option<QueueId>,
    pub lock: Option<String>,
    pub reason: String,
    pub since: Timestamp,
    pub until: Option<Timestamp>,
    pub author: Author,
    /// The clusters of the lock's recent releases. A lock itself belongs to no cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<ClusterArn>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "independent notes, left by different releases")]
pub struct Entry {
    pub release: ReleaseId,
    /// Tells this entry's release to end itself, once none of its steps is running.
    pub superseded_by: Option<ReleaseId>,
    /// Tells it not to wait for a check or an `After` step either.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_hurried: bool,
    /// Tells the release to end itself because of a freeze. This outlasts the freeze, so that
    /// lifting one never starts a deployment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_frozen_out: bool,
    /// The release has ended, and stays only for the task of a check or an `After` step.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_finishing: bool,
    /// The release was open before services had queues. It has no fixed order among others that
    /// were, so it does not wait here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_inherited: bool,
}

impl Entry {
    pub fn of(release: &ReleaseId) -> Self {
        Self {
            release: release.clone(),
            superseded_by: None,
            is_hurried: false,
            is_frozen_out: false,
            is_finishing: false,
            is_inherited: false,
        }
    }

    pub fn is_to_end(&self) -> bool {
        self.superseded_by.is_some() || self.is_frozen_out
    }
}

impl Freeze {
    /// As in "the lock db was frozen by ACTOR until TIME: REASON".
    pub fn describe(&self, queue: &QueueId) -> String {
        let until = self.until.map(|at| format!(" until {}", moment(at)));
        let (by, until) = (self.author.attribution(), until.unwrap_or_default());
        format!("{queue} was frozen{by}{until}: {}", printable(&self.reason))
    }

    pub fn refusal(&self, queue: &QueueId) -> Error {
        let advice = "Wait for the freeze to end, or give IgnoreFreeze (--ignore-freeze).";
        Error::new(Code::Frozen, format!("{}\n{advice}", self.describe(queue)))
    }

    pub fn is_in_force(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

impl Queue {
    pub fn holder(&self) -> Option<&ReleaseId> {
        self.entries.first().map(|entry| &entry.release)
    }

    pub fn entry_of(&self, id: &ReleaseId) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.release == *id)
    }

    /// The first release that `release` must wait for here.
    pub fn ahead_of(&self, release: &Release) -> Option<&ReleaseId> {
        self.entry_of(&release.id).filter(|own| !own.is_inherited)?;
        let mut ahead = self.entries.iter().take_while(|entry| entry.release != release.id);
        ahead.find(|it| !(it.is_finishing && release.is_in_a_hurry())).map(|it| &it.release)
    }

    /// Those whose turn it may be.
    pub fn at_the_front(&self) -> impl Iterator<Item = &ReleaseId> {
        let finishing = self.entries.iter().take_while(|entry| entry.is_finishing).count();
        self.entries.iter().take(finishing + 1).map(|entry| &entry.release)
    }

    pub fn freeze_at(&self, now: Timestamp) -> Option<&Freeze> {
        self.freezes.iter().rfind(|freeze| freeze.is_in_force(now))
    }

    pub fn enter(&mut self, id: &QueueId, release: &Release) -> Result<(), Error> {
        let supersedes = release.policy().supersedes;
        for entry in self.entries.iter_mut().filter(|_| supersedes) {
            entry.superseded_by.get_or_insert_with(|| release.id.clone());
            entry.is_hurried |= release.is_in_a_hurry();
        }
        // A release with `Supersede` may enter a full queue, since it is about to empty it.
        let limit = if supersedes { 2 * MAX_WAITING } else { MAX_WAITING };
        if self.entries.len() > limit {
            let message = format!("{limit} releases wait on {id} already, which is the limit");
            return Err(Error::new(Code::QueueFull, message));
        }
        self.entries.push(Entry::of(&release.id));
        Ok(())
    }
}

/// For a release that is in `queues`, and has yet to get its turn.
pub fn place_in<'a>(
    queues: impl IntoIterator<Item = (&'a QueueId, &'a Queue)>,
    release: &Release,
) -> Place {
    let behind = |(id, queue): (&QueueId, &Queue)| {
        Some(Place::Behind(queue.ahead_of(release)?.clone(), id.clone()))
    };
    queues.into_iter().find_map(behind).unwrap_or(Place::Holder)
}

/// Some queues, as they were read.
pub type QueueMap = BTreeMap<QueueId, Queue>;
