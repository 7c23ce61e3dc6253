//! Hosts whose reads are put off for a moment, so that they can share them.
//!
//! One read of ECS takes a hundred hosts, but a batch of messages names about one. In a surge, a
//! pass for each batch would use up our share of reads, and then hold up the queue and every
//! release in it. Whatever is lost here, the sweep makes up for.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::hosts;
use crate::context::Context;
use crate::daemon::ledger::Ledger;
use crate::daemon::record::{Daemon, HostRecord};
use crate::daemon::seen::{Hints, Seen, needs_reading};
use crate::model::{ClusterArn, Fault, HostArn, TaskStatus, elapsed};
use crate::ports::{Stored, Wake};

/// This many hosts are worth reads of their own.
const ENOUGH: usize = 20;
/// Keeps the record small.
const MOST: usize = 100;
const DELAY: Duration = Duration::from_secs(2);
/// After this, its wake-up is taken to be lost.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Backlog {
    hosts: BTreeSet<HostArn>,
    wake_at: Option<Timestamp>,
}

/// While reads are short, takes the hosts that can wait for theirs out of `records`.
pub(super) async fn put_off(
    cx: &Context,
    ledger: Ledger<'_>,
    hints: &Hints,
    daemons: &[&Daemon],
    records: &mut Vec<Stored<HostRecord>>,
) -> Result<(), Fault> {
    if !hints.is_patient || hints.all_hosts().len() >= ENOUGH || !cx.ecs.is_busy() {
        return Ok(());
    }
    let waits = |record: &mut Stored<HostRecord>| {
        let seen = hints.of_host(&record.value.arn);
        needs_reading(&record.value, daemons, &seen) && may_wait(record, &seen)
    };
    let waiting: Vec<_> = records.extract_if(.., waits).map(|record| record.value.arn).collect();
    if waiting.is_empty() { Ok(()) } else { add(cx, ledger, &waiting).await }
}

/// Not a drain, a restart or a change of status: those are urgent, and the event may know more than
/// a read will.
fn may_wait(record: &Stored<HostRecord>, seen: &Seen) -> bool {
    let keeps_status = seen.host.as_ref().is_none_or(|host| host.status == record.value.status);
    (keeps_status || !record.exists())
        && record.value.drain.is_none()
        && seen.tasks.values().all(|task| task.status != TaskStatus::Stopped)
}

async fn add(cx: &Context, ledger: Ledger<'_>, hosts: &[HostArn]) -> Result<(), Fault> {
    let decide = || async {
        let mut stored = cx.table.get_or_default::<Backlog>(ledger.key("backlog")).await?;
        let (backlog, cluster, now) = (&mut stored.value, ledger.cluster.clone(), cx.now());
        backlog.hosts.extend(hosts.iter().cloned());
        let wake = if backlog.hosts.len() >= MOST {
            let hosts = Vec::from_iter(std::mem::take(&mut backlog.hosts));
            Some((Wake::Hosts { cluster, hosts }, now))
        } else if backlog.wake_at.is_none_or(|at| elapsed(at, now) >= PATIENCE) {
            Some((Wake::Backlog(cluster), *backlog.wake_at.insert(now + DELAY)))
        } else {
            None
        };
        Ok::<_, Fault>((vec![stored.put()], wake))
    };
    if let Some((wake, at)) = cx.table.transact(decide).await? {
        cx.wake(&wake, at).await;
    }
    Ok(())
}

pub async fn pass(cx: &Context, cluster: &ClusterArn) -> Result<(), Fault> {
    let key = Ledger { table: &cx.table, cluster }.key("backlog");
    let take = || async {
        Ok::<_, Fault>(match cx.table.get::<Backlog>(key.clone()).await? {
            Some(mut stored) => (vec![stored.delete()], stored.value.hosts),
            None => (Vec::new(), BTreeSet::new()),
        })
    };
    hosts::pass(cx, cluster, &Hints::of(cx.table.transact(take).await?)).await
}
