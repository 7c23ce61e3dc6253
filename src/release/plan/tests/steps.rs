//! Launching a step once, and following it to its outcome.

use super::*;
use crate::model::{Container, Launched};
use crate::release::passes::Pass;
use crate::release::plan::CallResult;
use crate::release::record::Attempt;

const RUNNING: &str = "step migrate is running";
const FIND: Call = Call::FindTask { step: 0, attempt: 1 };

impl Case {
    fn has_a_pass(&mut self) -> &mut Self {
        self.release.deploy_mut().unwrap().version = Some("9f2c".into());
        let code = self.release.work.steps[0].code.clone();
        let pass = Pass {
            labelled: None,
            database: None,
            release: "r-1".into(),
            at: Some(ago(900)),
            code,
            withdrawn: false,
        };
        self.observed.passes.insert(0, Evidence { same_task: Some(pass), ..Evidence::default() });
        self
    }

    /// RunTask was sent `seconds` ago with no answer, and was to be sent again after ten.
    fn is_unanswered_for(&mut self, seconds: u64) -> &mut Self {
        let replay_at = Some(ago(seconds) + jiff::SignedDuration::from_secs(10));
        let unanswered = vec![sent(seconds)];
        self.step_is(StepState::Launching(Attempt {
            number: 1,
            since: ago(seconds),
            sends: 1,
            unanswered,
            replay_at,
        }))
    }

    fn run_task_gives(&mut self, result: Result<Launched, Fault>) {
        let (step, attempt, send) = (0, 1, sent(0));
        self.is_unanswered_for(0).made(Call::RunTask { step, attempt, send }).result =
            Some(CallResult::Launched { step, attempt, send, result });
    }

    fn exits(&mut self, code: i32) -> &mut Self {
        let app = Container { name: "app".into(), exit_code: Some(code), ..Container::default() };
        let stop_code = Some("EssentialContainerExited".into());
        self.reads(Ok(Some(Task {
            stop_code,
            containers: vec![app],
            ..Task::example("task", TaskStatus::Stopped)
        })))
    }

    fn run(&mut self) -> &mut Run {
        let StepState::Running(run) = &mut self.release.work.steps[0].state else {
            panic!("it is not running")
        };
        run
    }
}

#[test]
fn a_step_is_skipped_only_on_evidence_that_has_been_read() {
    check(vec![
        (
            "nothing is read",
            |it| it.observed = Observations::default(),
            "starting",
            calls(Call::ReadPasses { step: 0 }),
        ),
        ("the read failed", |it| it.observed.passes.clear(), "starting", waits(Wait::Aws)),
        ("no pass", |_| {}, LAUNCHING, launches(1)),
        (
            "a pass",
            |it| _ = it.has_a_pass(),
            "step migrate was skipped: the same code passed it in release r-1 (Rerun would run it)",
            calls(Call::ReadServices),
        ),
        ("a pass, and Rerun", |it| it.has_a_pass().policy().rerun = true, LAUNCHING, launches(1)),
    ]);
}

#[test]
fn a_second_attempt_follows_only_one_that_certainly_started_nothing() {
    check(vec![
        (
            "a task",
            |it| it.run_task_gives(Ok(Launched::Task("task".into()))),
            RUNNING,
            waits(Wait::Task),
        ),
        (
            "no room",
            |it| it.run_task_gives(Ok(Launched::Refused("RESOURCE:CPU".into()))),
            "step migrate could not be launched: RESOURCE:CPU, and will be tried again",
            waits(Wait::Relaunch),
        ),
        (
            "its pause is over",
            |it| {
                _ = it.step_is(StepState::Retrying { attempts: 1, at: NOW, reason: String::new() })
            },
            LAUNCHING,
            launches(2),
        ),
        (
            "a refusal for good",
            |it| it.run_task_gives(Err(fault(FaultKind::Rejected))),
            "LaunchFailed: step migrate could not be launched: The call failed: no; web stays on web:1",
            Next::Rest,
        ),
        (
            "no answer",
            |it| it.run_task_gives(Err(fault(FaultKind::Unanswered))),
            LAUNCHING,
            waits(Wait::Unanswered),
        ),
    ]);
}

