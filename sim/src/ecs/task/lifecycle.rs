//! A task's way from launch to being forgotten.
//!
//! `PROVISIONING` and `DEPROVISIONING` are for tasks with a network interface or a volume of their
//! own, or that wait for capacity. `ACTIVATING` and `DEACTIVATING` are for a service's tasks.

use std::sync::Arc;
use std::time::Duration;

use super::attachment::Attachment;
use super::container::{Container, State};
use super::{Status, Step, Stop, StopCode, Task};
use crate::clock::History;
use crate::ecs::host::Tenant;
use crate::ecs::plan::Plan;
use crate::ids::Id;
use crate::{Timer, World};

const CAPACITY_RETRY: Duration = Duration::from_secs(15);
const ATTACHING: Duration = Duration::from_secs(8);
const PULL_ON_HOST: Duration = Duration::from_secs(3);
const ACTIVATION: Duration = Duration::from_secs(2);
const AGENT_REACTION: Duration = Duration::from_secs(1);
const DEACTIVATION: Duration = Duration::from_secs(5);
const DETACHING_ON_HOST: Duration = Duration::from_secs(10);
/// With the agent's reaction, the median from `stoppingAt` to `stoppedAt` on real accounts.
const DETACHING_ON_FARGATE: Duration = Duration::from_secs(14);
/// The least that AWS promises to remember a stopped task for.
pub(super) const MEMORY: Duration = Duration::from_hours(1);

impl World {
    /// Creates a task. One that needs a host and is given none waits for capacity.
    pub fn launch(&mut self, plan: &Arc<Plan>, host: Option<Id>) -> Id {
        let (id, now) = (self.ids.issue(), self.clock.now);
        let task = Task {
            id,
            plan: Arc::clone(plan),
            host: None,
            status: Status::Provisioning,
            stop: None,
            created_at: now,
            started_at: None,
            healthy_at: None,
            stopped_at: None,
            tags: self.tags_for(plan).into(),
            pulled: false,
            attachment: Attachment::Untried,
            containers: vec![Container::default(); plan.containers().len()],
            warmed_up: false,
            forgotten: false,
            untagged: false,
            version: 0,
            updated_at: now,
        };
        self.cluster_mut(&plan.cluster).tasks.insert(task.id, task.filters());
        self.tasks.insert(id, History::new(now, task));
        self.launched.push(id);
        if host.is_some() || plan.on_fargate() {
            self.place(id, host);
        } else {
            self.announce_task(id);
            self.after(CAPACITY_RETRY, Timer::Task(id, Step::FindCapacity));
        }
        id
    }

    pub fn step_task(&mut self, id: Id, step: Step) {
        let task = &self.tasks[&id];
        let (status, wanted) = (task.status, task.stop.is_none());
        let cut_off =
            task.host.filter(|host| status != Status::Stopped && !self.hosts[host].agent_connected);
        if let Some(host) = cut_off {
            return self.host_mut(host).postponed.push(Timer::Task(id, step));
        }
        match (step, status) {
            (Step::FindCapacity, Status::Provisioning) if wanted => self.find_capacity(id),
            (Step::Pull, Status::Provisioning) if wanted => self.pull(id),
            (Step::Start, Status::Pending) if wanted => {
                self.task_mut(id).pulled = true;
                self.start_containers(id);
            }
            (Step::Activate, Status::Activating) if wanted => {
                self.enter(id, Status::Running);
                self.after(self.options.warm_up, Timer::Task(id, Step::WarmUp));
            }
            (Step::WarmUp, Status::Running) => {
                self.task_mut(id).warmed_up = true;
                self.wake_owner(id);
            }
            (Step::Container { index, run, happening }, _) => {
                self.step_container(id, index, run, happening);
            }
            (Step::Deactivate, Status::Running) => {
                self.enter(id, Status::Deactivating);
                self.after(DEACTIVATION, Timer::Task(id, Step::Signal));
            }
            (Step::Signal, _) if status < Status::Stopping => {
                self.enter(id, Status::Stopping);
                self.stop_containers(id);
                self.wind_up_if_idle(id);
            }
            (Step::Finish, Status::Deprovisioning) => self.finish(id),
            (Step::Forget, _) => self.forget(id),
            _overtaken => {}
        }
    }

    /// Takes a task through what is left of its start, in no time.
    pub fn hurry(&mut self, id: Id) {
        if self.tasks[&id].is_placed() {
            self.step_task(id, Step::Pull);
            self.step_task(id, Step::Start);
            self.skip_waits(id);
            self.step_task(id, Step::Activate);
            self.step_task(id, Step::WarmUp);
        }
    }

    fn find_capacity(&mut self, id: Id) {
        let task = &self.tasks[&id];
        match self.find_host(&task.plan) {
            Ok(host) => self.place(id, Some(host)),
            Err(_) if self.clock.now < task.created_at + self.options.capacity_wait => {
                self.after(CAPACITY_RETRY, Timer::Task(id, Step::FindCapacity));
            }
            Err(no_room) => {
                let reason =
                    no_room.example.map_or("EMPTY CAPACITY PROVIDER", |(_, refusal)| refusal);
                self.fail(id, StopCode::TaskFailedToStart, &format!("TaskFailedToStart: {reason}"));
            }
        }
    }

