//! Bringing a slot up to date with what was seen of its tasks. Nothing is decided here.

use std::time::Duration;

use jiff::Timestamp;

use super::ending::{Ending, is_transient_refusal};
use crate::daemon::observations::Observations;
use crate::daemon::record::{Daemon, Occupant, Slot, SlotState, Stop};
use crate::model::{
    Fault, FaultKind, Health, Launched, READ_LAG, Task, TaskStatus, backoff, elapsed,
};

/// A task that has run this long ends a run of failures.
const STABLE_AFTER: Duration = Duration::from_mins(10);
const MAX_RESTART_DELAY: Duration = Duration::from_mins(5);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(1);
/// With the backoff between them, this many tasks span more than a read can lag.
const ENDED_KEPT: usize = 8;

impl Slot {
    pub(super) fn track(&mut self, daemon: &Daemon, observed: &Observations, now: Timestamp) {
        let is_on_trial = daemon.service.is_some() || self.revision == daemon.wanted.id;
        if self.retries != daemon.retries && is_on_trial {
            self.start_afresh();
        }
        self.retries = daemon.retries;
        let awaited_answer = self.awaits_first_answer();
        self.follow(daemon, observed, now);
        if self.occupant().is_none() {
            self.adopt(daemon, observed, now);
            self.follow(daemon, observed, now);
        }
        if let SlotState::Claimed(at) = self.state
            && observed.searched_at.is_some_and(|searched| elapsed(at, searched) >= READ_LAG)
        {
            (self.state, self.refusals) = (SlotState::Vacant, self.refusals + 1);
        }
        // This is cleared before anything is planned. Otherwise, if the task is stopped in this
        // same reconcile, `ReadyTimeout` would count from the outage before.
        if self.is_ready() || (awaited_answer && !self.awaits_first_answer()) {
            self.down_since = None;
        }
    }

