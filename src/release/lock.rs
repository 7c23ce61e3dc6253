//! A lock: a queue of releases, the first of which holds it.
//!
//! Only a release's own reconcile takes it out of the queue, so no timer or rival can free a lock.

use serde::{Deserialize, Serialize};

use super::record::Place;
use crate::model::{Error, ReleaseId, quoted};

const MAX_WAITING: usize = 100;
const WAIT_ON_THE_LOCK: &str = " releases wait on the lock ";

/// Whether `message` is that of a refusal for a full queue, which shares its code with faults.
#[cfg(feature = "cli")]
pub fn is_full_queue(message: &str) -> bool {
    message.split_once(WAIT_ON_THE_LOCK).is_some_and(|(count, _)| count.parse::<usize>().is_ok())
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub queue: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub release: ReleaseId,
    /// A note for that release, which ends itself once no step of it is running.
    pub superseded_by: Option<ReleaseId>,
}

impl Lock {
    pub fn holder(&self) -> Option<&ReleaseId> {
        self.queue.first().map(|entry| &entry.release)
    }

    pub fn place_of(&self, id: &ReleaseId) -> Place {
        match self.holder() {
            Some(holder) if holder == id => Place::Holder,
            Some(holder) => Place::Behind(holder.clone()),
            None => Place::Outside,
        }
    }

    pub fn superseder_of(&self, id: &ReleaseId) -> Option<&ReleaseId> {
        self.queue.iter().find(|entry| entry.release == *id)?.superseded_by.as_ref()
    }

    pub fn enter(&mut self, name: &str, id: &ReleaseId, supersede: bool) -> Result<(), Error> {
        if supersede {
            for entry in &mut self.queue {
                entry.superseded_by.get_or_insert_with(|| id.clone());
            }
        }
        // A hotfix gets into a full queue, since it is about to empty it.
        let limit = if supersede { 2 * MAX_WAITING } else { MAX_WAITING };
        if self.queue.len() > limit {
            return Err(Error::unavailable(format!(
                "{limit}{WAIT_ON_THE_LOCK}{} already, which is the limit",
                quoted(name)
            )));
        }
        self.queue.push(Entry { release: id.clone(), superseded_by: None });
        Ok(())
    }

    pub fn leave(&mut self, id: &ReleaseId) {
        self.queue.retain(|entry| entry.release != *id);
    }
}
