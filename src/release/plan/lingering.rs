//! Waiting for the task of a step that has its verdict already.
//!
//! Services are updated as soon as a step's container has exited. But the task's other containers
//! may still be at work, so the next task and the lock wait until it has stopped.

use std::ops::ControlFlow::Continue;

use super::Call;
use super::{Flow, Planner, STOP_GRACE, Wait};
use crate::model::{READ_LAG, TaskStatus, elapsed, poll_slowly_at};
use crate::release::record::{Lingering, Outcome, StepState};

impl Planner<'_> {
    /// Records the stop of each lingering task that an event or a read has told of.
    pub(super) fn note_stopped_tasks(&mut self) {
        for step in &mut self.release.work.steps {
            if let StepState::Ended(outcome) = &mut step.state
                && let Some(task) = outcome.task.as_ref().and_then(|arn| self.observed.task(arn))
                && task.status == TaskStatus::Stopped
            {
                outcome.lingering = None;
            }
        }
    }

    /// Continues only once the task of every step that has ended has stopped.
    pub(super) fn await_lingering_tasks(&mut self) -> Flow {
        (0..self.release.work.steps.len()).try_for_each(|index| self.await_task_of(index))
    }

    fn await_task_of(&mut self, index: usize) -> Flow {
        let Some(outcome) = self.release.work.steps[index].outcome().cloned() else {
            return Continue(());
        };
        let (Some(arn), Some(before)) = (&outcome.task, outcome.lingering) else {
            return Continue(());
        };
        if self.observed.task(arn).is_none() {
            self.make(Call::ReadTask(arn.clone()))?;
        }
        let is_missing = matches!(self.observed.tasks.get(arn), Some(Ok(None)));
        let missing_since = match self.observed.task(arn) {
            Some(_) => None,
            None => before.missing_since.or(is_missing.then_some(self.now)),
        };
        // ECS forgets only tasks that have stopped. The step already has its verdict, so a missing
        // task does not make its outcome unknown.
        if is_missing && missing_since.is_some_and(|since| elapsed(since, self.now) >= READ_LAG) {
            self.conclude(index, Outcome { lingering: None, ..outcome });
            return Continue(());
        }
        let since = outcome.at;
        let is_stuck = missing_since.is_none() && elapsed(since, self.now) >= STOP_GRACE;
        let lingering = Some(Lingering { missing_since, is_stuck });
        self.conclude(index, Outcome { lingering, ..outcome });
        self.wait(Wait::Lingering, poll_slowly_at(since, self.now))
    }
}
