//! One pass over some hosts: observe, plan each, record, act, and record the answers.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::ledger::Ledger;
use super::observe::{Hints, Observation, observe};
use super::plan::host::{Plan, plan};
use super::record::Daemon;
use super::slot::{HostRecord, SlotState, Stop};
use crate::aws::ecs::Launched;
use crate::context::Context;
use crate::model::{ClusterArn, Fault, FaultKind, HostArn};
use crate::ports::{Stored, Wake, Write};

/// With a check on each daemon, this many hosts fit one commit.
const HOSTS_A_COMMIT: usize = 50;
/// ECS's limit for StartTask and PutAttributes.
const HOSTS_A_CALL: usize = 10;

/// A failed read is returned once everything else has been done.
#[tracing::instrument(name = "hosts", skip_all, fields(cluster = cluster.name()))]
pub async fn pass(cx: &Context, cluster: &ClusterArn, hints: &Hints) -> Result<(), Fault> {
    let ledger = Ledger { table: &cx.table, cluster };
    let daemons = ledger.daemons().await?;
    if daemons.is_empty() {
        return Ok(());
    }
    let mut fault = None;
    for arns in hints.all_hosts().chunks(100) {
        let records = ledger.hosts(arns).await?;
        let observation = observe(cx, cluster, &values(&daemons), &values(&records), hints).await;
        let pass = Pass { cx, ledger, observation: &observation };
        let mut rechecks = BTreeMap::<Timestamp, Vec<HostArn>>::new();
        for records in records.chunks(HOSTS_A_COMMIT) {
            let arns: Vec<HostArn> =
                records.iter().map(|record| record.value.arn.clone()).collect();
            // The first try uses what has been read already.
            let mut loaded = Some((daemons.clone(), records.to_vec()));
            let decided = cx.table.transact(|| pass.decide(&arns, loaded.take())).await?;
            for (host, at) in &decided.wakes {
                rechecks.entry(*at).or_default().push(host.clone());
            }
            pass.act(&decided).await?;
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

/// The answer to one claimed start.
struct Started {
    daemon: String,
    claimed_at: Timestamp,
    answer: Result<Launched, Fault>,
}

impl Pass<'_> {
    async fn decide(
        &self,
        arns: &[HostArn],
        loaded: Option<Loaded>,
    ) -> Result<(Vec<Write>, Decided), Fault> {
        let (daemons, records) = match loaded {
            Some(loaded) => loaded,
            None => (self.ledger.daemons().await?, self.ledger.hosts(arns).await?),
        };
        let now = self.cx.now();
        let (mut writes, mut plans, mut wakes) = (Vec::new(), BTreeMap::new(), Vec::new());
        for mut stored in records {
            let arn = stored.value.arn.clone();
            let plan = plan(
                &stored.value,
                &values(&daemons),
                &self.observation.hosts[&arn],
                now,
                self.cx.deadline,
            );
            let acts = !plan.starts.is_empty() || !plan.stops.is_empty();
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
        if plans.values().any(|plan| !plan.starts.is_empty() || !plan.stops.is_empty()) {
            writes.extend(daemons.iter().map(Stored::check));
        }
        Ok((writes, Decided { daemons, plans, wakes }))
    }

    async fn act(&self, decided: &Decided) -> Result<(), Fault> {
        let still_marked = self.mark(decided, false).await;
        for (host, plan) in &decided.plans {
            for (task, stop) in &plan.stops {
                // An app could take the daemon's room.
                if still_marked.contains_key(host) && *stop == Stop::Outdated {
                    continue;
                }
                tracing::info!(host = host.name(), task = task.name(), "{}", stop.reason());
                if let Err(fault) =
                    self.cx.ecs.stop_task(self.ledger.cluster, task, stop.reason()).await
                {
                    tracing::warn!(%fault, host = host.name(), "a task was not stopped");
                }
            }
        }
        let started = self.start(decided).await;
        let unmarked = self.mark(decided, true).await;
        let marked = decided.plans.iter().filter(|(host, plan)| {
            plan.mark == Some(true) && unmarked.get(*host) != Some(&FaultKind::Unanswered)
        });
        let marked: BTreeSet<&HostArn> = marked.map(|(host, _)| host).collect();
        self.cx.table.transact(|| self.record_answers(&started, &marked)).await
    }

    /// Returns the hosts for which it failed.
    async fn mark(&self, decided: &Decided, ready: bool) -> BTreeMap<HostArn, FaultKind> {
        let hosts = decided.plans.iter().filter(|(_, plan)| plan.mark == Some(ready));
        let hosts: Vec<HostArn> = hosts.map(|(host, _)| host.clone()).collect();
        let mut batches: Vec<&[HostArn]> = hosts.chunks(HOSTS_A_CALL).collect();
        let mut failed = BTreeMap::new();
        while let Some(batch) = batches.pop() {
            match self.cx.ecs.mark_ready(self.ledger.cluster, batch, ready).await {
                Ok(()) => {}
                // One host that has left, or is full of attributes, fails the whole call.
                Err(fault)
                    if batch.len() > 1
                        && matches!(fault.kind, FaultKind::Rejected | FaultKind::NotFound) =>
                {
                    batches.extend(batch.chunks(1));
                }
                Err(fault) => {
                    tracing::warn!(%fault, "the ready attribute was not changed");
                    failed.extend(batch.iter().map(|host| (host.clone(), fault.kind)));
                }
            }
        }
        failed
    }

    async fn start(&self, decided: &Decided) -> BTreeMap<HostArn, Vec<Started>> {
        let mut started = BTreeMap::<HostArn, Vec<Started>>::new();
        for Stored { value: daemon, .. } in &decided.daemons {
            let mut claims = BTreeMap::<(&str, Timestamp), Vec<HostArn>>::new();
            for record in decided
                .plans
                .values()
                .filter(|plan| plan.starts.contains(&daemon.name))
                .flat_map(|plan| &plan.record)
            {
                let slot = &record.slots[&daemon.name];
                if let SlotState::Claimed(at) = slot.state {
                    claims.entry((&slot.revision, at)).or_default().push(record.arn.clone());
                }
            }
            for ((revision, claimed_at), hosts) in claims {
                let Some(revision) = daemon.revision(revision) else { continue };
                for hosts in hosts.chunks(HOSTS_A_CALL) {
                    let answers = self
                        .cx
                        .ecs
                        .start_tasks(&revision.launch(self.ledger.cluster), &daemon.group(), hosts)
                        .await;
                    for (host, answer) in hosts.iter().zip(answers) {
                        tracing::info!(
                            host = host.name(),
                            daemon = daemon.name,
                            ?answer,
                            "asked for a daemon's task"
                        );
                        started.entry(host.clone()).or_default().push(Started {
                            daemon: daemon.name.clone(),
                            claimed_at,
                            answer,
                        });
                    }
                }
            }
        }
        started
    }

    async fn record_answers(
        &self,
        started: &BTreeMap<HostArn, Vec<Started>>,
        marked: &BTreeSet<&HostArn>,
    ) -> Result<(Vec<Write>, ()), Fault> {
        let arns: BTreeSet<HostArn> =
            started.keys().chain(marked.iter().copied()).cloned().collect();
        let mut writes = Vec::new();
        for mut stored in self.ledger.hosts(&Vec::from_iter(arns)).await? {
            let before = stored.value.clone();
            let host = &mut stored.value;
            for start in started.get(&host.arn).into_iter().flatten() {
                if let Some(slot) = host.slots.get_mut(&start.daemon) {
                    slot.absorb_start(start.claimed_at, &start.answer, self.cx.now());
                }
            }
            if marked.contains(&host.arn) {
                host.markers.retain(|deadline| *deadline != self.cx.deadline);
            }
            if *host != before {
                writes.push(stored.put());
            }
        }
        Ok((writes, ()))
    }
}
