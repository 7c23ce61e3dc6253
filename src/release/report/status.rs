//! A stored release as its callers see it.

use std::collections::BTreeMap;

use super::dry_run;
use super::summary::{advice, clauses, summary, waiting_for};
use crate::api::{
    self, Change, DryRunStatus, ErrorStatus, FamilyStatus, Override, ReleaseState, ReleaseStatus,
    ServiceState, ServiceStatus, StepInputs, StepStatus, VolumeStatus,
};
use crate::model::{Error, to_json};
use crate::release::record::{
    Failure, Kind, Phase, Place, Policy, Progress, Release, Setback, Step, StepState, Target,
    TargetState, Verdict,
};
use crate::waiters::Report;

pub fn status(release: &Release) -> ReleaseStatus {
    let work = &release.work;
    ReleaseStatus {
        id: release.id.clone(),
        kind: release.kind().into(),
        state: state(release).into(),
        cluster: release.cluster.name().to_owned(),
        lock: release.lock.clone().unwrap_or_default(),
        task_definition: work.definition.arn().clone(),
        version: release.version().cloned(),
        variables_set: release.deploy().map(|it| it.variables.clone()).unwrap_or_default(),
        author: release.author.clone(),
        via: release.via.clone(),
        overrides: overrides(release.policy()).map(Into::into).collect(),
        rollback_of: release.rollback().and_then(|rollback| rollback.of.clone()),
        superseded: release.rollback().map(|it| it.superseded.clone()).unwrap_or_default(),
        replayed: false,
        undone_by: None,
        replaced_by: None,
        summary: summary(release),
        clauses: clauses(release),
        waiting_for: waiting_for(release).map(Into::into),
        pipeline: release.provenance().map(|it| it.pipeline.clone()),
        build: release.provenance().map(|it| it.build.to_string()),
        error: release.failure().map(|failure| ErrorStatus {
            code: failure.code.into(),
            message: message(release, failure),
            details: failure.details.clone(),
            advice: Some(advice(release, failure.code)),
            log_tail: failure.log_tail.clone(),
        }),
        steps: steps(release),
        services: services(release),
        families: families(release),
        warnings: work.warnings.clone(),
        accepted_at: release.accepted_at,
        ended_at: release.ending.as_ref().map(|ending| ending.at),
    }
}

/// For a release that has not been stored.
pub fn dry_run_status(
    release: &Release,
    changes: Vec<Change>,
    step_inputs: Vec<StepInputs>,
    unknown_images: BTreeMap<String, String>,
) -> DryRunStatus {
    let ReleaseStatus {
        kind,
        lock,
        task_definition,
        rollback_of,
        mut steps,
        services,
        families,
        warnings,
        ..
    } = status(release);
    steps.iter_mut().zip(step_inputs).for_each(|(step, inputs)| step.inputs = inputs);
    DryRunStatus {
        dry_run: true,
        kind,
        lock,
        task_definition,
        rollback_of,
        summary: dry_run::summary(release),
        steps,
        services,
        families,
        changes,
        unknown_images,
        warnings,
    }
}

pub fn report(release: &Release) -> Report {
    Report {
        status: to_json(status(release)),
        attribute_names: &["Id", "TaskDefinition"],
        verdict: (!release.is_in_progress()).then(|| failure(release).map_or(Ok(()), Err)),
    }
}

/// The failure, for callers that get no status with it.
pub fn failure(release: &Release) -> Option<Error> {
    let failure = release.failure()?;
    let (id, message) = (&release.id, message(release, failure));
    let error = Error::new(failure.code, format!("Release {id} failed: {message}"));
    Some(error.with_log_tail(&failure.log_tail))
}

pub fn state(release: &Release) -> ReleaseState {
    let work = &release.work;
    let at_update = work.steps.iter().all(|step| match step.phase {
        Phase::Before => step.is_cleared(),
        Phase::Check | Phase::After => step.state == StepState::Pending,
    });
    match (&release.ending, &release.place) {
        (Some(ending), _) if ending.failure.is_some() => ReleaseState::Failed,
        (Some(_), _) => ReleaseState::Succeeded,
        (None, Place::Behind(..)) => ReleaseState::Queued,
        (None, _) if release.is_going_back() => ReleaseState::Deploying,
        (None, _) if at_update && !work.changes.services.is_empty() => ReleaseState::Deploying,
        (None, _) => ReleaseState::Running,
    }
}

