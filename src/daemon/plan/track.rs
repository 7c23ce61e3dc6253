//! Bringing a slot up to date with what was seen of its tasks. Nothing is decided here.

use std::time::Duration;

use jiff::Timestamp;

use super::ending::{Ending, is_transient_refusal};
use crate::daemon::observations::Observations;
use crate::daemon::record::{Daemon, Occupant, PastTask, Slot, SlotState, Stop, daemon_of_task};
use crate::model::{
    Fault, FaultKind, Health, InFlight, Launched, READ_LAG, Task, TaskStatus, backoff, elapsed,
};

/// A task that has run this long ends a run of failures.
const STABLE_AFTER: Duration = Duration::from_mins(10);
const MAX_RESTART_DELAY: Duration = Duration::from_mins(5);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(1);
/// With the backoff between them, this many tasks span more than a read can lag.
const ENDED_KEPT: usize = 8;
/// The controller's timeout, for a claim of format 1, which has no deadline.
const LONGEST_INVOCATION: Duration = Duration::from_mins(1);

impl Slot {
    /// `host` is the id of its host.
    pub(super) fn track(
        &mut self,
        daemon: &Daemon,
        host: &str,
        observed: &Observations,
        now: Timestamp,
    ) {
        let is_on_trial = daemon.service.is_some() || self.revision == daemon.wanted.id;
        if self.retries != daemon.retries && is_on_trial {
            self.start_afresh();
        }
        self.retries = daemon.retries;
        let awaited_answer = self.awaits_first_answer();
        self.follow(daemon, observed, now);
        if !self.is_taken() {
            self.restart_request = daemon.restarts.latest_for(host);
        }
        if self.occupant().is_none() {
            self.adopt(daemon, observed, now);
            self.follow(daemon, observed, now);
        }
        if let Some((at, searched)) = self.claimed_at().zip(observed.searched_at) {
            // The start may have been held up until its invocation's end, and reads lag from then.
            let start = self.claim_deadline.unwrap_or(InFlight::until(at + LONGEST_INVOCATION));
            if searched >= start.shows_by() {
                (self.state, self.refusals) = (SlotState::Vacant, self.refusals + 1);
            }
        }
        self.claim_deadline = self.claimed_at().and(self.claim_deadline);
        self.is_being_replaced &= !self.is_ready();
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
        // A service's daemon may have taken the name of one whose tasks were kept at its deletion.
        let may_be_ours = |task: &Task, revision| {
            daemon.service.is_none()
                || daemon_of_task(task).is_none()
                || self.is_lent_to_canary()
                || daemon.canary().is_some_and(|canary| canary.is(revision))
        };
        let is_its = |task| daemon.revision_of(task).is_some_and(|it| may_be_ours(task, it));
        read.filter(|task| is_its(task) && !known(task)).collect()
    }

    /// Takes a task that no record names: the oldest, so that every reconcile picks the same.
    fn adopt(&mut self, daemon: &Daemon, observed: &Observations, now: Timestamp) {
        // The task of an unanswered start counts even if it has stopped since, or its claim would
        // stand.
        let answers_claim =
            |task: &Task| self.claimed_at().is_some_and(|at| task.created_at >= Some(at));
        // A service's task can fail too quickly for any read to show it running.
        let is_unseen_failure = |task: &Task| {
            task.has_failed()
                && !self.is_lent_to_canary()
                && self.down_since.is_some_and(|since| task.created_at >= Some(since))
        };
        let candidates = self.unrecorded_tasks(daemon, observed).into_iter().filter(|task| {
            let is_alive = task.status != TaskStatus::Stopped;
            match daemon_of_task(task) {
                Some(_) => is_alive || answers_claim(task),
                None => self.claimed_at().is_none() && (is_alive || is_unseen_failure(task)),
            }
        });
        let is_going =
            |task: &Task| matches!(task.status, TaskStatus::Stopping | TaskStatus::Stopped);
        if let Some(task) =
            candidates.min_by_key(|task| (is_going(task), task.created_at, &task.arn))
        {
            let revision = daemon.revision_of(task).unwrap_or_default();
            if daemon.service.is_some() && self.revision != revision {
                self.start_afresh();
            }
            revision.clone_into(&mut self.revision);
            let is_canary = daemon.service.is_some() && daemon_of_task(task).is_some();
            self.state =
                SlotState::Filled(Occupant { is_canary, ..Occupant::new(task.arn.clone(), now) });
        }
    }

    fn follow(&mut self, daemon: &Daemon, observed: &Observations, now: Timestamp) {
        let SlotState::Filled(occupant) = &mut self.state else { return };
        let Some(task) = observed.tasks.get(&occupant.task) else {
            if observed.asked.contains_key(&occupant.task)
                && elapsed(*occupant.missing_since.get_or_insert(now), now) >= READ_LAG
            {
                self.vacate(&Ending::vanished(), now);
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
        occupant.definition = Some(task.definition.name().to_owned());
        let is_ours = daemon_of_task(task).is_some();
        let checked = match daemon.revision(&self.revision) {
            Some(revision) => revision.health_check,
            None => !observed.unchecked.contains(&task.definition),
        };
        let was = (occupant.ready_since, occupant.stopping);
        match (task.status, task.health) {
            (TaskStatus::Stopped, _) => {
                // A service's deployment stops tasks too, and that is no failure.
                if !is_ours && !task.has_failed() {
                    occupant.stop = Some(Stop::Outdated);
                }
                let overrides =
                    daemon.revision(&self.revision).and_then(|it| it.overrides.as_ref());
                return self.vacate(&Ending::of(task, overrides.map(|it| &it.environment)), now);
            }
            (TaskStatus::Stopping, _) => (occupant.ready_since, occupant.stopping) = (None, true),
            (TaskStatus::Running, Health::Unhealthy) => {
                occupant.ready_since = None;
                occupant.stop = occupant.stop.or(Some(Stop::Unhealthy).filter(|_| is_ours));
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

    /// Another revision, or another try at one, starts with no failures and with the whole of
    /// `ReadyTimeout`.
    pub fn start_afresh(&mut self) {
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
            Some(Stop::Outdated | Stop::Unwanted | Stop::Duplicate | Stop::Drained) => return,
        };
        (self.failures, self.restarts) = (self.failures + 1, self.restarts.saturating_add(1));
        self.is_being_replaced = false;
        self.last_failed = occupant.as_past_task(&self.revision).map(|task| PastTask {
            container: ending.container.clone(),
            ended_at: Some(now),
            ..task
        });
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
                let is_canary = !self.canary_attribute.is_off();
                let occupant = Occupant { is_canary, ..Occupant::new(task.clone(), now) };
                (self.state, self.refusals, self.shortage) = (SlotState::Filled(occupant), 0, None);
                self.claim_deadline = None;
                return;
            }
            Err(fault) if fault.kind == FaultKind::Unanswered => {
                self.claim_deadline = Some(InFlight::until(now));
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
