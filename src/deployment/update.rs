//! One service's calls to UpdateService.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Aim;
use crate::model::{Deployment, Fault, InFlight, Sending, Service};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Update {
    /// The last that was recorded.
    pub last: Option<Sending>,
    /// Whether that has had no answer, and so may yet arrive.
    pub unanswered: bool,
    /// One was given up too soon for reads to prove that it never arrived.
    pub in_doubt: bool,
}

/// What a read shows of a call that had no answer.
pub enum Trace<'a> {
    Made(&'a Deployment),
    /// It is too soon to tell.
    Awaited,
    /// It may be sent again, unless the service has had a deployment since: `overtaken_by`.
    Lost {
        overtaken_by: Option<&'a Deployment>,
    },
}

impl Update {
    pub fn in_flight(&self) -> Option<InFlight> {
        Some(self.last.filter(|_| self.unanswered)?.flight)
    }

    /// Whether an earlier call could still land after one that was sent now.
    pub fn must_wait(&self, now: Timestamp) -> bool {
        self.in_flight().is_some_and(|flight| flight.may_arrive(now))
    }

    /// Records a call by the invocation that ends at `deadline`.
    pub fn record(&mut self, now: Timestamp, deadline: Timestamp) -> Sending {
        let send = Sending::new(self.last.map_or(1, |last| last.serial + 1), now, deadline);
        (self.last, self.unanswered) = (Some(send), true);
        send
    }

    /// Says whether `answer` settles the last call.
    pub fn record_answer(
        &mut self,
        send: Sending,
        answer: &Result<Service, Fault>,
        now: Timestamp,
    ) -> bool {
        if self.last != Some(send) {
            return false;
        }
        match InFlight::after(answer.as_ref(), now) {
            Some(flight) => self.last = Some(Sending { flight: flight.min(send.flight), ..send }),
            None => self.unanswered = false,
        }
        !self.unanswered
    }

    /// Looks for the last call in a read. `before` has the deployments that it did not make.
    ///
    /// `is_patient` is for a call that must not be repeated on a guess, as a forced one would deploy
    /// twice. It is taken to be lost only when no read can lag so far.
    pub fn trace<'a>(
        &mut self,
        aim: Aim,
        before: &[String],
        service: &'a Service,
        now: Timestamp,
        is_patient: bool,
    ) -> Trace<'a> {
        let Some(send) = self.last else { return Trace::Awaited };
        let is_new = |it: &&Deployment| !before.contains(&it.id) && !send.follows(it.created_at);
        // ECS's rollback of a forced deployment is new too, and has the same revision. It is later.
        let may_be_ours = |it: &&Deployment| {
            (aim.is_wanted)(&it.definition)
                && (!aim.keeps_revision || it.created_at <= send.flight.arrives_by())
        };
        let new = service.deployments.iter().filter(is_new);
        if let Some(ours) = new.filter(may_be_ours).min_by_key(|it| it.created_at) {
            return Trace::Made(ours);
        }
        let is_shown = now >= send.flight.shows_by();
        if send.flight.may_arrive(now) || (is_patient && !is_shown) {
            return Trace::Awaited;
        }
        self.unanswered = false;
        self.in_doubt |= !is_shown;
        Trace::Lost { overtaken_by: service.primary().filter(is_new) }
    }
}
