//! Finding releases, and what an operator can do to one.

use futures_util::future::join_all;

use crate::api::Resolution;
use crate::context::Context;
use crate::model::{Author, Code, Error, ReleaseId, digest, listed, printable, quoted};
use crate::ports::{Stored, Wake};
use crate::release::record::{Failure, Outcome, Release, Step, StepState, Verdict};
use crate::release::save::save;
use crate::release::store::{self, history};

/// `id` is a release's, or its beginning, or the ARN of a deployment that a hook gates.
pub async fn find(cx: &Context, id: &str) -> Result<Release, Error> {
    Ok(load(cx, id).await?.value)
}

async fn load(cx: &Context, id: &str) -> Result<Stored<Release>, Error> {
    if id.starts_with("arn:") {
        return store::load_by_deployment(cx, &id.into()).await;
    }
    let mut meant = ReleaseId::from(id);
    if ReleaseId::is_shortened(id) {
        let mut ids = history::beginning_with(cx, id).await?;
        if ids.len() > 1 {
            return Err(Error::invalid(format!(
                "Id: several releases begin with {id}, such as {}; give more of the id",
                listed(ids)
            )));
        }
        meant = ids.pop().unwrap_or(meant);
    }
    let found = store::load(&cx.table, &meant).await?;
    found.ok_or_else(|| Error::not_found(format!("there is no release {}", quoted(id))))
}

/// Ends the release, and stops its running step even if it had ended already.
pub async fn cancel(cx: &Context, id: &str, author: &Author) -> Result<Release, Error> {
    change(cx, id, |release| {
        let under_way = release.work.steps.iter().any(Step::is_under_way);
        let failure = Failure::new(
            Code::Cancelled,
            format!("the release was cancelled{}", author.attribution()),
        );
        release.end(Some(failure), cx.now()).stops_step |= under_way;
        Ok(())
    })
    .await
}

/// Takes a custom resource away from the release that its request `request_id` asked for. If nobody
/// else waits for that release, it ends, and its step is left to finish. Gives the release, or
/// `None` if it goes on for other waiters.
pub async fn detach_custom_resource(
    cx: &Context,
    request_id: &str,
    physical_id: &str,
    why: &str,
) -> Result<Option<Release>, Error> {
    let Some(found) = store::load_by_request(&cx.table, request_id).await? else {
        return Ok(None);
    };
    let leave = |release: &mut Release| {
        let mut others = release.waiters.clone();
        others.remove_custom_resource(physical_id);
        if release.is_in_progress() && others.is_wanted() {
            release.waiters = others;
        } else {
            release.end(Some(Failure::new(Code::Cancelled, why)), cx.now());
        }
        Ok(())
    };
    let release = change(cx, found.value.id.as_str(), leave).await?;
    Ok(release.waiters.custom_resources().iter().any(|id| id == physical_id).then_some(release))
}

/// Settles an unknown outcome, which frees the lock. The release stays failed. For a step that has
/// its verdict, it ends the wait for a task that ECS does not stop.
pub async fn resolve_step(
    cx: &Context,
    id: &str,
    name: &str,
    resolution: Resolution,
    why: &str,
    author: &Author,
) -> Result<Release, Error> {
    let (verdict, word) = match resolution {
        Resolution::Passed => (Verdict::Passed, "passed"),
        Resolution::Failed => (Verdict::Failed(Code::OutcomeUnknown), "failed"),
    };
    let reason = format!("was resolved as {word}{}: {}", author.attribution(), printable(why));
    let request = Some(digest(&(resolution, why, author)));
    let resolved = |outcome: &Outcome| Outcome {
        reason: reason.clone(),
        resolved_by: request.clone(),
        ..outcome.clone()
    };
    change(cx, id, |release| {
        let missing = || {
            Error::not_found(format!("Step: release {} has no step {}", release.id, quoted(name)))
        };
        let step =
            release.work.steps.iter_mut().find(|step| step.name == name).ok_or_else(missing)?;
        match step.outcome() {
            Some(outcome) if outcome.verdict == Verdict::Unknown => {
                let what = format!("{} {}", step.title(), outcome.reason);
                step.state = StepState::Ended(Outcome { verdict, ..resolved(outcome) });
                // The controller may not have got as far as failing the release. A rollback
                // that a check has set off goes on.
                if release.retreat().is_none() {
                    release.end(Some(Failure::new(Code::OutcomeUnknown, what)), cx.now());
                }
                Ok(())
            }
            Some(outcome) if step.is_stuck() => {
                if step.is_cleared() != (resolution == Resolution::Passed) {
                    let known = &outcome.reason;
                    return Err(Error::invalid(format!("As: {name} has not {word}; it {known}")));
                }
                step.state = StepState::Ended(Outcome { lingering: None, ..resolved(outcome) });
                Ok(())
            }
            // A repeat of this very request.
            Some(outcome) if outcome.resolved_by == request => Ok(()),
            _ => Err(Error::invalid(format!(
                "Step: {name} is not UNKNOWN, so there is nothing to resolve"
            ))),
        }
    })
    .await
}

/// Ends releases that a queue marks as superseded or frozen out. Each would end itself at its
/// next reconcile, so this only makes their statuses true by the time that the request is answered.
pub(super) async fn end_now(cx: &Context, ids: &[ReleaseId], failure: &Failure) {
    let end = |release: &mut Release| {
        release.end(Some(failure.clone()), cx.now());
        Ok(())
    };
    for ids in ids.chunks(10) {
        let ended = join_all(ids.iter().map(|id| change(cx, id.as_str(), end))).await;
        for error in ended.into_iter().filter_map(Result::err) {
            tracing::warn!(%error, "a release was not ended now, and will end itself later");
        }
    }
}

pub(super) async fn change(
    cx: &Context,
    id: &str,
    edit: impl Fn(&mut Release) -> Result<(), Error>,
) -> Result<Release, Error> {
    let decide = || async {
        let mut stored = load(cx, id).await?;
        let before = stored.value.clone();
        edit(&mut stored.value)?;
        let writes = if stored.value == before {
            Vec::new()
        } else {
            save(Some(&before), &mut stored, cx.now())
        };
        Ok::<_, Error>((writes, stored.value))
    };
    let release = cx.table.transact(decide).await?;
    if release.is_open() {
        cx.wake_now(&Wake::Release(release.id.clone())).await;
    }
    Ok(release)
}
