//! The order in which a task's containers start and stop.
//!
//! A container starts once what it depends on has reached its condition, and is told to stop only
//! once everything that depends on it has ended.

use std::sync::Arc;

use super::container::{Container, Happening, Health, State};
use super::{Status, Step, StopCode, Task};
use crate::World;
use crate::ecs::definition::Condition;
use crate::ids::Id;

/// What the EC2 agent reports for a container that it gave up on: 128 plus the number of SIGTERM.
const NEVER_RAN: i32 = 143;

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outlook {
    Hopeless,
    Waiting,
    Ready,
}

impl Container {
    fn outlook(&self, condition: Condition) -> Outlook {
        let ended = self.state == State::Ended;
        let met = self.runs > 0
            && match condition {
                Condition::Start => true,
                Condition::Complete => ended,
                Condition::Success => ended && self.succeeded,
                Condition::Healthy => !ended && self.health() == Health::Healthy,
            };
        if met {
            Outlook::Ready
        } else if ended || self.overdue {
            Outlook::Hopeless
        } else {
            Outlook::Waiting
        }
    }
}

impl Task {
    /// The containers that have yet to start and have this outlook.
    fn waiting(&self, outlook: Outlook) -> Vec<usize> {
        let of = |name, condition| {
            let other = self.containers().find(|(spec, _)| spec.name == name);
            other.map_or(Outlook::Hopeless, |(_, other)| other.outlook(condition))
        };
        (self.containers().enumerate())
            .filter(|(_, (_, container))| container.state == State::Waiting)
            .filter(|(_, (spec, _))| {
                let worst = spec.dependencies().map(|(name, condition)| of(name, condition)).min();
                worst.unwrap_or(Outlook::Ready) == outlook
            })
            .map(|(index, _)| index)
            .collect()
    }

    fn is_starting(&self) -> bool {
        self.status == Status::Pending && self.pulled && self.stop.is_none()
    }

    fn is_needed(&self, name: &str) -> bool {
        self.containers().any(|(spec, container)| {
            container.is_running() && spec.dependencies().any(|(other, _)| other == name)
        })
    }
}

impl World {
    /// Starts or gives up each container that need wait no longer. The task stays `PENDING` for as
    /// long as any still waits.
    pub(super) fn start_containers(&mut self, id: Id) {
        let mut moved = false;
        while self.tasks[&id].is_starting() {
            let task = &self.tasks[&id];
            let (hopeless, ready) = (task.waiting(Outlook::Hopeless), task.waiting(Outlook::Ready));
            if let Some(index) = hopeless.first() {
                self.give_up(id, *index);
            } else if !ready.is_empty() {
                self.start_together(id, &ready);
            } else if task.containers.iter().all(|container| container.state != State::Waiting) {
                return self.finish_starting(id);
            } else {
                if moved {
                    self.announce_task(id);
                }
                return;
            }
            moved = true;
        }
    }

    /// Starts all that can start, or none if an essential one cannot.
    fn start_together(&mut self, id: Id, ready: &[usize]) {
        let task = &self.tasks[&id];
        let failure = (ready.iter().filter(|index| task.plan.containers()[**index].is_essential()))
            .find_map(|index| task.containers[*index].program.start_failure.clone());
        if let Some(reason) = failure {
            return self.fail(id, StopCode::TaskFailedToStart, &reason);
        }
        for &index in ready {
            if self.tasks[&id].containers[index].program.start_failure.is_some() {
                self.task_mut(id).containers[index].state = State::Ended;
            } else {
                self.run_container(id, index);
            }
        }
        self.note_health(id);
    }

    /// Fargate fails the task. The EC2 agent only stops the waiting container, as if it had run.
    fn give_up(&mut self, id: Id, index: usize) {
        let (now, plan) = (self.clock.now, Arc::clone(&self.tasks[&id].plan));
        let container = &mut self.task_mut(id).containers[index];
        container.state = State::Ended;
        if plan.on_fargate() {
            return self.fail(id, StopCode::TaskFailedToStart, "Task failed to start");
        }
        (container.exit_code, container.ended_at) = (Some(NEVER_RAN), Some(now));
        if plan.containers()[index].is_essential() {
            self.fail(id, StopCode::EssentialContainerExited, "Essential container in task exited");
        }
    }

    /// Has whatever the waiting containers wait for happen at once, and go well.
    pub(super) fn skip_waits(&mut self, id: Id) {
        let plan = Arc::clone(&self.tasks[&id].plan);
        // Each round lets at least one more container start.
        for _ in plan.containers() {
            for (index, spec) in plan.containers().iter().enumerate() {
                let task = &self.tasks[&id];
                if !task.is_starting() {
                    return;
                }
                let happening = if plan.definition.spec.awaits_end_of(&spec.name) {
                    Happening::Exits { code: 0 }
                } else if spec.health_check.is_some() {
                    Happening::Turns(Health::Healthy)
                } else {
                    continue;
                };
                let run = task.containers[index].runs;
                self.step_task(id, Step::Container { index, run, happening });
            }
        }
    }

    /// Signals each running container that no other running one depends on.
    pub(super) fn stop_containers(&mut self, id: Id) {
        let plan = Arc::clone(&self.tasks[&id].plan);
        for (index, spec) in plan.containers().iter().enumerate() {
            let task = &self.tasks[&id];
            if !task.containers[index].is_running() {
                self.task_mut(id).containers[index].state = State::Ended;
            } else if !task.is_needed(&spec.name) {
                self.signal_container(id, index);
            }
        }
    }
}
