//! Reconciling some hosts: read them, plan each, store the plans, and carry them out.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::act::{Acted, Actor};
use super::backlog;
use super::observe::{Observer, Reads};
use super::rollout::review_by;
use crate::context::Context;
use crate::daemon::observations::{Hints, Observations};
use crate::daemon::plan::host::{Plan, plan};
use crate::daemon::record::{Daemon, HostRecord, Notice, Stage};
use crate::daemon::storage::{daemon_key, read_daemons, read_hosts};
use crate::daemon::volumes;
use crate::model::{ClusterArn, Fault, HostArn, InstanceId, Seconds};
use crate::ports::{Stored, Wake, Write, values};
use crate::resource::ClusterTable;

/// The most hosts that one read of ECS can describe.
pub const HOSTS_PER_READ: usize = 100;
/// With a check on each daemon, present or past, this many hosts fit one commit.
const HOSTS_PER_COMMIT: usize = 50;

/// What hosts need from their cluster's fleets. It is a trait because fleets are built on daemons,
/// and so cannot be imported here.
#[async_trait]
pub trait Fleets: Sync {
    /// The `DrainTimeout` of each fleet, by the name of its group.
    async fn drain_timeouts(
        &self,
        table: ClusterTable<'_>,
    ) -> Result<BTreeMap<String, Seconds>, Fault>;

    /// Those of `instances` that wait in a terminate hook.
    async fn leaving(
        &self,
        table: ClusterTable<'_>,
        instances: Vec<InstanceId>,
    ) -> Result<Vec<InstanceId>, Fault>;

    /// Completes the lifecycle hooks that wait for these hosts, if they are ready or drained.
    async fn let_go(
        &self,
        cx: &Context,
        table: ClusterTable<'_>,
        hosts: &[&HostRecord],
    ) -> Result<(), Fault>;
}

/// A failed read is returned once everything else has been done.
#[tracing::instrument(name = "hosts", skip_all, fields(cluster = cluster.name()))]
pub async fn reconcile_hosts(
    cx: &Context,
    cluster: &ClusterArn,
    hints: &Hints,
    fleets: &dyn Fleets,
) -> Result<(), Fault> {
    let mut pass = Pass::new(cx, ClusterTable::new(cx, cluster), fleets);
    pass.reconcile_all(hints).await?;
    pass.finish().await.map(drop)
}

/// As [`reconcile_hosts`], for up to [`HOSTS_PER_READ`] hosts whose records have just been read.
/// Gives those that are still in the cluster, as their plans left them.
#[tracing::instrument(name = "hosts", skip_all, fields(cluster = table.cluster.name()))]
pub async fn reconcile_page(
    cx: &Context,
    table: ClusterTable<'_>,
    records: Vec<Stored<HostRecord>>,
    fleets: &dyn Fleets,
) -> Result<Vec<HostRecord>, Fault> {
    let mut pass = Pass::new(cx, table, fleets);
    if !records.is_empty() {
        let hints = Hints::of(records.iter().map(|record| record.value.arn.clone()));
        pass.reconcile(&hints, async { Ok(records) }).await?;
    }
    pass.finish().await
}

struct Pass<'a> {
    cx: &'a Context,
    table: ClusterTable<'a>,
    fleets: &'a dyn Fleets,
    outcome: Outcome,
    /// A read that failed.
    fault: Option<Fault>,
}

#[derive(Default)]
struct Outcome {
    /// The hosts' records, as their plans left them.
    hosts: Vec<HostRecord>,
    /// The hosts that are ACTIVE again after making room.
    given_back: Vec<HostArn>,
}

impl<'a> Pass<'a> {
    fn new(cx: &'a Context, table: ClusterTable<'a>, fleets: &'a dyn Fleets) -> Self {
        Self { cx, table, fleets, outcome: Outcome::default(), fault: None }
    }

    /// Paced reads of many hosts take seconds, so the daemons are read again for each hundred.
    async fn reconcile_all(&mut self, hints: &Hints) -> Result<(), Fault> {
        for arns in hints.all_hosts().chunks(HOSTS_PER_READ) {
            self.reconcile(hints, read_hosts(self.table, arns)).await?;
        }
        Ok(())
    }

