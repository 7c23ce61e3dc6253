//! One pass over some hosts: observe, plan each, record, and act.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::act::Actor;
use super::observe::{Observation, Observer};
use super::{backlog, holds};
use crate::context::Context;
use crate::daemon::ledger::Ledger;
use crate::daemon::plan::host::{Plan, plan};
use crate::daemon::record::{Daemon, HostRecord};
use crate::daemon::seen::Hints;
use crate::daemon::volumes;
use crate::model::{ClusterArn, Fault, HostArn};
use crate::ports::{Stored, Wake, Write};

/// As many as one read of ECS takes.
pub(super) const HOSTS_A_READ: usize = 100;
/// With a check on each daemon, present or past, this many hosts fit one commit.
const HOSTS_A_COMMIT: usize = 50;

/// A failed read is returned once everything else has been done.
#[tracing::instrument(name = "hosts", skip_all, fields(cluster = cluster.name()))]
pub async fn pass(cx: &Context, cluster: &ClusterArn, hints: &Hints) -> Result<(), Fault> {
    let (ledger, hosts) = (Ledger { table: &cx.table, cluster }, hints.all_hosts());
    let mut fault = None;
    // Paced reads of many hosts take seconds, so each lot goes by the daemons as they are by then.
    for arns in hosts.chunks(HOSTS_A_READ) {
        let (daemons, fleets, mut records) =
            tokio::try_join!(ledger.daemons(), ledger.fleets(), ledger.hosts(arns))?;
        if daemons.is_empty() && fleets.is_empty() {
            break;
        }
        backlog::put_off(cx, ledger, hints, &values(&daemons), &mut records).await?;
        let observer =
            Observer { cx, cluster, daemons: &values(&daemons), fleets: &values(&fleets) };
        let observation = observer.observe(&values(&records), hints).await;
        let pass = Pass { cx, ledger, observation: &observation, has_fleets: !fleets.is_empty() };
        pass.run(&daemons, &records).await?;
        fault = observation.fault.or(fault);
    }
    fault.map_or(Ok(()), Err)
}

fn values<T>(records: &[Stored<T>]) -> Vec<&T> {
    records.iter().map(|record| &record.value).collect()
}

struct Pass<'a> {
    cx: &'a Context,
    ledger: Ledger<'a>,
    observation: &'a Observation,
    has_fleets: bool,
}

type Loaded = (Vec<Stored<Daemon>>, Vec<Stored<HostRecord>>);

struct Decided {
    daemons: Vec<Stored<Daemon>>,
    plans: BTreeMap<HostArn, Plan>,
    wakes: Vec<(HostArn, Timestamp)>,
}

impl Pass<'_> {
    async fn run(
        &self,
        daemons: &[Stored<Daemon>],
        records: &[Stored<HostRecord>],
    ) -> Result<(), Fault> {
        let Self { cx, ledger, observation, .. } = *self;
        for host in values(records) {
            volumes::note(cx, ledger, host, &observation.hosts[&host.arn]).await?;
        }
        let mut rechecks = BTreeMap::<Timestamp, Vec<HostArn>>::new();
        for records in records.chunks(HOSTS_A_COMMIT) {
            let arns: Vec<_> = records.iter().map(|record| record.value.arn.clone()).collect();
            // The first try uses what has been read already.
            let mut loaded = Some((daemons.to_vec(), records.to_vec()));
            let decided = cx.table.transact(|| self.decide(&arns, loaded.take())).await?;
            self.carry_out(&decided).await?;
            for (host, at) in decided.wakes {
                rechecks.entry(at).or_default().push(host);
            }
        }
        for (at, hosts) in rechecks {
            cx.wake(&Wake::Hosts { cluster: ledger.cluster.clone(), hosts }, at).await;
        }
        Ok(())
    }

    async fn carry_out(&self, Decided { daemons, plans, .. }: &Decided) -> Result<(), Fault> {
        let Self { cx, ledger, observation, has_fleets } = *self;
        let settled = Actor { cx, ledger, daemons: &values(daemons), plans }.act().await?;
        // A hold's own pass brings a notice, and so does each sweep while it lasts.
        let may_be_held = |host: &&HostRecord| {
            plans[&host.arn].mark == Some(true)
                || host.drain.is_some()
                || !observation.hosts[&host.arn].notices.is_empty()
        };
        if has_fleets {
            holds::release(cx, ledger, settled.into_iter().filter(may_be_held)).await?;
        }
        Ok(())
    }

    async fn decide(
        &self,
        arns: &[HostArn],
        loaded: Option<Loaded>,
    ) -> Result<(Vec<Write>, Decided), Fault> {
        let (daemons, records) = match loaded {
            Some(loaded) => loaded,
            None => tokio::try_join!(self.ledger.daemons(), self.ledger.hosts(arns))?,
        };
        let now = self.cx.now();
        let (mut writes, mut plans, mut wakes) = (Vec::new(), BTreeMap::new(), Vec::new());
        // A slot of an unknown daemon is dropped, but that daemon may be newer than our list.
        let slots = records.iter().flat_map(|host| host.value.slots.keys());
        let unknown: BTreeSet<_> =
            slots.filter(|name| daemons.iter().all(|daemon| daemon.value.name != **name)).collect();
        writes.extend(
            unknown.into_iter().map(|name| Stored::new(self.ledger.daemon_key(name), ()).check()),
        );
        for mut stored in records {
            let arn = stored.value.arn.clone();
            let plan = plan(
                &stored.value,
                &values(&daemons),
                &self.observation.hosts[&arn],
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
