//! A release in words: what happened, how the services stand, and what to do next.

use crate::api::{Clause, ReleaseKind, Wait};
use crate::model::{Code, listed};
use crate::release::record::{
    Changes, Phase, Place, Release, Rollback, Step, StepState, Target, TargetState, Verdict,
};

/// A migration's pass stays on record, so the next release could skip it.
pub const UNDONE_BY_HAND: &str = "if you undo one by hand, set Rerun in the next release";

pub fn summary(release: &Release) -> String {
    clauses(release).into_iter().map(|clause| clause.text).collect::<Vec<_>>().join("; ")
}

/// A release is queued from the moment that it is accepted, before any plan has said so.
pub fn waiting_for(release: &Release) -> Option<Wait> {
    match (&release.ending, &release.place) {
        (None, Place::Behind(..)) => Some(Wait::Turn),
        _ => release.waits_for.filter(|wait| *wait != Wait::Turn),
    }
}

pub fn clauses(release: &Release) -> Vec<Clause> {
    let steps = release.work.steps.iter().filter(|step| match &step.state {
        StepState::Launching(_) => release.is_in_progress(),
        StepState::Running(run) => release.is_in_progress() && run.stopping_since.is_none(),
        StepState::Pending | StepState::Retrying { .. } | StepState::Ended(_) => !step.is_stuck(),
    });
    let mut repeats: Vec<_> = steps.filter_map(|step| step_clause(release, step)).collect();
    for changes in release.legs() {
        let is_plain = |target: &&Target| match target.state {
            TargetState::Updating { .. } | TargetState::Deploying(_) => release.is_in_progress(),
            TargetState::Untouched => {
                !release.is_in_progress() && !target.is_touched() && !target.has_stopped_another()
            }
            TargetState::Deployed(_) => true,
            TargetState::Spared | TargetState::Failed { .. } => false,
        };
        let plain = changes.services.iter().filter(is_plain);
        repeats
            .extend(plain.filter_map(|it| service_clause(release, it, changes.undoing.is_some())));
        repeats.extend(changes.services.iter().filter_map(problem_clause));
        repeats.extend(family_clauses(release, changes));
    }
    let why = release.failure().map(|failure| &failure.what);
    let clause = |text| Clause { is_repeat: repeats.contains(&text) && why != Some(&text), text };
    texts(release).into_iter().map(clause).collect()
}

fn texts(release: &Release) -> Vec<String> {
    if let (None, Place::Behind(holder, queue)) = (&release.ending, &release.place) {
        return vec![format!("waiting for {queue}, which release {holder} holds")];
    }
    let (work, is_rollback) = (&release.work, release.kind() == ReleaseKind::Rollback);
    let cause = release.failure().or_else(|| release.retreat()?.cause.as_ref());
    let steps = |phase| work.steps_in(phase).filter_map(|step| step_clause(release, step));
    let services =
        release.intended().services.iter().flat_map(|target| service_clauses(release, target));
    let legs = release.legs();
    let families = legs.flat_map(|changes| family_clauses(release, changes));
    let all = (cause.iter().map(|cause| cause.what.clone()))
        .chain(steps(Phase::Before))
        .chain(services)
        .chain(release.rollback().and_then(|it| superseded_clause("it has ended", it)))
        .chain(steps(Phase::Check))
        .chain(families)
        .chain(steps(Phase::After))
        .chain(match waiting_for(release) {
            Some(Wait::OldTasks) => Some("waiting for the old tasks to stop".into()),
            Some(Wait::Restart) => Some("waiting for a restart to end".into()),
            _ => None,
        })
        .chain(release.trouble.iter().map(|trouble| trouble.fault.to_string()));
    let mut clauses: Vec<String> = Vec::new();
    for clause in all {
        if !clauses.contains(&clause) {
            clauses.push(clause);
        }
    }
    if is_rollback && !release.is_in_progress() && !clauses.is_empty() {
        clauses.push(format!("no migration was undone ({UNDONE_BY_HAND})"));
    }
    match (clauses.is_empty(), release.is_in_progress()) {
        (true, true) => vec!["starting".into()],
        (true, false) => vec!["there was nothing to do".into()],
        (false, _) => clauses,
    }
}

