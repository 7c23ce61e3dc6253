//! Reading what a rollback needs to know.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;

use super::Scope;
use super::rules::{Ground, Undo};
use crate::context::Context;
use crate::inspect::{inspect, to_ask_about};
use crate::model::{ClusterArn, Definition, DefinitionArn, Fault, Inspections, Service};
use crate::release::timeline::{Reader, Subject};

pub struct Survey<'a> {
    cx: &'a Context,
    cluster: ClusterArn,
    pub reader: Reader<'a>,
    /// By name. One that is not active is `None`.
    services: BTreeMap<String, Option<Service>>,
    definitions: BTreeMap<DefinitionArn, Definition>,
}

impl<'a> Survey<'a> {
    pub fn new(cx: &'a Context, cluster: &ClusterArn) -> Self {
        let (reader, services, definitions) =
            (Reader::new(cx, cluster), BTreeMap::new(), BTreeMap::new());
        Self { cx, cluster: cluster.clone(), reader, services, definitions }
    }

    pub fn services(&self) -> impl Iterator<Item = &Service> {
        self.services.values().flatten()
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.values()
    }

    /// For a service that has been read.
    pub fn is_active(&self, service: &str) -> bool {
        self.services.get(service).is_some_and(Option::is_some)
    }

    /// Brings the timelines of these services up to date.
    pub async fn read_services(&mut self, names: &BTreeSet<String>) -> Result<(), Fault> {
        let new = names.iter().filter(|name| !self.services.contains_key(*name));
        let new: Vec<_> = new.map(String::as_str).collect();
        let found = self.cx.ecs.services(&self.cluster, &new).await?;
        self.reader.read_services(&found).await?;
        self.reader.load(new.iter().map(|name| Subject::Service((*name).to_owned()))).await?;
        self.read_definitions(found.iter().filter_map(|it| it.definition.clone()).collect())
            .await?;
        let live = found
            .iter()
            .filter_map(|it| Some((it, self.definitions.get(it.definition.as_ref()?)?)));
        self.reader.note_live(live).await;
        self.services.extend(new.into_iter().map(|name| (name.to_owned(), None)));
        self.services.extend(found.into_iter().map(|it| (it.arn.name().to_owned(), Some(it))));
        Ok(())
    }

    async fn read_definitions(&mut self, mut arns: BTreeSet<DefinitionArn>) -> Result<(), Fault> {
        arns.retain(|arn| !self.definitions.contains_key(arn) && arn.revision().is_some());
        let found =
            try_join_all(arns.iter().map(|arn| self.cx.ecs.definition(arn.as_str()))).await?;
        self.definitions.extend(found.into_iter().flatten().map(|it| (it.arn.clone(), it)));
        Ok(())
    }

    /// What it takes to put back all that `scope` covers. `reported` is what the request's sender has
    /// found out about images, if it can inspect any.
    pub async fn undo(
        &mut self,
        scope: &Scope,
        reported: Option<&Inspections>,
    ) -> Result<Undo, Fault> {
        self.read_services(&scope.services).await?;
        let latest =
            try_join_all(scope.families.iter().map(|it| self.cx.ecs.definition(it))).await?;
        let latest: Vec<_> = latest.into_iter().flatten().collect();
        self.reader.read_families(&latest).await?;
        self.definitions.extend(latest.iter().map(|it| (it.arn.clone(), it.clone())));
        let latest = self.latest_known(latest).await?;

        let mut inspections = Inspections::new();
        self.read_definitions(self.ground(scope, &latest, &inspections).definitions_needed())
            .await?;
        let needed = self.ground(scope, &latest, &inspections).images_needed();
        inspections = inspect(self.cx, needed, reported).await;
        let ground = self.ground(scope, &latest, &inspections);
        // A rollback is urgent, so it waits for no registry of a sidecar that stays as it is.
        let mut to_inspect = to_ask_about(&inspections, reported);
        to_inspect.retain(|name| ground.is_withdrawn_from(name));
        Ok(Undo { to_inspect, ..ground.undo(self.cx.now()) })
    }

    /// By family. A release may have registered a later revision since those were `read`.
    async fn latest_known(
        &mut self,
        read: Vec<Definition>,
    ) -> Result<BTreeMap<String, DefinitionArn>, Fault> {
        let mut latest = BTreeMap::new();
        for Definition { arn, .. } in read {
            let known = self.reader.timelines.family(arn.family()).established();
            let known = known.map(|entry| entry.state.definition.clone());
            let later = known.filter(|known| known.revision() > arn.revision());
            self.read_definitions(later.iter().cloned().collect()).await?;
            let later = later.filter(|it| self.definitions.get(it).is_some_and(|it| it.active));
            latest.insert(arn.family().to_owned(), later.unwrap_or(arn));
        }
        Ok(latest)
    }

    fn ground<'g>(
        &'g self,
        scope: &'g Scope,
        latest: &'g BTreeMap<String, DefinitionArn>,
        inspections: &'g Inspections,
    ) -> Ground<'g> {
        let named = self.definitions.iter().map(|(arn, it)| (arn, self.reader.images_of(it)));
        Ground {
            scope,
            timelines: &self.reader.timelines,
            services: &self.services,
            definitions: &self.definitions,
            named: named.collect(),
            latest,
            inspections,
            withdrawn: OnceCell::new(),
        }
    }
}
