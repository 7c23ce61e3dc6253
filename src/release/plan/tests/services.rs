//! Updating a service, and following its deployment. In each row the step has passed.

use super::*;
use crate::deployment::Followed;
use crate::model::{Deployment, DeploymentStatus, RolloutState, ServiceDeployment};
use crate::release::record::example::deployment;
use crate::release::record::{
    IfMoved, Phase, Planned, Purpose, Registration, Step, Target, TargetState,
};

const DEPLOYING: &str = "step migrate passed; web is deploying web:2";
const DEPLOYED: &str = "step migrate passed; web is on web:2";

fn old() -> Deployment {
    deployment("web:1", RolloutState::Completed, 9000)
}

fn ours(rollout: RolloutState) -> Deployment {
    deployment("web:2", rollout, 20)
}

fn failed() -> Deployment {
    ours(RolloutState::Failed("tasks crash".into()))
}

fn updates(serial: u32) -> Next {
    calls(Call::UpdateServices([(0, Sending { serial, ..send_now() })].into()))
}

impl Case {
    fn target(&mut self) -> &mut Target {
        &mut self.has_passed().release.work.changes.services[0]
    }

    /// A read shows these deployments, the primary one first.
    fn shows<const N: usize>(&mut self, deployments: [Deployment; N]) -> &mut Self {
        let service = example::service(deployments);
        self.has_passed().made(Call::ReadServices).services =
            Some([("web".into(), service)].into());
        self
    }

    fn needs_a_new_revision(&mut self) -> &mut Self {
        let wanted = &mut self.target().wanted;
        wanted.definition = Planned::copy(&"web:1".into(), wanted.definition.edits().images);
        let due = Registration::new(wanted.clone(), Purpose::Deployment, None);
        self.release.work.changes.families.push(due);
        self
    }

    fn update_is_unanswered_for(&mut self, seconds: u64) -> &mut Self {
        let target = self.target();
        target.state = TargetState::Updating { before: vec![old().id] };
        (target.update.last, target.update.unanswered) = (Some(sent(seconds)), true);
        self
    }

    fn is_deploying(&mut self) -> &mut Self {
        self.target().update.last = Some(sent(20));
        self.target().state =
            TargetState::Deploying(Followed::new(&ours(RolloutState::InProgress), true, ago(20)));
        self
    }

    /// The service is deployed, and the step `clean` is to follow.
    fn has_old_tasks(&mut self, found: Option<bool>) {
        self.release
            .work
            .steps
            .push(Step { phase: Phase::After, ..example::step("clean", example::image(2)) });
        self.is_deploying()
            .shows([ours(RolloutState::Completed)])
            .made(Call::FindOldTasks)
            .has_old_tasks = found;
    }
}

#[test]
fn an_update_is_sent_again_only_once_the_last_can_no_longer_arrive() {
    check(vec![
        ("the first", |it| _ = it.shows([old()]), DEPLOYING, updates(1)),
        (
            "the read failed",
            |it| _ = it.has_passed().made(Call::ReadServices),
            "step migrate passed",
            waits(Wait::Aws),
        ),
        (
            "it may yet arrive",
            |it| _ = it.update_is_unanswered_for(74).shows([old()]),
            DEPLOYING,
            waits(Wait::Deployment),
        ),
        (
            "it cannot",
            |it| _ = it.update_is_unanswered_for(75).shows([old()]),
            DEPLOYING,
            updates(2),
        ),
        (
            "it did arrive",
            |it| _ = it.update_is_unanswered_for(75).shows([ours(RolloutState::InProgress), old()]),
            DEPLOYING,
            waits(Wait::Deployment),
        ),
        (
            "a forced one waits for reads to catch up",
            |it| it.update_is_unanswered_for(75).shows([old()]).target().is_forced = true,
            DEPLOYING,
            waits(Wait::Deployment),
        ),
        (
            "an ended release holds its lock meanwhile",
            |it| _ = it.update_is_unanswered_for(74).has_ended(),
            "Cancelled: it ended; step migrate passed; web may have been sent to web:2",
            waits(Wait::Unanswered),
        ),
    ]);
}

