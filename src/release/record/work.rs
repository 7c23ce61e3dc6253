//! What a release is to do, as it is stored: the tasks that it runs, and the changes that it makes.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Phase, Planned, Registration, Step, Target};
use crate::model::{DefinitionArn, InFlight, Placement, Tags};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    /// What its status calls `TaskDefinition`.
    pub definition: Planned,
    /// Where the steps' tasks run, and their tags.
    pub placement: Placement,
    pub tags: Tags,
    /// In the order of their phases.
    pub steps: Vec<Step>,
    /// The tags of the steps' code that reach a service with no digest.
    pub loose_tags: BTreeSet<String>,
    pub changes: Changes,
    pub warnings: Vec<String>,
    /// Whether the steps borrow from a service that has Service Connect, which they cannot have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_service_connect: bool,
}

/// What a release does to services and families. Their timelines are written from this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    /// Its place in the timelines: after all that they held when it was worked out.
    pub at: Timestamp,
    pub services: Vec<Target>,
    pub families: Vec<Registration>,
    /// Set if the changes are a rollback's.
    pub undoing: Option<Undoing>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Undoing {
    /// What it returns to. Entries from then on are undone.
    pub moment: Timestamp,
    /// A clause for each thing that it covers and cannot put back.
    pub stranded: Vec<String>,
    /// A registration by a release that it undoes, which must not land after its own.
    pub not_before: Option<InFlight>,
}

impl Work {
    /// The work of a rollback.
    pub fn of(changes: Changes, definition: Planned, warnings: Vec<String>) -> Self {
        Self {
            definition,
            placement: Placement::default(),
            tags: Tags::default(),
            steps: Vec::new(),
            loose_tags: BTreeSet::new(),
            changes,
            warnings,
            lacks_service_connect: false,
        }
    }

    pub fn steps_in(&self, phase: Phase) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.phase == phase)
    }

    /// Replaces `planned`, wherever the work names it, with the revision that it has got.
    pub fn adopt(&mut self, planned: &Planned, revision: &DefinitionArn) {
        let Changes { services, families, .. } = &mut self.changes;
        let steps = self.steps.iter_mut().map(|step| &mut step.definition);
        let services = services.iter_mut().map(|target| &mut target.wanted.definition);
        let families = families.iter_mut().map(|it| &mut it.wanted.definition);
        for named in steps.chain(services).chain(families).chain([&mut self.definition]) {
            if named == planned && !planned.is_registered() {
                *named = Planned::Registered(revision.clone());
            }
        }
    }
}

impl Changes {
    /// Whether anything has, or may have, been asked of ECS.
    pub fn have_begun(&self) -> bool {
        self.services.iter().any(|target| target.is_touched() || target.update.last.is_some())
            || self.families.iter().any(|registration| registration.at.is_some())
    }

    pub fn service_names(&self) -> BTreeSet<String> {
        self.services.iter().map(|target| target.arn.name().to_owned()).collect()
    }

    /// Those that it registers a revision in, and those that its services get.
    pub fn family_names(&self) -> BTreeSet<String> {
        let deployed = self.services.iter().map(|target| target.definition().family());
        self.families.iter().map(Registration::family).chain(deployed).map(str::to_owned).collect()
    }

    pub fn publications(&self) -> impl Iterator<Item = &Registration> {
        self.families.iter().filter(|registration| registration.is_publication())
    }
}
