//! Reading what ECS has on some hosts, and no more than is needed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::record::{Daemon, daemon_of_task};
use super::slot::{HostRecord, Slot, SlotState};
use crate::aws::ecs::TaskFilter;
use crate::context::Context;
use crate::model::{ClusterArn, Fault, Host, HostArn, Task, TaskArn, TaskStatus, elapsed};

/// A claim this young is most likely about to be answered.
const SEARCH_AFTER: Duration = Duration::from_secs(5);

/// Why some hosts are to be looked at.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// To be read afresh, whatever is on record.
    pub hosts: BTreeSet<HostArn>,
    pub host_events: Vec<Host>,
    pub task_events: Vec<Task>,
}

impl Hints {
    pub fn of(hosts: impl IntoIterator<Item = HostArn>) -> Self {
        Self { hosts: hosts.into_iter().collect(), ..Self::default() }
    }

    pub(super) fn all_hosts(&self) -> Vec<HostArn> {
        let told = self.host_events.iter().map(|host| &host.arn);
        let with_tasks = self.task_events.iter().filter_map(|task| task.host.as_ref());
        let all: BTreeSet<_> = self.hosts.iter().chain(told).chain(with_tasks).collect();
        all.into_iter().cloned().collect()
    }
}

/// One host, as a pass saw it.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub host: Option<Host>,
    /// Whether ECS was asked for the host. If so and `host` is `None`, ECS does not know it.
    pub was_read: bool,
    /// The latest word on each task, from a read or an event.
    pub tasks: BTreeMap<TaskArn, Task>,
    /// The tasks that ECS was asked for, and whether it knew each.
    pub asked: BTreeMap<TaskArn, bool>,
    /// When the host's tasks were listed, if they were and all could be read.
    pub searched_at: Option<Timestamp>,
}

pub struct Observation {
    pub hosts: BTreeMap<HostArn, Seen>,
    /// The last read that failed. What it would have shown is left out above.
    pub fault: Option<Fault>,
}

pub async fn observe(
    cx: &Context,
    cluster: &ClusterArn,
    daemons: &[&Daemon],
    records: &[&HostRecord],
    hints: &Hints,
) -> Observation {
    let mut all = Observation { hosts: BTreeMap::new(), fault: None };
    let mut to_read = Vec::new();
    for record in records {
        let seen = from_events(&record.arn, hints);
        if hints.hosts.contains(&record.arn) || needs_reading(record, daemons, &seen) {
            to_read.push(*record);
        }
        all.hosts.insert(record.arn.clone(), seen);
    }
    let hosts = all.read_hosts(cx, cluster, &to_read).await;
    let tasks = all.read_tasks(cx, cluster, &to_read).await;
    all.fault = hosts.and(tasks).err().or(all.fault);
    all
}

fn from_events(arn: &HostArn, hints: &Hints) -> Seen {
    let host =
        hints.host_events.iter().filter(|host| host.arn == *arn).max_by_key(|host| host.version);
    let mut tasks: Vec<&Task> =
        hints.task_events.iter().filter(|task| task.host.as_ref() == Some(arn)).collect();
    tasks.sort_by_key(|task| task.version);
    let tasks = tasks.into_iter().map(|task| (task.arn.clone(), task.clone())).collect();
    Seen { host: host.cloned(), tasks, ..Seen::default() }
}

/// Most events change nothing, or only tell that a known task is coming up. Those cost no call.
fn needs_reading(record: &HostRecord, daemons: &[&Daemon], seen: &Seen) -> bool {
    let lacks = |daemon: &&Daemon| !record.slots.get(&daemon.name).is_some_and(Slot::is_taken);
    let host_matters = seen.host.as_ref().is_some_and(|host| {
        host.version >= record.version
            && (host.status != record.status
                || (record.is_active() && host.agent_connected && daemons.iter().any(lacks)))
    });
    let task_matters = seen.tasks.values().any(|task| {
        let slot = daemon_of_task(task).and_then(|name| record.slots.get(name));
        let known = slot.and_then(Slot::occupant).is_some_and(|occupant| occupant.task == task.arn);
        let over = slot.is_some_and(|slot| slot.ended.iter().any(|id| id == task.arn.name()));
        !over
            && if known {
                task.status == TaskStatus::Stopped
            } else {
                task.status != TaskStatus::Starting
            }
    });
    host_matters || task_matters
}

impl Observation {
    async fn read_hosts(
        &mut self,
        cx: &Context,
        cluster: &ClusterArn,
        records: &[&HostRecord],
    ) -> Result<(), Fault> {
        let arns: Vec<HostArn> = records.iter().map(|record| record.arn.clone()).collect();
        let found = cx.ecs.hosts(cluster, &arns).await?;
        for arn in arns {
            let read = found.iter().find(|host| host.arn == arn).cloned();
            let seen = self.hosts.entry(arn).or_default();
            seen.host = seen.host.take().into_iter().chain(read).max_by_key(|host| host.version);
            seen.was_read = true;
        }
        Ok(())
    }

    async fn read_tasks(
        &mut self,
        cx: &Context,
        cluster: &ClusterArn,
        records: &[&HostRecord],
    ) -> Result<(), Fault> {
        let now = cx.now();
        let mut wanted: BTreeMap<TaskArn, &HostArn> = BTreeMap::new();
        let mut searched = Vec::new();
        for record in records {
            let known =
                record.slots.values().filter_map(Slot::occupant).map(|occupant| &occupant.task);
            let mut arns: Vec<TaskArn> =
                known.chain(self.hosts[&record.arn].tasks.keys()).cloned().collect();
            let unanswered = |slot: &Slot| matches!(slot.state, SlotState::Claimed(at) if elapsed(at, now) >= SEARCH_AFTER);
            if record.slots.values().any(unanswered) {
                match cx.ecs.list_all_tasks(cluster, TaskFilter::Host(&record.arn)).await {
                    Ok(listed) => {
                        arns.extend(listed);
                        searched.push(&record.arn);
                    }
                    Err(fault) => self.fault = Some(fault),
                }
            }
            wanted.extend(arns.into_iter().map(|arn| (arn, &record.arn)));
        }
        let found = cx.ecs.tasks(cluster, &wanted.keys().cloned().collect::<Vec<_>>()).await?;
        let found: BTreeMap<&TaskArn, &Task> = found.iter().map(|task| (&task.arn, task)).collect();
        for (arn, host) in wanted {
            let seen = self.hosts.entry(host.clone()).or_default();
            let read = found.get(&arn).copied();
            if let Some(task) = Task::freshest(read, seen.tasks.get(&arn)).cloned() {
                seen.tasks.insert(arn.clone(), task);
            }
            seen.asked.insert(arn, read.is_some());
        }
        for host in searched {
            self.hosts.entry(host.clone()).or_default().searched_at = Some(now);
        }
        Ok(())
    }
}
