//! The lasting record of what has passed, and the cases in which it lets a step be skipped.

mod keys;
mod older;
mod skip;
#[cfg(test)]
mod tests;

use futures_util::future::try_join;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use skip::{Evidence, may_be_skipped};

use super::record::{Labelled, Phase, Release, Step, StepState, Verdict};
use super::timeline::Reader;
use crate::context::Context;
use crate::model::{ContainerImages, Fault, Observed, ReleaseId, ServiceArn};
use crate::ports::{Key, Stored, Write};
use keys::Keys;

/// What is stored under each of a step's [`Keys`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    pub release: ReleaseId,
    /// Absent in formats 1 and 2, as are `database` and `code`.
    pub at: Option<Timestamp>,
    pub database: Option<String>,
    #[serde(default)]
    pub code: ContainerImages,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labelled: Option<Labelled>,
    /// This is no pass: `release` began the step again, and was not seen to finish it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
}

/// The writes that record, or withdraw, the passes of a release that has changed from `before`.
/// They never expire.
pub fn record(before: Option<&Release>, release: &Release, now: Timestamp) -> Vec<Write> {
    // Checks and runs are never skipped, so they need no pass. One would also let a migration with
    // the same name and command be skipped.
    let Some((before, deploy)) = before.zip(release.deploy()) else { return Vec::new() };
    let is_pending = |step: &Step| step.state == StepState::Pending;
    let has_passed = |step: &Step| step.verdict() == Some(Verdict::Passed);
    let mut earlier = before.work.steps.iter().filter(|step| step.phase != Phase::Check);
    let begins_rerun = deploy.policy.rerun
        && earlier.all(is_pending)
        && release.work.steps.iter().any(|step| step.is_under_way() && step.phase != Phase::Check);
    let mut writes = Vec::new();
    for (was, step) in before.work.steps.iter().zip(&release.work.steps) {
        let Some(identity) = step.identity.as_ref().filter(|_| step.phase != Phase::Check) else {
            continue;
        };
        let Keys { latest, same_task, last_run, last_of_name, rerun } =
            Keys::of(release, &step.name, identity);
        let starts = step.is_under_way() && is_pending(was);
        let passes = has_passed(step) && !has_passed(was);
        let pass = Pass {
            release: release.id.clone(),
            at: Some(now),
            database: identity.database.clone(),
            code: step.code.clone(),
            labelled: identity.labelled.clone(),
            withdrawn: !passes,
        };
        let mut keys = Vec::from_iter(same_task.filter(|_| starts || passes));
        keys.extend(passes.then_some(latest));
        keys.extend(begins_rerun.then_some(rerun));
        if starts || (passes && pass.labelled.is_some()) {
            keys.extend([last_run, last_of_name]);
        }
        writes.extend(keys.into_iter().map(|key| Stored::replacing(key, &pass).put()));
    }
    writes
}

/// Reads what [`Evidence::skip_reason`] needs, and no more.
pub async fn evidence(cx: &Context, release: &Release, step: &Step) -> Result<Evidence, Fault> {
    let mut evidence = Evidence::default();
    let Some(identity) = &step.identity else { return Ok(evidence) };
    let keys = Keys::of(release, &step.name, identity);
    if identity.labelled.is_some() {
        (evidence.last_run, evidence.last_of_name) =
            try_join(cx.table.value(keys.last_run), cx.table.value(keys.last_of_name)).await?;
    }
    if let Some(key) = keys.same_task.filter(|_| skip::is_pinned(release, step)) {
        evidence.same_task = match read(cx, key, step).await? {
            None => older::same_task(cx, release, step, identity).await?,
            found => found,
        };
    }
    if skip::may_go_back(release) && !older::is_withdrawn(cx, release, step, identity).await? {
        evidence.latest = match read(cx, keys.latest, step).await? {
            None => older::latest(cx, release, step, identity).await?,
            found => found,
        };
    }
    if evidence.same_task.is_some() || evidence.latest.is_some() || evidence.last_run.is_some() {
        evidence.rerun = cx.table.value(keys.rerun).await?;
    }
    if evidence.needs_timelines(release, step) {
        let launched_like = release.deploy().and_then(|deploy| deploy.launched_like.as_ref());
        let mut names: Vec<_> =
            release.subjects().chain(launched_like).map(ServiceArn::name).collect();
        names.sort_unstable();
        names.dedup();
        let mut reader = Reader::new(cx, &release.cluster);
        reader.read_services(&cx.ecs.services(&release.cluster, &names).await?).await?;
        evidence.timelines = reader.timelines;
    }
    Ok(evidence)
}

async fn read(cx: &Context, key: Key, step: &Step) -> Observed<Pass> {
    match cx.table.value::<Pass>(key).await? {
        Some(pass) if pass.at.is_none() => older::completed(cx, pass, step).await.map(Some),
        found => Ok(found),
    }
}