    async fn reconcile(
        &mut self,
        hints: &Hints,
        records: impl Future<Output = Result<Vec<Stored<HostRecord>>, Fault>>,
    ) -> Result<(), Fault> {
        let Self { cx, table, fleets, .. } = *self;
        let (daemons, drain_timeouts, mut records) =
            tokio::try_join!(read_daemons(table), fleets.drain_timeouts(table), records)?;
        if daemons.is_empty() && drain_timeouts.is_empty() {
            return Ok(());
        }
        backlog::put_off(cx, table, hints, &values(&daemons), &mut records).await?;
        let cluster = table.cluster;
        let observer =
            Observer { cx, cluster, daemons: &values(&daemons), drain_timeouts: &drain_timeouts };
        let reads = observer.observe(&values(&records), hints).await;
        let fleets = Some(fleets).filter(|_| !drain_timeouts.is_empty());
        let reconciler = Reconciler { cx, table, reads: &reads, fleets };
        reconciler.run(&daemons, &records, &mut self.outcome).await?;
        self.fault = reads.fault.or(self.fault.take());
        Ok(())
    }

    async fn finish(mut self) -> Result<Vec<HostRecord>, Fault> {
        let Outcome { hosts, given_back } = std::mem::take(&mut self.outcome);
        // Apps could take the room that a host has made, so its daemon does not wait for a wake-up.
        self.reconcile_all(&Hints::of(given_back)).await?;
        self.fault.map_or(Ok(hosts), Err)
    }
}

struct Reconciler<'a> {
    cx: &'a Context,
    table: ClusterTable<'a>,
    reads: &'a Reads,
    /// `None` if the cluster has none.
    fleets: Option<&'a dyn Fleets>,
}

type Loaded = (Vec<Stored<Daemon>>, Vec<Stored<HostRecord>>);

struct Decided {
    daemons: Vec<Stored<Daemon>>,
    plans: BTreeMap<HostArn, Plan>,
    wakes: Vec<(HostArn, Timestamp)>,
}

