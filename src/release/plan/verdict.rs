//! What the end of a task means for its step.

use jiff::Timestamp;

use super::problem::CODES_OF_A_STOP;
use crate::model::{
    Code, Container, Overrides, Task, TaskStatus, clip, is_transient_cause, printable,
};
use crate::release::record::{Outcome, Verdict};

#[derive(Debug, PartialEq, Eq)]
pub enum Judgement {
    Ran(Outcome),
    NeverRan { outcome: Outcome, is_transient: bool },
}

/// A pass is an explicit 0 from the step's container, in a task that this exit stopped. The
/// container is the task's only essential one, so no other exit gives that stop code.
pub fn judge(task: &Task, step: &Overrides, now: Timestamp) -> Judgement {
    let container = task.container(&step.container);
    let exit_code = container.and_then(|container| exit_code(task, container));
    let stopped = task.why_stopped();
    let said = [stopped.as_deref(), container.and_then(|c| c.reason.as_deref())];
    let said = said.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let said = if said.is_empty() {
        "no reason given".into()
    } else {
        clip(&printable(&step.environment.redact(&said)), 1000)
    };
    let stop_code = task.stop_code.as_deref();
    let outcome = |verdict, reason: String| Outcome {
        task: Some(task.arn.clone()),
        exit_code,
        volume: task.volume.clone(),
        stop: Some(stop_code.map_or_else(|| said.clone(), |code| format!("{code}, {said}"))),
        ..Outcome::new(verdict, reason, now)
    };
    let failed = |code, reason| outcome(Verdict::Failed(code), reason);
    match (stop_code, exit_code) {
        (Some("EssentialContainerExited"), Some(0)) => {
            Judgement::Ran(outcome(Verdict::Passed, "exited with 0".into()))
        }
        (Some("EssentialContainerExited" | "TaskFailedToStart") | None, Some(code))
            if code != 0 =>
        {
            Judgement::Ran(failed(Code::StepFailed, format!("exited with {code}")))
        }
        (Some("TaskFailedToStart" | "EssentialContainerExited") | None, None)
            if task.started_at.is_none() =>
        {
            // Such as one that it was to wait for.
            let mut others = task.containers.iter().filter(|it| it.name != step.container);
            let culprit = others.find_map(|it| {
                Some((&it.name, it.exit_code.filter(|code| !CODES_OF_A_STOP.contains(code))?))
            });
            let culprit =
                culprit.map(|(name, code)| format!("its container {name} exited with {code}; "));
            Judgement::NeverRan {
                outcome: failed(
                    Code::LaunchFailed,
                    format!("did not start: {}{said}", culprit.unwrap_or_default()),
                ),
                is_transient: stop_code == Some("TaskFailedToStart")
                    && task.stop_reason.as_deref().is_some_and(is_transient_cause),
            }
        }
        (Some("EssentialContainerExited") | None, None) => Judgement::Ran(failed(
            Code::StepInterrupted,
            format!("ended with no exit code: {said}"),
        )),
        _ => Judgement::Ran(failed(
            Code::StepInterrupted,
            format!("was stopped before it could finish: {said}"),
        )),
    }
}

/// Whether the task has stopped, or ECS has already said how the step's container exited.
pub fn can_be_judged(task: &Task, step: &Overrides) -> bool {
    // A container that never ran may get another attempt, which must not begin until this task has
    // stopped. So only a real exit is judged early.
    let has_exited = |it: &Container| task.has_exited(it) && exit_code(task, it).is_some();
    task.status == TaskStatus::Stopped || task.container(&step.container).is_some_and(has_exited)
}

