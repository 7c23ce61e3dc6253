//! The answer to `ListServices`.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use futures_util::try_join;

use super::status::status;
use crate::api::{ListServices, LiveFamily, LiveService, LiveState, ReleaseKind, ServiceList};
use crate::context::Context;
use crate::grant::Thing;
use crate::model::{
    ClusterArn, ContainerImages, Error, Fault, PastDeployment, RolloutState, Service, name_in,
};
use crate::release::confine::Confinement;
use crate::release::record::Release;
use crate::release::store;
use crate::release::timeline::{Checks, Course, Entry, Reader, Subject, Timeline, Timelines};

const PAGE: usize = 100;

/// All but the freezes.
pub async fn list_services(
    cx: &Context,
    cluster: &ClusterArn,
    request: &ListServices,
) -> Result<ServiceList, Error> {
    let mut confinement = Confinement::new(cx);
    let things = request.services.iter().flatten().map(|it| Thing::Service(name_in(it).to_owned()));
    let things = things.chain(request.families.iter().flatten().cloned().map(Thing::Family));
    confinement.require(&things.collect::<Vec<_>>()).await?;
    let listed = match &request.services {
        Some(named) => named.clone(),
        None => cx.ecs.list_services(cluster).await?,
    };
    let is_shown = |name: &&str| cx.grant().is_none_or(|grant| grant.has_service(name));
    let all: BTreeSet<_> = listed.iter().map(|it| name_in(it)).filter(is_shown).collect();
    let rest = all.iter().copied().filter(|name| Some(*name) > request.next_token.as_deref());
    let mut names: Vec<_> = rest.take(PAGE + 1).collect();
    let next_token = (names.len() > PAGE).then(|| names[PAGE - 1].to_owned());
    names.truncate(PAGE);

    let ((services, revisions), mut open) =
        try_join!(read_services(cx, cluster, &names), store::open(cx))?;
    open.retain(|release| release.cluster == *cluster && release.is_in_progress());
    // Only after the services, or a release's own update could be taken for somebody else's.
    let mut reader = Reader::new(cx, cluster);
    reader.glance_at(names.iter().map(|name| Subject::Service((*name).to_owned()))).await?;
    reader.note_services(&services).await?;
    let timelines = reader.timelines;
    confinement.note(services.iter(), &timelines, [].into_iter(), [].into_iter());
    let live: Vec<_> =
        services.iter().map(|it| live_service(cx, it, &timelines, &revisions, &open)).collect();

    let is_first = request.next_token.is_none();
    let wanted: Option<BTreeSet<String>> =
        request.families.as_ref().map(|it| it.iter().filter(|_| is_first).cloned().collect());
    let mut shown = BTreeSet::new();
    for name in wanted.clone().unwrap_or_else(|| published_in(&timelines)) {
        if confinement.covers(&[Thing::Family(name.clone())]).await? {
            shown.insert(name);
        }
    }
    let families = families(cx, cluster, shown);
    let (mut live, families) = try_join!(try_join_all(live), families)?;
    live.sort_by(|a, b| a.live.name.cmp(&b.live.name));
    let open = confinement.keep_shown(open).await?;

    let asked = names.iter().copied().filter(|_| request.services.is_some());
    let missing = (asked.filter(|name| live.iter().all(|it| it.live.name != *name))).chain(
        wanted
            .iter()
            .flatten()
            .map(String::as_str)
            .filter(|name| families.iter().all(|it| it.name != *name)),
    );
    let is_meant = |release: &&Release| {
        let model = release.deploy().and_then(|deploy| deploy.launched_like.as_ref());
        let mut subjects = release.subjects().chain(model).peekable();
        request.services.is_none()
            || subjects.peek().is_none()
            || subjects.any(|it| all.contains(it.name()))
    };
    Ok(ServiceList {
        missing: missing.map(str::to_owned).collect(),
        releases: open.iter().filter(|_| is_first).filter(is_meant).map(status).collect(),
        services: live,
        families,
        freezes: Vec::new(),
        next_token,
    })
}

type Revisions = BTreeMap<String, PastDeployment>;

/// One call gives the images and digests of twenty services' revisions, where definitions take a
/// call each and have no digests.
async fn read_services(
    cx: &Context,
    cluster: &ClusterArn,
    names: &[&str],
) -> Result<(Vec<Service>, Revisions), Fault> {
    let services = cx.ecs.services(cluster, names).await?;
    let arns: Vec<_> = services.iter().flat_map(|it| &it.revisions).map(String::as_str).collect();
    let revisions = cx.ecs.revisions(&arns).await?;
    Ok((services, revisions))
}

