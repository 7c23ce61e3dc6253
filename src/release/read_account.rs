//! Reading what a spec names, and what a plan for it needs to know besides.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;

use super::queue::Queues;
use super::record::QueueId;
use super::resolve::{Account, Restarter};
use super::spec::{Base, ReleaseSpec};
use super::store;
use super::timeline::{Reader, Timelines};
use crate::context::Context;
use crate::model::{
    ClusterArn, Definition, DefinitionArn, Error, Fault, FaultKind, Observed, Service, ServiceArn,
    family_in, has_digest,
};

/// One page of a family's revisions.
const REVISIONS_LISTED: usize = 100;

/// What releases must know of daemons.
pub trait DaemonServices: Sync {
    /// The daemon that tries each revision of `service` on a canary first, if one does.
    fn canary_for(
        &self,
        cx: &Context,
        cluster: &ClusterArn,
        service: &ServiceArn,
    ) -> impl Future<Output = Observed<String>> + Send;
}

impl Restarter {
    pub async fn read<'a>(
        cx: &'a Context,
        cluster: &ClusterArn,
        names: BTreeSet<String>,
    ) -> Result<(Self, Reader<'a>), Error> {
        let (account, reader) =
            Account::read(cx, cluster, &ReleaseSpec::naming(&names), None).await?;
        let has_a_tag = |service: &&Service| {
            let live = account.live(service).and_then(|arn| account.definitions.get(arn.as_str()));
            live.is_some_and(|it| it.containers.iter().any(|it| !has_digest(&it.image)))
        };
        let mut tasks = BTreeMap::new();
        for name in account.services.iter().filter(has_a_tag).map(|it| it.arn.name()) {
            tasks.insert(name.to_owned(), cx.ecs.sample_tasks(cluster, name).await?);
        }
        Ok((Self { names, account, tasks }, reader))
    }
}

