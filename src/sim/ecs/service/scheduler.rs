//! The service scheduler, which starts and stops a service's tasks.
//!
//! It runs a moment after anything that concerns the service has changed. A deployment completes
//! once the old tasks have been told to stop, which is before they have.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::{RolloutState, Service, Strategy};
use crate::sim::ecs::host::{HostStatus, Instance};
use crate::sim::ecs::task::{Health, Status, StopCode, Task};
use crate::sim::ids::Id;
use crate::sim::world::{Timer, World};

const REACTION: Duration = Duration::from_secs(2);

impl World {
    pub fn wake_service(&mut self, id: Id) {
        if !self.services[&id].awake {
            self.service_mut(id).awake = true;
            self.after(REACTION, Timer::Scheduler(id));
        }
    }

    /// A change to a host may give any service in its cluster room, or take it away.
    pub fn wake_services_around(&mut self, host: Id) {
        let services = &self.clusters[&self.hosts[&host].cluster].services;
        for id in services.values().copied().collect::<Vec<_>>() {
            self.wake_service(id);
        }
    }

    pub fn run_scheduler(&mut self, id: Id) {
        self.service_mut(id).awake = false;
        for task in self.wanted_tasks(id, |task| task.health() == Health::Unhealthy) {
            self.fail(
                task,
                StopCode::ServiceSchedulerInitiated,
                "Task failed container health checks",
            );
        }
        let service = &self.services[&id];
        let halted = service.primary.state == RolloutState::Failed || service.is_held_by_hook();
        if halted || self.trip_circuit_breaker(id) {
            return;
        }
        match self.services[&id].strategy {
            Strategy::Replica => self.schedule_replicas(id),
            Strategy::Daemon => self.schedule_daemons(id),
        }
        let service = &self.services[&id];
        let serving = self.wanted_tasks(id, |task| service.primary.owns(task) && task.is_serving());
        if serving.len() >= service.desired_count
            && self.wanted_tasks(id, |task| !service.primary.owns(task)).is_empty()
        {
            self.complete_deployment(id);
        }
    }

    /// The service's tasks that have not been told to stop and that pass `test`.
    pub(super) fn wanted_tasks(&self, id: Id, test: impl Fn(&Task) -> bool) -> Vec<Id> {
        let tasks = self.tasks_of(&self.services[&id], self.clock.now).into_iter();
        tasks.filter(|task| task.stop.is_none() && test(task)).map(|task| task.id).collect()
    }

    /// Whether a task is of the primary deployment and on a host that it may stay on.
    fn is_current(&self, service: &Service, task: &Task) -> bool {
        service.primary.owns(task)
            && task.host.is_none_or(|host| self.hosts[&host].status == HostStatus::Active)
    }

    fn schedule_replicas(&mut self, id: Id) {
        let service = &self.services[&id];
        let desired = service.desired_count;
        let share = |percent: Option<usize>| desired * percent.unwrap_or(100);
        let most = share(service.configuration.maximum_percent) / 100;
        let least = share(service.configuration.minimum_healthy_percent).div_ceil(100);
        let current = self.wanted_tasks(id, |task| self.is_current(service, task));
        let mut old = self.wanted_tasks(id, |task| !self.is_current(service, task));
        old.sort_by_key(|task| !self.tasks[task].is_serving());
        let serving = current.iter().filter(|task| self.tasks[task].is_serving()).count();

        let missing = desired.saturating_sub(current.len());
        let allowed = missing.min(most.saturating_sub(current.len() + old.len()));
        let launched = (0..allowed).take_while(|_| self.launch_replica(id)).count();
        // Old tasks make way early only where the new ones have no other way in.
        let keep = if launched < missing { least } else { desired }.saturating_sub(serving);
        for task in old.into_iter().skip(keep).chain(current.into_iter().skip(desired)) {
            self.retire(id, task);
        }
    }

    fn launch_replica(&mut self, id: Id) -> bool {
        let plan = Arc::clone(&self.services[&id].primary.plan);
        let host = (!plan.on_fargate()).then(|| self.find_host(&plan)).transpose();
        host.map(|host| self.launch(&plan, host)).is_ok()
    }

    /// One task on each host that qualifies. An old one has stopped before its successor starts.
    fn schedule_daemons(&mut self, id: Id) {
        let service = &self.services[&id];
        let plan = Arc::clone(&service.primary.plan);
        let hosts = self.clusters[&plan.cluster].hosts.iter().map(|host| &self.hosts[host]);
        let eligible: Vec<_> = hosts
            .filter(|host| host.status == HostStatus::Active && host.is_member(&plan))
            .collect();
        let covered: BTreeSet<_> =
            self.tasks_of(service, self.clock.now).iter().filter_map(|task| task.host).collect();
        let bare =
            eligible.iter().filter(|host| !covered.contains(&host.id) && host.suits(&plan).is_ok());
        let bare: Vec<_> = bare.map(|host| host.id).collect();
        let unwanted = self.wanted_tasks(id, |task| {
            !service.primary.owns(task)
                || task.host.is_some_and(|host| self.is_drained(&self.hosts[&host]))
        });

        self.service_mut(id).desired_count = eligible.len();
        for task in unwanted {
            self.retire(id, task);
        }
        for host in bare {
            self.launch(&plan, Some(host));
        }
    }

    /// Whether a draining host's replica tasks have all left `RUNNING`. ECS waits for no more than
    /// that before it stops the daemons, and not for standalone tasks at all.
    fn is_drained(&self, host: &Instance) -> bool {
        let is_replica = |task: &Task| {
            task.plan.service.is_some_and(|id| self.services[&id].strategy == Strategy::Replica)
        };
        let mut tasks = host.tenants.keys().map(|id| &self.tasks[id]);
        host.status == HostStatus::Draining
            && !tasks.any(|task| is_replica(task) && task.status <= Status::Running)
    }

    fn retire(&mut self, id: Id, task: Id) {
        let reason =
            format!("Scaling activity initiated by (deployment {})", self.services[&id].primary.id);
        self.stop(task, StopCode::ServiceSchedulerInitiated, &reason);
    }
}
