//! A stored release as its callers see it.

use std::collections::BTreeMap;

use super::dry_run::{self, Force};
use super::record::{
    Failure, Place, Progress, Publication, Release, Step, StepState, Target, TargetState, Verdict,
};
use super::summary::{advice, summary};
use crate::api::{
    self, Change, DryRunStatus, ErrorStatus, FamilyStatus, ReleaseState, ReleaseStatus,
    ServiceState, ServiceStatus, StepStatus, VolumeStatus,
};
use crate::model::{Error, to_json};
use crate::output::last_lines;
use crate::waiters::Report;

pub fn status(release: &Release) -> ReleaseStatus {
    let work = &release.work;
    ReleaseStatus {
        id: release.id.clone(),
        kind: release.kind().into(),
        state: state(release).into(),
        cluster: release.cluster.name().to_owned(),
        lock: release.lock.clone(),
        task_definition: work.definition.clone(),
        version: work.version.clone(),
        author: release.author.clone(),
        rollback_of: release.rollback.as_ref().map(|rollback| rollback.of.clone()),
        superseded: release.rollback.iter().flat_map(|it| it.superseded.clone()).collect(),
        replayed: false,
        undone_by: None,
        replaced_by: None,
        summary: summary(release),
        error: release.failure().map(|failure| ErrorStatus {
            code: failure.code.into(),
            message: message(release, failure),
            log_tail: failure.log_tail.clone(),
        }),
        steps: work.steps.iter().map(step).collect(),
        services: release.services().iter().map(|target| service(release, target)).collect(),
        families: work.publications.iter().map(family).collect(),
        warnings: work.warnings.clone(),
        accepted_at: release.accepted_at,
        ended_at: release.ending.as_ref().map(|ending| ending.at),
    }
}

/// For a release that has not been stored.
pub fn dry_run_status(release: &Release, changes: Vec<Change>) -> DryRunStatus {
    let work = &release.work;
    let services = work.services.iter().map(|target| {
        let forced = dry_run::force(work, target) == Force::Yes;
        ServiceStatus { forced, ..service(release, target) }
    });
    DryRunStatus {
        dry_run: true,
        kind: release.kind().into(),
        rollback_of: release.rollback.as_ref().map(|rollback| rollback.of.clone()),
        lock: release.lock.clone(),
        task_definition: work.definition.clone(),
        summary: dry_run::summary(release),
        steps: work.steps.iter().map(step).collect(),
        services: services.collect(),
        families: work.publications.iter().map(family).collect(),
        changes,
        unknown_images: BTreeMap::new(),
        warnings: work.warnings.clone(),
    }
}

pub fn report(release: &Release) -> Report {
    Report {
        status: to_json(status(release)),
        attribute_names: &["Id", "TaskDefinition"],
        verdict: (!release.is_in_progress()).then(|| failure(release).map_or(Ok(()), Err)),
    }
}

/// The failure as one text, for callers that get no status with it.
pub fn failure(release: &Release) -> Option<Error> {
    let failure = release.failure()?;
    let (id, message) = (&release.id, message(release, failure));
    let tail = last_lines(&failure.log_tail);
    Some(Error::new(failure.code, format!("Release {id} failed: {message}{tail}")))
}

pub fn state(release: &Release) -> ReleaseState {
    let work = &release.work;
    let at_update = work.steps.iter().all(|step| step.after || step.is_cleared())
        && work.steps.iter().all(|step| !step.after || step.state == StepState::Pending);
    match (&release.ending, &release.place) {
        (Some(ending), _) if ending.failure.is_some() => ReleaseState::Failed,
        (Some(_), _) => ReleaseState::Succeeded,
        (None, Place::Behind(_)) => ReleaseState::Queued,
        (None, _) if release.is_going_back() => ReleaseState::Deploying,
        (None, _) if at_update && !work.services.is_empty() => ReleaseState::Deploying,
        (None, _) => ReleaseState::Running,
    }
}

