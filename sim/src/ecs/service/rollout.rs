//! How deployments begin, complete, fail and roll back.

use std::sync::Arc;

use serde_json::json;

use super::Stage;
use super::history::RecordStatus;
use super::{Deployment, Revision, RolloutState};
use crate::World;
use crate::ids::Id;
use crate::json::Style;

impl World {
    pub(super) fn deploy(&mut self, id: Id, revision: Arc<Revision>) {
        let name = self.services[&id].name.clone();
        let deployment = self.new_deployment(&name, revision, self.services[&id].has_exec);
        let is_doomed = self.reconcile_traffic(id);
        self.promote(id, deployment);
        self.service_mut(id).cleans_up_at = None;
        self.shift_traffic(id, 0.0);
        self.begin_deployment(id);
        if is_doomed {
            self.fail_deployment(id, "ECS deployment", "two target groups have traffic", true);
        }
    }

    pub(super) fn begin_deployment(&mut self, id: Id) {
        self.add_record(id);
        self.start_hooks(id, Stage::PreScaleUp);
        self.announce_deployment(id);
        self.wake_service(id);
    }

    /// Brings a new service to where it would be had it been created long ago.
    pub(super) fn deploy_at_once(&mut self, id: Id) {
        self.add_record(id);
        self.run_scheduler(id);
        for task in self.wanted_tasks(id, |_| true) {
            self.hurry(task);
            self.presume_healthy(task);
        }
        self.complete_deployment(id);
    }

    pub(super) fn complete_deployment(&mut self, id: Id) {
        let service = &self.services[&id];
        if service.primary.state != RolloutState::InProgress {
            // After an early success, the old deployments stay for as long as their tasks.
            if service.primary.state == RolloutState::Completed && !service.outgoing.is_empty() {
                self.service_mut(id).outgoing.clear();
            }
            return;
        }
        self.shift_traffic(id, 100.0);
        let service = self.service_mut(id);
        service.outgoing.clear();
        service.primary.proven = true;
        service.primary.failed_tasks = 0;
        let reason = format!("ECS deployment {} completed.", service.primary.id);
        let status = if service.is_rolling_back() {
            RecordStatus::RollbackSuccessful
        } else {
            RecordStatus::Successful
        };
        self.update_record(id, status, None);
        self.set_rollout_state(id, RolloutState::Completed, reason);
    }

    /// Counts a task's failure against its deployment, if that is still rolling out.
    pub fn count_failure(&mut self, task: Id) {
        let task = &self.tasks[&task];
        let Some(id) = task.plan.service else { return };
        let primary = &self.services[&id].primary;
        if primary.owns(task) && primary.state == RolloutState::InProgress {
            self.service_mut(id).primary.failed_tasks += 1;
        }
    }

    /// Fails the deployment if too many of its tasks have failed, and says whether it did.
    pub(super) fn trip_circuit_breaker(&mut self, id: Id) -> bool {
        let service = &self.services[&id];
        let breaker = service.configuration.circuit_breaker();
        let threshold = service.desired_count.div_ceil(2).clamp(3, 200);
        let armed =
            breaker.enable && service.reports_rollout_state() && service.open_record().is_some();
        let trips = armed && service.primary.failed_tasks >= threshold;
        if trips {
            self.fail_deployment(
                id,
                "ECS deployment circuit breaker",
                "tasks failed to start",
                breaker.rollback,
            );
        }
        trips
    }

    /// Without a rollback, or anything to go back to, the failed deployment stays `PRIMARY`.
    pub(super) fn fail_deployment(&mut self, id: Id, judge: &str, cause: &str, roll_back: bool) {
        let reason = format!("{judge}: {cause}.");
        self.set_rollout_state(id, RolloutState::Failed, reason.clone());
        let service = &self.services[&id];
        let good = service.outgoing.iter().position(|deployment| deployment.proven);
        match good.filter(|_| !service.is_rolling_back()) {
            _ if !roll_back => self.update_record(id, RecordStatus::Stopped, Some(&reason)),
            None => self.update_record(id, RecordStatus::RollbackFailed, Some(&reason)),
            Some(good) => {
                self.roll_back(id, good, judge);
                self.update_record(id, RecordStatus::RollbackInProgress, Some(&reason));
                if self.options.hooks_fire_on_rollback {
                    self.start_hooks(id, Stage::PreScaleUp);
                }
            }
        }
    }

    fn roll_back(&mut self, id: Id, good: usize, judge: &str) {
        // The blue tasks still run, so traffic goes straight back to them.
        let has_blue_tasks = self.services[&id].configuration.shifts_traffic();
        let mut deployment = if self.options.rollback_reuses_deployment || has_blue_tasks {
            self.service_mut(id).outgoing.remove(good)
        } else {
            let service = &self.services[&id];
            let (name, revision) =
                (service.name.clone(), Arc::clone(&service.outgoing[good].revision));
            self.new_deployment(&name, revision, self.services[&id].has_exec)
        };
        let reason = format!("{judge}: rolling back to deploymentId {}.", deployment.id);
        if self.options.rollback_looks_like_deployment {
            deployment.created_at = self.clock.now;
            let bad = &mut self.service_mut(id).primary;
            bad.state = RolloutState::InProgress;
            bad.reason = format!("ECS deployment {} in progress.", bad.id);
        }
        self.promote(id, deployment);
        self.shift_traffic(id, 100.0);
        self.set_rollout_state(id, RolloutState::InProgress, reason);
        self.wake_service(id);
    }

    fn promote(&mut self, id: Id, deployment: Deployment) {
        let service = self.service_mut(id);
        let former = std::mem::replace(&mut service.primary, deployment);
        service.outgoing.insert(0, former);
    }

    pub(super) fn set_rollout_state(&mut self, id: Id, state: RolloutState, reason: String) {
        let now = self.clock.now;
        let primary = &mut self.service_mut(id).primary;
        (primary.state, primary.reason, primary.updated_at) = (state, reason, now);
        self.announce_deployment(id);
    }

    fn announce_deployment(&mut self, id: Id) {
        let service = &self.services[&id];
        let (kind, name) = match service.primary.state {
            RolloutState::InProgress => ("INFO", "SERVICE_DEPLOYMENT_IN_PROGRESS"),
            RolloutState::Completed => ("INFO", "SERVICE_DEPLOYMENT_COMPLETED"),
            RolloutState::Failed => ("ERROR", "SERVICE_DEPLOYMENT_FAILED"),
        };
        let detail = json!({
            "eventType": kind,
            "eventName": name,
            "deploymentId": service.primary.id,
            "reason": service.primary.reason,
            "updatedAt": Style::Event.time(service.primary.updated_at),
        });
        // AWS documents the failure event only for services with a circuit breaker.
        let silent = service.primary.state == RolloutState::Failed
            && !service.configuration.circuit_breaker().enable;
        if service.reports_rollout_state() && !silent {
            let (kind, resource) = ("ECS Deployment State Change", service.name.arn());
            self.emit_other("aws.ecs", kind, resource, detail);
        }
    }
}
