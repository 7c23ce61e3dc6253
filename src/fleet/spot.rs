//! Spot's warnings, which name an instance and no cluster.

use std::collections::BTreeMap;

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
use crate::resource::ClusterTable;

/// Begins to drain those of the instances that are hosts of `cluster`. Each has the time of its
/// end.
#[tracing::instrument(name = "spot", skip_all, fields(cluster = cluster.name()))]
pub async fn warn(
    cx: &Context,
    cluster: &ClusterArn,
    warnings: &BTreeMap<InstanceId, Timestamp>,
) -> Result<(), Fault> {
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
