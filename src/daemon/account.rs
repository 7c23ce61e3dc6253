//! Checking a daemon's spec against the account.

use std::collections::BTreeSet;

use super::confine;
use super::filter::Filter;
use super::image::{self, Sender};
use super::record::{Backing, Daemon, Expected, Phase, RestartRequests, Revision, Unready};
use super::service::{canary, daemon_service, host_constraints};
use super::spec::{DaemonSpec, check_not_circular};
use crate::context::Context;
use crate::grant::Guard;
use crate::inspect::Asked;
use crate::model::{
    ClusterArn, Definition, Edits, Error, Fault, FaultKind, InstanceId, Service, listed,
};
use crate::resource::Ownership;
use crate::spec::Problems;

/// ECS's limit on a cluster query expression.
const MAX_QUERY: usize = 2000;
/// The bytes that are added to a filter to ask about a single instance.
const ONE_INSTANCE: usize = 47;

pub struct Resolved {
    /// The daemon as it would be stored if there were none of its name yet.
    pub daemon: Daemon,
    /// The revision that its service is on, if it has a service.
    pub current: Option<Revision>,
    /// Whether the cluster has hosts, and its filter leaves out all of them.
    pub matches_no_host: bool,
}

pub async fn resolve(
    cx: &Context,
    cluster: &ClusterArn,
    spec: &DaemonSpec,
    sender: &Sender,
) -> Result<Asked<Resolved>, Error> {
    let mut guard = Guard::new(cx);
    guard.require(&confine::named_in(spec)).await?;
    let providers = cx.ecs.require_cluster(cluster).await?;
    let service = match &spec.service {
        Some(name) => Some(daemon_service(cx, cluster, name).await?),
        None => None,
    };
    // The hosts of a service are those that it has now, whatever it may be moved to.
    let (key, reference) = match &service {
        Some(service) => ("Service", service.definition.as_ref().map(ToString::to_string)),
        None => ("TaskDefinition", spec.task_definition.clone()),
    };
    let definition = read_definition(cx, key, &reference.unwrap_or_default()).await?;

    let mut problems = Problems::default();
    let mut constraints = definition.constraints.clone();
    constraints.extend(service.iter().flat_map(|service| host_constraints(&spec.name, service)));
    for why in constraints.iter().filter_map(|it| check_not_circular(it).err()) {
        problems.add(key, format!("has a constraint that {why}"));
    }
    let filter = Filter::all_of(spec.r#where.iter().chain(&constraints));
    let tried = match &filter {
        Some(filter) => try_filter(cx, cluster, filter).await?,
        None => Ok(false),
    };
    if let Err(why) = &tried {
        add_filter_problem(&mut problems, spec, key, &constraints, why);
    }
    let current = service.as_ref().map(|_| Revision::plain(&definition));
    let named = match spec.task_definition.as_ref().filter(|_| service.is_some()) {
        Some(reference) => read_definition(cx, "TaskDefinition", reference).await?,
        None => definition,
    };
    let images = match image::pinned_images(cx, spec, &named, sender).await {
        Asked::Answer(images) => images?,
        Asked::Inspect(images) => return Ok(Asked::Inspect(images)),
    };
    let revisions = if let Some((service, current)) = service.as_ref().zip(current.clone()) {
        resolve_for_service(spec, service, current, &named)
    } else {
        if spec.allow_managed_scaling != Some(true) {
            problems.note(key, check_scaling(&cx.ecs.scaling_providers(providers).await?));
        }
        match image::revision(cx, spec, &named.edited(&Edits::of_images(images.clone())), sender)
            .await
        {
            Asked::Answer(it) => it.map(|wanted| Revisions { wanted, good: None, canary: None }),
            Asked::Inspect(images) => return Ok(Asked::Inspect(images)),
        }
    };
    let (Revisions { wanted, good, canary }, ()) = Problems::both(revisions, problems.or(()))?;
    let (wanted, canary) = (wanted.with_images(&images), canary.map(|it| it.with_images(&images)));
    let unready = |limit| Unready { limit, hosts: BTreeSet::new(), is_full: false };
    let daemon = Daemon {
        name: spec.name.clone(),
        filter,
        service: service.map(|it| Backing::new(it.arn.clone(), canary, Expected::from(&it))),
        r#where: spec.r#where.clone(),
        required: spec.required.unwrap_or(true),
        needs: spec.needs.iter().cloned().collect(),
        pace: spec.pace(),
        wanted,
        good,
        phase: Phase::Rolling { canaries: 0 },
        retries: 0,
        turns: BTreeSet::new(),
        make_room: spec.make_room.unwrap_or(false),
        room_turns: BTreeSet::new(),
        has_full_hosts: false,
        unready: spec.unready_limit().map(unready),
        restarts: RestartRequests::default(),
        failure: None,
        ownership: Ownership::default(),
        announced: None,
    };
    confine::admit(&mut guard, cx, &daemon, &named).await?;
    Ok(Asked::Answer(Resolved { daemon, current, matches_no_host: tried == Ok(true) }))
}

/// Reports a refused filter under the key that it came from. `key` is the one with the
/// `constraints`.
fn add_filter_problem(
    problems: &mut Problems,
    spec: &DaemonSpec,
    key: &str,
    constraints: &[String],
    why: &str,
) {
    if spec.r#where.is_none() {
        problems.add(key, format!("has constraints that make no valid host filter: {why}"));
    } else if constraints.is_empty() {
        problems.add("Where", why);
    } else {
        problems.add("Where", format!("cannot be joined with the constraints of its {key}: {why}"));
    }
}

