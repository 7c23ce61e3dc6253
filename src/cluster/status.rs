//! The answer to `GetCluster`.

use crate::api::ClusterStatus;
use crate::context::Context;
use crate::daemon::status::{MOST_LISTED, drain_status, why_unready, with_kept_volumes};
use crate::daemon::storage::{read_all_hosts, read_daemons};
use crate::fleet::storage::read_fleets;
use crate::model::{ClusterArn, Fault};
use crate::resource::ClusterTable;
use crate::{fleet, release};

pub async fn read(cx: &Context, cluster: &ClusterArn) -> Result<ClusterStatus, Fault> {
    let (table, now) = (ClusterTable::new(cx, cluster), cx.now());
    let daemons: Vec<_> = read_daemons(table).await?.into_iter().map(|it| it.value).collect();
    let (fleets, hosts) = (read_fleets(table).await?, read_all_hosts(table).await?);
    let mut statuses = Vec::new();
    for daemon in &daemons {
        statuses.push(with_kept_volumes(table, daemon, &hosts, now).await?);
    }
    let unready = hosts
        .iter()
        .filter(|host| !host.ready && host.drain.is_none() && host.room_drain.is_none());
    let mut unready_hosts: Vec<_> = unready.map(|host| why_unready(host, &daemons, now)).collect();
    for fleet in &fleets {
        unready_hosts.extend(fleet::status::unregistered(table, &fleet.value, &hosts).await?);
    }
    unready_hosts.sort_by_key(|host| host.since);
    unready_hosts.truncate(MOST_LISTED);
    Ok(ClusterStatus {
        cluster: cluster.name().to_owned(),
        hosts: hosts.len(),
        daemons: statuses,
        fleets: fleets.iter().map(|fleet| fleet::status::status(&fleet.value)).collect(),
        unready_hosts,
        drains: hosts.iter().filter_map(drain_status).take(MOST_LISTED).collect(),
        locks: release::held_locks(cx, cluster).await?,
        freezes: release::freezes(cx, cluster).await?,
    })
}