#[test]
fn a_rollback_does_not_pass_for_a_forced_deployment_that_had_no_answer() {
    fn again(rollout: RolloutState, age: u64) -> Deployment {
        Deployment { id: age.to_string(), ..deployment("web:2", rollout, age) }
    }
    fn recorded(case: &mut Case, status: DeploymentStatus) {
        let record = ServiceDeployment {
            arn: "d".into(),
            status,
            created_at: ago(899),
            stage: None,
            is_resting: false,
        };
        was_forced(case)
            .shows([again(RolloutState::Completed, 899)])
            .made(Call::ReadRecord { service: 0 })
            .records
            .insert(0, record);
    }
    fn was_forced(case: &mut Case) -> &mut Case {
        let target = case.update_is_unanswered_for(900).target();
        (target.is_forced, target.before.definition) = (true, "web:2".into());
        case
    }
    check(vec![
        (
            "it has the update's date, and ECS's record agrees",
            |it| recorded(it, DeploymentStatus::Successful),
            DEPLOYED,
            Next::Rest,
        ),
        (
            "the record says that it is a rollback",
            |it| recorded(it, DeploymentStatus::Abandoned),
            "web:2 was not deployed; step migrate passed; web was rolled back to web:2",
            calls(Call::FindWayBack),
        ),
        (
            "it is too late to be the update's",
            |it| _ = was_forced(it).shows([again(RolloutState::Completed, 700)]),
            "web:2 was not deployed; step migrate passed; web was rolled back to web:2",
            calls(Call::FindWayBack),
        ),
        (
            "it follows another",
            |it| {
                let crashed = again(RolloutState::Failed("tasks crash".into()), 899);
                _ = was_forced(it).shows([again(RolloutState::Completed, 850), crashed]);
            },
            "web:2 was not deployed; step migrate passed; web was rolled back to web:2 (tasks crash)",
            calls(Call::FindWayBack),
        ),
    ]);
}

#[test]
fn a_release_succeeds_only_if_its_own_deployment_completes() {
    check(vec![
        (
            "under way",
            |it| _ = it.is_deploying().shows([ours(RolloutState::InProgress), old()]),
            DEPLOYING,
            waits(Wait::Deployment),
        ),
        (
            "completed",
            |it| _ = it.is_deploying().shows([ours(RolloutState::Completed)]),
            DEPLOYED,
            Next::Rest,
        ),
        (
            "a read from before the update",
            |it| _ = it.is_deploying().shows([old()]),
            DEPLOYING,
            waits(Wait::Deployment),
        ),
        (
            "the same, in an invocation that was then paused",
            |it| {
                let followed = Followed::new(&ours(RolloutState::InProgress), true, ago(330));
                it.is_deploying().shows([old()]).target().state = TargetState::Deploying(followed);
            },
            DEPLOYING,
            waits(Wait::Deployment),
        ),
        (
            "rolled back, so its family is to follow",
            |it| _ = it.is_deploying().shows([old(), failed()]),
            "web:2 was not deployed; step migrate passed; web was rolled back to web:1 (tasks crash)",
            calls(Call::FindWayBack),
        ),
        (
            "failed, with no rollback",
            |it| _ = it.is_deploying().shows([failed(), old()]),
            "DeploymentFailed: web:2 was not deployed; step migrate passed; web failed its deployment, and was not rolled back (tasks crash)",
            Next::Rest,
        ),
        (
            "replaced",
            |it| _ = it.is_deploying().shows([deployment("web:9", RolloutState::Completed, 5)]),
            "Conflict: web did not stay as the release wanted it; step migrate passed; web was moved to web:9 by something else",
            Next::Rest,
        ),
    ]);
}

#[test]
fn nothing_is_registered_or_updated_over_a_move_that_it_would_undo() {
    fn theirs() -> Deployment {
        deployment("web:9", RolloutState::Completed, 5)
    }
    check(vec![
        (
            "there has been none",
            |it| _ = it.needs_a_new_revision().shows([old()]),
            "step migrate passed",
            calls(Call::Register(vec![0])),
        ),
        (
            "its revision was made from the service's",
            |it| {
                it.needs_a_new_revision().shows([theirs()]).target().before.if_moved = IfMoved::Fail
            },
            "Conflict: web did not stay as the release wanted it; step migrate passed; web was moved to web:9 by something else",
            Next::Rest,
        ),
        ("the request named its revision", |it| _ = it.shows([theirs()]), DEPLOYING, updates(1)),
    ]);
}

#[test]
fn an_after_step_waits_until_no_old_task_is_left() {
    const WAITING: &str = "step migrate passed; web is on web:2; waiting for the old tasks to stop";
    check(vec![
        ("one is left", |it| it.has_old_tasks(Some(true)), WAITING, waits(Wait::OldTasks)),
        ("they could not be read", |it| it.has_old_tasks(None), WAITING, waits(Wait::OldTasks)),
        (
            "none is",
            |it| it.has_old_tasks(Some(false)),
            DEPLOYED,
            calls(Call::ReadPasses { step: 1 }),
        ),
    ]);
}