/// The states of the release, its steps and its services. A change in any makes an event.
pub fn states(release: &Release) -> impl PartialEq + use<> {
    let steps: Vec<_> = release.work.steps.iter().map(|it| step(it).state).collect();
    let services: Vec<_> = release.services().iter().map(|it| service_state(release, it)).collect();
    (state(release), steps, services)
}

fn message(release: &Release, failure: &Failure) -> String {
    let mut sentences = vec![format!("{}.", summary(release))];
    sentences.extend(failure.details.iter().cloned());
    sentences.push(advice(release, failure.code));
    sentences.join(" ")
}

fn step(step: &Step) -> StepStatus {
    let (state, reason) = match &step.state {
        StepState::Pending => (api::StepState::Pending, None),
        StepState::Retrying { reason, .. } => (api::StepState::Pending, Some(reason)),
        StepState::Launching(_) | StepState::Running(_) => (api::StepState::Running, None),
        StepState::Ended(outcome) => {
            let state = match outcome.verdict {
                Verdict::Passed => api::StepState::Passed,
                Verdict::Skipped => api::StepState::Skipped,
                Verdict::Failed(_) => api::StepState::Failed,
                Verdict::Unknown => api::StepState::Unknown,
            };
            (state, Some(&outcome.reason))
        }
    };
    let attached = step.outcome().and_then(|outcome| outcome.volume.as_ref());
    let volume = step.volume.as_ref().map(|volume| VolumeStatus {
        name: volume.name.clone(),
        id: attached.and_then(|attached| attached.id.clone()),
        kept: attached.is_some_and(|attached| attached.kept && attached.id.is_some()),
    });
    StepStatus {
        name: step.name.clone(),
        state: state.into(),
        check: step.check,
        image: step.image().map(str::to_owned),
        containers: step.contents.as_ref().map(|contents| contents.containers.clone()),
        task_arn: step.task().cloned(),
        exit_code: step.outcome().and_then(|outcome| outcome.exit_code),
        reason: reason.cloned(),
        volume,
    }
}

fn family(publication: &Publication) -> FamilyStatus {
    FamilyStatus {
        name: publication.family().to_owned(),
        task_definition: publication.published.clone(),
        left_alone: publication.spared,
    }
}

fn service_state(release: &Release, target: &Target) -> ServiceState {
    let own = match target.state {
        TargetState::Untouched if target.in_doubt => ServiceState::Deploying,
        TargetState::Untouched | TargetState::Spared => ServiceState::Untouched,
        TargetState::Updating { .. } | TargetState::Deploying(_) => ServiceState::Deploying,
        TargetState::Deployed(_) => ServiceState::Deployed,
        TargetState::Failed { .. } => ServiceState::Failed,
    };
    match release.own_rollback_of(&target.arn).map(|back| &back.state) {
        Some(TargetState::Untouched) if !release.is_in_progress() => own,
        Some(TargetState::Untouched | TargetState::Updating { .. } | TargetState::Deploying(_)) => {
            ServiceState::RollingBack
        }
        Some(TargetState::Deployed(_)) => ServiceState::RolledBack,
        Some(TargetState::Spared | TargetState::Failed { .. }) => ServiceState::Failed,
        None => own,
    }
}

fn service(release: &Release, target: &Target) -> ServiceStatus {
    // During a rollback the counts and the stage are the rollback's. The failed tasks and the
    // problem stay those of the deployment that failed.
    let forward = target.progress.as_ref();
    let progress = release.own_rollback_of(&target.arn).map_or(forward, |it| it.progress.as_ref());
    ServiceStatus {
        name: target.arn.name().to_owned(),
        state: service_state(release, target).into(),
        task_definition: target.definition.clone(),
        forced: release.work.redeploys(target),
        previous: target.last_good.clone(),
        images: target.images.clone(),
        digests: BTreeMap::new(),
        desired: progress.map(|progress| progress.desired),
        running: progress.map(|progress| progress.running),
        failed_tasks: forward.map(Progress::failed_tasks),
        stage: progress.and_then(|progress| progress.stage.clone()),
        problem: forward.and_then(|progress| Some(progress.problem.as_ref()?.text.clone())),
    }
}
