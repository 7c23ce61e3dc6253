//! The `Rollback` action: a release that puts back what another has moved.
//!
//! It is stored in one transaction with the end of every release that could deploy on top of it.
//! So it need not wait for its lock, and the controller can update its services at once.

mod rivals;
mod stack;
mod survey;

use std::collections::BTreeMap;
use std::time::Duration;

pub use stack::roll_back_stack;

use super::accept::{Caller, DEFAULT_TIMEOUT, join, rejoin, remember, wake};
use super::control::{end_now, find};
use super::history::{self, Filter};
use super::lock::Entry;
use super::record::{Place, Release, Rollback};
use super::save::save;
use super::status::dry_run_status;
use super::storage::{self, RETENTION};
use super::{record_size, undo};
use crate::api::{Change, DryRunStatus, ReleaseKind};
use crate::context::Context;
use crate::model::{ClusterArn, Error, ReleaseId, digest, name_in};
use crate::ports::{Stored, Write};
use survey::Survey;

/// The release to undo.
#[derive(serde::Serialize)]
pub enum Undone {
    Id(String),
    /// The last one that moved this service, and was no rollback itself.
    LastOf {
        cluster: ClusterArn,
        service: String,
    },
}

pub async fn roll_back(cx: &Context, undone: &Undone, caller: &Caller) -> Result<Release, Error> {
    let digest = digest(undone);
    let decide = || async {
        if let (writes, Some(known)) = rejoin(cx, caller, &digest).await? {
            return Ok::<_, Error>((writes, (known, false)));
        }
        let Draft { release, mut writes, is_new, .. } = draft(cx, undone, caller).await?;
        writes.extend(remember(cx, caller, &digest, &release));
        Ok((writes, (release, is_new)))
    };
    let (release, is_new) = cx.table.transact(decide).await?;
    wake(cx, &release, caller).await;
    if let Some(rollback) = release.rollback.as_ref().filter(|_| is_new) {
        end_now(cx, &rollback.superseded, &rivals::failure(&release.id)).await;
    }
    Ok(release)
}

/// What `roll_back` would do, with nothing recorded.
pub async fn dry_run_rollback(
    cx: &Context,
    undone: &Undone,
    caller: &Caller,
) -> Result<DryRunStatus, Error> {
    let Draft { release, changes, is_new, .. } = draft(cx, undone, caller).await?;
    let mut status = dry_run_status(&release, changes);
    if !is_new {
        let doing = if release.is_in_progress() { "is doing" } else { "has done" };
        status.summary = format!("would start nothing, since rollback {} {doing} this", release.id);
    }
    Ok(status)
}

struct Draft {
    release: Release,
    writes: Vec<Write>,
    changes: Vec<Change>,
    /// False if the request joins an earlier rollback of the same release.
    is_new: bool,
}

