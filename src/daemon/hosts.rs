//! One pass over some hosts: observe, plan each, record, and act.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::act::Actor;
use super::ledger::Ledger;
use super::observe::{Observation, Observer};
use super::plan::host::{Plan, plan};
use super::record::{Daemon, daemon_of_task};
use super::seen::{Hints, needs_reading};
use super::slot::HostRecord;
use super::status::HostVolume;
use super::{backlog, holds};
use crate::context::Context;
use crate::model::{ClusterArn, Fault, HostArn, TaskStatus};
use crate::ports::{Key, Stored, Wake, Write};

/// With a check on each daemon, present or past, this many hosts fit one commit.
const HOSTS_A_COMMIT: usize = 50;
const VOLUME_NOTE_RETENTION: Duration = Duration::from_hours(90 * 24);

/// A failed read is returned once everything else has been done.
#[tracing::instrument(name = "hosts", skip_all, fields(cluster = cluster.name()))]
pub async fn pass(cx: &Context, cluster: &ClusterArn, hints: &Hints) -> Result<(), Fault> {
    let (ledger, hosts) = (Ledger { table: &cx.table, cluster }, hints.all_hosts());
    let mut fault = None;
    for arns in hosts.chunks(100) {
        let (daemons, fleets, mut records) =
            tokio::try_join!(ledger.daemons(), ledger.fleets(), ledger.hosts(arns))?;
        if daemons.is_empty() && fleets.is_empty() {
            break;
        }
        if hints.is_patient && hosts.len() < backlog::ENOUGH && cx.ecs.is_busy() {
            let waits = |record: &mut Stored<HostRecord>| {
                let seen = hints.of_host(&record.value.arn);
                needs_reading(&record.value, &values(&daemons), &seen)
                    && backlog::may_wait(record, &seen)
            };
            let waiting: Vec<_> = records.extract_if(.., waits).map(|it| it.value.arn).collect();
            if !waiting.is_empty() {
                backlog::add(cx, ledger, &waiting).await?;
            }
        }
        let observer =
            Observer { cx, cluster, daemons: &values(&daemons), fleets: &values(&fleets) };
        let observation = observer.observe(&values(&records), hints).await;
        let pass = Pass { cx, ledger, observation: &observation };
        pass.note_kept_volumes(&values(&records)).await?;
        let mut rechecks = BTreeMap::<Timestamp, Vec<HostArn>>::new();
        for records in records.chunks(HOSTS_A_COMMIT) {
            let arns: Vec<HostArn> =
                records.iter().map(|record| record.value.arn.clone()).collect();
            // The first try uses what has been read already.
            let mut loaded = Some((daemons.clone(), records.to_vec()));
            let Decided { daemons, plans, wakes } =
                cx.table.transact(|| pass.decide(&arns, loaded.take())).await?;
            for (host, at) in wakes {
                rechecks.entry(at).or_default().push(host);
            }
            let settled =
                Actor { cx, ledger, daemons: &values(&daemons), plans: &plans }.act().await?;
            if !fleets.is_empty() {
                // A hold's own pass brings a notice, and so does each sweep while it lasts.
                let may_be_held = |host: &&HostRecord| {
                    plans[&host.arn].mark == Some(true)
                        || host.drain.is_some()
                        || !observation.hosts[&host.arn].notices.is_empty()
                };
                holds::release(cx, ledger, settled.into_iter().filter(may_be_held)).await?;
            }
        }
        for (at, hosts) in rechecks {
            cx.wake(&Wake::Hosts { cluster: cluster.clone(), hosts }, at).await;
        }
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
}

type Loaded = (Vec<Stored<Daemon>>, Vec<Stored<HostRecord>>);

struct Decided {
    daemons: Vec<Stored<Daemon>>,
    plans: BTreeMap<HostArn, Plan>,
    wakes: Vec<(HostArn, Timestamp)>,
}

impl Pass<'_> {
    /// Apart from the host's record, since that goes with the host.
    async fn note_kept_volumes(&self, records: &[&HostRecord]) -> Result<(), Fault> {
        for record in records {
            for task in self.observation.hosts[&record.arn].tasks.values() {
                let kept = task
                    .volume
                    .as_ref()
                    .filter(|volume| volume.kept && task.status == TaskStatus::Stopped);
                let Some((daemon, id)) =
                    daemon_of_task(task).zip(kept.and_then(|volume| volume.id.clone()))
                else {
                    continue;
                };
                tracing::warn!(
                    host = record.label(),
                    daemon,
                    volume = id,
                    "a volume has outlived its task"
                );
                let notes = self.ledger.kept_volumes(daemon);
                let key = Key::new(notes.pk, notes.prefix + &id);
                let note =
                    Stored::replacing(key, HostVolume { host: record.label().to_owned(), id })
                        .put();
                let _either = self
                    .cx
                    .table
                    .commit(vec![note.expiring(self.cx.now() + VOLUME_NOTE_RETENTION)])
                    .await?;
            }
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
