//! Taking a request to restart a daemon: a rollout to the revision that it has.

use super::record::{Backing, Daemon, HostRecord, Phase, Scope, ServiceStage};
use super::status::read_progress;
use super::storage::{daemon_key, find_host, no_such_daemon};
use crate::context::Context;
use crate::model::Error;
use crate::resource::{ClusterTable, Progress, Put, Resource, record_put};

pub struct Restart<'a> {
    pub name: &'a str,
    /// An instance id, or a container instance's id or ARN. Without one, every host is restarted.
    pub host: Option<&'a str>,
    pub is_dry_run: bool,
}

pub async fn restart(
    cx: &Context,
    table: ClusterTable<'_>,
    request: &Put<'_>,
    Restart { name, host, is_dry_run }: Restart<'_>,
) -> Result<Progress, Error> {
    let host = match host {
        Some(host) => Some(find_host(table, host).await?),
        None => None,
    };
    let decide = || async {
        let (counter, key) = (table.counter().await?, daemon_key(table, name));
        let (writes, daemon) = record_put(cx, table, counter, key, request, |before| {
            let before = before.filter(|it: &&Daemon| !it.is_leaving());
            revise(before.ok_or_else(|| no_such_daemon(table, name))?, host.as_ref()).map(Some)
        })
        .await?;
        Ok::<_, Error>((if is_dry_run { Vec::new() } else { writes }, daemon))
    };
    let daemon = cx.table.transact(decide).await?;
    let mut progress = read_progress(table, &daemon, cx.now()).await?;
    if is_dry_run {
        progress.status.mark_dry_run(describe(&daemon, host.as_ref()));
    }
    Ok(progress)
}

fn revise(before: &Daemon, host: Option<&HostRecord>) -> Result<Daemon, Error> {
    check(before, host).map_err(Error::invalid)?;
    let mut daemon = before.clone();
    // After a rollback, the revision that it has is the good one.
    daemon.wanted = before.goal().clone();
    // The failures so far may be just what the restart is to cure.
    daemon.retries += 1;
    daemon.failure = None;
    let restarts = &mut daemon.restarts;
    restarts.count += 1;
    restarts.current = Some(host.map_or(Scope::All, |host| Scope::Host(host.arn.name().into())));
    if host.is_none() {
        restarts.of_all = restarts.count;
    } else if before.has_failed() {
        restarts.of_all = 0;
    }
    let canaries = if host.is_none() { daemon.pace.canary } else { 0 };
    daemon.phase = Phase::Rolling { canaries };
    if let Some(service) = &mut daemon.service {
        service.aim_at(&daemon.wanted);
        service.passed_over.clear();
        service.stage = match (host, &service.canary) {
            (Some(_), _) => ServiceStage::Watching,
            (None, Some(_)) if canaries > 0 => ServiceStage::Canary,
            (None, _) => ServiceStage::HandingBack,
        };
    }
    Ok(daemon)
}

/// A restart takes the place of the daemon's last request, so it must not hide how that one went.
fn check(daemon: &Daemon, host: Option<&HostRecord>) -> Result<(), String> {
    let name = &daemon.name;
    let is_rolling = matches!(daemon.phase, Phase::Rolling { .. });
    let covers_it = host.is_none() && daemon.restarts.current.is_some();
    if (is_rolling && !covers_it) || daemon.service.as_ref().is_some_and(Backing::is_updating) {
        return Err(format!("Name: {name} is rolling out; restart it when that has ended"));
    }
    if let Some(good) = daemon.fallback().filter(|_| !matches!(daemon.phase, Phase::RolledBack(_)))
    {
        let [good, wanted] = [good, &daemon.wanted].map(super::record::Revision::name);
        return Err(format!(
            "Name: {name} has not finished its rollout from {good} to {wanted}; put it with one of \
             them as its TaskDefinition, and then restart it"
        ));
    }
    match host {
        Some(host) if host.desired(daemon).is_none() => {
            Err(format!("Host: {} is draining, or is not meant to run {name}", host.label()))
        }
        Some(host) if !host.is_reachable() => {
            Err(format!("Host: the ECS agent of {} is disconnected", host.label()))
        }
        _ => Ok(()),
    }
}

fn describe(daemon: &Daemon, host: Option<&HostRecord>) -> String {
    let name = daemon.wanted.name();
    match (host, daemon.service.as_ref().map(|service| service.stage)) {
        (Some(host), _) => format!("would restart {name} on {}", host.label()),
        (None, None) => format!("would restart {name} on each host in turn"),
        (None, Some(ServiceStage::Canary)) => {
            format!("would restart {name} on a canary, and then force a deployment of its service")
        }
        (None, Some(_)) => "would force a deployment of its service, with no canary".into(),
    }
}