    /// The daemon's tasks that were read on this host and are not known to be over.
    pub(super) fn unrecorded_tasks<'a>(
        &self,
        daemon: &Daemon,
        observed: &'a Observations,
    ) -> Vec<&'a Task> {
        let known = |task: &Task| self.holds(&task.arn) || self.has_outlived(&task.arn);
        let read =
            observed.tasks.values().filter(|task| observed.asked.get(&task.arn) == Some(&true));
        read.filter(|task| daemon.revision_of(task).is_some() && !known(task)).collect()
    }

    /// Takes a task that no record names: the oldest, so that every reconcile picks the same.
    fn adopt(&mut self, daemon: &Daemon, observed: &Observations, now: Timestamp) {
        // The task of an unanswered start counts even if it has stopped since, or its claim would
        // stand.
        let answers_claim =
            |task: &Task| self.claimed_at().is_some_and(|at| task.created_at >= Some(at));
        let candidates = self.unrecorded_tasks(daemon, observed).into_iter();
        let candidates =
            candidates.filter(|task| task.status != TaskStatus::Stopped || answers_claim(task));
        let is_going =
            |task: &Task| matches!(task.status, TaskStatus::Stopping | TaskStatus::Stopped);
        if let Some(task) =
            candidates.min_by_key(|task| (is_going(task), task.created_at, &task.arn))
        {
            let revision = daemon.revision_of(task).unwrap_or_default();
            // A service's deployment stops tasks too, and that is no failure.
            if daemon.service.is_some() && self.revision != revision {
                self.forget_failures();
            }
            revision.clone_into(&mut self.revision);
            self.state = SlotState::Filled(Occupant::new(task.arn.clone(), now));
        }
    }

    fn follow(&mut self, daemon: &Daemon, observed: &Observations, now: Timestamp) {
        let SlotState::Filled(occupant) = &mut self.state else { return };
        let Some(task) = observed.tasks.get(&occupant.task) else {
            if observed.asked.contains_key(&occupant.task)
                && elapsed(*occupant.missing_since.get_or_insert(now), now) >= READ_LAG
            {
                self.vacate(&Ending { how: "vanished from ECS".into(), is_transient: false }, now);
            }
            return;
        };
        occupant.missing_since = None;
        if task.version < occupant.version {
            return;
        }
        if daemon.revision_of(task).is_none() {
            // The daemon names another service now.
            self.state = SlotState::Vacant;
            return;
        }
        occupant.volume = task.volume.as_ref().and_then(|volume| volume.id.clone());
        let checked = match daemon.revision(&self.revision) {
            Some(revision) => revision.health_check,
            None => !observed.unchecked.contains(&task.definition),
        };
        let was = (occupant.ready_since, occupant.stopping);
        match (task.status, task.health) {
            (TaskStatus::Stopped, _) => {
                let overrides =
                    daemon.revision(&self.revision).and_then(|it| it.overrides.as_ref());
                return self.vacate(&Ending::of(task, overrides.map(|it| &it.environment)), now);
            }
            (TaskStatus::Stopping, _) => (occupant.ready_since, occupant.stopping) = (None, true),
            (TaskStatus::Running, Health::Unhealthy) => {
                occupant.ready_since = None;
                occupant.stop =
                    occupant.stop.or(Some(Stop::Unhealthy).filter(|_| daemon.service.is_none()));
            }
            (TaskStatus::Running, Health::Unknown) if checked => {}
            (TaskStatus::Running, _) if occupant.stop.is_none() && !occupant.stopping => {
                occupant.ready_since.get_or_insert(now);
            }
            (TaskStatus::Running | TaskStatus::Starting, _) => {}
        }
        if was != (occupant.ready_since, occupant.stopping) {
            occupant.version = task.version;
        }
        self.tried |= self.is_ready() || task.health == Health::Unhealthy;
        // After one failure, the problem is cleared as soon as a task is ready. After several, a
        // task must first stay ready for a while.
        if self.ready_for(STABLE_AFTER, now) {
            self.failures = 0;
        }
        if self.failures <= 1 && self.is_ready() {
            self.problem = None;
        }
    }

    /// Forgets its failures.
    pub(super) fn forget_failures(&mut self) {
        (self.failures, self.refusals, self.grace_until, self.problem) = (0, 0, None, None);
        if !self.is_taken() {
            self.state = SlotState::Vacant;
        }
    }

    /// Another revision, or another try at one, has a clean sheet and the whole of `ReadyTimeout`.
    pub(super) fn start_afresh(&mut self) {
        self.forget_failures();
        self.down_since = None;
    }

    fn vacate(&mut self, ending: &Ending, now: Timestamp) {
        let SlotState::Filled(occupant) = std::mem::take(&mut self.state) else { return };
        self.ended.insert(0, occupant.task.name().to_owned());
        self.ended.truncate(ENDED_KEPT);
        if ending.is_transient && occupant.stop.is_none() {
            // StartTask gave a task, which reset `refusals`. So the pause grows with the time that
            // the slot has been down, and not with that count.
            let waited = elapsed(self.down_since.unwrap_or(now), now);
            let pause = (waited / 2).clamp(backoff(1, MAX_RETRY_DELAY), MAX_RETRY_DELAY);
            return self.refuse(format!("its task {}", ending.how), true, now + pause, now);
        }
        self.tried = true;
        let how = match occupant.stop {
            None => &ending.how,
            Some(Stop::Unhealthy) => "failed its health check",
            Some(_) => return,
        };
        self.failures += 1;
        let times = if self.failures > 1 {
            format!(", for {} failures in a row", self.failures)
        } else {
            String::new()
        };
        self.report(format!("its task {how}{times}"), now);
        if self.failures > 1 {
            self.state = SlotState::BackingOff(now + backoff(self.failures - 1, MAX_RESTART_DELAY));
        }
    }

    /// Records the answer to the start that was claimed at `claimed_at`.
    pub fn record_start(
        &mut self,
        claimed_at: Timestamp,
        answer: &Result<Launched, Fault>,
        now: Timestamp,
    ) {
        if self.state != SlotState::Claimed(claimed_at) {
            return;
        }
        let (reason, is_transient) = match answer {
            Ok(Launched::Task(task)) => {
                (self.state, self.refusals) =
                    (SlotState::Filled(Occupant::new(task.clone(), now)), 0);
                return;
            }
            Err(fault) if fault.kind == FaultKind::Unanswered => {
                return self.report(fault.to_string(), now);
            }
            Ok(Launched::Refused(reason)) => {
                (format!("ECS refused to start its task: {reason}"), is_transient_refusal(reason))
            }
            Err(fault) => (fault.to_string(), fault.is_transient()),
        };
        self.refuse(reason, is_transient, now + backoff(self.refusals + 1, MAX_RETRY_DELAY), now);
    }

    /// Records a start that came to nothing.
    fn refuse(&mut self, reason: String, is_transient: bool, retry_at: Timestamp, now: Timestamp) {
        self.refusals += 1;
        self.state = SlotState::BackingOff(retry_at);
        if is_transient {
            self.grace_until = Some(retry_at);
        }
        self.report(reason, now);
    }
}
