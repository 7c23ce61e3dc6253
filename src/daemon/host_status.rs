//! The answer to `ListHosts`. It is made from the records alone, so it costs no call to ECS.

use jiff::Timestamp;

use super::confine;
use super::record::{Daemon, HostRecord, SlotState};
use super::status::why_unready;
use super::storage::{find_host, hosts_query};
use crate::api::{HostDaemon, HostDaemonState, HostList, HostState, HostSummary};
use crate::context::Context;
use crate::grant::{Guard, Thing};
use crate::model::{Error, HostStatus};
use crate::ports::Query;
use crate::resource::{ClusterTable, Resource};

/// With twenty daemons on each, a page still fits an answer of Lambda's.
const HOSTS_PER_PAGE: usize = 200;

/// `token` is the id of the last host of the page before.
pub async fn list(
    cx: &Context,
    table: ClusterTable<'_>,
    only: Option<&str>,
    token: Option<&str>,
) -> Result<HostList, Error> {
    Guard::new(cx).require(&[Thing::Hosts]).await?;
    let (mut daemons, now) = (confine::read_shown(cx, table).await?, cx.now());
    daemons.retain(|daemon| !daemon.is_leaving());
    let mut hosts = if let Some(name) = only {
        vec![find_host(table, name).await?]
    } else {
        let all = hosts_query(table);
        let after = token.map(|id| format!("{}{id}", all.prefix));
        // One more shows whether there is another page.
        table.whole.values(&Query { after, limit: Some(HOSTS_PER_PAGE + 1), ..all }).await?
    };
    let has_more = hosts.len() > HOSTS_PER_PAGE;
    hosts.truncate(HOSTS_PER_PAGE);
    Ok(HostList {
        hosts: hosts.iter().map(|host| summary(host, &daemons, now)).collect(),
        next_token: hosts.last().filter(|_| has_more).map(|host| host.arn.name().to_owned()),
    })
}

fn summary(host: &HostRecord, daemons: &[Daemon], now: Timestamp) -> HostSummary {
    let (state, reason) = match host.drain {
        None if host.room_drain.is_some() => (HostState::MakingRoom, None),
        Some(_) => (HostState::Draining, None),
        None if host.ready => (HostState::Ready, None),
        None if host.status == HostStatus::Joining => (HostState::Registering, None),
        None => (HostState::Unready, Some(why_unready(host, daemons, now).reason)),
    };
    HostSummary {
        host: host.label().to_owned(),
        container_instance_arn: host.arn.clone(),
        state: state.into(),
        ready: host.ready,
        agent_connected: host.disconnected_since.is_none(),
        reason,
        daemons: daemons.iter().filter_map(|daemon| daemon_on(host, daemon, now)).collect(),
    }
}

/// `None` where the host has no slot for the daemon, unless that is because it cannot run it.
fn daemon_on(host: &HostRecord, daemon: &Daemon, now: Timestamp) -> Option<HostDaemon> {
    let blank = HostDaemon {
        name: daemon.name.clone(),
        state: HostDaemonState::LeftOut.into(),
        task_arn: None,
        task_definition: None,
        restarts: 0,
        canary: false,
        reason: host.why_left_out(daemon),
    };
    let Some(slot) = host.slots.get(&daemon.name) else {
        return (blank.reason.is_some() && host.matches(daemon) != Some(false)).then_some(blank);
    };
    let problem = host.problem(daemon, now).map(|problem| problem.reason);
    let state = match &slot.state {
        _ if slot.is_ready() => HostDaemonState::Ready,
        SlotState::Filled(it) if it.stopping || it.stop.is_some() => HostDaemonState::Stopping,
        _ if problem.is_some() => HostDaemonState::Failing,
        _ if host.drain.is_some() && !slot.is_taken() => HostDaemonState::Stopped,
        _ => HostDaemonState::Starting,
    };
    // A task that runs from a derived definition is shown with the name of the original.
    let on_record = daemon.revision(&slot.revision).map(|it| it.definition.name().to_owned());
    // Until a service has started a task, the slot still names the revision of the last one.
    let on_record = on_record.filter(|_| daemon.service.is_none() || slot.is_taken());
    Some(HostDaemon {
        state: state.into(),
        task_arn: slot.occupant().map(|occupant| occupant.task.clone()),
        task_definition: on_record.or_else(|| slot.occupant()?.definition.clone()),
        restarts: slot.restarts,
        canary: slot.has_canary(),
        reason: problem,
        ..blank
    })
}
