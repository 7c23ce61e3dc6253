//! Taking a request to put or delete a daemon.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::record::{Daemon, Phase, Revision};
use super::spec::DaemonSpec;
use super::status::Status;
use crate::context::Context;
use crate::model::{ClusterArn, Definition, Error, Overrides, digest, listed, quoted};
use crate::ports::{Stored, Wake, Write};
use crate::reply::{Audience, Caller};
use crate::spec::Problems;

const MAX_DAEMONS: usize = 20;
/// ECS's default for a container with no `stopTimeout`.
const DEFAULT_STOP_TIMEOUT: u32 = 30;
const REQUEST_RETENTION: Duration = Duration::from_hours(90 * 24);

pub struct Request {
    pub spec: DaemonSpec,
    pub request_id: Option<String>,
    pub caller: Option<Caller>,
}

/// What a `RequestId` was used for.
#[derive(Serialize, Deserialize)]
struct RequestNote {
    spec_digest: String,
    generation: u64,
}

pub async fn put(cx: &Context, request: &Request) -> Result<Status, Error> {
    let cluster = cx.config.cluster(&request.spec.cluster)?;
    let ledger = Ledger { table: &cx.table, cluster: &cluster };
    let revision = survey(cx, &cluster, &request.spec).await?;
    let daemon = cx.table.transact(|| record(cx, ledger, request, &revision)).await?;
    announce(cx, ledger, &daemon).await
}

/// What `put` would do, with nothing recorded.
pub async fn dry_run(cx: &Context, request: &Request) -> Result<Status, Error> {
    let cluster = cx.config.cluster(&request.spec.cluster)?;
    let ledger = Ledger { table: &cx.table, cluster: &cluster };
    let revision = survey(cx, &cluster, &request.spec).await?;
    let before = cx.table.value::<Daemon>(ledger.daemon_key(&request.spec.name)).await?;
    let (_, daemon) = record(cx, ledger, request, &revision).await?;
    let wanted = revision.definition.name();
    let summary = match &before {
        None => format!("would start {wanted} on every host"),
        Some(before) if before.generation == daemon.generation => "would change nothing".into(),
        Some(before) if before.goal().id == revision.id => {
            "would change its settings, and replace no task".into()
        }
        Some(before) => {
            format!("would roll its hosts from {} to {wanted}", before.goal().definition.name())
        }
    };
    Ok(Status::of(&daemon, &ledger.all_hosts().await?, cx.now()).foreseen(summary))
}

/// `None` if there is no such daemon.
pub async fn delete(
    cx: &Context,
    cluster: &ClusterArn,
    name: &str,
    keep_tasks: bool,
    caller: Option<&Caller>,
) -> Result<Option<Status>, Error> {
    let ledger = Ledger { table: &cx.table, cluster };
    let decide = || async {
        let mut roster = ledger.roster().await?;
        let daemons = ledger.daemons().await?;
        let found = daemons.iter().find(|daemon| daemon.value.name == name);
        let Some(mut stored) = found.cloned() else {
            return Ok((Vec::new(), None));
        };
        let daemon = &mut stored.value;
        if !daemon.is_leaving() {
            roster.value.generation += 1;
            daemon.audience.turn_over(daemon.verdict());
            (daemon.generation, daemon.phase) =
                (roster.value.generation, Phase::Deleting { keep_tasks });
        }
        if let Some(caller) = caller {
            caller.join(&mut daemon.audience.callers)?;
        }
        Ok::<_, Error>((vec![roster.put(), stored.put()], Some(stored.value)))
    };
    match cx.table.transact(decide).await? {
        Some(daemon) => announce(cx, ledger, &daemon).await.map(Some),
        None => Ok(None),
    }
}

async fn announce(cx: &Context, ledger: Ledger<'_>, daemon: &Daemon) -> Result<Status, Error> {
    if daemon.verdict().is_none() {
        cx.wake_now(&Wake::Sweep { cluster: ledger.cluster.clone(), slice: None }).await;
    }
    if !daemon.audience.is_empty() {
        cx.wake_now(&Wake::Review(ledger.cluster.clone())).await;
    }
    Ok(Status::of(daemon, &ledger.all_hosts().await?, cx.now()))
}

async fn survey(cx: &Context, cluster: &ClusterArn, spec: &DaemonSpec) -> Result<Revision, Error> {
    cx.ecs.require_cluster(cluster).await?;
    let missing = || {
        Error::not_found(format!(
            "TaskDefinition: there is no task definition {}",
            spec.task_definition
        ))
    };
    let definition = cx.ecs.definition(&spec.task_definition).await?.ok_or_else(missing)?;
    Ok(resolve(spec, &definition)?)
}

fn resolve(spec: &DaemonSpec, definition: &Definition) -> Result<Revision, Problems> {
    let mut problems = Problems::default();
    let name = definition.arn.name();
    if !definition.active {
        problems.add("TaskDefinition", format!("{name} is INACTIVE, so ECS will not run it"));
    }
    if !definition.constraints.is_empty() {
        problems.add(
            "TaskDefinition",
            format!("{name} has placement constraints, which this version does not support"),
        );
    }
    match (definition.awsvpc, &spec.network_configuration) {
        (true, None) => {
            problems.add("NetworkConfiguration", format!("is required, since {name} uses awsvpc"))
        }
        (false, Some(_)) => problems.add(
            "NetworkConfiguration",
            format!("cannot be used, since {name} does not use awsvpc"),
        ),
        _ => {}
    }
    let overridden = spec.container.is_some()
        || spec.command.is_some()
        || spec.environment.iter().next().is_some();
    let container = overridden.then(|| definition.main_container(spec.container.as_deref()));
    let overrides =
        container.and_then(|container| problems.note("Container", container)).map(|container| {
            Overrides {
                container: container.name.clone(),
                command: spec.command.clone().map(|command| command.0),
                environment: spec.environment.clone(),
                cpu: None,
                memory: None,
            }
        });
    if let Some(overrides) = &overrides {
        problems.note("Environment", overrides.check_size());
    }
    let stop_timeouts =
        definition.containers.iter().map(|c| c.stop_timeout.unwrap_or(DEFAULT_STOP_TIMEOUT));
    let revision = Revision {
        id: String::new(),
        definition: definition.arn.clone(),
        overrides,
        network: spec.network_configuration.clone(),
        tags: spec.tags.clone(),
        health_check: definition.has_health_check(),
        stop_timeout: stop_timeouts.max().unwrap_or(DEFAULT_STOP_TIMEOUT),
    };
    problems.or(revision.identified())
}

