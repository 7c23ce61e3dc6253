//! Moving a cluster's rollouts and deletions on, and answering those who wait for them.
//!
//! It reads only the table. It follows each sweep, and repeats every few seconds while there is
//! anything to wait for.

use std::time::Duration;

use jiff::Timestamp;

use super::ledger::Ledger;
use super::plan::rollout;
use super::record::{Daemon, Phase};
use super::slot::HostRecord;
use super::status::Status;
use super::sweep::{self, Sweep};
use crate::context::Context;
use crate::model::{ClusterArn, Fault};
use crate::ports::{Commit, Stored, Wake};

#[tracing::instrument(name = "review", skip_all, fields(cluster = cluster.name()))]
pub async fn pass(cx: &Context, cluster: &ClusterArn) -> Result<(), Fault> {
    let ledger = Ledger { table: &cx.table, cluster };
    // In this order, so that the hosts are at least as new as the rest.
    let covered = cx.table.get_or_default::<Sweep>(sweep::key(ledger)).await?.value.covered;
    let daemons = ledger.daemons().await?;
    let hosts = ledger.all_hosts().await?;
    let mut busy = false;
    for daemon in daemons {
        let surveyed = covered >= daemon.value.generation;
        busy |= review(cx, cluster, daemon, &hosts, surveyed).await?;
    }
    if !busy {
        return Ok(());
    }
    // Each review reads every host, so a large cluster gets fewer.
    let at = cx.now() + Duration::from_secs(5 + hosts.len() as u64 / 200);
    let mut pending = cx.table.get_or_default::<Option<Timestamp>>(ledger.key("review")).await?;
    if Wake::schedule(&mut pending.value, at, cx.now())
        && cx.table.commit(vec![pending.put()]).await? == Commit::Done
    {
        cx.wake(&Wake::Review(cluster.clone()), at).await;
    }
    Ok(())
}

/// Says whether the daemon needs another look soon.
async fn review(
    cx: &Context,
    cluster: &ClusterArn,
    mut stored: Stored<Daemon>,
    hosts: &[HostRecord],
    surveyed: bool,
) -> Result<bool, Fault> {
    let before = stored.value.clone();
    stored.value = rollout::plan(&before, hosts, surveyed, cx.now());
    if stored.value != before {
        if cx.table.commit(vec![stored.put()]).await? == Commit::Conflict {
            return Ok(true);
        }
        let daemon = &stored.value;
        if daemon.phase != before.phase {
            tracing::info!(daemon = daemon.name, phase = ?daemon.phase, "a rollout moved on");
        }
        let due: Vec<_> = hosts
            .iter()
            .filter(|host| is_due(daemon, &before, host))
            .map(|host| host.arn.clone())
            .collect();
        for hosts in due.chunks(100) {
            cx.wake_now(&Wake::Hosts { cluster: cluster.clone(), hosts: hosts.to_vec() }).await;
        }
    }

    let audience = stored.value.audience.clone();
    let report = Status::of(&stored.value, hosts, cx.now()).report();
    stored.value.audience.attend(&*cx.ports.replies, &report, cx.now()).await;
    let unanswered = !stored.value.audience.is_empty();
    let write = if stored.value.phase == Phase::Deleted && !unanswered {
        Some(stored.delete())
    } else {
        (stored.value.audience != audience).then(|| stored.put())
    };
    let conflict = cx.table.commit(write.into_iter().collect()).await? == Commit::Conflict;
    let daemon = &stored.value;
    let has_turns = !daemon.turns.is_empty() && !matches!(daemon.phase, Phase::Halted(_));
    Ok(conflict || unanswered || has_turns || daemon.verdict().is_none())
}

/// Whether the change from `before` lets `host` do something that it could not.
fn is_due(daemon: &Daemon, before: &Daemon, host: &HostRecord) -> bool {
    let Some(slot) = host.desired(&daemon.name) else { return false };
    let id = host.arn.name();
    let has_turn = daemon.turns.contains(id);
    let target = |daemon: &Daemon| daemon.target(&host.arn, &slot.revision).id.clone();
    (has_turn && !before.turns.contains(id))
        || (target(daemon) != target(before) && (has_turn || !slot.is_ready()))
}
