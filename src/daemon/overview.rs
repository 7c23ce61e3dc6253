//! Reading how a daemon, or a whole cluster, stands: as of the last pass over each host, and so at
//! most about a sweep ago.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::ledger::Ledger;
use super::record::{Cause, Daemon, HostRecord, Stage};
use super::status::{MOST_LISTED, Status};
use super::subject::Standing;
use super::tenure::Kept;
use super::volumes;
use crate::context::Context;
use crate::model::{ClusterArn, Fault, Hook};

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Overview {
    cluster: String,
    /// gatepost keeps count only where there is a daemon or a fleet.
    hosts: usize,
    daemons: Vec<Status>,
    fleets: Vec<Value>,
    unready_hosts: Vec<UnreadyHost>,
    drains: Vec<DrainStatus>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct UnreadyHost {
    host: String,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DrainStatus {
    host: String,
    state: &'static str,
    cause: &'static str,
    since: Timestamp,
    deadline: Timestamp,
    waits_for: Vec<String>,
}

pub async fn standing(
    cx: &Context,
    ledger: Ledger<'_>,
    daemon: &Daemon,
) -> Result<Standing, Fault> {
    let status = status(ledger, daemon, &ledger.all_hosts().await?, cx.now()).await?;
    Ok(Standing { generation: daemon.tenure.generation, report: status.report() })
}

async fn status(
    ledger: Ledger<'_>,
    daemon: &Daemon,
    hosts: &[HostRecord],
    now: Timestamp,
) -> Result<Status, Fault> {
    let mut status = Status::of(daemon, hosts, now);
    status.kept_volumes = volumes::kept(ledger, &daemon.name).await?;
    Ok(status)
}

pub async fn overview(cx: &Context, cluster: &ClusterArn) -> Result<Overview, Fault> {
    let (ledger, now) = (Ledger { table: &cx.table, cluster }, cx.now());
    let daemons: Vec<Daemon> =
        ledger.daemons().await?.into_iter().map(|stored| stored.value).collect();
    let (fleets, hosts) = (ledger.fleets().await?, ledger.all_hosts().await?);
    let mut statuses = Vec::new();
    for daemon in &daemons {
        statuses.push(status(ledger, daemon, &hosts, now).await?);
    }
    let unready = hosts.iter().filter(|host| !host.ready && host.drain.is_none());
    let mut unready_hosts: Vec<_> = unready.map(|host| why_unready(host, &daemons, now)).collect();
    for fleet in &fleets {
        let launching = ledger.holds(&fleet.value.group).await?.into_iter().map(|hold| hold.value);
        let unregistered = launching.filter(|hold| {
            hold.action.hook == Hook::Launch
                && hosts.iter().all(|host| host.instance_id.as_ref() != Some(&hold.action.instance))
        });
        unready_hosts.extend(unregistered.map(|hold| UnreadyHost {
            host: hold.action.instance.to_string(),
            reason: "it has not registered with ECS".into(),
            since: Some(hold.since),
        }));
    }
    unready_hosts.sort_by_key(|host| host.since);
    unready_hosts.truncate(MOST_LISTED);
    Ok(Overview {
        cluster: cluster.name().to_owned(),
        hosts: hosts.len(),
        daemons: statuses,
        fleets: fleets.iter().map(|fleet| fleet.value.standing().report.status).collect(),
        unready_hosts,
        drains: hosts.iter().filter_map(drain_status).take(MOST_LISTED).collect(),
    })
}

fn why_unready(host: &HostRecord, daemons: &[Daemon], now: Timestamp) -> UnreadyHost {
    let required = daemons.iter().filter(|daemon| daemon.required && !daemon.is_leaving());
    let lacking: Vec<_> = required
        .filter_map(|daemon| Some((daemon, host.desired(daemon).filter(|slot| !slot.is_ready())?)))
        .collect();
    let reasons = lacking.iter().map(|(daemon, _)| match host.problem(daemon, now) {
        Some(problem) => format!("{}: {}", daemon.name, problem.reason),
        None => format!("{} is starting", daemon.name),
    });
    let reason = if lacking.is_empty() {
        "it is registering".into()
    } else {
        reasons.collect::<Vec<_>>().join("; ")
    };
    let since = lacking.iter().filter_map(|(_, slot)| slot.down_since).min();
    UnreadyHost { host: host.label().to_owned(), reason, since }
}

/// A drain that ended well is no news, and a warm pool is full of them.
fn drain_status(host: &HostRecord) -> Option<DrainStatus> {
    let drain = host
        .drain
        .as_ref()
        .filter(|drain| drain.stage != Stage::Over || !drain.blockers.is_empty())?;
    let mut waits_for = drain.blockers.clone();
    if let Stage::Daemons { .. } = drain.stage {
        waits_for.extend(host.daemons_left());
    }
    Some(DrainStatus {
        host: host.label().to_owned(),
        state: match drain.stage {
            Stage::Apps => "STOPPING_APPS",
            Stage::Daemons { .. } => "STOPPING_DAEMONS",
            Stage::Over => "TIMED_OUT",
            Stage::Undoing => "RETURNING",
        },
        cause: match drain.cause {
            Cause::Outside => "Draining",
            Cause::Spot => "Spot",
            Cause::ScaleIn => "ScaleIn",
        },
        since: drain.since,
        deadline: drain.deadline,
        waits_for,
    })
}
