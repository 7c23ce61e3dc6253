//! Spot's warnings, which name an instance and no cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::let_go::StoredFleets;
use super::locate::locate;
use super::storage::read_fleets;
use crate::context::Context;
use crate::daemon::Hints;
use crate::daemon::reconcile::reconcile_hosts;
use crate::daemon::record::Notice;
use crate::daemon::storage::read_daemons;
use crate::model::{ClusterArn, Fault, InstanceId};
use crate::ports::Wake;
use crate::resource::ClusterTable;

/// Each instance, and when Spot takes it.
pub type Warnings = BTreeMap<InstanceId, Timestamp>;

const REPEATS: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(40)];

/// Puts the warnings on the queue again. It must come before any other call: if the invocation dies
/// or fails, the queue would bring its messages back only after the instances have gone.
pub async fn repeat_later(cx: &Context, warnings: Warnings) {
    let Some(last) = warnings.values().max().copied() else { return };
    let wake = Wake::Spot(warnings);
    for at in REPEATS.map(|delay| cx.now() + delay).into_iter().filter(|at| *at < last) {
        cx.wake(&wake, at).await;
    }
}

/// Begins to drain those of the instances that are hosts of `cluster`.
#[tracing::instrument(name = "spot", skip_all, fields(cluster = cluster.name()))]
pub async fn warn(cx: &Context, cluster: &ClusterArn, warnings: &Warnings) -> Result<(), Fault> {
    let table = ClusterTable::new(cx, cluster);
    if read_daemons(table).await?.is_empty() && read_fleets(table).await?.is_empty() {
        return Ok(());
    }
    let instances: Vec<_> = warnings.keys().collect();
    let (found, read) = locate(cx, table, &instances, &instances).await?;
    let mut hints = Hints::default();
    for (instance, host) in found {
        hints.notify(host, Notice::Spot { reclaim_at: warnings[&instance] });
    }
    reconcile_hosts(cx, cluster, &hints, &StoredFleets).await.and(read)
}
