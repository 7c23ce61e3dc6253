//! The locks that are held in a cluster, for `GetCluster`.

use std::collections::BTreeMap;

use super::status::status;
use super::storage;
use crate::api::HeldLock;
use crate::context::Context;
use crate::model::{ClusterArn, Fault};

/// The locks that a release in `cluster` holds or waits for.
pub async fn held_locks(cx: &Context, cluster: &ClusterArn) -> Result<Vec<HeldLock>, Fault> {
    let open = storage::open(cx).await?;
    let here = open.iter().filter(|release| release.cluster == *cluster);
    let mut held = BTreeMap::new();
    for name in here.map(|release| &release.lock) {
        if held.contains_key(name) {
            continue;
        }
        let lock = storage::load_lock(&cx.table, name).await?.value;
        if let Some(holder) = open.iter().find(|release| Some(&release.id) == lock.holder()) {
            let queue = lock.queue.into_iter().skip(1).map(|entry| entry.release).collect();
            let (blocked, holder) = (holder.blocks_its_lock(), status(holder));
            held.insert(name, HeldLock { lock: name.clone(), holder, queue, blocked });
        }
    }
    Ok(held.into_values().collect())
}
