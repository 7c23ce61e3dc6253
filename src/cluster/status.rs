//! The answer to `GetCluster`.

use crate::api::ClusterStatus;
use crate::context::Context;
use crate::daemon::confine;
use crate::daemon::status::{MOST_LISTED, drain_status, why_unready, with_kept_volumes};
use crate::daemon::storage::read_all_hosts;
use crate::fleet::storage::read_fleets;
use crate::grant::{Guard, Thing};
use crate::model::{ClusterArn, Fault, Permission};
use crate::resource::ClusterTable;
use crate::{fleet, release};

pub async fn read(cx: &Context, cluster: &ClusterArn) -> Result<ClusterStatus, Fault> {
    let (table, now) = (ClusterTable::new(cx, cluster), cx.now());
    let daemons = confine::read_shown(cx, table).await?;
    let (fleets, hosts) = (read_fleets(table).await?, read_all_hosts(table).await?);
    let mut statuses = Vec::new();
    for daemon in &daemons {
        statuses.push(with_kept_volumes(table, daemon, &hosts, now).await?);
    }
    let mut guard = Guard::new(cx);
    let (fleets, hosts) =
        if guard.covers(&[Thing::Hosts]).await? { (fleets, hosts) } else { Default::default() };
    let mut drains: Vec<_> = hosts.iter().filter_map(drain_status).take(MOST_LISTED).collect();
    if !guard.covers(&[Thing::EveryService]).await? {
        for drain in &mut drains {
            drain.waits_for.clear();
        }
    }
    let may_read = cx.grant().is_none_or(|grant| grant.allows(Permission::Read));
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
        drains,
        locks: if may_read { release::held_locks(cx, cluster).await? } else { Vec::new() },
        freezes: release::freezes(cx, cluster).await?,
    })
}