async fn draft(cx: &Context, asked: &Undone, caller: &Caller) -> Result<Draft, Error> {
    // Each of these is read before the next, so that whatever changes in between makes the
    // transaction fail and be worked out again: the lock, the open releases, the one to undo.
    let name = lock_name(cx, asked).await?;
    let mut lock = storage::load_lock(&cx.table, &name).await?;
    let open = storage::open_as_stored(cx).await?;
    let undone = choose(cx, asked).await?;
    let note = cx.table.get::<ReleaseId>(storage::rollback_key(&undone.id)).await?;
    let earlier = match &note {
        Some(note) => storage::load(&cx.table, &note.value).await?,
        None => None,
    };
    let survey = Survey::read(cx, &undone).await?;
    let is_by_id = matches!(asked, Undone::Id(_));

    if let Some(mut earlier) = earlier.clone().filter(|earlier| may_join(&earlier.value, &undone)) {
        let warnings = survey.since_rollback(&earlier.value, is_by_id)?;
        let writes = join(cx, &mut earlier, &caller.waiter)?;
        earlier.value.work.warnings.extend(warnings);
        return Ok(Draft { release: earlier.value, writes, changes: Vec::new(), is_new: false });
    }

    if let Undone::LastOf { service, .. } = asked {
        survey.check_way_back(service)?;
    }
    let (work, changes) = survey.work(earlier.as_ref().map(|it| &it.value), is_by_id)?;
    let (now, cluster) = (cx.now(), undone.cluster.clone());
    let deadline = now + Duration::from(DEFAULT_TIMEOUT);
    let mut release = Release {
        author: caller.author.clone(),
        place: Place::Beside,
        ..Release::new(ReleaseKind::Rollback, name.clone(), cluster, work, now, deadline)
    };
    release.waiters.join(&caller.waiter)?;

    let mut locks = BTreeMap::new();
    for rival in open.iter().map(|it| &it.value).filter(|it| rivals::is_rival(it, &release)) {
        if rival.lock != name && !locks.contains_key(&rival.lock) {
            let other = storage::load_lock(&cx.table, &rival.lock).await?;
            locks.insert(rival.lock.clone(), other);
        }
    }
    lock.value.queue.push(Entry::of(&release.id));
    locks.insert(name, lock);
    let (mut writes, superseded) = rivals::supersede(&mut release, &undone.id, open, locks, now);
    release.rollback = Some(Rollback { of: undone.id.clone(), superseded });
    record_size::check(&release)?;

    let mut note = Stored::over(note, storage::rollback_key(&undone.id), release.id.clone());
    let mut new = Stored::new(storage::release_key(&release.id), release);
    writes.extend(save(None, &mut new, now));
    writes.push(note.put().expiring(deadline + RETENTION));
    Ok(Draft { release: new.value, writes, changes, is_new: true })
}

/// Whether `earlier`, a rollback of `undone`, does all that a new one would.
///
/// A stack's rollback ends no other release, and restores less than the `Rollback` action does. So
/// it counts only once it has succeeded, and has left nothing to put back.
fn may_join(earlier: &Release, undone: &Release) -> bool {
    if earlier.is_in_progress() {
        return earlier.place == Place::Beside;
    }
    let is_from_a_stack = !earlier.waiters.custom_resources().is_empty();
    earlier.failure().is_none() && (!is_from_a_stack || undo::is_undone_by(undone, earlier))
}

async fn lock_name(cx: &Context, asked: &Undone) -> Result<String, Error> {
    match asked {
        Undone::Id(id) => Ok(find(cx, id).await?.lock),
        Undone::LastOf { cluster, service } => {
            let last = history::last_deploy(cx, cluster, service).await?;
            Ok(last.ok_or_else(|| never_moved(cluster, service))?.lock)
        }
    }
}

async fn choose(cx: &Context, asked: &Undone) -> Result<Release, Error> {
    let (cluster, service) = match asked {
        Undone::Id(id) => return find(cx, id).await,
        Undone::LastOf { cluster, service } => (cluster, service),
    };
    let name = name_in(service);
    let moved_it = |release: &Release| {
        let mut targets = release.services().iter().filter(|target| target.arn.name() == name);
        release.kind() == ReleaseKind::Deploy
            && targets.any(|it| undo::has_moved(&release.work, it))
    };
    // History is in order of arrival, and releases on different locks can overtake each other.
    if let Some(arn) = cluster.service(name)
        && let Some(last) = storage::last_to_deploy(cx, &arn).await?.filter(moved_it)
    {
        return Ok(last);
    }
    let filter = Filter { cluster: Some(cluster), service: Some(name), lock: None };
    history::latest(cx, filter, moved_it).await?.ok_or_else(|| never_moved(cluster, service))
}

fn never_moved(cluster: &ClusterArn, service: &str) -> Error {
    Error::not_found(format!(
        "Service: no release has moved {service} in {} in the last 90 days, so there is nothing to \
         roll back",
        cluster.name()
    ))
}
