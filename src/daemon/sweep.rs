//! Looking at a whole cluster, so that no lost event matters for more than a minute or so.
//!
//! A sweep first lists each daemon's tasks, to find those that no record names, and then passes over
//! every host. It comes in short slices, and its place is stored, so a new tick continues it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::observe::Hints;
use super::record::{Daemon, daemon_of_task};
use super::slot::Slot;
use super::{hosts, review};
use crate::aws::ecs::TaskFilter;
use crate::context::Context;
use crate::model::{ClusterArn, Fault, TaskArn, elapsed};
use crate::ports::{Commit, Key, Stored, Wake};

/// A slice ends at the first break after this, to leave the controller free for releases.
const SLICE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sweep {
    /// Counts slices. A wake-up that names an earlier one has been overtaken.
    slice: u64,
    under_way: Option<Place>,
    /// The cluster's generation when the last finished sweep began.
    pub covered: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Place {
    generation: u64,
    /// The daemons whose tasks have yet to be listed.
    daemons: Vec<String>,
    hosts_token: Option<String>,
}

pub(super) fn key(ledger: Ledger) -> Key {
    ledger.key("sweep")
}

#[tracing::instrument(name = "sweep", skip_all, fields(cluster = cluster.name()))]
pub async fn pass(cx: &Context, cluster: &ClusterArn, slice: Option<u64>) -> Result<(), Fault> {
    let ledger = Ledger { table: &cx.table, cluster };
    // Read before the daemons, so that it never claims a change that they do not show.
    let generation = ledger.roster().await?.value.generation;
    let daemons = ledger.daemons().await?;
    if daemons.is_empty() {
        return Ok(());
    }
    let mut sweep = cx.table.get_or_default::<Sweep>(key(ledger)).await?;
    if slice.is_some_and(|slice| slice != sweep.value.slice) {
        return Ok(());
    }
    let mut place = sweep.value.under_way.take().unwrap_or_else(|| Place {
        generation,
        daemons: daemons.iter().map(|daemon| daemon.value.name.clone()).collect(),
        hosts_token: None,
    });
    let result = advance(cx, ledger, &daemons, &mut place).await;
    match &result {
        Ok(true) => sweep.value.covered = place.generation,
        // The token may be what ECS refuses, so begin again next time.
        Err(fault) if !fault.may_pass() => {}
        Ok(false) | Err(_) => sweep.value.under_way = Some(place),
    }
    sweep.value.slice += 1;
    if cx.table.commit(vec![sweep.put()]).await? == Commit::Conflict {
        return Ok(());
    }
    let outdated = sweep.value.covered < ledger.roster().await?.value.generation;
    if result == Ok(false) || (result == Ok(true) && outdated) {
        cx.wake_now(&Wake::Sweep { cluster: cluster.clone(), slice: Some(sweep.value.slice) })
            .await;
    }
    if result != Ok(false) {
        review::pass(cx, cluster).await?;
    }
    result.map(drop)
}

/// Goes on for one slice, and says whether the sweep is finished.
async fn advance(
    cx: &Context,
    ledger: Ledger<'_>,
    daemons: &[Stored<Daemon>],
    place: &mut Place,
) -> Result<bool, Fault> {
    let began = cx.now();
    while elapsed(began, cx.now()) < SLICE {
        if let Some(name) = place.daemons.pop() {
            let Some(daemon) = daemons.iter().find(|daemon| daemon.value.name == name) else {
                continue;
            };
            // The hosts must have their pass whether or not this works.
            if let Err(fault) = find_strays(cx, ledger, &daemon.value).await {
                tracing::warn!(%fault, daemon = name, "a daemon's tasks were not checked");
            }
            continue;
        }
        let page = cx.ecs.host_page(ledger.cluster, place.hosts_token.clone()).await?;
        hosts::pass(cx, ledger.cluster, &Hints::of(page.items)).await?;
        place.hosts_token = page.next;
        if place.hosts_token.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Passes over the hosts where ECS's list of a daemon's tasks and the records disagree. That takes
/// in hosts that have left the cluster, which no page of hosts would show.
async fn find_strays(cx: &Context, ledger: Ledger<'_>, daemon: &Daemon) -> Result<(), Fault> {
    let revisions = [Some(&daemon.wanted), daemon.good.as_ref()].into_iter().flatten();
    let families: BTreeSet<&str> = revisions.map(|revision| revision.definition.family()).collect();
    let mut listed = BTreeSet::<TaskArn>::new();
    for family in families {
        listed.extend(cx.ecs.list_tasks(ledger.cluster, TaskFilter::Family(family), false).await?);
    }
    let mut hints = Hints::default();
    for host in ledger.all_hosts().await? {
        let own = host.slots.get(&daemon.name).and_then(Slot::occupant);
        if !own.is_some_and(|occupant| listed.contains(&occupant.task))
            && (host.slots.contains_key(&daemon.name) || daemon.is_leaving())
        {
            hints.hosts.insert(host.arn.clone());
        }
        // Other daemons may share the family.
        for occupant in host.slots.values().filter_map(Slot::occupant) {
            listed.remove(&occupant.task);
        }
    }
    hints.task_events = cx.ecs.tasks(ledger.cluster, &Vec::from_iter(listed)).await?;
    hints.task_events.retain(|task| daemon_of_task(task) == Some(&daemon.name));
    hints.hosts.extend(hints.task_events.iter().filter_map(|task| task.host.clone()));
    hosts::pass(cx, ledger.cluster, &hints).await
}
