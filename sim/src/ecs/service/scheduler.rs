//! The service scheduler, which starts and stops a service's tasks.
//!
//! It runs a moment after anything that concerns the service has changed. A deployment completes
//! once the old tasks have been told to stop, which is before they have.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::journal::Round;
use super::{RolloutState, Service, Strategy};
use crate::ecs::host::{HostStatus, Instance, NoRoom};
use crate::ecs::task::{Health, Status, StopCode, Task};
use crate::ids::Id;
use crate::{Timer, World};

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

    /// A new task takes room, but it may be what a `task:group` constraint was waiting for.
    pub fn wake_constrained_services(&mut self, host: Id) {
        let services = self.clusters[&self.hosts[&host].cluster].services.values().copied();
        let constrained =
            services.filter(|id| !self.services[id].primary.plan.capacity.member_of.is_empty());
        for id in constrained.collect::<Vec<_>>() {
            self.wake_service(id);
        }
    }

    pub fn run_scheduler(&mut self, id: Id) {
        self.service_mut(id).awake = false;
        if self.services[&id].deleted {
            return self.retire(id, &self.wanted_tasks(id, |_| true));
        }
        for task in self.wanted_tasks(id, |task| task.health() == Health::Unhealthy) {
            self.fail(
                task,
                StopCode::ServiceSchedulerInitiated,
                "Task failed container health checks",
            );
        }
        let service = &self.services[&id];
        if service.primary.state == RolloutState::Failed || self.trip_alarms(id) {
            return;
        }
        if self.services[&id].is_held_by_hook() || self.trip_circuit_breaker(id) {
            return;
        }
        let round = match self.services[&id].strategy {
            Strategy::Replica => self.schedule_replicas(id),
            Strategy::Daemon => self.schedule_daemons(id),
        };
        self.note_round(id, round);
        self.advance_stages(id);
        self.note_outage(id);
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

    fn schedule_replicas(&mut self, id: Id) -> Round {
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
        if service.keeps_old_tasks(self.clock.now) {
            let is_spent =
                |task: &Task| service.outgoing.iter().any(|it| !it.proven && it.owns(task));
            let stopped = self.wanted_tasks(id, is_spent);
            self.retire(id, &stopped);
            return Round { stopped, ..self.launch_replicas(id, missing) };
        }
        let allowed = missing.min(most.saturating_sub(current.len() + old.len()));
        let mut round = self.launch_replicas(id, allowed);
        // Old tasks make way early only where the new ones have no other way in.
        let keep =
            if round.started.len() < missing { least } else { desired }.saturating_sub(serving);
        round.stopped =
            old.into_iter().skip(keep).chain(current.into_iter().skip(desired)).collect();
        self.retire(id, &round.stopped);
        round
    }

    /// Gives up at the first task that no host has room for, unless managed scaling may bring one.
    /// Such a task waits as `PROVISIONING`.
    fn launch_replicas(&mut self, id: Id, count: usize) -> Round {
        let plan = Arc::clone(&self.services[&id].primary.plan);
        let provider = plan.capacity.provider.as_ref();
        let may_wait = provider.is_some_and(|name| self.managed_scaling.contains_key(name));
        let mut round = Round::default();
        while round.started.len() < count && round.obstacles.is_empty() {
            match (!plan.on_fargate()).then(|| self.find_host(&plan)).transpose() {
                Ok(host) => round.started.push(self.launch(&plan, host)),
                Err(_) if may_wait => round.started.push(self.launch(&plan, None)),
                Err(no_room) => round.obstacles = BTreeSet::from([no_room]),
            }
        }
        round
    }

    /// One task on each host that qualifies. An old one has stopped before its successor starts.
    fn schedule_daemons(&mut self, id: Id) -> Round {
        let service = &self.services[&id];
        let plan = Arc::clone(&service.primary.plan);
        let hosts = self.clusters[&plan.cluster].hosts.iter().map(|host| &self.hosts[host]);
        let eligible: Vec<_> = hosts
            .filter(|host| host.status == HostStatus::Active && !host.managed)
            .filter(|host| host.is_member(&plan))
            .map(|host| host.id)
            .collect();
        let covered: BTreeSet<_> =
            self.tasks_of(service, self.clock.now).iter().filter_map(|task| task.host).collect();
        let stopped = self.wanted_tasks(id, |task| {
            let host = task.host.map(|host| &self.hosts[&host]);
            !service.primary.owns(task)
                || host.is_some_and(|host| self.is_drained(host) || !host.is_member(&plan))
        });

        self.service_mut(id).desired_count = eligible.len();
        self.retire(id, &stopped);
        let mut round = Round { stopped, ..Round::default() };
        for host in eligible.into_iter().filter(|host| !covered.contains(host)) {
            match self.hosts[&host].suits(&plan) {
                Ok(()) => round.started.push(self.launch(&plan, Some(host))),
                Err(refusal) => {
                    round.obstacles.insert(NoRoom { example: Some((host, refusal)) });
                }
            }
        }
        round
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

    fn retire(&mut self, id: Id, tasks: &[Id]) {
        let reason =
            format!("Scaling activity initiated by (deployment {})", self.services[&id].primary.id);
        for task in tasks {
            self.stop(*task, StopCode::ServiceSchedulerInitiated, &reason);
        }
    }
}
