//! A daemon as every caller sees it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::record::{Daemon, Phase};
use super::slot::{HostRecord, Problem, Slot, SlotState};
use super::subject::Standing;
use super::tenure::Kept;
use crate::context::Context;
use crate::model::{DefinitionArn, Error, Fault, elapsed};
use crate::ports::Query;
use crate::reply::Report;

/// Of hosts or volumes, so that a status fits any caller.
pub const MOST_LISTED: usize = 50;
/// Healthy agents drop their connection for a moment several times an hour.
const BRIEF_DISCONNECT: Duration = Duration::from_mins(2);

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Status {
    name: String,
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<String>,
    task_definition: DefinitionArn,
    summary: String,
    desired: usize,
    ready: usize,
    up_to_date: usize,
    /// The oldest, up to a limit.
    problems: Vec<HostProblem>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    volumes: Vec<HostVolume>,
    /// Those that outlived their tasks, and are for somebody to delete.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    kept_volumes: Vec<HostVolume>,
    generation: u64,
    #[serde(skip)]
    verdict: Option<Result<(), Error>>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
struct HostProblem {
    host: String,
    reason: String,
    since: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct HostVolume {
    pub host: String,
    pub id: String,
}

/// As of the last pass over each host, so at most about a sweep old.
pub async fn standing(
    cx: &Context,
    ledger: Ledger<'_>,
    daemon: &Daemon,
) -> Result<Standing, Fault> {
    let status = Status::read(ledger, daemon, &ledger.all_hosts().await?, cx.now()).await?;
    Ok(Standing { generation: status.generation, report: status.report() })
}

impl Status {
    pub(super) async fn read(
        ledger: Ledger<'_>,
        daemon: &Daemon,
        hosts: &[HostRecord],
        now: Timestamp,
    ) -> Result<Self, Fault> {
        let query = Query { limit: Some(MOST_LISTED), ..ledger.kept_volumes(&daemon.name) };
        let kept = ledger.table.query(&query).await?.into_iter().map(|stored| stored.value);
        Ok(Self { kept_volumes: kept.collect(), ..Self::of(daemon, hosts, now) })
    }

    pub(super) fn of(daemon: &Daemon, hosts: &[HostRecord], now: Timestamp) -> Self {
        let slots: Vec<_> =
            hosts.iter().filter_map(|host| Some((host, host.desired(daemon)?))).collect();
        let count =
            |holds: &dyn Fn(&Slot) -> bool| slots.iter().filter(|(_, slot)| holds(slot)).count();
        let goal = daemon.goal();
        let (desired, ready) = (slots.len(), count(&Slot::is_ready));
        let up_to_date = count(&|slot| slot.has_settled_on(&goal.id, &daemon.pace, now));
        let problems = slots.iter().filter_map(|(host, slot)| {
            let Problem { reason, since } = problem(daemon, host, slot, now)?;
            Some(HostProblem { host: host.label().to_owned(), reason, since })
        });
        let mut problems: Vec<_> = problems.collect();
        problems.sort_by_key(|problem| problem.since);
        let volumes = slots.iter().filter_map(|(host, slot)| {
            Some(HostVolume { host: host.label().to_owned(), id: slot.occupant()?.volume.clone()? })
        });
        let coverage = format!("ready on {ready} of {desired} hosts");
        let (state, summary) = match &daemon.phase {
            Phase::Rolling { .. } => (
                "ROLLING_OUT",
                format!("{} is on {up_to_date} of {desired} hosts", goal.definition.name()),
            ),
            Phase::Done if problems.is_empty() => ("STEADY", coverage),
            Phase::Done => ("DEGRADED", format!("{coverage}, with problems on {}", problems.len())),
            Phase::Halted(why) => ("HALTED", why.clone()),
            Phase::RolledBack(why) => ("ROLLED_BACK", why.clone()),
            Phase::Deleting { .. } => ("DELETING", "it is being deleted".into()),
            Phase::Deleted => ("DELETING", "it has been deleted".into()),
        };
        problems.truncate(MOST_LISTED);
        Self {
            name: daemon.name.clone(),
            state,
            service: daemon.service.as_ref().map(|service| service.arn.name().to_owned()),
            task_definition: goal.definition.clone(),
            summary,
            desired,
            ready,
            up_to_date,
            problems,
            volumes: volumes.take(MOST_LISTED).collect(),
            kept_volumes: Vec::new(),
            generation: daemon.tenure.generation,
            verdict: daemon.verdict(),
        }
    }

    pub fn report(&self) -> Report {
        let data = || {
            vec![("Name", self.name.clone()), ("TaskDefinition", self.task_definition.to_string())]
        };
        Report {
            status: serde_json::to_value(self).expect("plain data serializes"),
            summary: self.summary.clone(),
            verdict: self.verdict.clone().map(|verdict| verdict.map(|()| data())),
        }
    }
}

/// What is wrong with a daemon on a host. A task that is merely on its way up is no problem.
pub(super) fn problem(
    daemon: &Daemon,
    host: &HostRecord,
    slot: &Slot,
    now: Timestamp,
) -> Option<Problem> {
    let cut_off = host
        .disconnected_since
        .filter(|since| !slot.is_ready() || elapsed(*since, now) >= BRIEF_DISCONNECT);
    if let Some(since) = cut_off {
        return Some(Problem { reason: "its ECS agent is disconnected".into(), since });
    }
    if slot.problem.is_some() {
        return slot.problem.clone();
    }
    let since = slot.down_since.filter(|_| slot.is_stuck(&daemon.pace, now))?;
    let reason = match (&slot.state, host.unmet_need(daemon)) {
        (SlotState::Filled(occupant), _) if occupant.stopping || occupant.stop.is_some() => {
            "its task has not stopped".into()
        }
        (SlotState::Filled(_), _) => {
            format!("its task was not ready within {}", daemon.pace.ready_timeout)
        }
        (_, Some(need)) => format!("it waits for {need}"),
        _ if host.suits(daemon).is_none() => "ECS has not said whether the host matches".into(),
        (_, None) => match daemon.service.as_ref().map(|service| &service.obstacle) {
            Some(Some(obstacle)) => {
                format!("its service has started no task here; ECS says: {obstacle}")
            }
            Some(None) => "its service has started no task here".into(),
            None => "it has no task".into(),
        },
    };
    Some(Problem { reason, since })
}
