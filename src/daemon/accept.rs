//! Taking a request to put or delete a daemon.

use super::account::{Resolved, resolve};
use super::image::Sender;
use super::needs::cycle_through;
use super::record::{Daemon, Phase, ServiceStage};
use super::revise::revise;
use super::spec::DaemonSpec;
use super::status::read_progress;
use super::storage::{daemon_key, read_daemons};
use crate::context::Context;
use crate::inspect::Asked;
use crate::model::{Error, listed};
use crate::ports::{Stored, Write};
use crate::resource::{
    ClusterTable, Deletion, Progress, Put, Resource, record_deletion, record_put,
};
use crate::spec::Problems;

pub const MAX_DAEMONS: usize = 20;

pub async fn put(
    cx: &Context,
    table: ClusterTable<'_>,
    request: &Put<'_>,
    spec: &DaemonSpec,
    sender: &Sender,
) -> Result<Asked<Progress>, Error> {
    let fresh = match resolve(cx, table.cluster, spec, sender).await {
        Ok(Asked::Inspect(images)) => return Ok(Asked::Inspect(images)),
        Ok(Asked::Answer(fresh)) => Ok(fresh),
        Err(error) => Err(error),
    };
    let daemon = cx.table.transact(|| record(cx, table, request, spec, fresh.as_ref())).await?;
    Ok(Asked::Answer(read_progress(table, &daemon, cx.now()).await?))
}

/// The status that `put` would give, and in words what it would do.
pub async fn dry_run(
    cx: &Context,
    table: ClusterTable<'_>,
    request: &Put<'_>,
    spec: &DaemonSpec,
    sender: &Sender,
) -> Result<Asked<(Progress, String)>, Error> {
    let fresh = match resolve(cx, table.cluster, spec, sender).await? {
        Asked::Inspect(images) => return Ok(Asked::Inspect(images)),
        Asked::Answer(fresh) => fresh,
    };
    let before = cx.table.value::<Daemon>(daemon_key(table, &spec.name)).await?;
    let (_, daemon) = record(cx, table, request, spec, Ok(&fresh)).await?;
    let summary = describe_change(before.as_ref(), &daemon);
    Ok(Asked::Answer((read_progress(table, &daemon, cx.now()).await?, summary)))
}

fn describe_change(before: Option<&Daemon>, daemon: &Daemon) -> String {
    let wanted = daemon.wanted.name();
    let hosts = if daemon.filter.is_some() { "every matching host" } else { "every host" };
    match (before, &daemon.service) {
        (Some(before), _) if before.ownership.generation == daemon.ownership.generation => {
            "would change nothing".into()
        }
        (_, Some(service)) => match (service.stage, service.arn.name()) {
            (ServiceStage::Watching, name) => {
                format!("would look for the service {name} on {hosts}")
            }
            (ServiceStage::Canary, name) => {
                format!("would try {wanted} on a canary, and then move the service {name} to it")
            }
            (ServiceStage::HandingBack | ServiceStage::Deploying, name) => {
                format!("would move the service {name} to {wanted}")
            }
        },
        (None, None) => format!("would start {wanted} on {hosts}"),
        (Some(before), None) if before.goal().id == daemon.wanted.id => {
            "would change its settings, and replace no task".into()
        }
        (Some(before), None) => {
            format!("would roll its hosts from {} to {wanted}", before.goal().name())
        }
    }
}

pub async fn delete(
    cx: &Context,
    table: ClusterTable<'_>,
    name: &str,
    deletion: Deletion<'_>,
) -> Result<Option<Progress>, Error> {
    let begin = |daemon: &mut Daemon| {
        if let Some(service) = &mut daemon.service {
            // Nothing would follow a deployment that began now. A rollback still goes ahead.
            let is_forward = service.stage == ServiceStage::Deploying;
            service.update.take_if(|update| is_forward && update.outcome.is_none());
            service.stage = ServiceStage::Watching;
        }
        daemon.phase =
            Phase::Deleting { keep_tasks: deletion.keep_tasks || daemon.service.is_some() };
    };
    match record_deletion(cx, table, daemon_key(table, name), deletion, begin).await? {
        Some(daemon) => Ok(Some(read_progress(table, &daemon, cx.now()).await?)),
        None => Ok(None),
    }
}

/// A refusal in `fresh` does not apply to a known `RequestId`, whose image may have gone since.
async fn record(
    cx: &Context,
    table: ClusterTable<'_>,
    request: &Put<'_>,
    spec: &DaemonSpec,
    fresh: Result<&Resolved, &Error>,
) -> Result<(Vec<Write>, Daemon), Error> {
    let counter = table.counter().await?;
    let all = read_daemons(table).await?;
    let key = daemon_key(table, &spec.name);
    record_put(cx, table, counter, key, request, |before| {
        let fresh = fresh.map_err(Error::clone)?;
        check_among(&fresh.daemon, &all)?;
        revise(before, fresh, cx.now())
    })
    .await
}

/// The rules that hold across a cluster's daemons.
fn check_among(daemon: &Daemon, all: &[Stored<Daemon>]) -> Result<(), Problems> {
    let mut problems = Problems::default();
    let mut others: Vec<&Daemon> =
        all.iter().map(|other| &other.value).filter(|other| other.name != daemon.name).collect();
    if others.len() >= MAX_DAEMONS {
        problems.add(
            "Name",
            format!("the cluster has {MAX_DAEMONS} daemons already, which is the limit"),
        );
    }
    others.retain(|other| !other.is_leaving());
    // The others have no cycle among them, so any cycle goes through this daemon.
    let needs_of = |name: &str| {
        let found = others.iter().copied().chain([daemon]).find(|it| it.name == name);
        found.into_iter().flat_map(|it| &it.needs).map(String::as_str).collect()
    };
    if let Some(cycle) = cycle_through(&daemon.name, needs_of) {
        problems.add("Needs", cycle);
    }
    let is_known = |need: &String| *need == daemon.name || others.iter().any(|it| it.name == *need);
    for need in daemon.needs.iter().filter(|need| !is_known(need)) {
        let names = others.iter().map(|other| &other.name);
        let known = if others.is_empty() { "none".into() } else { listed(names) };
        problems.add_missing(
            "Needs",
            format!("there is no daemon {need}, so create it first; the cluster has {known}"),
        );
    }
    problems.or(())
}
