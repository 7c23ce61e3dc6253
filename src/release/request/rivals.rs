//! Ending the releases that could deploy on top of a rollback.

use crate::context::Context;
use crate::model::{Code, ReleaseId};
use crate::ports::{Stored, Write};
use crate::release::queue::Queues;
use crate::release::record::{Failure, Kind, Place, Release, Target};
use crate::release::save::save;
use crate::release::undo::{Scope, await_calls_of};

pub fn failure(rollback: &ReleaseId) -> Failure {
    Failure::new(Code::Superseded, format!("rollback {rollback} superseded it"))
}

/// Whether `rollback` ends `other`.
pub fn is_rival(other: &Release, rollback: &Release) -> bool {
    let shared = || {
        let services = &rollback.work.changes.services;
        let ours = |theirs: &Target| services.iter().find(|it| it.arn == theirs.arn);
        other.work.changes.services.iter().filter_map(move |theirs| Some((ours(theirs)?, theirs)))
    };
    other.is_in_progress()
        && match &other.kind {
            // It deploys nothing, and to report it as failed would invite a second run.
            Kind::Run { .. } => false,
            // Ending a stack's rollback leaves the stack stuck. So it is ended only if the two
            // would put a service on different revisions.
            Kind::Rollback(theirs) if theirs.is_for_stack => shared().any(|(ours, theirs)| {
                ours.wanted.settings != theirs.wanted.settings
                    || ours.wanted.images != theirs.wanted.images
            }),
            Kind::Deploy(_) | Kind::Restart if other.retreat().is_none() => {
                other.queues.iter().any(|queue| rollback.queues.contains(queue))
            }
            Kind::Deploy(_) | Kind::Rollback(_) | Kind::Restart => shared().next().is_some(),
        }
}

/// The writes that end the rivals among `open`. `queues` are the rollback's.
///
/// A hundred releases would not fit in one transaction. So those that wait in a queue get a note
/// there, and only those that could act at any moment are ended here.
pub fn supersede(
    cx: &Context,
    rollback: &mut Release,
    scope: &Scope,
    open: Vec<Stored<Release>>,
    queues: &mut Queues,
) -> Vec<Write> {
    let mut writes = Vec::new();
    for mut stored in open {
        let other = stored.value.clone();
        await_calls_of(&other, &mut rollback.work.changes);
        if !is_rival(&other, rollback) {
            continue;
        }
        let mut may_act = !matches!(other.place, Place::Behind(..));
        for (_, queue) in queues.iter_mut() {
            may_act |= queue.entry_of(&other.id).is_some() && queue.ahead_of(&other).is_none();
            for entry in queue.entries.iter_mut().filter(|entry| entry.release == other.id) {
                entry.superseded_by.get_or_insert_with(|| rollback.id.clone());
            }
        }
        if may_act {
            stored.value.end(Some(failure(&rollback.id)), cx.now());
            writes.extend(save(cx, Some(&other), &mut stored));
        }
        rollback.work.warnings.extend(left_behind(&other, scope));
        if let Kind::Rollback(rollback) = &mut rollback.kind {
            rollback.superseded.push(other.id);
        }
    }
    writes
}

/// What stays as it is, though `ended` has been ended.
fn left_behind(ended: &Release, scope: &Scope) -> Vec<String> {
    let id = &ended.id;
    let running = ended.work.steps.iter().filter(|step| step.is_under_way()).map(|step| {
        format!(
            "The {} of release {id} is left to finish, and keeps the lock until it does. To stop \
             it, cancel that release.",
            step.title()
        )
    });
    let is_left = |it: &&Target| it.is_touched() && !scope.services.contains(it.arn.name());
    let moved = ended.work.changes.services.iter().filter(is_left).map(|target| {
        format!(
            "{} stays on {}, where release {id} has sent it. To put it back, roll that release back.",
            target.arn.name(),
            target.definition().name()
        )
    });
    running.chain(moved).collect()
}
