//! The locks that are held in a cluster, for `GetCluster`.

use crate::api::HeldLock;
use crate::context::Context;
use crate::model::{ClusterArn, Fault};
use crate::release::confine::Confinement;
use crate::release::queue::Queues;
use crate::release::record::QueueId;
use crate::release::report::status;
use crate::release::store;

/// The locks that a release in `cluster` holds or waits for.
pub async fn held_locks(cx: &Context, cluster: &ClusterArn) -> Result<Vec<HeldLock>, Fault> {
    let open = Confinement::new(cx).keep_shown(store::open(cx).await?).await?;
    let here = open.iter().filter(|release| release.cluster == *cluster);
    let locks: Vec<_> =
        here.filter_map(|release| release.lock.clone().map(QueueId::Lock)).collect();
    let mut held = Vec::new();
    for (_, lock) in Queues::load(cx, &locks).await?.iter() {
        if let Some(holder) = open.iter().find(|release| Some(&release.id) == lock.holder()) {
            let queue = lock.entries.iter().skip(1).map(|entry| entry.release.clone()).collect();
            let (blocked, holder) = (holder.blocks_its_lock(), status(holder));
            held.push(HeldLock { lock: holder.lock.clone(), holder, queue, blocked });
        }
    }
    Ok(held)
}
