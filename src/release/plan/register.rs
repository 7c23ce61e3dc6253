//! Giving families their revisions.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use jiff::Timestamp;

use super::{Call, Flow, Next, Planner, Registering, Wait};
use crate::model::{Error, InFlight, clip, elapsed};
use crate::release::record::{Planned, Registration, RegistrationState, Setback};

/// ECS saves up only 20 seconds' worth of registrations. If releases that wait for one all slept
/// for longer than that, some of the account's allowance would go unused.
/// <https://docs.aws.amazon.com/AmazonECS/latest/APIReference/request-throttling.html>
const LONGEST_WAIT_TO_REGISTER: Duration = Duration::from_secs(20);

impl Planner<'_> {
    /// Continues only once each family that `is_meant` has its revision.
    pub(super) fn register(&mut self, is_meant: fn(&Registration) -> bool) -> Flow {
        let families = self.release.work.changes.families.iter().enumerate();
        let due = families.filter(|(_, it)| is_meant(it) && it.is_unfinished());
        let due: Vec<_> = due.map(|(index, _)| index).collect();
        if due.is_empty() {
            return Continue(());
        }
        self.end_if_superseded()?;
        let was_tried =
            |call: &Call| matches!(call, Call::Register(tried) if tried.contains(&due[0]));
        if self.observed.made.iter().any(was_tried) {
            return self.wait_to_retry(due.len());
        }
        // An earlier call may be on its way, and must not land after a later release's.
        let sending =
            due.iter().filter_map(|index| self.release.work.changes.families[*index].in_flight());
        if let Some(until) =
            sending.max().map(InFlight::arrives_by).filter(|until| self.now < *until)
        {
            return self.wait(Wait::Unanswered, until);
        }
        let changes = &mut self.release.work.changes;
        for index in &due {
            let registration = &mut changes.families[*index];
            registration.at.get_or_insert(self.now.max(changes.at));
            registration.state = RegistrationState::Sending(InFlight::until(self.deadline));
        }
        Break(Next::Call(Call::Register(due)))
    }

    /// For a call that moves the release past this stage if it succeeds. So if it has been made
    /// already it failed, and is tried again later.
    pub(super) fn retry(&mut self, call: Call) -> Flow {
        self.end_if_superseded()?;
        self.make(call)?;
        self.wait_to_retry(1)
    }

    /// For as long as ECS takes to allow so many `registrations`, or as the trouble has lasted.
    fn wait_to_retry(&mut self, registrations: usize) -> Flow {
        let pause =
            elapsed(self.troubled_since(), self.now).max(Duration::from_secs(registrations as u64));
        self.wait(Wait::Aws, self.now + pause.min(LONGEST_WAIT_TO_REGISTER))
    }

    pub(super) fn record_registrations(&mut self, at: Timestamp, results: &[(usize, Registering)]) {
        // The release may have turned to rolling back since, and have other families now.
        for (index, result) in
            results.iter().filter(|_| self.release.work.changes.at == at).collect::<Vec<_>>()
        {
            let work = &mut self.release.work;
            let registration = &mut work.changes.families[*index];
            match result {
                _ if !registration.is_unfinished() => {}
                Registering::Unanswered => {}
                Registering::Postponed => registration.state = RegistrationState::Due,
                Registering::Done(done, instead) => {
                    let planned = registration.wanted.definition.clone();
                    registration.state = RegistrationState::Done(done.clone());
                    if let Some(instead) = instead {
                        registration.wanted = instead.clone();
                    }
                    registration.wanted.definition = Planned::Registered(done.revision.clone());
                    if instead.is_none() {
                        work.adopt(&planned, &done.revision);
                    }
                }
                Registering::Refused(error) => self.record_refusal(*index, error),
            }
        }
    }

    fn record_refusal(&mut self, index: usize, error: &Error) {
        let is_going_back = self.release.is_going_back();
        let changes = &mut self.release.work.changes;
        let registration = &mut changes.families[index];
        registration.state = RegistrationState::Failed(clip(&error.message, 1000));
        if is_going_back {
            let planned = &registration.wanted.definition;
            let waiting = changes.services.iter_mut().filter(|it| it.wanted.definition == *planned);
            for target in waiting.filter(|_| !planned.is_registered()) {
                let reason = format!("cannot go back to {}: {error}", planned.arn().name());
                target.fail(Setback::Failed, &reason);
            }
        } else if registration.is_publication() {
            let what = format!("{} could not be published", registration.family());
            self.give_up(&what, error);
        } else {
            self.give_up("the new revisions could not be registered", error);
        }
    }
}