/// As in "VERB release r-1".
pub fn superseded_clause(verb: &str, rollback: &Rollback) -> Option<String> {
    match &rollback.superseded[..] {
        [] => None,
        [one] => Some(format!("{verb} release {one}")),
        few @ ([_, _] | [_, _, _]) => Some(format!("{verb} the releases {}", listed(few))),
        many => Some(format!("{verb} {} releases", many.len())),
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
        (StepState::Launching(_) | StepState::Running(_), Some(_)) if release.lock.is_none() => {
            "was not stopped"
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
    Some(format!("{} {what}", step.title()))
}

fn service_clauses(release: &Release, target: &Target) -> impl Iterator<Item = String> {
    let back = release.own_rollback_of(&target.arn);
    // Of a service that the release puts back, only a failure is worth telling as well.
    let is_told = back.is_none() || target.has_failed();
    let forward = service_clause(release, target, release.rollback().is_some()).filter(|_| is_told);
    let back = back.and_then(|back| service_clause(release, back, true));
    [forward, problem_clause(target), back].into_iter().flatten()
}

fn service_clause(release: &Release, target: &Target, is_back: bool) -> Option<String> {
    let (previous, wanted) = (target.before.definition.name(), target.definition().name());
    let is_superseded = release.failure().is_some_and(|it| it.code == Code::Superseded);
    let what = match &target.state {
        TargetState::Untouched if release.is_in_progress() && target.update.unanswered => {
            "waits for an earlier update that may still reach ECS"
        }
        TargetState::Untouched if release.is_in_progress() && target.has_stopped_another() => {
            "is being rolled back by ECS, since its deployment was stopped"
        }
        TargetState::Untouched if release.is_in_progress() && target.obstruction.is_some() => {
            "waits for an earlier deployment that shifts traffic"
        }
        TargetState::Untouched if release.is_in_progress() => return None,
        TargetState::Untouched if target.has_stopped_another() => {
            "was not updated, but its earlier deployment was stopped"
        }
        TargetState::Updating { .. } | TargetState::Deploying(_)
            if release.is_in_progress() && is_back =>
        {
            &format!("is going back to {wanted}")
        }
        TargetState::Updating { .. } | TargetState::Deploying(_)
            if release.is_in_progress() && release.kind() == ReleaseKind::Restart =>
        {
            "is restarting"
        }
        TargetState::Deployed(_) if release.kind() == ReleaseKind::Restart => {
            &format!("has been restarted on {wanted}")
        }
        TargetState::Deployed(_) if is_back => &format!("is back on {wanted}"),
        // Whatever took the release's place is about to move the service, or has done so.
        TargetState::Untouched if !target.update.in_doubt && is_superseded => "was not updated",
        TargetState::Untouched if !target.update.in_doubt => &format!("stays on {previous}"),
        TargetState::Spared => "has been moved by something else, and was left alone",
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

fn family_clauses(release: &Release, changes: &Changes) -> Vec<String> {
    let is_back = changes.undoing.is_some();
    let (mut clauses, mut restored) = (Vec::new(), Vec::new());
    for publication in changes.publications() {
        let family = publication.family();
        match publication.registered().map(|done| (done.revision.name(), done.is_new)) {
            Some((revision, true)) if is_back => restored.push((family, revision)),
            Some((revision, false)) if is_back => {
                clauses.push(format!("the family {family} is on {revision}, and was left alone"));
            }
            Some((revision, _)) => clauses.push(format!("{revision} is published")),
            None if release.is_in_progress() => {}
            None if is_back => clauses.push(format!("the family {family} was not put back")),
            None => clauses.push(format!("{family} was not published")),
        }
    }
    clauses.extend(match restored[..] {
        [] => None,
        [(family, revision)] => {
            Some(format!("the family {family} has its old definition again, as {revision}"))
        }
        _ => Some(format!(
            "the families have their old definitions again, as {}",
            listed(restored.iter().map(|it| it.1))
        )),
    });
    clauses
}

fn problem_clause(target: &Target) -> Option<String> {
    let problem = target.progress.as_ref()?.problem.as_ref()?;
    (!target.is_deployed()).then(|| format!("in {}, {}", target.arn.name(), problem.text))
}

pub fn advice(release: &Release, code: Code) -> String {
    if let Some(step) = release.unknown_step().filter(|_| release.blocks_its_lock()) {
        return format!(
            "The lock {} stays held. Make sure that the task has stopped, check what it did, then \
             call ResolveStep with Id {} and Step {}.",
            release.lock.as_deref().unwrap_or_default(),
            release.id,
            step.name
        );
    }
    let mut steps = release.work.steps.iter();
    let applied =
        steps.any(|step| step.phase != Phase::Check && step.verdict() == Some(Verdict::Passed));
    let kept = match (applied, release.retreat()) {
        (true, Some(_)) => &format!("No migration was undone ({UNDONE_BY_HAND}). "),
        (true, None) => "What the passed steps did has been applied, and is not undone. ",
        (false, _) => "",
    };
    let is_check =
        release.work.steps.iter().any(|step| {
            step.phase == Phase::Check && !step.is_cleared() && step.outcome().is_some()
        });
    let is_explained = release.intended().services.iter().any(|it| problem_clause(it).is_some());
    let is_stranded = release.rollback().is_some() && !release.targets().any(Target::has_failed);
    let (again, capital) = match release.kind() {
        ReleaseKind::Deploy => ("release again", "Release again"),
        ReleaseKind::Rollback | ReleaseKind::Run | ReleaseKind::Restart => {
            ("try again", "Try again")
        }
    };
    let next = match code {
        Code::StepFailed if is_check => &format!("Fix what the check found, then {again}."),
        Code::StepFailed => &format!("Fix the step, then {again}."),
        Code::LaunchFailed => &format!("The step did not run. Fix the cause, then {again}."),
        Code::StepInterrupted => &format!("The step may be partly done: check before you {again}."),
        Code::StepTimedOut => {
            &format!("Check how far the step got, then {again} with a longer StepTimeout.")
        }
        Code::OutcomeUnknown if release.lock.is_none() => &format!(
            "Make sure that the task has stopped, and check what it did, before you {again}."
        ),
        Code::OutcomeUnknown => &format!("The step has since been resolved, so you can {again}."),
        Code::DeploymentFailed if is_stranded => {
            "The rest is back. Deploy older code there yourself, with --no-steps."
        }
        Code::DeploymentFailed if is_explained => &format!("Fix the cause, then {again}."),
        Code::DeploymentFailed | Code::RolloutFailed => {
            &format!("See the service's events for the cause, then {again}.")
        }
        Code::AccessDenied => {
            &format!("Check the stack's ClusterArns and TaskRoleArns, then {again}.")
        }
        Code::TimedOut => &format!("{capital}, with a longer Timeout if it needs one."),

        Code::Frozen => &format!("{capital} once the freeze has ended."),
        Code::Conflict => &format!("Find out who made the other change, then {again}."),
        Code::Outdated => "Nothing was changed.",
        Code::Superseded => "Follow the newer release.",
        Code::Cancelled | Code::Unavailable | Code::QueueFull => {
            &format!("{capital} when you are ready.")
        }
        Code::InvalidSpec | Code::NotFound => &format!("Fix the spec, then {again}."),
    };
    format!("{kept}{next}")
}
