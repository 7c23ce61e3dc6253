//! The stages that a deployment passes through: scaling up, shifting traffic, baking and cleaning up.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/blue-green-deployment-how-it-works.html>

use std::time::Duration;

use super::configuration::Cleanup;
use super::history::RecordStatus;
use super::{RolloutState, Stage};
use crate::ids::Id;
use crate::{Timer, World};

/// How long old tasks outlive an early success. ECS may take two weeks.
const DEFERRED_CLEANUP: Duration = Duration::from_mins(20);

impl World {
    /// Takes the deployment as far as its tasks, its hooks and the time allow.
    pub(super) fn advance_stages(&mut self, id: Id) {
        while let Some(next) = self.next_stage(id) {
            self.enter_stage(id, next);
        }
        let service = &self.services[&id];
        let is_staged = service.open_record().is_some_and(|record| record.rollback.is_none());
        let is_last = service.open_record().is_some_and(|record| record.stage == Stage::CleanUp);
        let defers =
            service.configuration.early_success().map(|it| it.source_service_revision_cleanup);
        if is_staged && is_last && defers == Some(Cleanup::Deferred) {
            self.succeed_early(id);
        } else if (is_last || !is_staged) && self.is_scaled_up(id) && !self.has_old_tasks(id) {
            self.complete_deployment(id);
            self.note_steady_state(id);
        }
    }

    fn is_scaled_up(&self, id: Id) -> bool {
        let service = &self.services[&id];
        let early =
            service.configuration.early_success().filter(|_| service.open_record().is_some());
        let needed =
            (service.desired_count * early.map_or(100, |it| it.healthy_percent)).div_ceil(100);
        self.wanted_tasks(id, |task| service.primary.owns(task) && task.is_serving()).len()
            >= needed
    }

    fn has_old_tasks(&self, id: Id) -> bool {
        !self.wanted_tasks(id, |task| !self.services[&id].primary.owns(task)).is_empty()
    }

    fn next_stage(&self, id: Id) -> Option<Stage> {
        let service = &self.services[&id];
        let record = service.open_record().filter(|record| record.rollback.is_none())?;
        if service.is_held_by_hook() || self.clock.now < record.stays_until {
            return None;
        }
        let settings = &record.configuration;
        match record.stage {
            Stage::PreScaleUp => Some(Stage::ScaleUp),
            Stage::ScaleUp if !self.is_scaled_up(id) => None,
            Stage::ScaleUp if settings.shifts_traffic() => Some(Stage::PostScaleUp),
            Stage::ScaleUp
                if self.has_old_tasks(id) && !service.keeps_old_tasks(self.clock.now) =>
            {
                None
            }
            Stage::PostScaleUp => Some(Stage::TestTrafficShift),
            Stage::TestTrafficShift => Some(Stage::PostTestTrafficShift),
            Stage::PostTestTrafficShift => Some(Stage::ProductionTrafficShift),
            Stage::ProductionTrafficShift if record.percent < 100.0 => Some(record.stage),
            Stage::ProductionTrafficShift => Some(Stage::PostProductionTrafficShift),
            Stage::ScaleUp | Stage::PostProductionTrafficShift => Some(Stage::BakeTime),
            Stage::BakeTime => Some(Stage::CleanUp),
            Stage::CleanUp => None,
        }
    }

    fn enter_stage(&mut self, id: Id, stage: Stage) {
        let now = self.clock.now;
        let Some(record) = self.service_mut(id).open_record_mut() else { return };
        let wait = match stage {
            Stage::ProductionTrafficShift => {
                let (percent, wait) = record.configuration.next_step(record.percent);
                record.percent = percent;
                wait
            }
            Stage::BakeTime => record.configuration.bake_time(),
            _ => Duration::ZERO,
        };
        (record.stage, record.stays_until, record.updated_at) = (stage, now + wait, now);
        let (percent, shifts) = (record.percent, record.configuration.shifts_traffic());
        if stage == Stage::ProductionTrafficShift {
            self.shift_traffic(id, percent);
        }
        if shifts {
            self.start_hooks(id, stage);
            self.wake_service(id);
        }
        if !wait.is_zero() {
            self.after(wait, Timer::Scheduler(id));
        }
    }

    fn succeed_early(&mut self, id: Id) {
        let until = self.clock.now + DEFERRED_CLEANUP;
        self.update_record(id, RecordStatus::Successful, None);
        let service = self.service_mut(id);
        (service.primary.proven, service.cleans_up_at) = (true, Some(until));
        self.after(DEFERRED_CLEANUP, Timer::Scheduler(id));
        if !self.options.early_success_stays_in_progress {
            let reason = format!("ECS deployment {} completed.", self.services[&id].primary.id);
            self.set_rollout_state(id, RolloutState::Completed, reason);
        }
    }

    /// Fails the deployment if one of its alarms has gone off, and says whether it did.
    pub(super) fn trip_alarms(&mut self, id: Id) -> bool {
        let service = &self.services[&id];
        let is_watched = service.open_record().is_some() && !service.is_rolling_back();
        let alarms = service.configuration.alarms().filter(|alarms| {
            is_watched && alarms.alarm_names.iter().any(|name| self.alarms.contains(name))
        });
        let Some(rolls_back) = alarms.map(|alarms| alarms.rollback) else { return false };
        self.fail_deployment(id, "ECS deployment alarm", "alarm detected", rolls_back);
        true
    }
}
