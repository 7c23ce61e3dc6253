//! What a grant covers because its services have it, as far as that has been read.

use std::collections::{BTreeMap, BTreeSet};

use super::powers::{Power, ordinary_powers, powers_of};
use crate::model::{Definition, DefinitionArn, Placement, Service};
use crate::spec::Input;

#[derive(Default)]
pub struct Holdings {
    /// The stack's own.
    pub account: String,
    pub placements: Vec<Placement>,
    /// The revisions that the services run, or are being moved to.
    pub revisions: BTreeSet<DefinitionArn>,
    /// Those of `revisions` whose roles and powers are known.
    pub read: BTreeSet<DefinitionArn>,
    pub roles: BTreeSet<String>,
    /// Those that the services remember, or are hooked to.
    pub locks: BTreeSet<String>,
    /// By family: those of what the services run, and of its latest revision.
    pub powers: BTreeMap<String, BTreeSet<Power>>,
    pub file_systems: BTreeSet<Power>,
    /// The families whose latest revision is known.
    pub families: BTreeSet<String>,
}

impl Holdings {
    /// `stack` is the name of gatepost's own.
    pub fn add_service(&mut self, service: &Service, stack: &str) {
        let deployed = service.deployments.iter().map(|it| &it.definition);
        self.revisions.extend(service.definition.iter().chain(deployed).cloned());
        self.roles.extend(service.placement.volume.iter().map(|it| it.ebs.role_arn.clone()));
        // Under an external controller, only its task sets say where it runs.
        self.placements
            .extend((service.controller != "EXTERNAL").then(|| service.placement.clone()));
        let hooks = service.hooks_of(stack);
        let details =
            hooks.filter_map(|it| serde_json::from_str::<Input>(it.details.expose()).ok());
        self.locks.extend(details.filter_map(|it| Some(it.get("Lock")?.text()?.to_owned())));
    }

    /// It adds nothing unless one of the services runs it.
    pub fn add_revision(&mut self, definition: &Definition) {
        if self.revisions.contains(&definition.arn) && self.read.insert(definition.arn.clone()) {
            let roles = definition.task_role.iter().chain(&definition.execution_role);
            self.roles.extend(roles.cloned());
            let powers = powers_of(&definition.document);
            self.file_systems.extend(powers.iter().filter(|it| it.is_file_system).cloned());
            self.powers.entry(definition.arn.family().to_owned()).or_default().extend(powers);
        }
    }

    /// `latest` is the family's latest ACTIVE revision, if it has one.
    pub fn add_family(&mut self, family: &str, latest: Option<&Definition>) {
        let is_run = self.revisions.iter().any(|it| it.family() == family);
        let powers = match latest {
            Some(latest) => powers_of(&latest.document),
            None if is_run => BTreeSet::new(),
            None => ordinary_powers(),
        };
        self.powers.entry(family.to_owned()).or_default().extend(powers);
        self.families.insert(family.to_owned());
    }
}
