//! Lambda, which may pause or kill an invocation at any call, and always ends it at its deadline.

use std::sync::Arc;

use gatepost::app::Function;
use gatepost::model::Error;
use gatepost::ports::{Clock, Ports};
use jiff::SignedDuration;
use serde_json::Value;

use super::dice::{chance, pick, seconds};
use super::ports::SkewedClock;
use super::weather::Mishap;
use super::{MOST_SKEW, Stack, wire};
use crate::support::tripwire::{Sandbox, Tripwire};
use crate::support::{Moment, SECRET, Trip, secs};

/// An execution environment, with its own clients and clock.
pub struct Environment {
    sandbox: Sandbox,
    tripwire: Arc<Tripwire>,
    clock: Arc<SkewedClock>,
}

impl Stack {
    /// A killed invocation gives `Unavailable`, as its caller would see a function error.
    pub async fn invoke(&self, function: Function, payload: &Value) -> Result<Value, Error> {
        let idle = self.idle.borrow_mut().pop_front();
        let environment = idle.unwrap_or_else(|| self.cold_start());
        let Environment { sandbox, tripwire, clock } = &environment;
        let trip = self.trip();
        tripwire.arm(trip.map(|(_, trip)| trip));

        let limit = secs(if function == Function::Api { 900 } else { 60 });
        let (began, deadline, payload) = (self.sim.now(), clock.now() + limit, payload.to_string());
        let mut result = Err(Error::unavailable("the invocation was killed"));
        let invocation =
            async { result = sandbox.app.invoke(function, &payload, deadline.into()).await };
        tokio::select! {
            biased;
            () = tokio::time::sleep(limit) => {}
            () = sandbox.supervise(invocation) => {}
        }

        if let Some((mishap, _)) = trip.filter(|_| !tripwire.is_armed()) {
            self.weather.tally.count(mishap.name());
        }
        if function == Function::Controller {
            self.invocations.borrow_mut().push(began..self.sim.now());
        }
        self.idle.borrow_mut().push_back(environment);
        assert!(!format!("{result:?}").contains(SECRET), "an answer has a secret: {result:?}");
        result
    }

    fn cold_start(&self) -> Environment {
        let most = i64::try_from(MOST_SKEW.as_millis()).unwrap();
        let skew =
            if self.weather.strikes(Mishap::ClockSkew) { fastrand::i64(-most..=most) } else { 0 };
        let clock = Arc::new(SkewedClock(self.sim.clone(), SignedDuration::from_millis(skew)));
        let ports = Ports {
            store: self.ports.clone(),
            queue: self.ports.clone(),
            replies: self.ports.clone(),
            clock: clock.clone(),
        };
        let (tripwire, wire) = (Arc::default(), wire::flaky(&self.sim, &self.weather));
        Environment { sandbox: Sandbox::over(&self.local, ports, wire, &tripwire), tripwire, clock }
    }

    /// Most trips wait for a call that the invocation never makes, so they are counted afterwards.
    fn trip(&self) -> Option<(Mishap, Trip)> {
        let mishap =
            [Mishap::Kill, Mishap::Pause].into_iter().find(|m| self.weather.threatens(*m, 2))?;
        let (operation, skip) = match fastrand::u32(..10) {
            0..4 => (Some(pick(&wire::CHANGES[..3])), 0),
            4 => (Some(pick(&wire::CHANGES)), 0),
            5 => (Some("Reply"), 0),
            6 => (Some("Commit"), fastrand::usize(..3)),
            _ => (None, fastrand::usize(..25)),
        };
        let moment = pick(&[Moment::Before, Moment::After]);
        let pause = if chance(50) { seconds(0..=12) } else { seconds(12..=65) };
        let freeze = (mishap == Mishap::Pause).then_some(pause);
        Some((mishap, Trip { operation, skip, moment, freeze }))
    }
}
