//! Containers acting out their programs.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{Status, Step, StopCode};
use crate::ecr::Pulled;
use crate::ids::Id;
use crate::program::Exit;
use crate::{Program, Timer, World};

/// 128 plus the number of SIGKILL.
const KILLED: i32 = 137;
/// How long a program takes to reach the memory that it uses.
const GROWTH: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Container {
    /// As ECS reports it.
    pub exit_code: Option<i32>,
    /// It really ran, and exited with 0.
    pub succeeded: bool,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// Absent until its task is placed, and if its image cannot be pulled.
    pub(super) pulled: Option<Arc<Pulled>>,
    pub(super) out_of_memory: bool,
    /// Its `startTimeout` has run out, so nothing waits for it any longer.
    pub(super) overdue: bool,
    signalled: bool,
    pub(super) program: Arc<Program>,
    pub(super) state: State,
    /// How often it has started, which tells this run's timers from an earlier run's.
    pub(super) runs: u32,
    checked: Health,
    /// Set by the test, and above anything that the program says.
    forced: Option<Health>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Waiting,
    Running {
        since: Timestamp,
    },
    Ended,
}

/// Worst first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Unhealthy,
    #[default]
    Unknown,
    Healthy,
}

impl Health {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unhealthy => "UNHEALTHY",
            Self::Unknown => "UNKNOWN",
            Self::Healthy => "HEALTHY",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Happening {
    Prints { line: usize },
    Turns(Health),
    MissesStartTimeout,
    RunsOutOfMemory,
    Exits { code: i32 },
}

impl Container {
    pub(super) fn health(&self) -> Health {
        self.forced.filter(|_| self.runs > 0).unwrap_or(self.checked)
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.state, State::Running { .. })
    }

    pub(super) fn holds_up_stop(&self) -> bool {
        self.is_running() || self.program.never_stops
    }
}

impl World {
    pub(super) fn choose_programs(&mut self, id: Id) {
        for index in 0..self.tasks[&id].containers.len() {
            if self.tasks[&id].containers[index].pulled.is_none() {
                continue;
            }
            let launch = self.tasks[&id].launch_of(index);
            let chosen = self.rules.iter().rev().find_map(|rule| rule(&launch));
            let init = || launch.awaited.then(|| Program::exits(0, Duration::ZERO));
            if let Some(program) = chosen.or_else(init) {
                self.task_mut(id).containers[index].program = Arc::new(program);
            }
        }
    }

    pub(super) fn run_container(&mut self, id: Id, index: usize) {
        self.pin_images(id);
        let (now, plan) = (self.clock.now, Arc::clone(&self.tasks[&id].plan));
        let spec = &plan.containers()[index];
        let container = &mut self.task_mut(id).containers[index];
        container.state = State::Running { since: now };
        container.runs += 1;
        container.started_at.get_or_insert(now);
        container.out_of_memory = false;
        container.checked = Health::Unknown;
        let program = Arc::clone(&container.program);

        if let Some(stream) = spec.log_stream(id) {
            self.logs.create(stream);
        }
        for (line, (after, _)) in program.output.iter().enumerate() {
            self.schedule(id, index, *after, Happening::Prints { line });
        }
        if let Some(check) = &spec.health_check {
            let verdict = program.healthy_after.map(|after| (after, Health::Healthy));
            let (after, health) = verdict.unwrap_or((check.patience(), Health::Unhealthy));
            self.schedule(id, index, after, Happening::Turns(health));
        }
        if plan.memory_limit(index).is_some_and(|limit| program.memory > limit) {
            let after = program.exit.map_or(GROWTH, |exit| exit.after.min(GROWTH));
            self.schedule(id, index, after, Happening::RunsOutOfMemory);
        }
        if let Some(Exit { code, after }) = program.exit {
            self.schedule(id, index, after, Happening::Exits { code });
        }
        if let Some(after) = spec.start_timeout() {
            self.schedule(id, index, after, Happening::MissesStartTimeout);
        }
    }

