//! Undoing a custom resource's release, when its stack rolls back. No step runs, no lock is taken,
//! and no other release is ended.

use crate::api::ReleaseKind;
use crate::context::Context;
use crate::model::Error;
use crate::ports::{Stored, Wake};
use crate::release::accept::{Caller, join, remember};
use crate::release::baseline::Baseline;
use crate::release::control::detach_custom_resource;
use crate::release::record::{Outcome, Release, Rollback, Step, StepState, Verdict, Work};
use crate::release::save::save;
use crate::release::storage::{self, RETENTION};
use crate::release::undo;

/// Ends the release of the request `abandoned`, and starts one that puts its services back. `None`
/// if there is nothing to undo: that request led to no release, or to one that others wait for.
pub async fn roll_back_stack(
    cx: &Context,
    abandoned: &str,
    baseline: Option<&Baseline>,
    caller: &Caller,
) -> Result<Option<Release>, Error> {
    let (Some(request_id), Some(resource), Some(deadline)) =
        (&caller.request_id, caller.waiter.physical_id(), caller.waiter.answer_by())
    else {
        unreachable!("the caller is a custom resource")
    };
    let why = "its stack was rolled back";
    let Some(abandoned) = detach_custom_resource(cx, abandoned, resource, why).await? else {
        return Ok(None);
    };
    let decide = || async {
        if let Some(mut known) = storage::load_by_request(&cx.table, request_id).await? {
            return Ok::<_, Error>((join(cx, &mut known, &caller.waiter)?, known.value));
        }
        let (now, lock, cluster) = (cx.now(), abandoned.lock.clone(), abandoned.cluster.clone());
        let work = work(&abandoned, baseline, now);
        let mut release = Release {
            author: caller.author.clone(),
            rollback: Some(Rollback { of: abandoned.id.clone(), superseded: Vec::new() }),
            ..Release::new(ReleaseKind::Rollback, lock, cluster, work, now, deadline)
        };
        release.waiters.join(&caller.waiter)?;
        let mut note = Stored::replacing(storage::rollback_key(&abandoned.id), release.id.clone());
        let mut new = Stored::new(storage::release_key(&release.id), release);
        let mut writes = save(None, &mut new, now);
        writes.push(note.put().expiring(now + RETENTION));
        writes.extend(remember(cx, caller, "", &new.value));
        Ok((writes, new.value))
    };
    let release = cx.table.transact(decide).await?;
    cx.wake_now(&Wake::Release(release.id.clone())).await;
    Ok(Some(release))
}

/// A stack goes back to what its last successful release put in place.
fn work(abandoned: &Release, baseline: Option<&Baseline>, now: jiff::Timestamp) -> Work {
    let first_previous = abandoned.services().first().map(|target| &target.previous);
    let definition = baseline
        .map(|baseline| &baseline.definition)
        .or(first_previous)
        .unwrap_or(&abandoned.work.definition);
    // Recorded as skipped at the old revision, so that no later release seems to go back from the
    // abandoned one.
    let cleared = (abandoned.work.steps.iter()).filter(|step| {
        step.is_cleared() && !step.check && step.definition == abandoned.work.definition
    });
    let steps = cleared.map(|step| Step {
        definition: definition.clone(),
        state: StepState::Ended(Outcome::new(
            Verdict::Skipped,
            "was skipped: this is a rollback",
            now,
        )),
        after: false,
        contents: None,
        ..step.clone()
    });
    let touched = abandoned.services().iter().filter(|target| target.is_touched());
    let services = touched.filter_map(|target| {
        let restored = baseline
            .and_then(|baseline| baseline.services.get(&target.arn))
            .unwrap_or(&target.previous);
        (*restored != target.definition).then(|| undo::returning(target, restored))
    });
    let families = undo::published_families(abandoned).collect();
    Work {
        steps: steps.collect(),
        ..undo::work(&abandoned.work, definition.clone(), services.collect(), families)
    }
}
