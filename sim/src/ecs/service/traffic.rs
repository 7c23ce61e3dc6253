//! Where the load balancer sends the requests of a service that shifts traffic.
//!
//! ECS rolls a deployment back if two target groups have traffic when it starts. Users report that
//! the listener then stays split until somebody edits it.
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/troubleshooting-blue-green.html>

use super::{Deployment, Service};
use crate::ids::Id;
use crate::{Sim, World};

#[derive(Clone, Default)]
pub(super) struct Traffic {
    /// Each deployment whose target group gets any, by id, and its percentage.
    shares: Vec<(String, f64)>,
    /// ECS no longer controls the listener.
    is_stuck: bool,
}

impl Service {
    pub(super) fn share_of(&self, deployment: &Deployment) -> f64 {
        let shares = self.traffic.shares.iter().filter(|(id, _)| *id == deployment.id);
        shares.fold(0.0, |sum, (_, percent)| sum + percent)
    }
}

impl Sim {
    /// The percentage of a service's requests that each `family:revision` gets, the newest first.
    pub fn traffic(&self, cluster: &str, service: &str) -> Vec<(String, f64)> {
        let world = self.world();
        let id = world.service_id(Some(cluster), service).unwrap_or_else(|it| panic!("{it}"));
        let service = &world.services[&id];
        let share = |it: &Deployment| (it.revision.definition.name(), service.share_of(it));
        service.deployments().map(share).filter(|(_, percent)| *percent > 0.0).collect()
    }

    /// Each time that a deployment began while one that shifts traffic was under way.
    pub fn overlaps(&self) -> Vec<String> {
        self.world().overlaps.clone()
    }

    /// Each time that requests were found to go to a target group with no tasks.
    pub fn outages(&self) -> Vec<String> {
        self.world().outages.clone()
    }
}

impl World {
    /// Gives the primary deployment `percent`, and the last good one the rest.
    pub(super) fn shift_traffic(&mut self, id: Id, percent: f64) {
        let service = self.service_mut(id);
        if !service.traffic.is_stuck {
            let blue = service.outgoing.iter().find(|it| it.proven).filter(|_| percent < 100.0);
            let blue = blue.map(|it| (it.id.clone(), 100.0 - percent));
            let green = (percent > 0.0).then(|| (service.primary.id.clone(), percent));
            service.traffic.shares = green.into_iter().chain(blue).collect();
        }
    }

    /// For a deployment that is about to begin. Says whether ECS will give it up at once.
    pub(super) fn reconcile_traffic(&mut self, id: Id) -> bool {
        let service = &self.services[&id];
        if service.open_record().is_some_and(|record| record.configuration.shifts_traffic()) {
            self.overlaps.push(format!("{} at {}", service.name.service, self.clock.now));
        }
        let is_harmed = self.options.overlaps_split_traffic && service.traffic.shares.len() > 1;
        self.service_mut(id).traffic.is_stuck |= is_harmed;
        is_harmed
    }

    pub(super) fn note_outage(&mut self, id: Id) {
        let service = &self.services[&id];
        let is_empty = |deployment: &String| {
            self.wanted_tasks(id, |task| task.plan.started_by.as_ref() == Some(deployment))
                .is_empty()
        };
        let is_served = service.configuration.shifts_traffic() && service.desired_count > 0;
        let lost = service.traffic.shares.iter().find(|(it, _)| is_served && is_empty(it));
        if let Some((_, percent)) = lost {
            let (name, now) = (&service.name.service, self.clock.now);
            self.outages.push(format!("{percent}% of the requests to {name} at {now}"));
        }
    }
}
