//! The lasting record of what has passed, and the two cases in which it lets a step be skipped.

mod keys;
mod older;
mod skip;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use skip::{Evidence, may_be_skipped};

use super::record::{Phase, Release, Step, StepState, Verdict};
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
    /// This is no pass: `release` began the step again, and was not seen to finish it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
}

/// The writes that record, or withdraw, the passes of a step that has changed from `was`. They
/// never expire.
pub fn record(release: &Release, was: Option<&Step>, step: &Step, now: Timestamp) -> Vec<Write> {
    // Checks and runs are never skipped, so they need no pass. One would also let a migration with
    // the same name and command be skipped.
    let (Some(identity), Some(deploy)) = (&step.identity, release.deploy()) else {
        return Vec::new();
    };
    let has_passed = |step: &Step| step.verdict() == Some(Verdict::Passed);
    let starts = step.is_under_way() && was.is_some_and(|was| was.state == StepState::Pending);
    if step.phase == Phase::Check || !(starts || (has_passed(step) && !was.is_some_and(has_passed)))
    {
        return Vec::new();
    }
    let pass = Pass {
        release: release.id.clone(),
        at: Some(now),
        database: identity.database.clone(),
        code: step.code.clone(),
        withdrawn: starts,
    };
    let Keys { latest, same_task } = Keys::of(release, identity);
    // `Rerun` says that the database may have lost what any earlier pass did.
    let latest = Some(latest).filter(|_| !starts || deploy.policy.rerun);
    latest.into_iter().chain(same_task).map(|key| Stored::replacing(key, &pass).put()).collect()
}

/// Reads what [`Evidence::skip_reason`] needs, and no more.
pub async fn evidence(cx: &Context, release: &Release, step: &Step) -> Result<Evidence, Fault> {
    let mut evidence = Evidence::default();
    let Some(identity) = &step.identity else { return Ok(evidence) };
    let keys = Keys::of(release, identity);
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