impl Reconciler<'_> {
    async fn run(
        &self,
        daemons: &[Stored<Daemon>],
        records: &[Stored<HostRecord>],
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        let Self { cx, table, reads, .. } = *self;
        for host in values(records) {
            volumes::note(cx, table, host, &reads.hosts[&host.arn]).await?;
        }
        let mut rechecks = BTreeMap::<Timestamp, Vec<HostArn>>::new();
        let mut needs_review = false;
        for records in records.chunks(HOSTS_PER_COMMIT) {
            let arns: Vec<_> = records.iter().map(|record| record.value.arn.clone()).collect();
            // The first try uses what has been read already.
            let mut loaded = Some((daemons.to_vec(), records.to_vec()));
            let decided = cx.table.transact(|| self.decide(&arns, loaded.take())).await?;
            outcome.given_back.extend(self.carry_out(&decided).await?);
            needs_review |= decided.plans.values().any(|plan| plan.needs_review);
            outcome.hosts.extend(decided.plans.into_values().filter_map(|plan| plan.record));
            for (host, at) in decided.wakes {
                rechecks.entry(at).or_default().push(host);
            }
        }
        for (at, hosts) in rechecks {
            cx.wake(&Wake::Hosts { cluster: table.cluster.clone(), hosts }, at).await;
        }
        if needs_review {
            // A moment's delay lets hosts that fail together share one review.
            review_by(cx, table, cx.now() + Duration::from_secs(3)).await?;
        }
        Ok(())
    }

    async fn carry_out(
        &self,
        Decided { daemons, plans, .. }: &Decided,
    ) -> Result<Vec<HostArn>, Fault> {
        let Self { cx, table, reads, fleets } = *self;
        let Acted { up_to_date, given_back } =
            Actor { cx, table, daemons: &values(daemons), plans }.act().await?;
        // To save reads, a hold is looked for only if the host has just become ready, is draining,
        // or has a notice. Each sweep gives a held host a notice, so none is missed for long.
        let may_be_held = |host: &&HostRecord| {
            plans[&host.arn].mark == Some(true)
                || host.drain.is_some()
                || !reads.hosts[&host.arn].notices.is_empty()
        };
        if let Some(fleets) = fleets {
            let hosts: Vec<_> = up_to_date.into_iter().filter(may_be_held).collect();
            fleets.let_go(cx, table, &hosts).await?;
        }
        Ok(given_back)
    }

    /// What was observed of each host whose notice of a scale-in is out of date, less that notice. An
    /// invocation can be paused for as long as a host takes to drain and come back from a warm pool.
    async fn without_old_notices(
        &self,
        records: &[Stored<HostRecord>],
    ) -> Result<BTreeMap<HostArn, Observations>, Fault> {
        let is_scale_in = |notice: &Notice| matches!(notice, Notice::ScaleIn { .. });
        let mut doubted = Vec::new();
        for host in values(records).into_iter().filter(|host| host.room_drain.is_none()) {
            let observed = &self.reads.hosts[&host.arn];
            let would_begin = host.drain.as_ref().is_none_or(|drain| drain.stage == Stage::Undoing);
            let read = observed.host.as_ref().and_then(|it| it.instance_id.clone());
            let instance = read.or_else(|| host.instance_id.clone());
            let is_doubted = would_begin && observed.notices.iter().any(is_scale_in);
            doubted.extend(instance.filter(|_| is_doubted).map(|it| (&host.arn, it)));
        }
        if let Some(fleets) = self.fleets.filter(|_| !doubted.is_empty()) {
            let leaving =
                fleets.leaving(self.table, doubted.iter().map(|it| it.1.clone()).collect()).await?;
            doubted.retain(|(_, instance)| !leaving.contains(instance));
        }
        let without = |(arn, _): (&HostArn, _)| {
            let mut observed = self.reads.hosts[arn].clone();
            observed.notices.retain(|notice| !is_scale_in(notice));
            (arn.clone(), observed)
        };
        Ok(doubted.into_iter().map(without).collect())
    }

    async fn decide(
        &self,
        arns: &[HostArn],
        loaded: Option<Loaded>,
    ) -> Result<(Vec<Write>, Decided), Fault> {
        let (daemons, records) = match loaded {
            Some(loaded) => loaded,
            None => tokio::try_join!(read_daemons(self.table), read_hosts(self.table, arns))?,
        };
        let corrected = self.without_old_notices(&records).await?;
        let now = self.cx.now();
        let (mut writes, mut plans, mut wakes) = (Vec::new(), BTreeMap::new(), Vec::new());
        // A slot of an unknown daemon is dropped, but that daemon may be newer than our list.
        let slots = records.iter().flat_map(|host| host.value.slots.keys());
        let unknown: BTreeSet<_> =
            slots.filter(|name| daemons.iter().all(|daemon| daemon.value.name != **name)).collect();
        writes.extend(
            unknown.into_iter().map(|name| Stored::new(daemon_key(self.table, name), ()).check()),
        );
        for mut stored in records {
            let arn = stored.value.arn.clone();
            let plan = plan(
                &stored.value,
                &values(&daemons),
                corrected.get(&arn).unwrap_or(&self.reads.hosts[&arn]),
                now,
                self.cx.deadline,
            );
            for wait in &plan.waits {
                tracing::debug!(?wait, host = stored.value.label(), "a host waits");
            }
            let acts = plan.acts();
            match plan.record.clone() {
                None if stored.exists() => writes.push(stored.delete()),
                None => {}
                Some(mut record) => {
                    if let Some(at) =
                        plan.recheck_at.filter(|at| Wake::schedule(&mut record.wake_at, *at, now))
                    {
                        wakes.push((arn.clone(), at));
                    }
                    if record != stored.value {
                        stored.value = record;
                        writes.push(stored.put());
                    } else if acts {
                        writes.push(stored.check());
                    }
                }
            }
            plans.insert(arn, plan);
        }
        // Nothing may start or stop for a daemon that has changed since it was read.
        if plans.values().any(Plan::acts) {
            writes.extend(daemons.iter().map(Stored::check));
        }
        Ok((writes, Decided { daemons, plans, wakes }))
    }
}
