//! Finding releases, and what an operator can do to one.

use futures_util::future::join_all;

use crate::api::{Action, Audited, Resolution};
use crate::audit;
use crate::context::Context;
use crate::grant::Thing;
use crate::model::{Author, Code, Error, ReleaseId, digest, listed, printable, quoted};
use crate::ports::{Stored, Wake, Write};
use crate::release::confine::Confinement;
use crate::release::record::{Failure, Outcome, Release, Step, StepState, Verdict};
use crate::release::save::save;
use crate::release::store::{self, history};

/// `id` is a release's, or its beginning, or the ARN of a deployment that a hook gates.
pub async fn find(cx: &Context, id: &str) -> Result<Release, Error> {
    let release = load(cx, id).await?.value;
    Confinement::new(cx).require_to_see(&release).await?;
    Ok(release)
}

async fn load(cx: &Context, id: &str) -> Result<Stored<Release>, Error> {
    if id.starts_with("arn:") {
        // Why the hook refused a deployment is told with no release to judge by.
        let mut names = id.rsplit('/').skip(1).map(str::to_owned);
        let [service, cluster] = [(); 2].map(|()| names.next().unwrap_or_default());
        Confinement::new(cx).require(&[Thing::Cluster(cluster), Thing::Service(service)]).await?;
        return store::load_by_deployment(cx, &id.into()).await;
    }
    let mut meant = ReleaseId::from(id);
    if ReleaseId::is_shortened(id) {
        let mut ids = history::beginning_with(cx, id).await?;
        if ids.len() > 1 {
            let is_free = cx.confining_grant().is_none();
            let such = if is_free { format!(", such as {}", listed(ids)) } else { String::new() };
            let why = format!("Id: several releases begin with {id}{such}; give more of the id");
            return Err(Error::invalid(why));
        }
        meant = ids.pop().unwrap_or(meant);
    }
    let found = store::load(&cx.table, &meant).await?;
    found.ok_or_else(|| Error::not_found(format!("there is no release {}", quoted(id))))
}

/// Ends the release, and stops its running step even if it had ended already.
pub async fn cancel(cx: &Context, id: &str, author: &Author) -> Result<Release, Error> {
    let request =
        Intervention { action: Action::CancelRelease, did: "cancelled".into(), why: None, author };
    intervene(cx, id, Some(&request), |release| {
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
    let Some(found) = store::load_by_request(cx, request_id).await? else {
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
    let did = format!("resolved the step {name} as {word}, in");
    let audited = Intervention { action: Action::ResolveStep, did, why: Some(why), author };
    intervene(cx, id, Some(&audited), |release| {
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

/// A person's request to change a release, as the audit is to have it.
struct Intervention<'a> {
    action: Action,
    /// Goes before "release ID".
    did: String,
    why: Option<&'a str>,
    author: &'a Author,
}

impl Intervention<'_> {
    fn record(&self, cx: &Context, release: &Release) -> Vec<Write> {
        let services: Vec<_> = release.subjects().map(|it| it.name().to_owned()).collect();
        let family = release.work.definition.arn().family().to_owned();
        let about = Audited {
            cluster: Some(release.cluster.name().to_owned()),
            families: Vec::from_iter(services.is_empty().then_some(family)),
            services,
            lock: release.lock.clone(),
            release: Some(release.id.clone()),
            ..Audited::default()
        };
        let why = self.why.map(|why| format!(": {}", printable(why))).unwrap_or_default();
        let summary = format!("{} release {}{why}", self.did, release.id);
        audit::record(cx, self.action, summary, about, self.author)
    }
}

pub(super) async fn change(
    cx: &Context,
    id: &str,
    edit: impl Fn(&mut Release) -> Result<(), Error>,
) -> Result<Release, Error> {
    intervene(cx, id, None, edit).await
}

async fn intervene(
    cx: &Context,
    id: &str,
    request: Option<&Intervention<'_>>,
    edit: impl Fn(&mut Release) -> Result<(), Error>,
) -> Result<Release, Error> {
    let decide = || async {
        let mut stored = load(cx, id).await?;
        let before = stored.value.clone();
        if request.is_some() {
            let mut confinement = Confinement::new(cx);
            confinement.require_to_see(&before).await?;
            confinement.require_to_end(&before).await?;
        }
        edit(&mut stored.value)?;
        let (is_changed, mut writes) = (stored.value != before, Vec::new());
        if is_changed {
            writes = save(cx, Some(&before), &mut stored);
            writes.extend(request.into_iter().flat_map(|it| it.record(cx, &before)));
        }
        Ok::<_, Error>((writes, (stored.value, is_changed)))
    };
    let (release, is_changed) = cx.table.transact(decide).await?;
    if is_changed && request.is_some() {
        audit::publish_soon(cx).await;
    }
    if release.is_open() {
        cx.wake_now(&Wake::Release(release.id.clone())).await;
    }
    Ok(release)
}