async fn live_service(
    cx: &Context,
    service: &Service,
    timelines: &Timelines,
    revisions: &Revisions,
    open: &[Release],
) -> Result<LiveService, Fault> {
    let timeline = timelines.service(service.arn.name());
    let current = timeline.established();
    let definition = current.map(|it| &it.state.definition).or(service.definition.as_ref());
    let own = service.revisions.iter().filter_map(|arn| revisions.get(arn));
    let revision =
        own.filter(|it| Some(&it.definition) == definition).max_by_key(|it| it.created_at);

    let mut images = current.map(|it| it.state.images.clone()).unwrap_or_default();
    images.retain(|_, image| !image.name().is_empty());
    let mut named = revision.map(|it| it.images.clone()).unwrap_or_default();
    if let Some(arn) = definition.filter(|_| images.is_empty() && named.is_empty()) {
        named = cx.ecs.definition(arn.as_str()).await?.map(|it| it.images()).unwrap_or_default();
    }
    for (container, name) in named {
        images.entry(container).or_insert_with(|| timelines.image(&name, false));
    }
    if let Some(revision) = revision {
        note_digests(&mut images, revision, is_deployed_again(service, current));
    }
    let is_for_it = |release: &&Release| {
        release.kind() != ReleaseKind::Run && release.subjects().any(|it| *it == service.arn)
    };
    Ok(LiveService {
        live: timeline.live(service.arn.name(), definition, &images),
        state: state(service, current).into(),
        desired: service.desired,
        // Once a deployment is complete, the old tasks that have yet to stop are no news.
        running: (service.primary().filter(|it| it.rollout == RolloutState::Completed))
            .map_or(service.running, |it| it.running),
        last_deploy: timeline.last_deploy().and_then(Entry::release).cloned(),
        under_way: open.iter().find(is_for_it).map(|release| release.id.clone()),
    })
}

/// Whether ECS has looked the tags up again since the deployment that `current` knows.
fn is_deployed_again(service: &Service, current: Option<&Entry>) -> bool {
    let known = current.and_then(|entry| entry.deployment.as_ref());
    known.zip(service.primary()).is_some_and(|(known, primary)| {
        primary.id != known.deployment && primary.created_at > known.created_at
    })
}

fn note_digests(images: &mut ContainerImages, revision: &PastDeployment, is_newer: bool) {
    for (container, image) in images {
        match revision.digests.get(container) {
            Some(digest) if is_newer => image.correct(digest),
            digest => image.learn(digest),
        }
    }
}

fn state(service: &Service, current: Option<&Entry>) -> LiveState {
    let has_failed = |it: &Entry| it.course == Course::Failed || it.checks == Checks::Failed;
    match service.primary().map(|primary| &primary.rollout) {
        Some(RolloutState::Failed(_)) => LiveState::Failed,
        _ if current.is_some_and(has_failed) => LiveState::Failed,
        Some(RolloutState::InProgress) => LiveState::Deploying,
        Some(RolloutState::Completed) | None => LiveState::Steady,
    }
}

/// The families that the services' releases have published.
fn published_in(of_services: &Timelines) -> BTreeSet<String> {
    let marks = of_services.services().flat_map(Timeline::entries).filter_map(Entry::mark);
    marks.flat_map(|mark| &mark.published_families).cloned().collect()
}

async fn families(
    cx: &Context,
    cluster: &ClusterArn,
    names: BTreeSet<String>,
) -> Result<Vec<LiveFamily>, Fault> {
    let latest: Vec<_> = names.iter().map(|name| cx.ecs.active_revisions(name, 1)).collect();
    let latest = try_join_all(latest).await?;
    let mut reader = Reader::new(cx, cluster);
    reader.glance_at(names.iter().cloned().map(Subject::Family)).await?;
    let reader = &reader;
    let live = latest.into_iter().flatten().map(|arn| async move {
        let timeline = reader.timelines.family(arn.family());
        let images = if let Some(known) = timeline.entries().rfind(|it| it.is_on(&arn)) {
            known.state.images.clone()
        } else {
            let found = cx.ecs.definition(arn.as_str()).await?;
            found.map(|it| reader.images_of(&it)).unwrap_or_default()
        };
        Ok(timeline.live(arn.family(), Some(&arn), &images))
    });
    try_join_all(live.collect::<Vec<_>>()).await
}