/// The states of the release, its steps and its services. A change in any makes an event.
pub fn states(release: &Release) -> impl PartialEq + use<> {
    let steps: Vec<_> = release.work.steps.iter().map(|it| step(it).state).collect();
    let services: Vec<_> =
        release.intended().services.iter().map(|it| service_state(release, it)).collect();
    (state(release), steps, services)
}

fn message(release: &Release, failure: &Failure) -> String {
    let mut sentences = vec![format!("{}.", summary(release))];
    sentences.extend(failure.details.iter().cloned());
    sentences.push(advice(release, failure.code));
    sentences.join(" ")
}

fn overrides(policy: Policy) -> impl Iterator<Item = Override> {
    let all = [
        (Override::IgnoreFreeze, policy.ignores_freeze),
        (Override::AllowOlder, policy.allows_older),
        (Override::Supersede, policy.supersedes),
        (Override::Rerun, policy.rerun),
        (Override::ForceNewDeployment, policy.forces),
    ];
    all.into_iter().filter_map(|(key, is_given)| is_given.then_some(key))
}

fn steps(release: &Release) -> Vec<StepStatus> {
    let mut steps: Vec<_> = release.work.steps.iter().map(step).collect();
    if let Kind::Run { commands, .. } = &release.kind {
        steps.iter_mut().zip(commands).for_each(|(step, it)| step.inputs.command.clone_from(it));
    }
    steps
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
        check: step.phase == Phase::Check,
        image: step.image().map(|image| image.name().to_owned()),
        containers: Some(step.containers.clone()).filter(|names| !names.is_empty()),
        task_arn: step.task().cloned(),
        exit_code: step.outcome().and_then(|outcome| outcome.exit_code),
        reason: reason.cloned(),
        volume,
        inputs: StepInputs::default(),
    }
}

fn families(release: &Release) -> Vec<FamilyStatus> {
    let mut families: Vec<FamilyStatus> = Vec::new();
    for changes in release.legs() {
        for publication in changes.publications() {
            let done = publication.registered();
            families.retain(|earlier| earlier.name != publication.family());
            families.push(FamilyStatus {
                name: publication.family().to_owned(),
                task_definition: done.map(|done| done.revision.clone()),
                left_alone: changes.undoing.is_some() && done.is_some_and(|done| !done.is_new),
            });
        }
    }
    families
}

fn services(release: &Release) -> Vec<ServiceStatus> {
    release.intended().services.iter().map(|target| service(release, target)).collect()
}

fn service_state(release: &Release, target: &Target) -> ServiceState {
    let own = match target.state {
        TargetState::Untouched if target.update.in_doubt || target.has_stopped_another() => {
            ServiceState::Deploying
        }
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
    let images = || target.wanted.images.iter().filter(|(_, image)| !image.name().is_empty());
    ServiceStatus {
        name: target.arn.name().to_owned(),
        state: service_state(release, target).into(),
        task_definition: target.definition().clone(),
        forced: target.is_forced && target.keeps_revision(),
        reverted: target.setback() == Some(Setback::Reverted),
        previous: (target.before.replaced.as_ref().map(|it| it.definition.clone()))
            .or(target.before.last_good.clone()),
        images: images().map(|(name, image)| (name.clone(), image.name().to_owned())).collect(),
        digests: images()
            .filter_map(|(name, it)| Some((name.clone(), it.digest()?.to_owned())))
            .collect(),
        desired: progress.map(|progress| progress.desired),
        running: progress.map(|progress| progress.running),
        failed_tasks: forward.map(Progress::failed_tasks),
        stage: progress.and_then(|progress| progress.stage.clone()),
        problem: forward.and_then(|progress| Some(progress.problem.as_ref()?.text.clone())),
    }
}
