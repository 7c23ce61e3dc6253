//! Launching a step's task exactly once.
//!
//! An attempt is one client token. Its request may be sent any number of times, since ECS starts
//! one task for a token. A new attempt is made only when the last certainly started nothing.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use super::Call;
use super::{Flow, Next, Planner, Wait};
use crate::model::{
    Code, Fault, FaultKind, Launched, Sending, TaskArn, backoff, elapsed, is_transient_cause,
    poll_at,
};
use crate::release::record::{Attempt, Outcome, Run, StepState, Verdict};

/// ECS keeps a token for an hour at least. Past that, a replay could start a second task.
const REPLAY_WINDOW: Duration = Duration::from_mins(50);
/// With the backoff between them, about five minutes of trying.
const MAX_ATTEMPTS: u32 = 9;

impl Planner<'_> {
    pub(super) fn begin_attempt(&mut self, index: usize, number: u32) -> Flow {
        self.await_lingering_tasks()?;
        self.confirm_gate()?;
        let attempt =
            Attempt { number, since: self.now, sends: 0, unanswered: Vec::new(), replay_at: None };
        self.send(index, attempt)
    }

    fn send(&mut self, step: usize, mut attempt: Attempt) -> Flow {
        attempt.sends += 1;
        let send = Sending::new(attempt.sends, self.now, self.deadline);
        attempt.unanswered.push(send);
        attempt.replay_at = Some(poll_at(attempt.since, self.now));
        let call = Call::RunTask { step, attempt: attempt.number, send };
        self.release.work.steps[step].state = StepState::Launching(attempt);
        Break(Next::Call(call))
    }

    /// For an attempt with a send that has no answer.
    pub(super) fn follow_attempt(&mut self, index: usize, attempt: Attempt) -> Flow {
        let started_by = self.release.started_by(index, attempt.number);
        let mut sighted = self.observed.events.iter().chain(&self.observed.found);
        if let Some(task) = sighted
            .find(|task| task.started_by == started_by && task.cluster == self.release.cluster)
        {
            self.adopt(index, &attempt, task.arn.clone());
            return Continue(());
        }
        let token_lives = elapsed(attempt.since, self.deadline) < REPLAY_WINDOW;
        if let Some(at) = attempt.replay_at.filter(|_| token_lives && self.release.is_in_progress())
        {
            return if self.now < at {
                self.wait(Wait::Unanswered, at)
            } else {
                self.send(index, attempt)
            };
        }
        self.make(Call::FindTask { step: index, attempt: attempt.number })?;
        if attempt.unanswered.iter().any(|send| self.now < send.flight.shows_by()) {
            return self.poll(Wait::Unanswered, attempt.since);
        }
        let why = "RunTask was never answered, and no task was found";
        self.conclude(index, Outcome::unknown(why, self.now));
        Continue(())
    }

    fn adopt(&mut self, index: usize, attempt: &Attempt, task: TaskArn) {
        self.release.work.steps[index].state = StepState::Running(Run {
            attempt: attempt.number,
            task,
            since: self.now,
            missing_since: None,
            stopping_since: None,
            overran: false,
        });
    }

    pub(super) fn record_launch(
        &mut self,
        index: usize,
        number: u32,
        send: Sending,
        result: &Result<Launched, Fault>,
    ) {
        let StepState::Launching(mut attempt) = self.release.work.steps[index].state.clone() else {
            return;
        };
        if attempt.number != number || !attempt.unanswered.contains(&send) {
            return;
        }
        let (code, cause, is_transient) = match result {
            Ok(Launched::Task(task)) => return self.adopt(index, &attempt, task.clone()),
            Err(fault) if fault.kind == FaultKind::Unanswered => return,
            Ok(Launched::Refused(reason)) => {
                // With the same token, ECS would have returned any task that an earlier send had
                // started. So the earlier sends started none, except perhaps one whose invocation
                // is paused and has yet to send it.
                attempt.unanswered.retain(|other| other.flight.may_arrive(send.at));
                (Code::LaunchFailed, reason.clone(), is_transient_cause(reason))
            }
            Err(fault) => {
                let code = if fault.kind == FaultKind::Denied {
                    Code::AccessDenied
                } else {
                    Code::LaunchFailed
                };
                let is_transient = fault.is_transient()
                    || (fault.kind == FaultKind::Rejected && fault.detail.contains("PROVISIONING"));
                (code, fault.to_string(), is_transient)
            }
        };
        attempt.unanswered.retain(|other| *other != send);
        let Some(last) = attempt.unanswered.iter().map(|other| other.flight).max() else {
            let outcome = Outcome::new(
                Verdict::Failed(code),
                format!("could not be launched: {cause}"),
                self.now,
            );
            return self.never_ran(index, number, outcome, is_transient);
        };
        // An error does not tell whether the other sends started a task. If it is not transient,
        // replays would only repeat it, so the task is searched for instead.
        attempt.replay_at = match result {
            Ok(_) => Some(last.arrives_by()),
            Err(_) => attempt.replay_at.filter(|_| is_transient),
        };
        self.release.work.steps[index].state = StepState::Launching(attempt);
    }

    pub(super) fn never_ran(
        &mut self,
        index: usize,
        attempts: u32,
        mut outcome: Outcome,
        is_transient: bool,
    ) {
        if is_transient && attempts < MAX_ATTEMPTS {
            let at = self.now + backoff(attempts, Duration::from_mins(1));
            self.release.work.steps[index].state =
                StepState::Retrying { attempts, at, reason: outcome.reason };
        } else {
            if attempts > 1 {
                outcome.reason = format!("{}, in {attempts} attempts", outcome.reason);
            }
            self.conclude(index, outcome);
        }
    }
}
