//! Looking at a whole cluster, so that no lost event matters for more than a minute or so.
//!
//! A sweep comes in short slices, and its place is stored, so a new tick continues it.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::sync::OnceCell;

use super::review::review;
use super::sweep_record::{Position, Stage, Sweep, sweep_key};
use crate::context::Context;
use crate::daemon::reconcile::{HOSTS_A_READ, reconcile_hosts};
use crate::daemon::record::{Daemon, HostRecord};
use crate::daemon::storage::{hosts_query, read_all_hosts, read_daemons, read_hosts};
use crate::daemon::{Filter, Hints, drift};
use crate::fleet::storage::read_fleets;
use crate::fleet::{Fleet, StoredFleets, hooks};
use crate::model::{ClusterArn, Fault, elapsed};
use crate::ports::{Commit, Query, Stored, Wake};
use crate::resource::{ClusterTable, GenerationCounter};
use crate::telemetry::Metric;

/// A slice ends at the first break after this, to leave the controller free for releases.
const SLICE: Duration = Duration::from_secs(2);
/// A cluster is silent when no sweep of it has ended for this long.
const SILENCE: Duration = Duration::from_mins(5);

#[tracing::instrument(name = "sweep", skip_all, fields(cluster = cluster.name()))]
pub async fn sweep(cx: &Context, cluster: &ClusterArn, slice: Option<u64>) -> Result<(), Fault> {
    let table = ClusterTable::new(cx, cluster);
    let report_silence = |is_silent| {
        if slice.is_none() {
            cx.measure(cluster, Metric::SilentClusters(is_silent));
        }
    };
    // An outage of the table silences every cluster, which the alarm sees as missing data.
    let unread = |fault: &Fault| {
        if !fault.is_transient() {
            report_silence(true);
        }
    };
    // Read before the daemons, so that it never claims a change that they do not show.
    let counter = table.counter().await.inspect_err(unread)?;
    if !counter.exists() {
        report_silence(false);
        cx.measure(cluster, Metric::Sweeps);
        return Ok(());
    }
    let (daemons, fleets, mut sweep) = tokio::try_join!(
        read_daemons(table),
        read_fleets(table),
        cx.table.get_or_default::<Sweep>(sweep_key(table))
    )
    .inspect_err(unread)?;
    if daemons.is_empty() && fleets.is_empty() {
        report_silence(false);
        cx.measure(cluster, Metric::Sweeps);
        // A cluster with nothing to sweep is not silent, so that clock starts again with its next
        // daemon.
        if sweep.value.heard_at.take().is_some() {
            cx.table.offer([sweep.put()]).await?;
        }
        return forget_hosts(table, &counter).await;
    }
    report_silence(elapsed(*sweep.value.heard_at.get_or_insert(cx.now()), cx.now()) >= SILENCE);
    if slice.is_some_and(|slice| slice != sweep.value.slice) {
        return Ok(());
    }
    let begin = || Position {
        generation: counter.value.generation,
        stages: stages(&daemons, &fleets),
        retrying: false,
        fault: None,
    };
    let mut position = sweep.value.under_way.take().unwrap_or_else(begin);
    let result =
        Sweeper { cx, table, daemons, fleets, hosts: OnceCell::new() }.advance(&mut position).await;
    match &result {
        Ok(true) => {
            (sweep.value.covered, sweep.value.heard_at) = (position.generation, Some(cx.now()));
            cx.measure(cluster, Metric::Sweeps);
        }
        Err(_) if position.stages.is_empty() => {}
        Ok(false) | Err(_) => sweep.value.under_way = Some(position),
    }
    sweep.value.slice += 1;
    if cx.table.commit(vec![sweep.put()]).await? == Commit::Conflict {
        return Ok(());
    }
    let outdated = sweep.value.covered < table.counter().await?.value.generation;
    if result == Ok(false) || (result == Ok(true) && outdated) {
        cx.wake_now(&Wake::Sweep { cluster: cluster.clone(), slice: Some(sweep.value.slice) })
            .await;
    }
    if result != Ok(false) {
        review(cx, cluster).await?;
    }
    result.map(drop)
}

fn stages(daemons: &[Stored<Daemon>], fleets: &[Stored<Fleet>]) -> Vec<Stage> {
    let filters: BTreeSet<Filter> =
        daemons.iter().filter_map(|daemon| daemon.value.filter.clone()).collect();
    let mut stages = vec![Stage::Unknown { token: None }, Stage::Known { after: None }];
    stages.extend(filters.into_iter().map(Stage::Filter));
    stages.extend(daemons.iter().map(|daemon| Stage::Daemon(daemon.value.name.clone())));
    stages.extend(fleets.iter().map(|fleet| Stage::Fleet(fleet.value.group.clone())));
    stages
}

