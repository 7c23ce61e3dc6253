//! Deciding what a release does next. Pure: the time and all that was read come in as data.
//!
//! A plan is the record as it should now be, and one thing to do once that is stored. A call that
//! launches or deploys is always in the record before it is made.

mod calls;
mod deployment;
mod going_back;
mod launch;
mod lingering;
mod observations;
mod problem;
mod progress;
mod register;
mod step;
#[cfg(test)]
mod tests;
mod traffic;
mod turn;
mod update;
mod verdict;
mod verify;

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use jiff::Timestamp;

pub use calls::{Call, CallResult, Prepared, Registering, WayBack};
pub use observations::Observations;

use super::record::{Failure, Phase, Place, Registration, Release, StepState, Trouble};
pub use crate::api::Wait;
use crate::model::{Code, DeploymentStatus, Error, FaultKind, clip, elapsed, poll_at};
use crate::waiters::Timing;

/// Every open release is looked at this often, which keeps its callers' heartbeats going.
const LONGEST_WAIT: Duration = Duration::from_mins(1);

/// Well past the longest that ECS takes to kill a container and tear its task down.
const STOP_GRACE: Duration = Duration::from_mins(10);
/// A policy that is being replaced can deny a call for a moment.
const DENIAL_GRACE: Duration = Duration::from_mins(1);

#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    pub release: Release,
    pub next: Next,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// Make this call, and plan again.
    Call(Call),
    Wait(Wait, Timestamp),
    /// Plan again, once the release has been stored. Its end and leaving its queues can be too much
    /// for one transaction.
    Again,
    /// Nothing is left to do.
    Rest,
}

/// `deadline` is that of the invocation that will carry the plan out.
pub fn plan(
    release: &Release,
    observed: &Observations,
    now: Timestamp,
    deadline: Timestamp,
) -> Plan {
    let mut planner = Planner { release: release.clone(), observed, now, deadline };
    planner.record_result();
    planner.note_stopped_tasks();
    if release.is_in_progress() && !planner.release.is_in_progress() {
        return Plan { release: planner.release, next: Next::Again };
    }
    let next = match planner.decide() {
        Break(next) => next,
        Continue(()) => Next::Rest,
    };
    match next {
        Next::Wait(why, _) => planner.release.waits_for = Some(why),
        Next::Again | Next::Rest => planner.release.waits_for = None,
        Next::Call(_) => {}
    }
    Plan { release: planner.release, next }
}

/// What a stage of the release comes to. `Continue` means that it is finished, so `?` goes on to
/// the next stage. `Break` ends the planning, with the call to make or the thing to wait for.
type Flow<T = ()> = ControlFlow<Next, T>;

struct Planner<'a> {
    release: Release,
    observed: &'a Observations,
    now: Timestamp,
    deadline: Timestamp,
}

