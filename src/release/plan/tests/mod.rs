//! The planner's rules, one a row. Each row changes a little in [`example::release`] or in what has
//! been read, and gives the release's summary and its next move.

mod lock;
mod services;
mod steps;

use super::{Call, Next, Observations, Plan, Wait, plan};
use crate::model::{Code, Fault, FaultKind, Sending, Task, TaskStatus};
use crate::release::passes::Evidence;
use crate::release::record::example::{self, NOW, ago, ahead};
use crate::release::record::{Failure, Outcome, Policy, Release, Run, StepState, Verdict};
use crate::release::report::status;

const LAUNCHING: &str = "step migrate is launching";

struct Case {
    release: Release,
    observed: Observations,
}

type Change = fn(&mut Case);

/// The first send of a call, by the invocation that is planning.
fn send_now() -> Sending {
    Sending::new(1, NOW, ahead(60))
}

/// The same by another invocation, `seconds` ago. That one had a minute to live.
fn sent(seconds: u64) -> Sending {
    Sending::new(1, ago(seconds), ago(seconds) + jiff::SignedDuration::from_mins(1))
}

fn fault(kind: FaultKind) -> Fault {
    Fault::new(kind, "The call", "no")
}

fn calls(call: Call) -> Next {
    Next::Call(call)
}

/// Rows do not say how long a wait is.
fn waits(wait: Wait) -> Next {
    Next::Wait(wait, NOW)
}

fn launches(attempt: u32) -> Next {
    calls(Call::RunTask { step: 0, attempt, send: send_now() })
}

impl Case {
    /// The step is known to have no pass.
    fn new() -> Self {
        let mut case = Self { release: example::release(), observed: Observations::default() };
        case.made(Call::ReadPasses { step: 0 }).passes.insert(0, Evidence::default());
        case
    }

    fn made(&mut self, call: Call) -> &mut Observations {
        self.observed.made.push(call);
        &mut self.observed
    }

    fn policy(&mut self) -> &mut Policy {
        &mut self.release.deploy_mut().unwrap().policy
    }

    fn step_is(&mut self, state: StepState) -> &mut Self {
        self.release.work.steps[0].state = state;
        self
    }

    fn has_passed(&mut self) -> &mut Self {
        self.step_is(StepState::Ended(Outcome::new(Verdict::Passed, "exited with 0", ago(30))))
    }

    /// The step has run for `seconds`, and its task has just been read.
    fn runs_for(&mut self, seconds: u64) -> &mut Self {
        let run = Run {
            attempt: 1,
            task: "task".into(),
            since: ago(seconds),
            missing_since: None,
            stopping_since: None,
            overran: false,
        };
        self.step_is(StepState::Running(run))
            .reads(Ok(Some(Task::example("task", TaskStatus::Running))))
    }

    fn reads(&mut self, task: Result<Option<Task>, Fault>) -> &mut Self {
        self.made(Call::ReadTask("task".into())).tasks.insert("task".into(), task);
        self
    }

    fn has_ended(&mut self) -> &mut Self {
        self.release.end(Some(Failure::new(Code::Cancelled, "it ended")), ago(1));
        self
    }
}

/// A row's text is the release's error code, if it has failed, and its summary.
#[track_caller]
fn check(rows: Vec<(&str, Change, &str, Next)>) {
    for (rule, change, text, expected) in rows {
        let mut case = Case::new();
        change(&mut case);
        let plan = |release| plan(&release, &case.observed, NOW, ahead(60));
        let Plan { release, next } = match plan(case.release) {
            Plan { release, next: Next::Again } => plan(release),
            other => other,
        };
        let next = if let Next::Wait(wait, _) = next { waits(wait) } else { next };
        let code = release.failure().map(|it| format!("{:?}: ", it.code)).unwrap_or_default();
        assert_eq!(
            (code + &status(&release).summary, &next),
            (text.to_owned(), &expected),
            "{rule}"
        );
        // The controller forgets a release that rests, so one that held a lock would hold it for
        // ever.
        assert_eq!(release.is_open(), next != Next::Rest, "{rule}");
    }
}