    /// Sends the stop signal, and a kill after `stopTimeout`.
    pub(super) fn signal_container(&mut self, id: Id, index: usize) {
        let task = self.task_mut(id);
        let killed = Exit { code: KILLED, after: task.plan.containers()[index].stop_timeout() };
        let container = &mut task.containers[index];
        if !std::mem::replace(&mut container.signalled, true) && !container.program.never_stops {
            let in_time = container.program.on_stop.filter(|exit| exit.after <= killed.after);
            let Exit { code, after } = in_time.unwrap_or(killed);
            self.schedule(id, index, after, Happening::Exits { code });
        }
    }

    fn schedule(&mut self, id: Id, index: usize, after: Duration, happening: Happening) {
        let run = self.tasks[&id].containers[index].runs;
        self.after(after, Timer::Task(id, Step::Container { index, run, happening }));
    }

    pub(super) fn step_container(&mut self, id: Id, index: usize, run: u32, happening: Happening) {
        let task = &self.tasks[&id];
        let container = &task.containers[index];
        let State::Running { since } = container.state else { return };
        if container.runs != run {
            return;
        }
        match happening {
            Happening::Prints { line } => {
                if let Some(stream) = task.plan.containers()[index].log_stream(id) {
                    self.logs.write(
                        stream,
                        self.clock.now,
                        container.program.output[line].1.clone(),
                    );
                }
            }
            // No event tells of health, and only a service acts on it.
            Happening::Turns(health) => {
                self.task_mut(id).containers[index].checked = health;
                self.note_health(id);
                self.wake_owner(id);
            }
            Happening::MissesStartTimeout => self.task_mut(id).containers[index].overdue = true,
            Happening::RunsOutOfMemory => {
                self.task_mut(id).containers[index].out_of_memory = true;
                self.exit_container(id, index, KILLED, since);
            }
            Happening::Exits { code } => self.exit_container(id, index, code, since),
        }
        self.start_containers(id);
    }

    fn exit_container(&mut self, id: Id, index: usize, code: i32, started: Timestamp) {
        let task = &self.tasks[&id];
        let spec = &task.plan.containers()[index];
        let wanted = task.stop.is_none();
        if wanted && spec.restarts(code, self.clock.now.duration_since(started).unsigned_abs()) {
            return self.run_container(id, index);
        }
        let (ends_task, now) = (wanted && spec.is_essential(), self.clock.now);
        let stopping = task.status == Status::Stopping;
        let container = &mut self.task_mut(id).containers[index];
        container.state = State::Ended;
        (container.ended_at, container.succeeded) = (Some(now), code == 0);
        container.exit_code = (!container.program.hides_exit_code).then_some(code);
        if ends_task {
            self.fail(id, StopCode::EssentialContainerExited, "Essential container in task exited");
        } else {
            if stopping {
                self.stop_containers(id);
            }
            self.announce_task(id);
            self.wind_up_if_idle(id);
        }
    }

    pub fn exit_main_container(&mut self, id: Id, code: i32) {
        self.hurry(id);
        let task = self.task_mut(id);
        let index = task.plan.main_container();
        let container = &mut task.containers[index];
        Arc::make_mut(&mut container.program).never_stops = false;
        let run = container.runs;
        self.step_task(id, Step::Container { index, run, happening: Happening::Exits { code } });
        self.wind_up_if_idle(id);
    }

    /// Spares a task the wait for its first health check. Its program still has the last word.
    pub fn presume_healthy(&mut self, id: Id) {
        self.each_checked_container(id, |container| container.checked = Health::Healthy);
    }

    pub fn force_health(&mut self, id: Id, healthy: bool) {
        let health = if healthy { Health::Healthy } else { Health::Unhealthy };
        self.each_checked_container(id, |container| container.forced = Some(health));
        self.start_containers(id);
        self.wake_owner(id);
    }

    fn each_checked_container(&mut self, id: Id, update: impl Fn(&mut Container)) {
        let task = self.task_mut(id);
        for (spec, container) in task.plan.containers().iter().zip(&mut task.containers) {
            if spec.health_check.is_some() {
                update(container);
            }
        }
        self.note_health(id);
    }

    pub(super) fn note_health(&mut self, id: Id) {
        let task = &self.tasks[&id];
        if task.healthy_at.is_none() && task.health() == Health::Healthy {
            self.task_mut(id).healthy_at = Some(self.clock.now);
        }
    }
}