/// With no daemon or fleet left, nothing would keep the hosts' records true.
async fn forget_hosts(
    table: ClusterTable<'_>,
    counter: &Stored<GenerationCounter>,
) -> Result<(), Fault> {
    let mut hosts = table.whole.query::<HostRecord>(&hosts_query(table)).await?;
    for hosts in hosts.chunks_mut(50) {
        let writes = hosts.iter_mut().map(Stored::delete).chain([counter.check()]);
        table.whole.offer(writes).await?;
    }
    Ok(())
}

struct Sweeper<'a> {
    cx: &'a Context,
    table: ClusterTable<'a>,
    daemons: Vec<Stored<Daemon>>,
    fleets: Vec<Stored<Fleet>>,
    hosts: OnceCell<Vec<HostRecord>>,
}

impl Sweeper<'_> {
    /// Read once a slice. They are used only to pick hosts, and reconciling a host reads it again.
    async fn hosts(&self) -> Result<&[HostRecord], Fault> {
        Ok(self.hosts.get_or_try_init(|| read_all_hosts(self.table)).await?)
    }

    /// Goes on for one slice, and says whether the sweep is finished.
    async fn advance(&self, position: &mut Position) -> Result<bool, Fault> {
        let began = self.cx.now();
        while let Some(stage) =
            position.stages.last().filter(|_| elapsed(began, self.cx.now()) < SLICE)
        {
            let (result, rest) = match self.look(stage).await {
                Ok((hints, rest)) => (
                    reconcile_hosts(self.cx, self.table.cluster, &hints, &StoredFleets).await,
                    rest,
                ),
                Err(fault) => (Err(fault), None),
            };
            if let Err(fault) = result {
                tracing::warn!(%fault, ?stage, "a part of the sweep failed");
                // Hosts get a second try at the next tick. After that, they hold up no others.
                if matches!(stage, Stage::Known { .. } | Stage::Unknown { .. }) {
                    if !std::mem::replace(&mut position.retrying, true) {
                        return Err(fault);
                    }
                    position.fault = Some(fault);
                }
            }
            position.retrying = false;
            position.stages.pop();
            position.stages.extend(rest);
        }
        let is_finished = position.stages.is_empty();
        position.fault.clone().filter(|_| is_finished).map_or(Ok(is_finished), Err)
    }

    /// The hosts that `stage` finds in need of reconciling, and what is left of the stage.
    async fn look(&self, stage: &Stage) -> Result<(Hints, Option<Stage>), Fault> {
        let (cx, table) = (self.cx, self.table);
        let (mut hints, mut rest) = (Hints::default(), None);
        match stage {
            Stage::Fleet(group) => {
                if let Some(fleet) = self.fleets.iter().find(|it| it.value.group == *group) {
                    hooks::sweep(cx, table, fleet.clone()).await?;
                }
            }
            Stage::Daemon(name) => {
                if let Some(daemon) = self.daemons.iter().find(|it| it.value.name == *name) {
                    drift::refresh_service(cx, table, daemon.clone()).await?;
                    hints = drift::unrecorded_tasks(
                        cx,
                        table.cluster,
                        self.hosts().await?,
                        &daemon.value,
                    )
                    .await?;
                }
            }
            Stage::Filter(filter) => {
                hints =
                    drift::changed_matches(cx, table.cluster, self.hosts().await?, filter).await?
            }
            Stage::Known { after } => {
                let query =
                    Query { after: after.clone(), limit: Some(HOSTS_A_READ), ..hosts_query(table) };
                let page = cx.table.0.query(&query).await?;
                rest = page
                    .get(HOSTS_A_READ - 1)
                    .map(|last| Stage::Known { after: Some(last.key.sk.clone()) });
                // One that cannot be read must not keep the others from being reconciled.
                let hosts = page.into_iter().flat_map(Stored::<HostRecord>::try_from);
                hints = Hints::of(hosts.map(|host| host.value.arn));
            }
            Stage::Unknown { token } => {
                let page = cx.ecs.host_page(table.cluster, None, token.clone()).await?;
                let hosts =
                    read_hosts(table, &page.items).await?.into_iter().filter(|it| !it.exists());
                hints = Hints::of(hosts.map(|host| host.value.arn));
                rest = page.next.map(|token| Stage::Unknown { token: Some(token) });
            }
        }
        Ok((hints, rest))
    }
}
