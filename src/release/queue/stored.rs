//! Queues in the table.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Entry, Queue, QueueMap};
use crate::context::Context;
use crate::model::Fault;
use crate::ports::{Key, Stored, Write};
use crate::release::record::{QueueId, Release};
use crate::release::store;

/// The last format in which services had no queues.
const WITHOUT_SERVICE_QUEUES: u32 = 2;

/// Some queues, read for one transaction.
pub struct Queues {
    stored: BTreeMap<QueueId, Stored<Queue>>,
    /// The releases that have been put into a new queue, in case they close meanwhile.
    inherited: Vec<Stored<Release>>,
}

fn key(id: &QueueId) -> Key {
    let pk = match id {
        QueueId::Lock(name) => format!("lock#{name}"),
        QueueId::Service { cluster, name } => format!("service#{cluster}/{name}"),
        QueueId::Cluster(cluster) => format!("freeze#{cluster}"),
        QueueId::Step(digest) => format!("step#{digest}"),
    };
    Key::new(pk, "head")
}

/// Earlier formats had room for one freeze.
fn migrate(body: &mut Value, _: u32) {
    if let Some(freeze) = body.get("freeze").filter(|freeze| freeze.is_object()) {
        body["freezes"] = json!([freeze]);
    }
}

impl Queues {
    /// A queue that has never been used is read as an empty one.
    pub async fn load(
        cx: &Context,
        ids: impl IntoIterator<Item = &QueueId>,
    ) -> Result<Self, Fault> {
        let keys: BTreeMap<_, _> = ids.into_iter().map(|id| (id.clone(), key(id))).collect();
        let found = cx
            .table
            .get_each_migrated(&keys.values().cloned().collect::<Vec<_>>(), migrate)
            .await?;
        let mut stored = BTreeMap::new();
        for ((id, key), found) in keys.into_iter().zip(found) {
            stored.insert(id, found?.unwrap_or_else(|| Stored::new(key, Queue::default())));
        }
        Ok(Self { stored, inherited: Vec::new() })
    }

    /// For a transaction that adds to the queues. A service's first queue begins with the releases
    /// that an earlier format left open.
    pub async fn load_to_enter(
        cx: &Context,
        ids: impl IntoIterator<Item = &QueueId>,
    ) -> Result<Self, Fault> {
        let mut queues = Self::load(cx, ids).await?;
        let mut new: Vec<_> = (queues.stored.iter_mut())
            .filter(|(id, queue)| matches!(id, QueueId::Service { .. }) && !queue.exists())
            .collect();
        if new.is_empty() {
            return Ok(queues);
        }
        for open in store::open_until_format(cx, WITHOUT_SERVICE_QUEUES).await? {
            let mut is_ahead = false;
            for (_, queue) in new.iter_mut().filter(|(id, _)| open.value.queues.contains(id)) {
                queue.value.entries.push(Entry { is_inherited: true, ..Entry::of(&open.value.id) });
                is_ahead = true;
            }
            queues.inherited.extend(is_ahead.then_some(open));
        }
        Ok(queues)
    }

    pub fn get(&self, id: &QueueId) -> Option<&Queue> {
        self.stored.get(id).map(|stored| &stored.value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&QueueId, &Queue)> {
        self.stored.iter().map(|(id, stored)| (id, &stored.value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&QueueId, &mut Queue)> {
        self.stored.iter_mut().map(|(id, stored)| (id, &mut stored.value))
    }

    pub fn to_map(&self) -> QueueMap {
        self.iter().map(|(id, queue)| (id.clone(), queue.clone())).collect()
    }

    /// The writes that make a commit depend on the queues which `is_meant`, and change none.
    pub fn checks(&self, is_meant: impl Fn(&QueueId) -> bool) -> Vec<Write> {
        self.stored.iter().filter(|(id, _)| is_meant(id)).map(|(_, it)| it.check()).collect()
    }

    /// Adds to `writes` those that save the queues which `is_meant`.
    pub fn save(&mut self, writes: &mut Vec<Write>, is_meant: impl Fn(&QueueId) -> bool) {
        for (_, stored) in self.stored.iter_mut().filter(|(id, _)| is_meant(id)) {
            writes.push(stored.put());
        }
        // Saved in today's format, such a release is safe from an older controller, which would
        // close it without taking it out of its services' queues.
        for release in &mut self.inherited {
            let write = release.put();
            if writes.iter().all(|other| other.condition().0 != write.condition().0) {
                writes.push(write);
            }
        }
    }
}