    fn place(&mut self, id: Id, host: Option<Id>) {
        let plan = Arc::clone(&self.tasks[&id].plan);
        if let Some(host) = host {
            let task = self.task_mut(id);
            task.host = Some(host);
            let task = task.clone();
            let cluster = self.cluster_mut(&plan.cluster);
            cluster.tasks.insert(task.id, task.filters());
            cluster.last_placed_on = Some(host);
            self.host_mut(host)
                .tenants
                .insert(id, Tenant { plan: Arc::clone(&plan), started: false, leaving: false });
            self.announce_host(host);
            self.wake_constrained_services(host);
        }
        self.resolve_images(id);
        self.choose_programs(id);
        if plan.has_attachments() {
            self.announce_task(id);
            self.after(ATTACHING, Timer::Task(id, Step::Pull));
        } else {
            self.pull(id);
        }
    }

    fn pull(&mut self, id: Id) {
        let standalone = self.tasks[&id].plan.service.is_none();
        let injected = self.provisioning_failures.pop_front_if(|_| standalone);
        if let Some(reason) = injected.or_else(|| self.attach_volume(id).err()) {
            return self.fail(id, StopCode::TaskFailedToStart, &reason);
        }
        self.enter(id, Status::Pending);
        let pull = if self.tasks[&id].plan.on_fargate() {
            self.options.fargate_pull
        } else {
            PULL_ON_HOST
        };
        self.after(pull, Timer::Task(id, Step::Start));
    }

    /// Moves on from `PENDING`, now that no container waits.
    pub(super) fn finish_starting(&mut self, id: Id) {
        self.task_mut(id).started_at = Some(self.clock.now);
        self.update_tenant(id, |tenant| tenant.started = true);
        if self.tasks[&id].plan.service.is_some() {
            self.enter(id, Status::Activating);
            self.after(ACTIVATION, Timer::Task(id, Step::Activate));
        } else {
            self.enter(id, Status::Running);
        }
    }

    /// Stops a task that went wrong, which counts against its deployment.
    pub fn fail(&mut self, id: Id, code: StopCode, reason: &str) {
        self.count_failure(id);
        self.stop(id, code, reason);
    }

    /// Sets the desired status to `STOPPED`. Only the first cause is kept.
    pub fn stop(&mut self, id: Id, code: StopCode, reason: &str) {
        if self.tasks[&id].stop.is_some() {
            return;
        }
        self.task_mut(id).stop = Some(Stop { at: self.clock.now, code, reason: reason.to_owned() });
        self.update_tenant(id, |tenant| tenant.leaving = true);
        self.announce_task(id);
        let task = &self.tasks[&id];
        let in_service = task.plan.service.is_some() && task.status == Status::Running;
        self.after(
            AGENT_REACTION,
            Timer::Task(id, if in_service { Step::Deactivate } else { Step::Signal }),
        );
    }

    /// Moves on from `STOPPING` once no container runs.
    pub(super) fn wind_up_if_idle(&mut self, id: Id) {
        let task = &self.tasks[&id];
        if task.status != Status::Stopping || task.containers.iter().any(Container::holds_up_stop) {
            return;
        }
        if task.plan.has_attachments() {
            let time =
                if task.plan.on_fargate() { DETACHING_ON_FARGATE } else { DETACHING_ON_HOST };
            self.enter(id, Status::Deprovisioning);
            self.after(time, Timer::Task(id, Step::Finish));
        } else {
            self.finish(id);
        }
    }

    /// Ends a task at once, with no word from its containers.
    pub fn lose_task(&mut self, id: Id, reason: &str) {
        if self.tasks[&id].status != Status::Stopped {
            let stop = Stop {
                at: self.clock.now,
                code: StopCode::TerminationNotice,
                reason: reason.to_owned(),
            };
            self.task_mut(id).stop.get_or_insert(stop);
            self.finish(id);
        }
    }

    pub fn vanish(&mut self, id: Id) {
        self.forget(id);
        self.lose_task(id, "The task vanished.");
    }

    fn finish(&mut self, id: Id) {
        let now = self.clock.now;
        let task = self.task_mut(id);
        task.stopped_at = Some(now);
        for container in &mut task.containers {
            container.state = State::Ended;
        }
        let (host, forgotten) = (task.host, task.forgotten);
        self.enter(id, Status::Stopped);
        self.after(MEMORY, Timer::Task(id, Step::Forget));
        let Some(host) = host else { return };
        self.host_mut(host).tenants.remove(&id);
        if !forgotten {
            self.announce_host(host);
        }
        self.wake_services_around(host);
    }

    fn forget(&mut self, id: Id) {
        let task = self.task_mut(id);
        task.forgotten = true;
        let task = task.clone();
        self.cluster_mut(&task.plan.cluster).tasks.remove(task.id, task.filters());
    }

    fn enter(&mut self, id: Id, status: Status) {
        self.task_mut(id).status = status;
        self.announce_task(id);
    }

    /// Counts a change to a task, and tells EventBridge and the task's service.
    pub(super) fn announce_task(&mut self, id: Id) {
        let now = self.clock.now;
        let task = self.task_mut(id);
        task.version += 1;
        task.updated_at = now;
        if !task.forgotten {
            let snapshot = Box::new(task.clone());
            self.emit_task(snapshot);
        }
        self.wake_owner(id);
    }

    pub(super) fn wake_owner(&mut self, id: Id) {
        if let Some(service) = self.tasks[&id].plan.service {
            self.wake_service(service);
        }
    }

    fn update_tenant(&mut self, id: Id, update: impl FnOnce(&mut Tenant)) {
        if let Some(host) = self.tasks[&id].host {
            self.host_mut(host).tenants.entry(id).and_modify(update);
        }
    }
}