impl Planner<'_> {
    /// Records the result of this reconcile's last call. Doing so twice changes nothing.
    fn record_result(&mut self) {
        match &self.observed.result {
            None
            | Some(
                CallResult::Prepared(Err(Error { code: Code::Unavailable, .. }))
                | CallResult::WayBack(Err(Error { code: Code::Unavailable, .. })),
            ) => {}
            Some(CallResult::Notified(delivery)) => {
                self.release.waiters.record(delivery, Timing::RELEASE)
            }
            Some(CallResult::Prepared(_)) if self.release.unprepared.is_none() => {}
            Some(CallResult::Prepared(Ok(prepared))) => {
                self.release.unprepared = None;
                let old = std::mem::replace(&mut self.release.work, prepared.work.clone());
                // A restart may have gone ahead meanwhile.
                for target in &mut self.release.work.changes.services {
                    let was = old.changes.services.iter().find(|it| it.arn == target.arn);
                    target.restart = was.and_then(|it| it.restart.clone());
                }
                if let Some(deploy) = self.release.deploy_mut() {
                    deploy.fingerprints.extend(prepared.fingerprints.iter().cloned());
                    deploy.fingerprints.sort();
                    deploy.fingerprints.dedup();
                }
            }
            Some(CallResult::Prepared(Err(error))) => self.give_up("it could not start", error),
            Some(CallResult::Registered { at, results }) => self.record_registrations(*at, results),
            Some(CallResult::WayBack(result)) => self.record_way_back(result),
            Some(CallResult::Launched { step, attempt, send, result }) => {
                self.record_launch(*step, *attempt, *send, result);
            }
            Some(CallResult::Stopped { at, service, arn }) => {
                let changes = &mut self.release.work.changes;
                if changes.at == *at {
                    changes.services[*service].obstruct(self.now).stopped = Some(arn.clone());
                }
            }
            Some(CallResult::Updated(updates)) => {
                for (service, send, result) in updates {
                    self.record_update(*service, *send, result);
                }
            }
        }
    }

    fn give_up(&mut self, what: &str, error: &Error) {
        let what = format!("{what}: {}", clip(&error.message, 4000));
        self.release.end(Some(Failure::new(error.code, what)), self.now);
    }

    fn decide(&mut self) -> Flow {
        if self.release.is_in_progress() { self.advance() } else { self.wind_down() }
    }

    fn advance(&mut self) -> Flow {
        if self.now >= self.release.deadline {
            return self.time_out();
        }
        self.check_wanted()?;
        self.take_turn()?;
        self.skip_ahead()?;
        if self.release.unprepared.is_some() {
            return self.retry(Call::Prepare);
        }
        if self.release.is_going_back() {
            return self.go_back();
        }
        self.clear_steps(Phase::Before)?;
        self.verify_start()?;
        self.register(|registration| !registration.is_publication())?;
        self.deploy()?;
        self.fail_by_service()?;
        self.clear_steps(Phase::Check)?;
        if self.release.work.changes.publications().any(Registration::is_unfinished) {
            self.verify()?;
            self.register(Registration::is_publication)?;
        }
        self.clear_steps(Phase::After)?;
        self.verify()?;
        if self.release.gated().is_some() {
            self.verify_tags()?;
        }
        self.end(None)
    }

    fn clear_steps(&mut self, phase: Phase) -> Flow {
        let mut is_first = true;
        for index in 0..self.release.work.steps.len() {
            let step = &self.release.work.steps[index];
            if step.phase != phase {
                continue;
            }
            if phase == Phase::After && step.state == StepState::Pending {
                self.end_if_superseded()?;
                self.verify()?;
                if is_first {
                    self.await_old_tasks()?;
                }
            }
            is_first = false;
            self.clear_step(index)?;
        }
        Continue(())
    }

    /// An ended release starts nothing, but keeps its lock until no task of it can still run and no
    /// update of it can still arrive.
    fn wind_down(&mut self) -> Flow {
        self.notify()?;
        if self.release.place != Place::Outside {
            self.leave_services_unless_in_flight();
            (0..self.release.work.steps.len()).try_for_each(|index| self.follow_step(index))?;
            self.await_unanswered_calls()?;
            self.leave_services();
            if self.release.place != Place::Alone {
                self.await_lingering_tasks()?;
            }
            if self.release.blocks_its_lock() {
                return self.wait(Wait::ResolveStep, self.now + LONGEST_WAIT);
            }
            self.release.place = Place::Outside;
            self.release.queues.clear();
        }
        if self.release.waiters.is_owed_answer() {
            let since = self.release.waiters.unreached_since().unwrap_or(self.now);
            return self.poll(Wait::Callers, since);
        }
        self.release.trouble = None;
        Continue(())
    }

    fn time_out(&mut self) -> Flow {
        let what = match &self.release.place {
            Place::Behind(holder, queue) => {
                format!("time ran out while release {holder} held {queue}")
            }
            Place::Holder | Place::Beside | Place::Alone | Place::Outside => {
                "the release's time ran out".to_owned()
            }
        };
        self.fail(Failure::new(Code::TimedOut, what))
    }

    /// Ends the release if nobody waits for it any more. This comes before anything starts, with
    /// the heartbeats and reads that would show a waiter to have gone.
    fn check_wanted(&mut self) -> Flow {
        self.notify()?;
        if !self.release.waiters.deployments().is_empty() {
            self.make(Call::ReadGates)?;
        }
        let may_wait = |arn: &_| {
            self.observed.gates.get(arn).is_none_or(|gate| *gate == DeploymentStatus::UnderWay)
        };
        self.release.waiters.retain_deployments(may_wait);
        if !self.release.waiters.is_wanted() {
            return self.fail(Failure::new(
                Code::Cancelled,
                "whatever asked for the release has stopped waiting",
            ));
        }
        Continue(())
    }

    /// If only deployments wait for the release, holds a launch back until ECS shows that one of
    /// them still does.
    fn confirm_gate(&mut self) -> Flow {
        if self.release.waiters.is_surely_wanted(&self.observed.gates) {
            return Continue(());
        }
        self.poll(Wait::Hook, self.release.accepted_at)
    }

    fn notify(&self) -> Flow {
        let up_to_date = self.observed.notified == Some(!self.release.is_in_progress());
        if up_to_date || !self.release.waiters.is_owed_answer() {
            return Continue(());
        }
        Break(Next::Call(Call::Notify))
    }

    /// Has `call` made, unless this reconcile has made it.
    fn make(&self, call: Call) -> Flow {
        if self.observed.made.contains(&call) { Continue(()) } else { Break(Next::Call(call)) }
    }

    fn fail<T>(&mut self, failure: Failure) -> Flow<T> {
        self.end(Some(failure))
    }

    fn end<T>(&mut self, failure: Option<Failure>) -> Flow<T> {
        self.release.end(failure, self.now);
        Break(Next::Again)
    }

    /// When the calls that are failing began to.
    fn troubled_since(&self) -> Timestamp {
        self.release.trouble.as_ref().map_or(self.now, |trouble| trouble.since)
    }

    fn poll<T>(&mut self, why: Wait, since: Timestamp) -> Flow<T> {
        self.wait(why, poll_at(since, self.now))
    }

    /// Ends the reconcile, and notes the fault that held it up, if one did.
    fn wait<T>(&mut self, why: Wait, until: Timestamp) -> Flow<T> {
        let known = self.release.trouble.take();
        if let Some(fault) = &self.observed.fault {
            let known = known.filter(|known| known.fault.kind == fault.kind);
            let since = known.map_or(self.now, |known| known.since);
            self.release.trouble = Some(Trouble { fault: fault.clone(), since });
            let denied =
                fault.kind == FaultKind::Denied && elapsed(since, self.now) >= DENIAL_GRACE;
            if denied && self.release.is_in_progress() {
                return self.fail(Failure::new(Code::AccessDenied, fault.to_string()));
            }
        }
        let limits = self
            .release
            .waiters
            .deadlines()
            .chain([self.release.deadline, self.now + LONGEST_WAIT]);
        let until = limits.filter(|at| *at > self.now).fold(until, Timestamp::min);
        Break(Next::Wait(why, until))
    }
}
