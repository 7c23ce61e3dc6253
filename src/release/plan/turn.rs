//! A release and its queues: getting its turn, being told to end, and leaving.

use std::ops::ControlFlow::{Break, Continue};

use jiff::Timestamp;

use super::{Call, Flow, LONGEST_WAIT, Next, Planner, Wait};
use crate::model::{Code, InFlight};
use crate::release::queue::{Entry, Queue, place_in};
use crate::release::record::{Failure, Kind, Phase, Place, QueueId, Registration, Restarted, Step};

impl<'a> Planner<'a> {
    pub(super) fn take_turn(&mut self) -> Flow {
        if matches!(self.release.place, Place::Behind(..)) {
            self.end_if_frozen_out()?;
            self.end_if_superseded()?;
            if self.release.kind == Kind::Restart {
                self.make(Call::GoAhead)?;
            }
            self.release.place = place_in(&self.observed.queues, &self.release);
        }
        match self.release.place {
            // Nothing wakes it when the release ahead comes to its `After` steps.
            Place::Behind(..) if self.release.kind == Kind::Restart => {
                self.poll(Wait::Turn, self.release.accepted_at)
            }
            Place::Behind(..) => self.wait(Wait::Turn, self.now + LONGEST_WAIT),
            Place::Holder | Place::Beside | Place::Alone | Place::Outside => Continue(()),
        }
    }

    /// Before a release changes or checks its services: waits for any restart that has gone ahead.
    pub(super) fn await_restarts(&mut self) -> Flow {
        let services = &self.release.work.changes.services;
        if services.iter().all(|target| target.restart != Some(Restarted::Unread)) {
            return Continue(());
        }
        self.end_if_superseded()?;
        if place_in(&self.observed.queues, &self.release) != Place::Holder {
            return self.wait(Wait::Restart, self.now + LONGEST_WAIT);
        }
        self.make(Call::CatchUp)?;
        let Some(changes) = &self.observed.caught_up else { return self.poll(Wait::Aws, self.now) };
        self.release.work.changes = changes.clone();
        Break(Next::Again)
    }

    fn own_entries(&self) -> Vec<(&'a QueueId, &'a Queue, &'a Entry)> {
        let queues = self.observed.queues.iter();
        queues
            .filter_map(|(id, queue)| Some((id, queue, queue.entry_of(&self.release.id)?)))
            .collect()
    }

    fn end_if_frozen_out(&mut self) -> Flow {
        let Some((id, queue, _)) = self.own_entries().into_iter().find(|it| it.2.is_frozen_out)
        else {
            return Continue(());
        };
        let what = queue.freezes.last().map(|freeze| freeze.describe(id));
        self.fail(Failure::new(Code::Frozen, what.unwrap_or(format!("{id} was frozen"))))
    }

    /// Whatever is going back is left to finish, or the newer release would start from a mixture.
    pub(super) fn end_if_superseded(&mut self) -> Flow {
        let entries = self.own_entries();
        let is_hurried = entries.iter().any(|(_, _, entry)| entry.is_hurried);
        let is_awaited =
            |step: &Step| step.is_under_way() && (step.phase == Phase::Before || !is_hurried);
        match entries.iter().find_map(|(_, _, entry)| entry.superseded_by.as_ref()) {
            Some(newer)
                if !self.release.is_going_back()
                    && !self.release.work.steps.iter().any(is_awaited) =>
            {
                self.fail(Failure::new(Code::Superseded, format!("release {newer} superseded it")))
            }
            Some(_) | None => Continue(()),
        }
    }

    /// Only a lock waits for an ended release's tasks.
    pub(super) fn leave_services(&mut self) {
        self.release.queues.retain(|queue| !matches!(queue, QueueId::Service { .. }));
    }

    /// For an ended release whose step may take long yet.
    pub(super) fn leave_services_unless_in_flight(&mut self) {
        let is_quiet = self.in_flight_until().is_none_or(|until| until <= self.now);
        if is_quiet && self.release.work.steps.iter().any(Step::is_under_way) {
            self.leave_services();
        }
    }

    /// Until when a change that has had no answer may reach ECS.
    pub(super) fn in_flight_until(&self) -> Option<Timestamp> {
        let updates = self.release.targets().filter_map(|it| it.update.in_flight());
        let registrations =
            self.release.work.changes.families.iter().filter_map(Registration::in_flight);
        updates.chain(registrations).max().map(InFlight::arrives_by)
    }
}