#[test]
fn an_unanswered_launch_is_replayed_while_its_token_lives_and_then_searched_for() {
    let replay = Call::RunTask { step: 0, attempt: 1, send: Sending { serial: 2, ..send_now() } };
    check(vec![
        ("the token lives", |it| _ = it.is_unanswered_for(10), LAUNCHING, calls(replay)),
        ("it may have expired", |it| _ = it.is_unanswered_for(3000), LAUNCHING, calls(FIND)),
        (
            "the release has ended",
            |it| _ = it.is_unanswered_for(10).has_ended(),
            "Cancelled: it ended; step migrate was not stopped, and keeps the lock until it ends; web stays on web:1",
            calls(FIND),
        ),
        (
            "an event shows the task",
            |it| {
                let started_by = it.release.started_by(0, 1);
                let task = Task { started_by, ..Task::example("task", TaskStatus::Running) };
                it.is_unanswered_for(10).observed.events.push(task);
            },
            RUNNING,
            calls(Call::ReadTask("task".into())),
        ),
        (
            "nothing is found",
            |it| _ = it.is_unanswered_for(3000).made(FIND),
            "OutcomeUnknown: step migrate has an unknown outcome: RunTask was never answered, and no task was found; web stays on web:1",
            waits(Wait::ResolveStep),
        ),
    ]);
}

#[test]
fn the_services_are_reached_only_through_a_pass() {
    check(vec![
        ("it runs", |it| _ = it.runs_for(9), RUNNING, waits(Wait::Task)),
        (
            "it exits with 0",
            |it| _ = it.runs_for(9).exits(0),
            "step migrate passed",
            calls(Call::ReadServices),
        ),
        (
            "it exits with 1",
            |it| _ = it.runs_for(9).exits(1),
            "step migrate exited with 1",
            calls(Call::ReadLogs { step: 0 }),
        ),
        (
            "and its log has been read",
            |it| _ = it.runs_for(9).exits(1).made(Call::ReadLogs { step: 0 }),
            "StepFailed: step migrate exited with 1; web stays on web:1",
            Next::Rest,
        ),
    ]);
}

#[test]
fn a_task_is_lost_only_once_it_has_been_missing_for_longer_than_a_read_can_lag() {
    check(vec![
        (
            "not so long",
            |it| it.runs_for(400).reads(Ok(None)).run().missing_since = Some(ago(299)),
            RUNNING,
            waits(Wait::Task),
        ),
        (
            "the read failed",
            |it| {
                it.runs_for(400).reads(Err(fault(FaultKind::Throttled))).run().missing_since =
                    Some(ago(300))
            },
            RUNNING,
            waits(Wait::Task),
        ),
        (
            "so long",
            |it| it.runs_for(400).reads(Ok(None)).run().missing_since = Some(ago(300)),
            "step migrate has an unknown outcome: ECS no longer knows its task",
            calls(Call::ReadLogs { step: 0 }),
        ),
    ]);
}

#[test]
fn a_step_is_stopped_only_when_it_is_late_or_cancelled() {
    let stops = |why| calls(Call::StopTask { task: "task".into(), why });
    check(vec![
        ("in time", |it| _ = it.runs_for(599), RUNNING, waits(Wait::Task)),
        (
            "late",
            |it| _ = it.runs_for(600),
            "step migrate is being stopped",
            stops("gatepost: the step timed out"),
        ),
        (
            "it exits with 0 as it is stopped",
            |it| it.runs_for(601).exits(0).run().overran = true,
            "StepTimedOut: step migrate ran past its limit of 10m; step migrate passed; web stays on web:1",
            Next::Rest,
        ),
        (
            "cancelled",
            |it| it.runs_for(9).has_ended().release.end(None, NOW).stops_step = true,
            "Cancelled: it ended; step migrate is being stopped; web stays on web:1",
            stops("gatepost: the release was cancelled"),
        ),
        (
            "the release's time is up",
            |it| it.runs_for(9).release.deadline = NOW,
            "TimedOut: the release's time ran out; step migrate was not stopped, and keeps the lock until it ends; web stays on web:1",
            waits(Wait::Task),
        ),
    ]);
}
