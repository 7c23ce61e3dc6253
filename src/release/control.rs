//! Finding releases, and what an operator can do to one.

use super::record::{Failure, Outcome, Release, Step, StepState, Verdict};
use super::save::save;
use super::status::status;
use super::storage;
use crate::api::{ReleaseList, Resolution};
use crate::context::Context;
use crate::model::{Code, Error, ReleaseId, printable, quoted};
use crate::ports::{Query, Stored, Wake};

const PAGE: usize = 20;

/// `id` is a release's, or the ARN of a deployment that a hook gates.
pub async fn find(cx: &Context, id: &str) -> Result<Release, Error> {
    Ok(load(cx, id).await?.value)
}

async fn load(cx: &Context, id: &str) -> Result<Stored<Release>, Error> {
    if id.starts_with("arn:") {
        return storage::load_by_deployment(cx, &id.into()).await;
    }
    let found = storage::load(&cx.table, &id.into()).await?;
    found.ok_or_else(|| Error::not_found(format!("there is no release {}", quoted(id))))
}

/// Newest first.
pub async fn list(
    cx: &Context,
    lock: Option<&str>,
    token: Option<&str>,
) -> Result<ReleaseList, Error> {
    let index = storage::history(lock);
    let after = token.map(|id| format!("{}{id}", index.prefix));
    let mut ids =
        cx.table.names(&Query { descending: true, after, limit: Some(PAGE + 1), ..index }).await?;
    let next_token = (ids.len() > PAGE).then(|| ids[PAGE - 1].clone());
    ids.truncate(PAGE);
    let keys: Vec<_> =
        ids.iter().map(|id| storage::release_key(&ReleaseId::from(id.as_str()))).collect();
    let mut releases = Vec::new();
    for found in cx.table.get_each::<Release>(&keys).await? {
        releases.extend(found?.map(|stored| status(&stored.value)));
    }
    Ok(ReleaseList { releases, next_token })
}

/// Ends the release, and stops its running step even if it had ended already.
pub async fn cancel(cx: &Context, id: &str) -> Result<Release, Error> {
    change(cx, id, |release| {
        let under_way = release.work.steps.iter().any(Step::is_under_way);
        let failure = Failure::new(Code::Cancelled, "the release was cancelled");
        release.end(Some(failure), cx.now()).stops_step |= under_way;
        Ok(())
    })
    .await
}

/// Takes a custom resource away from the release that its request `request_id` asked for. If nobody
/// else waits for that release, it ends, and its step is left to finish. Gives the release, unless
/// it is now for others alone.
pub async fn detach_custom_resource(
    cx: &Context,
    request_id: &str,
    physical_id: &str,
    why: &str,
) -> Result<Option<Release>, Error> {
    let Some(found) = storage::load_by_request(&cx.table, request_id).await? else {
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
) -> Result<Release, Error> {
    let (verdict, word) = match resolution {
        Resolution::Passed => (Verdict::Passed, "passed"),
        Resolution::Failed => (Verdict::Failed(Code::OutcomeUnknown), "failed"),
    };
    let reason = format!("was resolved as {word}: {}", printable(why));
    change(cx, id, |release| {
        let missing = || {
            Error::not_found(format!("Step: release {} has no step {}", release.id, quoted(name)))
        };
        let step =
            release.work.steps.iter_mut().find(|step| step.name == name).ok_or_else(missing)?;
        match step.outcome() {
            Some(outcome) if outcome.verdict == Verdict::Unknown => {
                let what = format!("step {name} {}", outcome.reason);
                step.state = StepState::Ended(Outcome {
                    verdict,
                    reason: reason.clone(),
                    ..outcome.clone()
                });
                // The controller may not have got as far as failing the release.
                release.end(Some(Failure::new(Code::OutcomeUnknown, what)), cx.now());
                Ok(())
            }
            Some(outcome) if step.is_stuck() => {
                if step.is_cleared() != (resolution == Resolution::Passed) {
                    let known = &outcome.reason;
                    return Err(Error::invalid(format!("As: {name} has not {word}; it {known}")));
                }
                let reason = reason.clone();
                step.state =
                    StepState::Ended(Outcome { lingering: None, reason, ..outcome.clone() });
                Ok(())
            }
            // A repeat of this very request.
            Some(outcome) if outcome.reason == reason => Ok(()),
            _ => Err(Error::invalid(format!(
                "Step: {name} is not UNKNOWN, so there is nothing to resolve"
            ))),
        }
    })
    .await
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