struct Revisions {
    wanted: Revision,
    good: Option<Revision>,
    canary: Option<Revision>,
}

/// `current` is what the service is on.
fn resolve_for_service(
    spec: &DaemonSpec,
    service: &Service,
    current: Revision,
    wanted: &Definition,
) -> Result<Revisions, Problems> {
    if spec.task_definition.is_none() {
        return Ok(Revisions { wanted: current, good: None, canary: None });
    }
    let mut problems = Problems::default();
    for why in wanted.constraints.iter().filter_map(|it| check_not_circular(it).err()) {
        problems.add("TaskDefinition", format!("has a constraint that {why}"));
    }
    let (canary, ()) = Problems::both(canary(&spec.name, service, wanted), problems.or(()))?;
    Ok(Revisions { wanted: Revision::plain(wanted), good: Some(current), canary: Some(canary) })
}

async fn read_definition(cx: &Context, key: &str, reference: &str) -> Result<Definition, Error> {
    let missing = || Error::not_found(format!("{key}: there is no task definition {reference}"));
    cx.ecs.definition(reference).await?.ok_or_else(missing)
}

/// Only ECS knows its query language, so it is asked about each text that a reconcile will send.
/// Says whether the filter leaves out every host of a cluster that has some.
async fn try_filter(
    cx: &Context,
    cluster: &ClusterArn,
    filter: &Filter,
) -> Result<Result<bool, String>, Fault> {
    let size = filter.operand(false).len() + ONE_INSTANCE;
    if size > MAX_QUERY {
        return Ok(Err(format!(
            "it makes a query of {size} bytes, and ECS's limit is {MAX_QUERY}"
        )));
    }
    let nobody = InstanceId::parse("i-00000000000000000").expect("it has the form of an id");
    let tried = async {
        let mut has_hosts = Vec::new();
        for fits in [true, false] {
            let page = cx.ecs.host_page(cluster, Some(&filter.query(fits)), None).await?;
            has_hosts.push(!page.items.is_empty() || page.next.is_some());
            cx.ecs.hosts_on(cluster, &[&nobody], Some(&filter.operand(fits))).await?;
        }
        Ok::<_, Fault>(has_hosts == [false, true])
    };
    match tried.await {
        Err(fault) if fault.kind == FaultKind::Rejected => {
            Ok(Err(format!("ECS refuses it: {}", fault.detail)))
        }
        tried => tried.map(Ok),
    }
}

fn check_scaling(providers: &[String]) -> Result<(), String> {
    if providers.is_empty() {
        return Ok(());
    }
    Err(format!(
        "the cluster has managed scaling ({}), which counts gatepost's tasks as work and would never \
         scale in; run a DAEMON service and name it in Service, or set AllowManagedScaling",
        listed(providers)
    ))
}
