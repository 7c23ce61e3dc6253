//! What the account has of a spec's services and task definitions.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::model::{
    ClusterArn, ContainerImages, Definition, DefinitionArn, Service, ServiceArn, family_in,
};
use crate::release::spec::ReleaseSpec;
use crate::release::timeline::Timelines;

#[derive(Debug)]
pub struct Account {
    pub cluster: ClusterArn,
    pub now: Timestamp,
    /// The cluster's capacity providers, if the spec names any.
    pub providers: Vec<String>,
    pub services: Vec<Service>,
    /// By the name or ARN that was asked for. Each family's latest revision is under its name.
    pub definitions: BTreeMap<String, Definition>,
    /// The spec's `Definitions`, by family.
    pub given: BTreeMap<String, Definition>,
    pub timelines: Timelines,
    /// Those of `definitions` that gatepost registered.
    pub ours: BTreeSet<DefinitionArn>,
    /// By service, a revision that somebody else registered. With `Base: Latest` it is their newest.
    /// With no `Base`, it is one whose settings the service has yet to get.
    pub owners_revisions: BTreeMap<ServiceArn, DefinitionArn>,
    /// By service, the daemon that tries its revisions on a canary.
    pub canaries: BTreeMap<ServiceArn, String>,
    /// By service, what each of gatepost's hooks on it asks for.
    pub hooks: BTreeMap<ServiceArn, Vec<ReleaseSpec>>,
    /// By service, the processor that Express Mode has chosen in place of its definition's.
    pub processors: BTreeMap<ServiceArn, String>,
    pub relay_image: Option<String>,
    pub step_log_group: Option<String>,
    pub task_roles: Vec<String>,
}

impl Account {
    pub fn service(&self, name: &str) -> Option<&Service> {
        self.services
            .iter()
            .find(|service| service.arn.as_str() == name || service.arn.name() == name)
    }

    /// The revision that `service` is on. Its timeline knows of updates that a read may not show.
    pub fn live<'a>(&'a self, service: &'a Service) -> Option<&'a DefinitionArn> {
        let current = self.timelines.service(service.arn.name()).established();
        current.map(|entry| &entry.state.definition).or(service.definition.as_ref())
    }

    /// The one of the spec's `Definitions` that stands in for `reference`.
    pub fn given_for(&self, reference: &str) -> Option<&Definition> {
        self.given.get(family_in(reference))
    }

    /// The latest ACTIVE revision in the family of `definition`.
    pub fn latest(&self, definition: &Definition) -> Option<&Definition> {
        self.definitions.get(definition.arn.family()).filter(|latest| latest.active)
    }

    /// The images that `definition` names, with no digest but those in their names.
    pub fn images_of(&self, definition: &Definition) -> ContainerImages {
        self.timelines.images_of(definition, self.ours.contains(&definition.arn))
    }

    /// `spec` in the one spelling that equal requests share, with each family fixed to a revision.
    pub fn pin(&self, spec: &ReleaseSpec) -> ReleaseSpec {
        let mut spec = ReleaseSpec { cluster: self.cluster.to_string(), ..spec.clone() };
        for reference in spec.references_mut() {
            if let Some(definition) = self.given_for(reference).or(self.definitions.get(reference))
            {
                *reference = definition.arn.to_string();
            }
        }
        let names = spec.services.iter_mut().map(|service| &mut service.name);
        for name in names.chain(&mut spec.launch_like) {
            if let Some(service) = self.service(name) {
                *name = service.arn.to_string();
            }
        }
        spec
    }
}
