//! Spot's warnings, which name an instance and no cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::hosts;
use super::locate::locate;
use crate::context::Context;
use crate::daemon::ledger::Ledger;
use crate::daemon::record::Notice;
use crate::daemon::seen::Hints;
use crate::model::{ClusterArn, Fault, InstanceId};

/// Begins to drain those of the instances that are hosts of `cluster`. Each has the time of its
/// end.
#[tracing::instrument(name = "spot", skip_all, fields(cluster = cluster.name()))]
pub async fn warn(
    cx: &Context,
    cluster: &ClusterArn,
    warnings: &BTreeMap<InstanceId, Timestamp>,
) -> Result<(), Fault> {
    let ledger = Ledger { table: &cx.table, cluster };
    if ledger.daemons().await?.is_empty() && ledger.fleets().await?.is_empty() {
        return Ok(());
    }
    let instances: Vec<_> = warnings.keys().collect();
    let (found, read) = locate(cx, ledger, &instances, &instances).await?;
    let mut hints = Hints::default();
    for (instance, host) in found {
        hints.notify(host, Notice::Spot { reclaim_at: warnings[&instance] });
    }
    hosts::pass(cx, cluster, &hints).await.and(read)
}
