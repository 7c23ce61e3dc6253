//! A daemon as every caller sees it.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::ledger::Ledger;
use super::record::{Daemon, Phase};
use super::slot::{HostRecord, Problem, Slot, SlotState};
use crate::context::Context;
use crate::model::{ClusterArn, DefinitionArn, Error, Observed, elapsed};
use crate::reply::Report;

const MOST_PROBLEMS: usize = 50;
/// Healthy agents drop their connection for a moment several times an hour.
const BRIEF_DISCONNECT: Duration = Duration::from_mins(2);

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Status {
    name: String,
    state: &'static str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
    task_definition: DefinitionArn,
    summary: String,
    desired: usize,
    ready: usize,
    up_to_date: usize,
    /// The oldest, up to a limit.
    problems: Vec<HostProblem>,
    #[serde(skip)]
    pub generation: u64,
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

/// As of the last pass over each host, so at most about a sweep old.
pub async fn status(cx: &Context, cluster: &ClusterArn, name: &str) -> Observed<Status> {
    let ledger = Ledger { table: &cx.table, cluster };
    let Some(daemon) = cx.table.value(ledger.daemon_key(name)).await? else { return Ok(None) };
    Ok(Some(Status::of(&daemon, &ledger.all_hosts().await?, cx.now())))
}

impl Status {
    pub(super) fn of(daemon: &Daemon, hosts: &[HostRecord], now: Timestamp) -> Self {
        let slots: Vec<_> =
            hosts.iter().filter_map(|host| Some((host, host.desired(&daemon.name)?))).collect();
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
        problems.truncate(MOST_PROBLEMS);
        Self {
            name: daemon.name.clone(),
            state,
            dry_run: false,
            task_definition: goal.definition.clone(),
            summary,
            desired,
            ready,
            up_to_date,
            problems,
            generation: daemon.generation,
            verdict: daemon.verdict(),
        }
    }

    /// For a change that has not been recorded.
    #[must_use]
    pub(super) fn foreseen(self, summary: String) -> Self {
        Self { dry_run: true, summary, ..self }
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
        (_, None) => "it has no task".into(),
    };
    Some(Problem { reason, since })
}
