//! When a release may begin, and when it gives up its lock.

use super::*;
use crate::model::DeploymentStatus;
use crate::release::record::{Place, QueueId, Trouble};
use crate::waiters::{Waiter, Waiters};

impl Case {
    fn queue_is(&mut self, ids: &[&str]) -> &mut Self {
        self.enter(0, ids)
    }

    /// The release `hotfix` has `Supersede`.
    fn enter(&mut self, queue: usize, ids: &[&str]) -> &mut Self {
        let queue = &self.release.queues[queue];
        for id in ids {
            let mut other = Release { id: (*id).into(), ..example::release() };
            other.deploy_mut().unwrap().policy.supersedes = *id == "hotfix";
            self.observed.queues.entry(queue.clone()).or_default().enter(queue, &other).unwrap();
        }
        self
    }

    fn was_queued(&mut self) -> &mut Self {
        self.release.place = Place::Behind("r-4".into(), QueueId::Lock("db".into()));
        self
    }

    fn only_waiter_is(&mut self, waiter: &Waiter) -> &mut Self {
        self.release.waiters = Waiters::default();
        self.release.waiters.join(waiter).unwrap();
        self
    }

    /// Only a deployment waits, and ECS has said this of it.
    fn gates(&mut self, gate: Option<DeploymentStatus>) {
        self.only_waiter_is(&Waiter::Deployment("arn".into()));
        self.made(Call::ReadGates).gates.extend(gate.map(|gate| ("arn".into(), gate)));
    }

    fn is_denied_for(&mut self, seconds: u64) {
        let fault = fault(FaultKind::Denied);
        self.release.trouble = Some(Trouble { fault: fault.clone(), since: ago(seconds) });
        (self.observed.fault, self.observed.passes) = (Some(fault), [].into());
    }
}

#[test]
fn a_release_begins_only_once_it_is_first_in_all_its_queues() {
    check(vec![
        (
            "behind another",
            |it| _ = it.was_queued().queue_is(&["r-4", "r-5"]),
            "waiting for the lock db, which release r-4 holds",
            waits(Wait::Turn),
        ),
        (
            "behind another for its service",
            |it| _ = it.was_queued().queue_is(&["r-5"]).enter(1, &["r-3", "r-5"]),
            "waiting for the service web, which release r-3 holds",
            waits(Wait::Turn),
        ),
        ("the other has left", |it| _ = it.was_queued().queue_is(&["r-5"]), LAUNCHING, launches(1)),
        (
            "its time ran out in the queue",
            |it| it.was_queued().release.deadline = NOW,
            "TimedOut: time ran out while release r-4 held the lock db; web stays on web:1",
            Next::Rest,
        ),
    ]);
}

#[test]
fn a_hotfix_ends_a_release_but_never_its_running_step() {
    const SUPERSEDED: &str = "Superseded: release hotfix superseded it; web was not updated";
    check(vec![
        (
            "in the queue",
            |it| _ = it.was_queued().queue_is(&["r-4", "r-5", "hotfix"]),
            SUPERSEDED,
            Next::Rest,
        ),
        ("before its step", |it| _ = it.queue_is(&["r-5", "hotfix"]), SUPERSEDED, Next::Rest),
        (
            "during it",
            |it| _ = it.runs_for(9).queue_is(&["r-5", "hotfix"]),
            "step migrate is running",
            waits(Wait::Task),
        ),
        (
            "after it",
            |it| _ = it.has_passed().queue_is(&["r-5", "hotfix"]),
            "Superseded: release hotfix superseded it; step migrate passed; web was not updated",
            Next::Rest,
        ),
    ]);
}

#[test]
fn nothing_starts_until_somebody_is_known_to_want_it() {
    check(vec![
        (
            "a task gets a heartbeat first",
            |it| _ = it.only_waiter_is(&Waiter::Task(serde_json::from_str("\"token\"").unwrap())),
            "starting",
            calls(Call::Notify),
        ),
        (
            "a deployment is read first",
            |it| _ = it.only_waiter_is(&Waiter::Deployment("arn".into())),
            "starting",
            calls(Call::ReadGates),
        ),
        ("it waits", |it| it.gates(Some(DeploymentStatus::UnderWay)), LAUNCHING, launches(1)),
        ("ECS does not show it", |it| it.gates(None), "starting", waits(Wait::Hook)),
        (
            "it is over",
            |it| it.gates(Some(DeploymentStatus::Abandoned)),
            "Cancelled: whatever asked for the release has stopped waiting; web stays on web:1",
            Next::Rest,
        ),
    ]);
}

#[test]
fn a_denial_ends_a_release_only_once_it_has_lasted() {
    check(vec![
        ("for a moment", |it| it.is_denied_for(59), "The call failed: no", waits(Wait::Aws)),
        (
            "for a minute",
            |it| it.is_denied_for(60),
            "AccessDenied: The call failed: no; web stays on web:1",
            Next::Rest,
        ),
    ]);
}

#[test]
fn an_ended_release_keeps_its_lock_while_a_step_may_be_at_work() {
    check(vec![
        ("none is", |it| _ = it.has_ended(), "Cancelled: it ended; web stays on web:1", Next::Rest),
        (
            "one runs",
            |it| _ = it.runs_for(9).has_ended(),
            "Cancelled: it ended; step migrate was not stopped, and keeps the lock until it ends; web stays on web:1",
            waits(Wait::Task),
        ),
        (
            "one has an unknown outcome",
            |it| _ = it.step_is(StepState::Ended(Outcome::unknown("lost", NOW))).has_ended(),
            "Cancelled: it ended; step migrate has an unknown outcome: lost; web stays on web:1",
            waits(Wait::ResolveStep),
        ),
    ]);
}