impl Account {
    /// `gated` is the service whose deployment hook asks for the release. The reader can store what
    /// has been learned of the timelines.
    pub async fn read<'a>(
        cx: &'a Context,
        cluster: &ClusterArn,
        spec: &ReleaseSpec,
        gated: Option<&ServiceArn>,
    ) -> Result<(Self, Reader<'a>), Error> {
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
        let mut services = services?;
        services.sort_by(|a, b| a.arn.cmp(&b.arn));
        services.dedup_by(|a, b| a.arn == b.arn);

        let given = spec.given().iter().map(|document| {
            let family = document.family();
            (family.to_owned(), Definition::given(cluster.family(family), document.clone()))
        });
        let mut account = Self {
            cluster: cluster.clone(),
            now: cx.now(),
            providers,
            services,
            definitions: BTreeMap::new(),
            given: given.collect(),
            timelines: Timelines::default(),
            ours: BTreeSet::new(),
            owners_revisions: BTreeMap::new(),
            canaries: BTreeMap::new(),
            hooks: BTreeMap::new(),
            processors: BTreeMap::new(),
            relay_image: cx.config.relay_image.clone(),
            step_log_group: cx.config.step_log_group.clone(),
            task_roles: cx.config.task_roles.clone(),
        };
        account.read_hooks(&cx.config.stack);
        account.read_processors(cx).await?;
        let mut reader = Reader::new(cx, cluster);
        reader.read_services(&account.services).await?;
        account.timelines = reader.timelines.clone();
        account.read_what_is_named(cx, spec, &mut reader).await?;
        account.timelines = reader.timelines.clone();
        // The steps may run from the first, even if it is left out.
        let needed = spec
            .services
            .iter()
            .enumerate()
            .filter(|(index, it)| *index == 0 || spec.releases(&it.name));
        for (_, service) in needed.filter(|(_, it)| it.task_definition.is_none()) {
            account.read_owners_revision(cx, spec, &service.name, &mut reader).await?;
        }
        let ours = account.definitions.values().filter(|definition| reader.is_ours(definition));
        account.ours = ours.map(|definition| definition.arn.clone()).collect();
        account.timelines = reader.timelines.clone();
        Ok((account, reader))
    }

    /// For a request: the daemons that try the revisions of these services.
    pub async fn read_canaries(
        &mut self,
        cx: &Context,
        daemons: &impl DaemonServices,
    ) -> Result<(), Fault> {
        for service in self.services.iter().filter(|it| it.is_daemon) {
            let daemon = daemons.canary_for(cx, &self.cluster, &service.arn).await?;
            self.canaries.extend(daemon.map(|daemon| (service.arn.clone(), daemon)));
        }
        Ok(())
    }

    /// For a request: somebody's revision needs no `Base` if a release that is queued already is to
    /// give it to the service. Should that one fail, this one is refused when its turn comes.
    pub async fn allow_for_queued(
        &mut self,
        cx: &Context,
        spec: &ReleaseSpec,
    ) -> Result<(), Fault> {
        if spec.base.is_some() || spec.supersede {
            return Ok(());
        }
        for (service, theirs) in self.owners_revisions.clone() {
            let id = QueueId::service(&self.cluster, service.name());
            let queues = Queues::load(cx, [&id]).await?;
            let entries = queues.get(&id).into_iter().flat_map(|queue| &queue.entries);
            let ahead = entries.filter(|entry| !entry.is_to_end());
            let ahead = try_join_all(ahead.map(|it| store::load(&cx.table, &it.release))).await?;
            let ahead = ahead.iter().flatten().map(|it| &it.value).filter(|it| it.is_in_progress());
            let mut targets = ahead.flat_map(|release| &release.work.changes.services);
            if targets
                .any(|it| it.arn == service && it.wanted.settings_from.as_ref() == Some(&theirs))
            {
                self.owners_revisions.remove(&service);
            }
        }
        Ok(())
    }

    /// A hook whose details are not a valid spec runs no step, so there is none to replace.
    fn read_hooks(&mut self, stack: &str) {
        for service in &self.services {
            let specs = service.hooks_of(stack).filter_map(|hook| {
                let details = serde_json::from_str(hook.details.expose()).ok()?;
                Some(
                    ReleaseSpec::of_hook(details, &self.cluster, service.definition.as_ref()?)
                        .ok()?
                        .0,
                )
            });
            self.hooks.insert(service.arn.clone(), specs.collect());
        }
    }

    /// <https://docs.aws.amazon.com/AmazonECS/latest/APIReference/API_RuntimePlatformOverride.html>
    async fn read_processors(&mut self, cx: &Context) -> Result<(), Fault> {
        for service in self.services.iter().filter(|it| it.is_express) {
            for arn in &service.revisions {
                let revision = cx
                    .ecs
                    .service_revision(arn)
                    .await?
                    .filter(|it| Some(&it.definition) == service.running_definition());
                self.processors
                    .extend(revision.and_then(|it| Some((service.arn.clone(), it.processor?))));
            }
        }
        Ok(())
    }

    async fn read_what_is_named(
        &mut self,
        cx: &Context,
        spec: &ReleaseSpec,
        reader: &mut Reader<'_>,
    ) -> Result<(), Fault> {
        let mut references: BTreeSet<String> =
            spec.clone().references_mut().map(std::mem::take).collect();
        references.retain(|reference| self.given_for(reference).is_none());
        references.extend(self.given.keys().chain(spec.families()).cloned());
        let deployed = spec.services.iter().filter_map(|it| self.service(&it.name));
        let run_on = spec.code_service().and_then(|name| self.service(name));
        let live: Vec<_> = (deployed.filter_map(|it| Some((it.clone(), self.live(it)?.clone()))))
            .chain(run_on.and_then(|it| Some((it.clone(), it.running_definition()?.clone()))))
            .collect();
        references.extend(live.iter().map(|(_, arn)| arn.to_string()));

        // A family's latest revision is usually the one that is named, and is then read only once.
        let families: BTreeSet<_> = references.iter().map(|it| family_in(it).to_owned()).collect();
        self.read_definitions(cx, families.clone()).await?;
        self.read_definitions(cx, references).await?;
        reader.read_families(families.iter().filter_map(|it| self.definitions.get(it))).await?;
        let live =
            live.iter().filter_map(|(it, arn)| Some((it, self.definitions.get(arn.as_str())?)));
        reader.note_live(live).await;
        Ok(())
    }

    async fn read_definitions(
        &mut self,
        cx: &Context,
        references: BTreeSet<String>,
    ) -> Result<(), Fault> {
        let read = references.into_iter().map(|reference| async {
            let is_meant = |known: &&Definition| {
                known.arn.as_str() == reference || known.arn.name() == reference
            };
            let known = self.definitions.get(&reference);
            let found = match known.or_else(|| self.definitions.values().find(is_meant)) {
                Some(known) => Some(known.clone()),
                None => cx.ecs.definition(&reference).await?,
            };
            Ok::<_, Fault>(found.map(|definition| (reference, definition)))
        });
        let found = try_join_all(read).await?;
        self.definitions.extend(found.into_iter().flatten());
        Ok(())
    }

    /// For a service that gets an image, and no task definition from the spec.
    async fn read_owners_revision(
        &mut self,
        cx: &Context,
        spec: &ReleaseSpec,
        name: &str,
        reader: &mut Reader<'_>,
    ) -> Result<(), Fault> {
        let Some(service) = self.service(name).cloned() else { return Ok(()) };
        let live = self.live(&service).and_then(|arn| self.definitions.get(arn.as_str()));
        let Some(live) = live.map(|it| it.arn.clone()).filter(|it| spec.builds_on(it.family()))
        else {
            return Ok(());
        };
        let (family, origin) = (live.family(), self.timelines.settings_of(&live).clone());
        let wants_latest = spec.base == Some(Base::Latest);
        // Revisions are numbered with no gaps, so a list could show only those that no release
        // is known to have registered.
        let may_hide_one = |latest: &DefinitionArn| {
            let timeline = reader.timelines.family(family);
            let newer =
                origin.revision().filter(|_| origin.family() == family).zip(latest.revision());
            newer.is_none_or(|(origin, latest)| {
                let revision = |number| self.cluster.family(&format!("{family}:{number}"));
                let mut numbers = (origin + 1..=latest).rev().take(REVISIONS_LISTED);
                numbers.any(|number| timeline.registration_of(&revision(number)).is_none())
            })
        };
        let revisions = match self.definitions.get(family) {
            Some(latest) if wants_latest && !reader.is_ours(latest) => vec![latest.arn.clone()],
            Some(latest) if wants_latest || (spec.base.is_none() && may_hide_one(&latest.arn)) => {
                cx.ecs.active_revisions(family, REVISIONS_LISTED).await?
            }
            Some(_) | None => return Ok(()),
        };
        if wants_latest {
            self.read_definitions(cx, [origin.to_string()].into()).await?;
        }
        let is_newer = |arn: &DefinitionArn| {
            arn.family() != origin.family() || arn.revision() > origin.revision()
        };
        let candidates =
            revisions.into_iter().chain([origin.clone()]).filter(|it| wants_latest || is_newer(it));
        for arn in candidates {
            if reader.timelines.family(family).registration_of(&arn).is_some() {
                continue;
            }
            self.read_definitions(cx, [arn.to_string()].into()).await?;
            let Some(found) = self.definitions.get(arn.as_str()) else { continue };
            if reader.is_ours(found) {
                // So that it need never be read again.
                reader.note_revision(found, false);
            } else if found.active
                && (wants_latest
                    || (self.has_other_settings(cx, &arn, [&live, &origin]).await?
                        && !self.is_another_services(cx, &service, &arn).await?))
            {
                self.owners_revisions.insert(service.arn, arn);
                break;
            }
        }
        Ok(())
    }

    /// Whether `revision` differs from each of `others` in more than its images. What a service runs
    /// and what that was copied from both count, since `SetEnvironment` makes those two differ.
    async fn has_other_settings(
        &mut self,
        cx: &Context,
        revision: &DefinitionArn,
        others: [&DefinitionArn; 2],
    ) -> Result<bool, Fault> {
        for other in others {
            self.read_definitions(cx, [other.to_string()].into()).await?;
            let settings = |arn: &DefinitionArn| {
                self.definitions.get(arn.as_str()).map(|it| it.document.settings())
            };
            if settings(other) == settings(revision) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether another service runs `revision`, or a copy of it that gatepost made.
    async fn is_another_services(
        &self,
        cx: &Context,
        service: &Service,
        revision: &DefinitionArn,
    ) -> Result<bool, Fault> {
        let copies = self.timelines.family(revision.family()).changes();
        let copies = copies.filter(|entry| entry.state.settings_from == *revision);
        let mut takers = copies.filter_map(|entry| entry.mark()).flat_map(|mark| &mark.services);
        if takers.any(|name| name != service.arn.name()) {
            return Ok(true);
        }
        for cluster in &cx.config.clusters {
            let all = match cx.ecs.all_services(cluster).await {
                Err(fault) if fault.kind == FaultKind::NotFound => continue,
                all => all?,
            };
            let runs_it = |other: &Service| {
                other
                    .definition
                    .as_ref()
                    .is_some_and(|it| self.timelines.settings_of(it) == revision)
            };
            if all.iter().any(|other| other.arn != service.arn && runs_it(other)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