async fn record(
    cx: &Context,
    ledger: Ledger<'_>,
    request: &Request,
    revision: &Revision,
) -> Result<(Vec<Write>, Daemon), Error> {
    let spec = &request.spec;
    let mut roster = ledger.roster().await?;
    let (own, others): (Vec<_>, Vec<_>) =
        ledger.daemons().await?.into_iter().partition(|daemon| daemon.value.name == spec.name);
    let own = own.into_iter().next();
    let note_key = request.request_id.as_ref().map(|id| ledger.key(format!("request#{id}")));
    let note = match &note_key {
        Some(key) => cx.table.value::<RequestNote>(key.clone()).await?,
        None => None,
    };
    let before = own.as_ref().map(|stored| &stored.value);
    let mut daemon = if let Some(note) = &note {
        if note.spec_digest != digest(spec) {
            let id = quoted(request.request_id.as_deref().unwrap_or_default());
            return Err(Error::invalid(format!("RequestId: {id} was used with another spec")));
        }
        before
            .filter(|daemon| daemon.generation == note.generation)
            .cloned()
            .ok_or_else(Audience::superseded)?
    } else {
        let daemon = revise(before, spec, revision, roster.value.generation + 1);
        check_among(&daemon, &others)?;
        daemon
    };
    if let Some(caller) = &request.caller {
        caller.join(&mut daemon.audience.callers)?;
    }
    roster.value.generation = roster.value.generation.max(daemon.generation);
    let mut stored =
        own.unwrap_or_else(|| Stored::new(ledger.daemon_key(&spec.name), daemon.clone()));
    stored.value = daemon;
    let mut writes = vec![roster.put(), stored.put()];
    if let (Some(key), None) = (note_key, note) {
        let note = RequestNote { spec_digest: digest(spec), generation: stored.value.generation };
        writes.push(Stored::new(key, note).put().expiring(cx.now() + REQUEST_RETENTION));
    }
    Ok((writes, stored.value))
}

/// The daemon once `spec` is put. A repeat changes nothing, unless the last try failed.
fn revise(
    before: Option<&Daemon>,
    spec: &DaemonSpec,
    wanted: &Revision,
    generation: u64,
) -> Daemon {
    let pace = spec.pace();
    let good = before
        .filter(|before| before.phase != Phase::Deleted)
        .and_then(|before| before.good.clone());
    let untried = good.as_ref().is_some_and(|good| good.id != wanted.id);
    let mut daemon = Daemon {
        name: spec.name.clone(),
        generation,
        required: spec.required.unwrap_or(true),
        needs: spec.needs.iter().cloned().collect(),
        pace,
        wanted: wanted.clone(),
        good,
        phase: Phase::Rolling { canaries: if untried { pace.canary } else { 0 } },
        turns: BTreeSet::new(),
        audience: Audience::default(),
    };
    let Some(before) = before else { return daemon };
    let settings = |daemon: &Daemon| {
        (daemon.required, daemon.needs.clone(), daemon.pace, daemon.wanted.id.clone())
    };
    if settings(before) == settings(&daemon)
        && matches!(before.phase, Phase::Rolling { .. } | Phase::Done)
    {
        return before.clone();
    }
    // Hosts that the last rollout took down still count against `MaxUnavailable`.
    (daemon.turns, daemon.audience) = (before.turns.clone(), before.audience.clone());
    daemon.audience.turn_over(before.verdict());
    daemon
}

/// The rules that hold across a cluster's daemons.
fn check_among(daemon: &Daemon, others: &[Stored<Daemon>]) -> Result<(), Problems> {
    let mut problems = Problems::default();
    if others.len() >= MAX_DAEMONS {
        problems.add(
            "Name",
            format!("the cluster has {MAX_DAEMONS} daemons already, which is the limit"),
        );
    }
    let others: Vec<&Daemon> =
        others.iter().map(|other| &other.value).filter(|other| !other.is_leaving()).collect();
    // The others have no cycle among them, so any cycle passes through this daemon.
    let mut paths: Vec<Vec<&str>> =
        daemon.needs.iter().map(|need| vec![daemon.name.as_str(), need]).collect();
    let mut reached = BTreeSet::new();
    while let Some(path) = paths.pop() {
        let last = path[path.len() - 1];
        if last == daemon.name {
            problems.add("Needs", format!("makes a cycle: {}", path.join(" needs ")));
        } else if let Some(other) = others.iter().find(|other| other.name == last) {
            if reached.insert(last) {
                paths.extend(other.needs.iter().map(|need| [&path[..], &[need.as_str()]].concat()));
            }
        } else if path.len() == 2 {
            let known = if others.is_empty() {
                "none".into()
            } else {
                listed(others.iter().map(|other| &other.name))
            };
            problems.add_missing(
                "Needs",
                format!("there is no daemon {last}, so put it first; the cluster has {known}"),
            );
        }
    }
    problems.or(())
}
