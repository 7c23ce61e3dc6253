//! Reconciling a daemon's rollout or deletion. It changes no host itself, but wakes those that then
//! have something to do.

use jiff::Timestamp;

use super::update;
use crate::context::Context;
use crate::daemon::logs::tail_of;
use crate::daemon::plan::conflict::is_to_move_service;
use crate::daemon::plan::rollout::{is_due, plan};
use crate::daemon::record::{Backing, Daemon, HostRecord, ServiceStage};
use crate::daemon::status::announce;
use crate::daemon::storage::read_hosts;
use crate::model::{Fault, LOG_DELAY, Service, elapsed};
use crate::ports::{Commit, Stored, Wake, Write};
use crate::resource::ClusterTable;

/// Moves `stored` on. `is_swept` says that every host has been reconciled since it was last put.
/// After a conflict, nothing has been stored, and the review must come again.
pub async fn reconcile_rollout(
    cx: &Context,
    table: ClusterTable<'_>,
    stored: &mut Stored<Daemon>,
    hosts: &[HostRecord],
    is_swept: bool,
) -> Result<Commit, Fault> {
    let before = stored.value.clone();
    let read = read_service(cx, table, &before).await;
    let service = read.as_ref().ok().and_then(Option::as_ref);
    stored.value = plan(&before, hosts, service, is_swept, cx.now());

    if !before.has_failed() {
        add_log_tail(cx, &mut stored.value).await;
    }
    let event = announce(&mut stored.value, table.cluster, hosts, cx.now());
    if stored.value != before {
        let Some(checks) = check_ended_room_turns(table, &before, &stored.value, hosts).await?
        else {
            return Ok(Commit::Conflict);
        };
        let writes = event.into_iter().chain(checks).chain([stored.put()]);
        if cx.table.commit(writes.collect()).await? == Commit::Conflict {
            return Ok(Commit::Conflict);
        }
        let daemon = &stored.value;
        if daemon.phase != before.phase {
            tracing::info!(daemon = daemon.name, phase = ?daemon.phase, "a rollout moved on");
        }
        let due = hosts.iter().filter(|host| is_due(daemon, &before, host, cx.now()));
        for hosts in due.map(|host| host.arn.clone()).collect::<Vec<_>>().chunks(100) {
            let cluster = table.cluster.clone();
            cx.wake_now(&Wake::Hosts { cluster, hosts: hosts.to_vec() }).await;
        }
    }
    // An update that is sent blind could undo somebody else's.
    if read.as_ref().is_err_and(Fault::is_transient) && is_to_move_service(&stored.value) {
        return Ok(Commit::Done);
    }
    update::send(cx, table, stored, service).await
}

/// Has the cluster reviewed at `at`, unless it is to be sooner.
pub async fn review_by(cx: &Context, table: ClusterTable<'_>, at: Timestamp) -> Result<(), Fault> {
    let mut pending = cx.table.get_or_default::<Option<Timestamp>>(table.key("review")).await?;
    if Wake::schedule(&mut pending.value, at, cx.now())
        && cx.table.commit(vec![pending.put()]).await? == Commit::Done
    {
        cx.wake(&Wake::Review(table.cluster.clone()), at).await;
    }
    Ok(())
}

/// The daemon's service, if it is to be moved or its deployment is being followed. A failed read
/// must hold up no other daemon's review.
async fn read_service(
    cx: &Context,
    table: ClusterTable<'_>,
    daemon: &Daemon,
) -> Result<Option<Service>, Fault> {
    let is_needed =
        |it: &&Backing| it.stage == ServiceStage::Deploying || is_to_move_service(daemon);
    let Some(backing) = daemon.service.as_ref().filter(is_needed) else { return Ok(None) };
    let read = cx.ecs.services(table.cluster, &[backing.arn.as_str()]).await;
    Ok(read.inspect_err(|fault| tracing::warn!(%fault, "a daemon's service was not read"))?.pop())
}

/// For a rollout that has just failed. The task's last lines may still be on their way to its log.
async fn add_log_tail(cx: &Context, daemon: &mut Daemon) {
    let Some(task) = daemon.failure.as_ref().map(|failure| failure.task.clone()) else { return };
    let mut tail = tail_of(cx, daemon, &task).await;
    let age = task.ended_at.map_or(LOG_DELAY, |at| elapsed(at, cx.now()));
    if tail.may_grow && age < LOG_DELAY {
        tokio::time::sleep(LOG_DELAY.saturating_sub(age)).await;
        tail = tail_of(cx, daemon, &task).await;
    }
    if let Some(failure) = &mut daemon.failure {
        failure.log_tail = tail.lines;
    }
}

/// A host may begin to drain for as long as it has its room turn, and `hosts` are a moment old. So
/// a turn ends only along with a check that its host has not begun. Gives `None` if one has.
async fn check_ended_room_turns(
    table: ClusterTable<'_>,
    before: &Daemon,
    daemon: &Daemon,
    hosts: &[HostRecord],
) -> Result<Option<Vec<Write>>, Fault> {
    let ended = &before.room_turns - &daemon.room_turns;
    let hosts = hosts.iter().filter(|host| ended.contains(host.arn.name()));
    let latest = read_hosts(table, &hosts.map(|host| host.arn.clone()).collect::<Vec<_>>()).await?;
    let check =
        |host: &Stored<HostRecord>| (!host.value.is_making_room(daemon)).then(|| host.check());
    Ok(latest.iter().map(check).collect())
}
