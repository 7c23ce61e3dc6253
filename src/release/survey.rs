//! Reading what a spec names.

use std::collections::BTreeMap;

use super::spec::ReleaseSpec;
use crate::context::Context;
use crate::model::{ClusterArn, Definition, Error, FaultKind, Service};

/// What the account has of a spec's services and task definitions.
#[derive(Debug, Default)]
pub struct Survey {
    pub services: Vec<Service>,
    /// By the name or ARN that was asked for.
    pub definitions: BTreeMap<String, Definition>,
    pub relay_image: Option<String>,
}

impl Survey {
    pub async fn take(
        cx: &Context,
        cluster: &ClusterArn,
        spec: &ReleaseSpec,
    ) -> Result<Self, Error> {
        let mut names: Vec<&str> =
            spec.services.iter().map(|service| service.name.as_str()).collect();
        names.extend(spec.launch_like.as_deref().filter(|name| !names.contains(name)));
        let services = cx.ecs.services(cluster, &names).await;
        // Reading a service proves the cluster. Without one, or to name the cluster, ask outright.
        if names.is_empty() || services.as_ref().is_err_and(|f| f.kind == FaultKind::NotFound) {
            cx.ecs.require_cluster(cluster).await?;
        }
        let mut survey = Self {
            services: services?,
            definitions: BTreeMap::new(),
            relay_image: cx.config.relay_image.clone(),
        };

        let mut references: Vec<String> =
            spec.clone().definitions_mut().map(std::mem::take).collect();
        if spec.image.is_some() {
            let current = survey.services.iter().filter_map(|service| service.definition.as_ref());
            references.extend(current.map(ToString::to_string));
        }
        references.sort();
        references.dedup();
        for reference in references {
            if let Some(definition) = cx.ecs.definition(&reference).await? {
                survey.definitions.insert(reference, definition);
            }
        }
        Ok(survey)
    }

    pub fn service(&self, name: &str) -> Option<&Service> {
        self.services
            .iter()
            .find(|service| service.arn.as_str() == name || service.arn.name() == name)
    }

    /// `spec` in the one spelling that equal requests share, with each family fixed to a revision.
    pub fn pin(&self, cluster: &ClusterArn, spec: &ReleaseSpec) -> ReleaseSpec {
        let mut spec = ReleaseSpec { cluster: cluster.to_string(), ..spec.clone() };
        for reference in spec.definitions_mut() {
            if let Some(definition) = self.definitions.get(reference) {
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
