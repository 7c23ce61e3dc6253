//! Undoing a custom resource's release, when its stack rolls back. No step runs and no lock is
//! taken.

use super::accept::join;
use super::baseline::Baseline;
use super::control::detach_custom_resource;
use super::record::{
    Outcome, Place, Publication, Release, Source, Step, StepState, Target, Verdict, Work,
};
use super::save::save;
use super::storage::{self, RequestNote};
use crate::context::Context;
use crate::model::{Error, Images, ReleaseId};
use crate::ports::{Stored, Wake};
use crate::waiters::{CustomResource, Waiter, Waiters};

/// Ends the release of the request `abandoned`, and starts one that puts its services back. `None`
/// if there is nothing to undo: that request led to no release, or to one that others wait for.
pub async fn roll_back(
    cx: &Context,
    abandoned: &str,
    baseline: Option<&Baseline>,
    request_id: &str,
    resource: &CustomResource,
) -> Result<Option<Release>, Error> {
    let why = "its stack was rolled back";
    let Some(abandoned) = detach_custom_resource(cx, abandoned, &resource.physical_id, why).await?
    else {
        return Ok(None);
    };
    let waiter = Waiter::CustomResource(resource.clone());
    let decide = || async {
        if let Some(mut known) = storage::load_by_request(&cx.table, request_id).await? {
            return Ok::<_, Error>((join(cx, &mut known, &waiter)?, known.value));
        }
        let now = cx.now();
        let mut release = Release {
            id: ReleaseId::generate(now),
            accepted_at: now,
            deadline: resource.answer_by,
            fingerprints: Vec::new(),
            work: undo(&abandoned.work, baseline, now),
            place: Place::Outside,
            waiters: Waiters::default(),
            ending: None,
            trouble: None,
            wake_at: None,
            ..abandoned.clone()
        };
        release.waiters.join(&waiter)?;
        let note = RequestNote { release: release.id.clone(), spec_digest: String::new() };
        let mut new = Stored::new(storage::release_key(&release.id), release);
        let mut writes = save(None, &mut new, now);
        writes.push(note.write(request_id, now));
        Ok((writes, new.value))
    };
    let release = cx.table.transact(decide).await?;
    cx.wake_now(&Wake::Release(release.id.clone())).await;
    Ok(Some(release))
}

fn undo(abandoned: &Work, baseline: Option<&Baseline>, now: jiff::Timestamp) -> Work {
    let first_previous = abandoned.services.first().map(|target| &target.previous);
    let definition = baseline
        .map(|baseline| &baseline.definition)
        .or(first_previous)
        .unwrap_or(&abandoned.definition);
    // Recorded as skipped at the old revision, so that no later release seems to go back from the
    // abandoned one.
    let cleared = abandoned
        .steps
        .iter()
        .filter(|step| step.is_cleared() && step.definition == abandoned.definition);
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
    let touched = abandoned.services.iter().filter(|target| target.is_touched());
    let services = touched.filter_map(|target| {
        let restored = baseline
            .and_then(|baseline| baseline.services.get(&target.arn))
            .unwrap_or(&target.previous);
        (*restored != target.definition).then(|| Target {
            only_from_previous: true,
            update: target.update,
            unanswered: target.unanswered,
            last_good: target.last_good.clone(),
            ..Target::new(target.arn.clone(), restored.clone(), target.definition.clone())
        })
    });
    // Schedules follow a family's latest revision, so they would stay on the abandoned code.
    let families = abandoned.publications.iter().filter_map(|publication| {
        let has_revision = |arn: &&_| !abandoned.unpublished.contains(arn);
        let deployed = abandoned.services.iter().map(|target| &target.definition);
        let ours = deployed.filter(has_revision).find(|arn| **arn == publication.definition);
        let (restored, ours) =
            (publication.previous.as_ref()?, publication.published.as_ref().or(ours)?);
        (restored != ours).then(|| Publication {
            definition: restored.clone(),
            source: Source::OnlyFromPrevious,
            previous: Some(ours.clone()),
            published: None,
        })
    });
    Work {
        definition: definition.clone(),
        version: None,
        force: false,
        images: Images::default(),
        given: Vec::new(),
        publications: families.collect(),
        unpublished: Vec::new(),
        warnings: Vec::new(),
        max_failed_tasks: None,
        steps: steps.collect(),
        services: services.collect(),
        // Each field is named, so that whoever adds one must decide whether a rollback inherits it.
        placement: abandoned.placement.clone(),
        tags: abandoned.tags.clone(),
        rerun: abandoned.rerun,
        gated: abandoned.gated.clone(),
    }
}
