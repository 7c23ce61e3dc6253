//! A release in words: what happened, how the services stand, and what to do next.

use super::record::{Place, Publication, Release, Step, StepState, Target, TargetState, Verdict};
use crate::model::Code;

pub fn summary(release: &Release) -> String {
    if let (None, Place::Behind(holder)) = (&release.ending, &release.place) {
        return format!("waiting for the lock {}, which release {holder} holds", release.lock);
    }
    let failure = release.failure();
    let steps = |after: bool| {
        let steps = release.work.steps.iter().filter(move |step| step.after == after);
        steps.filter_map(move |step| step_clause(release, step))
    };
    let services = (release.work.services.iter()).flat_map(|target| {
        service_clause(release, target).into_iter().chain(problem_clause(target))
    });
    let families = release.work.publications.iter().filter_map(|it| family_clause(release, it));
    let trouble = release.trouble.iter().map(|trouble| trouble.fault.to_string());
    let mut clauses: Vec<String> = failure.iter().map(|failure| failure.what.clone()).collect();
    for clause in steps(false).chain(services).chain(families).chain(steps(true)).chain(trouble) {
        if !clauses.contains(&clause) {
            clauses.push(clause);
        }
    }
    match (clauses.is_empty(), release.is_in_progress()) {
        (true, true) => "starting".into(),
        (true, false) => "there was nothing to do".into(),
        (false, _) => clauses.join("; "),
    }
}

fn step_clause(release: &Release, step: &Step) -> Option<String> {
    let what = match (&step.state, &release.ending) {
        (StepState::Pending, _) => return None,
        (StepState::Retrying { reason, .. }, None) => &format!("{reason}, and will be tried again"),
        (StepState::Retrying { reason, .. }, Some(_)) => reason,
        (StepState::Launching(_), None) => "is launching",
        (StepState::Running(run), _) if run.stopping_since.is_some() => "is being stopped",
        (StepState::Running(_), None) => "is running",
        (StepState::Launching(_) | StepState::Running(_), Some(ending)) if ending.stops_step => {
            "is being stopped"
        }
        (StepState::Launching(_) | StepState::Running(_), Some(_)) => {
            "was not stopped, and keeps the lock until it ends"
        }
        (StepState::Ended(outcome), _) if step.is_stuck() => &format!(
            "{}, but its task has not stopped, and keeps the lock until it does or you resolve the \
             step",
            outcome.reason
        ),
        (StepState::Ended(outcome), _) if outcome.verdict == Verdict::Passed => "passed",
        (StepState::Ended(outcome), _) => &outcome.reason,
    };
    Some(format!("step {} {what}", step.name))
}

fn service_clause(release: &Release, target: &Target) -> Option<String> {
    let (previous, wanted) = (target.previous.name(), target.definition.name());
    let what = match &target.state {
        TargetState::Untouched if release.is_in_progress() => return None,
        TargetState::Untouched if !target.in_doubt => &format!("stays on {previous}"),
        TargetState::Spared => &format!("has moved on from {previous}, and was left alone"),
        TargetState::Updating { .. } | TargetState::Deploying(_) if release.is_in_progress() => {
            &format!("is deploying {wanted}")
        }
        TargetState::Untouched | TargetState::Updating { .. } => {
            &format!("may have been sent to {wanted}")
        }
        TargetState::Deploying(_) => &format!("was left deploying {wanted}"),
        TargetState::Deployed(_) => &format!("is on {wanted}"),
        TargetState::Failed { reason, .. } => reason,
    };
    Some(format!("{} {what}", target.arn.name()))
}

fn family_clause(release: &Release, publication: &Publication) -> Option<String> {
    match &publication.published {
        Some(revision) => Some(format!("{} is published", revision.name())),
        None if release.is_in_progress() => None,
        None => Some(format!("{} was not published", publication.family())),
    }
}

fn problem_clause(target: &Target) -> Option<String> {
    let problem = target.progress.as_ref()?.problem.as_ref()?;
    let is_past = matches!(target.state, TargetState::Deployed(_));
    (!is_past).then(|| format!("in {}, {}", target.arn.name(), problem.text))
}

pub fn advice(release: &Release, code: Code) -> String {
    if let Some(step) = release.unknown_step() {
        return format!(
            "The lock {} stays held. Make sure that the task has stopped, check what it did, then \
             call ResolveStep with Id {} and Step {}.",
            release.lock, release.id, step.name
        );
    }
    let applied = release.work.steps.iter().any(|step| step.verdict() == Some(Verdict::Passed));
    let kept = if applied {
        "What the passed steps did has been applied, and is not undone. "
    } else {
        ""
    };
    let is_explained = release.work.services.iter().any(|it| problem_clause(it).is_some());
    let next = match code {
        Code::StepFailed => "Fix the step, then release again.",
        Code::LaunchFailed => "The step did not run. Fix the cause, then release again.",
        Code::StepInterrupted => "The step may be partly done: check before you release again.",
        Code::StepTimedOut => {
            "Check how far the step got, then release again with a longer StepTimeout."
        }
        Code::OutcomeUnknown => "The step has since been resolved, so you can release again.",
        Code::DeploymentFailed if is_explained => "Fix the cause, then release again.",
        Code::DeploymentFailed | Code::RolloutFailed => {
            "See the service's events for the cause, then release again."
        }
        Code::AccessDenied => "Check the stack's ClusterArns and TaskRoleArns, then release again.",
        Code::TimedOut => "Release again, with a longer Timeout if it needs one.",
        Code::Superseded => "Follow the newer release.",
        Code::Cancelled | Code::Unavailable => "Release again when you are ready.",
        Code::InvalidSpec | Code::NotFound => "Fix the spec, then release again.",
    };
    format!("{kept}{next}")
}
