//! Taking one step from pending to its outcome.

use std::ops::ControlFlow::Continue;
use std::time::Duration;

use super::Call;
use super::verdict::{Judgement, can_be_judged, judge};
use super::{Flow, LONGEST_WAIT, Planner, STOP_GRACE, Wait};
use crate::model::{Code, LOG_DELAY, READ_LAG, Task, TaskStatus, elapsed};
use crate::release::passes::may_be_skipped;
use crate::release::record::{
    Failure, Lingering, Outcome, Phase, Run, Step, StepState, Unprepared, Verdict,
};

/// An event normally reports a step's end. The task is polled only in case that event is lost, so
/// this can be long.
const FIRST_LOOK: Duration = Duration::from_secs(30);

impl Planner<'_> {
    /// For a release in progress: continues only once the step has passed or been skipped.
    pub(super) fn clear_step(&mut self, index: usize) -> Flow {
        if self.release.work.steps[index].is_under_way() {
            self.end_if_superseded()?;
        }
        self.follow_step(index)?;
        match self.release.work.steps[index].state.clone() {
            StepState::Pending => {
                self.end_if_superseded()?;
                if self.skip(index)? { Continue(()) } else { self.begin_attempt(index, 1) }
            }
            StepState::Retrying { attempts, at, .. } => {
                self.end_if_superseded()?;
                if self.now < at {
                    return self.wait(Wait::Relaunch, at);
                }
                self.begin_attempt(index, attempts + 1)
            }
            StepState::Launching(_) | StepState::Running(_) => self.poll(Wait::Task, self.now),
            StepState::Ended(outcome) => match outcome.verdict {
                Verdict::Passed | Verdict::Skipped => Continue(()),
                Verdict::Failed(code) => self.fail_by_step(index, code, &outcome),
                Verdict::Unknown => self.fail_by_step(index, Code::OutcomeUnknown, &outcome),
            },
        }
    }

    /// Continues only once the step has no task that may be at work.
    pub(super) fn follow_step(&mut self, index: usize) -> Flow {
        if let StepState::Launching(attempt) = self.release.work.steps[index].state.clone() {
            self.follow_attempt(index, attempt)?;
        }
        if let StepState::Running(run) = self.release.work.steps[index].state.clone() {
            self.follow_run(index, run)?;
        }
        Continue(())
    }

    /// Skips the first steps, if they may be, before copies are registered for them.
    pub(super) fn skip_ahead(&mut self) -> Flow {
        let Some(Unprepared::Uncopied(untried)) = self.release.unprepared.clone() else {
            return Continue(());
        };
        self.end_if_superseded()?;
        for index in 0..self.release.work.steps_in(Phase::Before).count() {
            if !self.release.work.steps[index].is_cleared() && !self.skip(index)? {
                break;
            }
        }
        if untried.is_empty() && !self.release.work.steps.iter().any(Step::needs_copy) {
            self.release.unprepared = None;
        }
        Continue(())
    }

    fn skip(&mut self, index: usize) -> Flow<bool> {
        if !may_be_skipped(&self.release, &self.release.work.steps[index]) {
            return Continue(false);
        }
        self.make(Call::ReadPasses { step: index })?;
        let Some(evidence) = self.observed.passes.get(&index) else {
            return self.poll(Wait::Aws, self.now);
        };
        let Some(reason) = evidence.skip_reason(&self.release, &self.release.work.steps[index])
        else {
            return Continue(false);
        };
        let reason = format!("was skipped: {reason}");
        self.conclude(index, Outcome::new(Verdict::Skipped, reason, self.now));
        Continue(true)
    }

    fn follow_run(&mut self, index: usize, mut run: Run) -> Flow {
        let just_launched = self.observed.made.iter().any(|call| match call {
            Call::RunTask { step, attempt, .. } => (*step, *attempt) == (index, run.attempt),
            _ => false,
        });
        let overrides = &self.release.work.steps[index].overrides;
        let has_ended =
            self.observed.task(&run.task).is_some_and(|it| can_be_judged(it, overrides));
        if !just_launched && !has_ended {
            self.make(Call::ReadTask(run.task.clone()))?;
        }
        let (task, read) = (self.observed.task(&run.task), self.observed.tasks.get(&run.task));
        match (task, read) {
            (Some(task), _) if has_ended => return self.judge_run(index, &run, task),
            (Some(_), _) => run.missing_since = None,
            (None, Some(Ok(_))) => run.missing_since = run.missing_since.or(Some(self.now)),
            (None, Some(Err(_)) | None) => {}
        }

        let times_out_at = run.since + Duration::from(self.release.work.steps[index].timeout);
        let cancelled = self.release.ending.as_ref().is_some_and(|ending| ending.stops_step);
        let is_stopping = task.is_some_and(|task| task.status == TaskStatus::Stopping);
        if cancelled || self.now >= times_out_at {
            run.stopping_since = run.stopping_since.or(Some(self.now));
            run.overran |= !cancelled && !is_stopping;
        }
        self.release.work.steps[index].state = StepState::Running(run.clone());

        let lasted =
            |since: Option<_>, limit| since.is_some_and(|since| elapsed(since, self.now) >= limit);
        if matches!(read, Some(Ok(None))) && lasted(run.missing_since, READ_LAG) {
            return self.lose_track(index, &run, "ECS no longer knows its task");
        }
        if lasted(run.stopping_since, STOP_GRACE) {
            return self.lose_track(index, &run, "its task was not seen to stop");
        }
        if let Some(since) = run.stopping_since {
            if !is_stopping {
                let why = if cancelled {
                    "gatepost: the release was cancelled"
                } else {
                    "gatepost: the step timed out"
                };
                self.make(Call::StopTask { task: run.task, why })?;
            }
            return self.poll(Wait::Task, since);
        }
        let is_new = elapsed(run.since, self.now) < FIRST_LOOK / 2;
        let pause = if is_new { FIRST_LOOK } else { LONGEST_WAIT };
        self.wait(Wait::Task, (self.now + pause).min(times_out_at))
    }

    fn judge_run(&mut self, index: usize, run: &Run, task: &Task) -> Flow {
        let step = &self.release.work.steps[index];
        let late = format!("ran past its limit of {}", step.timeout);
        if task.has_reason_in_free_text() {
            self.make(Call::ReadDefinition(step.runs().clone()))?;
        }
        let definition = self.observed.definitions.get(step.runs());
        let shown = task.without_values(definition, &step.overrides.environment);
        let mut judgement = judge(&shown, &step.overrides, self.now);
        let (Judgement::Ran(outcome) | Judgement::NeverRan { outcome, .. }) = &mut judgement;
        outcome.lingering = (task.status != TaskStatus::Stopped).then(Lingering::default);
        match judgement {
            Judgement::NeverRan { outcome, is_transient } => {
                self.never_ran(
                    index,
                    run.attempt,
                    outcome,
                    is_transient && run.stopping_since.is_none(),
                );
            }
            Judgement::Ran(outcome) if !run.overran => {
                for (name, image) in &mut self.release.work.steps[index].code {
                    image.learn(task.container(name).and_then(|it| it.digest.as_ref()));
                }
                self.conclude(index, outcome);
            }
            // It exited with 0 just as its timeout was stopping it. The pass is recorded, but the
            // release still fails for the timeout.
            Judgement::Ran(outcome) if outcome.verdict == Verdict::Passed => {
                let what = format!("{} {late}", step.title());
                self.conclude(index, outcome);
                return self.fail_at(index, Failure::new(Code::StepTimedOut, what));
            }
            Judgement::Ran(outcome) => {
                let (verdict, reason) =
                    (Verdict::Failed(Code::StepTimedOut), format!("{late} and was stopped"));
                self.conclude(index, Outcome { verdict, reason, ..outcome });
            }
        }
        Continue(())
    }

    fn lose_track(&mut self, index: usize, run: &Run, why: &str) -> Flow {
        let outcome = Outcome::unknown(why, self.now);
        self.conclude(index, Outcome { task: Some(run.task.clone()), ..outcome });
        Continue(())
    }

    pub(super) fn conclude(&mut self, index: usize, outcome: Outcome) {
        self.release.work.steps[index].state = StepState::Ended(outcome);
    }

    /// Callers get one answer, so the log tail is fetched before the release ends.
    fn fail_by_step(&mut self, index: usize, code: Code, outcome: &Outcome) -> Flow {
        let title = self.release.work.steps[index].title();
        let mut failure = Failure::new(code, format!("{title} {}", outcome.reason));
        failure.details.extend(outcome.stop.iter().map(|stop| format!("ECS says: {stop}.")));
        if let Some(task) = &outcome.task {
            self.make(Call::ReadLogs { step: index })?;
            let tail = self.observed.tail.clone().unwrap_or_default();
            let logs_due = outcome.at + LOG_DELAY;
            // If the task has not stopped yet, its last lines may still be on their way to the log.
            let may_grow = tail.may_grow || (outcome.lingering.is_some() && !tail.lines.is_empty());
            if may_grow && outcome.exit_code.is_some() && self.now < logs_due {
                return self.wait(Wait::Logs, logs_due);
            }
            failure.details.extend([format!("Its task is {task}."), tail.location]);
            failure.log_tail = tail.lines;
            if self.release.work.lacks_service_connect && code == Code::StepFailed {
                failure.details.push("ECS gives Service Connect only to a service's own tasks, so a step needs ordinary DNS names.".into());
            }
        }
        self.fail_at(index, failure)
    }

    fn fail_at(&mut self, index: usize, failure: Failure) -> Flow {
        if self.release.work.steps[index].phase == Phase::Check {
            self.fail_or_roll_back(failure)
        } else {
            self.fail(failure)
        }
    }
}