/// When a container's dependency fails, the agent on a host gives it 143 though it never ran. It
/// has a digest all the same, which the agent looks up first.
/// <https://github.com/aws/amazon-ecs-agent/blob/master/agent/engine/docker_task_engine.go>
fn exit_code(task: &Task, container: &Container) -> Option<i32> {
    let never_ran = task.started_at.is_none() && container.runtime_id.is_none();
    container.exit_code.filter(|code| !(*code == 143 && never_ran))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::record::example::{self, NOW};

    const EXITED: Option<&str> = Some("EssentialContainerExited");
    const UNSTARTED: Option<&str> = Some("TaskFailedToStart");

    #[derive(Debug, PartialEq, Eq)]
    enum Fate {
        Passes,
        Fails,
        IsInterrupted,
        DidNotStart,
        IsTriedAgain,
    }

    use Fate::{DidNotStart, Fails, IsInterrupted, IsTriedAgain, Passes};

    /// A stopped task whose sidecar, listed first, exited with 0.
    fn stopped(stop_code: Option<&str>, exit_code: Option<i32>) -> Task {
        let container = |name: &str, exit_code| Container {
            name: name.into(),
            exit_code,
            ..Container::default()
        };
        Task {
            stop_code: stop_code.map(str::to_owned),
            containers: vec![container("sidecar", Some(0)), container("app", exit_code)],
            ..Task::example("task", TaskStatus::Stopped)
        }
    }

    fn judged(task: &Task) -> Fate {
        match judge(task, &example::step("migrate", example::image(2)).overrides, NOW) {
            Judgement::NeverRan { is_transient: true, .. } => IsTriedAgain,
            Judgement::NeverRan { .. } => DidNotStart,
            Judgement::Ran(outcome) => match outcome.verdict {
                Verdict::Passed => Passes,
                Verdict::Failed(Code::StepFailed) => Fails,
                Verdict::Failed(Code::StepInterrupted) => IsInterrupted,
                other => panic!("{other:?}"),
            },
        }
    }

    #[test]
    fn only_a_zero_that_stopped_the_task_is_a_pass() {
        for (rule, stop_code, exit_code, expected) in [
            ("it exited with 0", EXITED, Some(0), Passes),
            ("it exited with 1", EXITED, Some(1), Fails),
            ("only the sidecar has a code", EXITED, None, IsInterrupted),
            ("a 0 with no stop code", None, Some(0), IsInterrupted),
            ("a kill with no stop code", None, Some(137), Fails),
            ("a 0 in a task that failed to start", UNSTARTED, Some(0), IsInterrupted),
            ("failed to start, after it started", UNSTARTED, None, IsInterrupted),
            ("a 0 on being stopped", Some("UserInitiated"), Some(0), IsInterrupted),
            ("Spot took it", Some("SpotInterruption"), Some(143), IsInterrupted),
            ("a stop code that is new", Some("ANewerCode"), Some(0), IsInterrupted),
        ] {
            let task = Task { started_at: Some(NOW), ..stopped(stop_code, exit_code) };
            assert_eq!(judged(&task), expected, "{rule}");
        }
    }

    #[test]
    fn only_a_task_that_never_ran_for_a_transient_cause_gets_another_attempt() {
        const NO_ROOM: &str = "TaskFailedToStart: RESOURCE:MEMORY";
        for (rule, stop_code, exit_code, reason, expected) in [
            ("no room", UNSTARTED, None, NO_ROOM, IsTriedAgain),
            (
                "a quota",
                UNSTARTED,
                None,
                "You've reached the limit on the number of tasks",
                IsTriedAgain,
            ),
            (
                "a missing image",
                UNSTARTED,
                None,
                "CannotPullContainerError: repo/AGENT not found",
                DidNotStart,
            ),
            ("it has an exit code", UNSTARTED, Some(1), NO_ROOM, Fails),
            (
                "the agent's 143 for a failed dependency",
                UNSTARTED,
                Some(143),
                "init exited",
                DidNotStart,
            ),
            ("no stop code", None, None, NO_ROOM, DidNotStart),
            ("somebody stopped it", Some("UserInitiated"), None, NO_ROOM, IsInterrupted),
        ] {
            let task = Task { stop_reason: Some(reason.into()), ..stopped(stop_code, exit_code) };
            assert_eq!(judged(&task), expected, "{rule}");
        }
    }

    #[test]
    fn a_task_that_lingers_is_judged_only_once_its_steps_container_has_an_exit_and_a_cause() {
        for (rule, stop_code, is_stopped, exit_code, expected) in [
            ("all is known", EXITED, true, Some(0), true),
            ("no stop code yet", None, true, Some(0), false),
            ("only the sidecar has exited", EXITED, false, None, false),
            ("a code from before a restart", EXITED, false, Some(0), false),
            ("no exit code yet", EXITED, true, None, false),
            ("the agent's 143 for a failed dependency", UNSTARTED, true, Some(143), false),
        ] {
            let mut task = Task { status: TaskStatus::Stopping, ..stopped(stop_code, exit_code) };
            (task.containers[0].is_stopped, task.containers[1].is_stopped) = (true, is_stopped);
            let step = example::step("migrate", example::image(2));
            assert_eq!(can_be_judged(&task, &step.overrides), expected, "{rule}");
        }
    }

    #[test]
    fn a_143_counts_once_the_container_is_known_to_have_run() {
        let mut task = stopped(UNSTARTED, Some(143));
        task.containers[1].digest = Some("sha256:0a".into());
        assert_eq!(judged(&task), DidNotStart);
        task.containers[1].runtime_id = Some("0123".into());
        assert_eq!(judged(&task), Fails);
    }
}
