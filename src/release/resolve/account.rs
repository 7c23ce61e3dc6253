//! Reading what a spec names, and what a plan for it needs to know besides.

use std::collections::{BTreeMap, BTreeSet};

use super::record::Release;
use super::spec::ReleaseSpec;
use super::storage;
use crate::context::Context;
use crate::model::{
    ClusterArn, Definition, DefinitionArn, Edits, Error, FaultKind, PastDeployment, Service,
    ServiceArn, digest,
};

/// Far enough back to notice that a service returns to an old image, in one page of ECS's history.
const DEPLOYMENTS_READ: i32 = 20;

/// What the account has of a spec's services and task definitions.
#[derive(Debug)]
pub struct Account {
    pub cluster: ClusterArn,
    /// The cluster's capacity providers, if the spec names any.
    pub providers: Vec<String>,
    pub services: Vec<Service>,
    /// By the name or ARN that was asked for. Each family's latest revision is under its name.
    pub definitions: BTreeMap<String, Definition>,
    /// The spec's `Definitions`, by family.
    pub given: BTreeMap<String, Definition>,
    /// For each of the spec's `Services`, the last release to deploy it.
    pub last_releases: BTreeMap<ServiceArn, Release>,
    /// For each of the spec's `Services`, the deployments that succeeded.
    pub history: BTreeMap<ServiceArn, Vec<PastDeployment>>,
    pub relay_image: Option<String>,
    pub step_log_group: Option<String>,
    pub task_roles: Vec<String>,
}

impl Account {
    /// `gated` is the service whose deployment hook asks for the release.
    pub async fn read(
        cx: &Context,
        cluster: &ClusterArn,
        spec: &ReleaseSpec,
        gated: Option<&ServiceArn>,
    ) -> Result<Self, Error> {
        let others = spec.launch_like.as_deref().into_iter().chain(gated.map(ServiceArn::as_str));
        let names: BTreeSet<&str> =
            spec.services.iter().map(|service| service.name.as_str()).chain(others).collect();
        let services = cx.ecs.services(cluster, &Vec::from_iter(names.clone())).await;
        // A service that can be read shows that the cluster exists. So the cluster itself is read
        // only if there is no such service, or if its capacity providers are needed.
        let must_ask = names.is_empty()
            || !spec.capacity_provider_strategy.is_empty()
            || services.as_ref().is_err_and(|fault| fault.kind == FaultKind::NotFound);
        let providers = if must_ask { cx.ecs.require_cluster(cluster).await? } else { Vec::new() };
        let given = spec.given().iter().map(|document| {
            let family = document.family();
            (family.to_owned(), Definition::given(cluster.family(family), document.clone()))
        });
        let mut account = Self {
            cluster: cluster.clone(),
            providers,
            services: services?,
            definitions: BTreeMap::new(),
            given: given.collect(),
            last_releases: BTreeMap::new(),
            history: BTreeMap::new(),
            relay_image: cx.config.relay_image.clone(),
            step_log_group: cx.config.step_log_group.clone(),
            task_roles: cx.config.task_roles.clone(),
        };

        let mut references: BTreeSet<String> =
            spec.clone().references_mut().map(std::mem::take).collect();
        references.retain(|reference| account.given_for(reference).is_none());
        references.extend(account.given.keys().chain(spec.families()).cloned());
        for service in &spec.services {
            let Some(service) = account.service(&service.name) else { continue };
            references.extend(service.definition.as_ref().map(ToString::to_string));
            account.read_past(cx, service.arn.clone()).await?;
        }
        if let Some(service) = spec.code_service().and_then(|name| account.service(name)) {
            references.extend(service.running_definition().map(ToString::to_string));
            account.read_past(cx, service.arn.clone()).await?;
        }
        account.read_definitions(cx, references).await?;
        let families = account.definitions.values().map(|found| found.arn.family().to_owned());
        account.read_definitions(cx, families.collect()).await?;
        Ok(account)
    }

    async fn read_definitions(
        &mut self,
        cx: &Context,
        references: BTreeSet<String>,
    ) -> Result<(), Error> {
        for reference in references {
            let is_meant = |known: &&Definition| {
                known.arn.as_str() == reference || known.arn.name() == reference
            };
            let known = self.definitions.get(&reference);
            let found = match known.or_else(|| self.definitions.values().find(is_meant)) {
                Some(known) => Some(known.clone()),
                None => cx.ecs.definition(&reference).await?,
            };
            self.definitions.extend(found.map(|definition| (reference, definition)));
        }
        Ok(())
    }

    async fn read_past(&mut self, cx: &Context, service: ServiceArn) -> Result<(), Error> {
        let last = storage::last_to_deploy(cx, &service).await?;
        self.last_releases.extend(last.map(|release| (service.clone(), release)));
        // Everything that uses this history also works without it, so a failed read must not hold
        // up the release.
        match cx.ecs.past_deployments(&self.cluster, &service, DEPLOYMENTS_READ).await {
            Ok(history) => drop(self.history.insert(service, history)),
            Err(fault) => tracing::warn!(%fault, "a service's history was not read"),
        }
        Ok(())
    }

    pub fn service(&self, name: &str) -> Option<&Service> {
        self.services
            .iter()
            .find(|service| service.arn.as_str() == name || service.arn.name() == name)
    }

    /// The one of the spec's `Definitions` that stands in for `reference`.
    pub fn given_for(&self, reference: &str) -> Option<&Definition> {
        self.given.get(DefinitionArn::from(reference).family())
    }

    /// The latest ACTIVE revision in the family of `definition`.
    pub fn latest(&self, definition: &Definition) -> Option<&Definition> {
        self.definitions.get(definition.arn.family()).filter(|latest| latest.active)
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

    /// Requests that share one of these are the same release.
    pub fn fingerprints(&self, spec: &ReleaseSpec) -> Vec<String> {
        let mut pinned = self.pin(spec);
        let mut fingerprints = vec![digest(&pinned)];
        // Once a release with `Image` has registered its new revision, a bare family means that
        // revision, and a repeat would have another digest. The definition with the image put in is
        // the same before and after, so that gives a second fingerprint.
        let edits = Edits::of_images(spec.all_images());
        if !edits.is_empty() {
            for reference in pinned.references_mut() {
                let source = self.definitions.values().find(|it| it.arn.as_str() == reference);
                if let Some(source) =
                    source.filter(|source| !source.takers_of(&edits.images).is_empty())
                {
                    *reference = digest(edits.applied_to(&source.document).normalized().json());
                }
            }
            fingerprints.push(digest(&pinned));
            fingerprints.dedup();
        }
        fingerprints
    }
}
