//! Ending the releases that could deploy on top of a rollback. Pure.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::api::ReleaseKind;
use crate::model::{Code, ReleaseId};
use crate::ports::{Stored, Write};
use crate::release::lock::Lock;
use crate::release::record::{Failure, Place, Release, Target};
use crate::release::save::save;
use crate::release::undo;

pub fn failure(rollback: &ReleaseId) -> Failure {
    Failure::new(Code::Superseded, format!("rollback {rollback} superseded it"))
}

/// Whether `rollback` ends `other`.
pub fn is_rival(other: &Release, rollback: &Release) -> bool {
    let shared = || {
        let ours = |theirs: &Target| rollback.work.services.iter().find(|it| it.arn == theirs.arn);
        other.work.services.iter().filter_map(move |theirs| Some((ours(theirs)?, theirs)))
    };
    other.is_in_progress()
        && match other.kind() {
            // It deploys nothing, and to report it as failed would invite a second run.
            ReleaseKind::Run => false,
            // Ending a stack's rollback leaves the stack stuck. So it is ended only if the two
            // would put a service on different revisions.
            ReleaseKind::Rollback if other.place == Place::Outside => {
                shared().any(|(ours, theirs)| ours.definition != theirs.definition)
            }
            ReleaseKind::Deploy if !other.is_going_back() => {
                other.lock == rollback.lock || shared().next().is_some()
            }
            ReleaseKind::Deploy | ReleaseKind::Rollback => shared().next().is_some(),
        }
}

/// The writes that end the rivals among `open`, and their ids. `locks` has the rollback's own lock,
/// and that of each rival.
///
/// A hundred releases would not fit in one transaction. So those that wait in a queue get a note in
/// their lock, and only those that could act at any moment are ended here.
pub fn supersede(
    rollback: &mut Release,
    undone: &ReleaseId,
    open: Vec<Stored<Release>>,
    mut locks: BTreeMap<String, Stored<Lock>>,
    now: Timestamp,
) -> (Vec<Write>, Vec<ReleaseId>) {
    let (mut writes, mut superseded) = (Vec::new(), Vec::new());
    for mut stored in open {
        let other = stored.value.clone();
        await_updates_of(&other, rollback);
        if !is_rival(&other, rollback) {
            continue;
        }
        let queue =
            locks.get_mut(&other.lock).map(|lock| &mut lock.value.queue[..]).unwrap_or_default();
        let position = queue.iter().position(|entry| entry.release == other.id);
        if let Some(position) = position {
            queue[position].superseded_by.get_or_insert_with(|| rollback.id.clone());
        }
        if position == Some(0) || !matches!(other.place, Place::Behind(_)) {
            stored.value.end(Some(failure(&rollback.id)), now);
            writes.extend(save(Some(&other), &mut stored, now));
        }
        let left = left_behind(&other, other.id == *undone, rollback);
        rollback.work.warnings.extend(left);
        superseded.push(other.id);
    }
    writes.extend(locks.values_mut().map(Stored::put));
    (writes, superseded)
}

/// An update that has had no answer may be on its way, and must not land after the rollback's.
fn await_updates_of(other: &Release, rollback: &mut Release) {
    let theirs = other.work.services.iter().chain(other.services());
    for theirs in theirs.filter(|target| target.unanswered) {
        let deadline = |target: &Target| target.update.map(|send| send.deadline);
        for ours in rollback.work.services.iter_mut().filter(|ours| ours.arn == theirs.arn) {
            if !ours.unanswered || deadline(ours) < deadline(theirs) {
                (ours.update, ours.unanswered) = (theirs.update, true);
            }
        }
    }
}

/// What stays as it is, though `ended` has been ended.
fn left_behind(ended: &Release, is_undone: bool, rollback: &Release) -> Vec<String> {
    let id = &ended.id;
    let running = ended.work.steps.iter().filter(|step| step.is_under_way()).map(|step| {
        format!(
            "The {} of release {id} is left to finish, and keeps the lock until it does. To stop \
             it, cancel that release.",
            step.title()
        )
    });
    let is_left = |theirs: &&Target| {
        let is_ours = rollback.work.services.iter().any(|ours| ours.arn == theirs.arn);
        !is_undone && !is_ours && undo::has_moved(&ended.work, theirs)
    };
    let moved = ended.work.services.iter().filter(is_left).map(|target| {
        format!(
            "{} stays on {}, where release {id} has sent it. To put it back, roll that release back.",
            target.arn.name(),
            target.definition.name()
        )
    });
    running.chain(moved).collect()
}
