//! The state that every seed must come to once its faults have ended.

use std::collections::BTreeSet;

use gatepost::model::READY_ATTRIBUTE;
use serde_json::Value;

use super::play::{BAD, Play, Trouble};

/// The record of the daemon `agent`, for what its owner could read from its status.
pub fn agent(play: &Play) -> Value {
    let item =
        play.stack.local.store.items().into_iter().find(|item| item.key.sk == "daemon#agent");
    serde_json::from_str(&item.unwrap().body).unwrap()
}

pub fn is_bad(revision: &Value) -> bool {
    revision["definition"].as_str().is_some_and(|arn| arn.ends_with(BAD))
}

/// Whether only another put can bring `agent` to a sound revision. With none to go back to, a sound
/// one halts if its canary is made to crash.
pub fn needs_its_owner(play: &Play) -> bool {
    let agent = agent(play);
    let crashed = play.troubles.borrow().values().any(|(_, trouble)| *trouble == Trouble::Crash);
    crashed && agent["phase"]["Halted"].is_string()
}

pub fn rolling(play: &Play) -> Option<String> {
    let agent = agent(play);
    agent["phase"]["Rolling"].is_object().then(|| format!("the daemon is {agent}"))
}

/// What has yet to settle, if anything.
pub fn unsettled(play: &Play) -> Option<String> {
    let (sim, agent) = (play.sim, agent(play));
    let actions = sim.lifecycle_actions();
    if let Some(action) = actions.iter().find(|action| action.ended_at.is_none()) {
        return Some(format!("{action:?}"));
    }
    if !play.tokens.borrow().iter().all(|token| play.stack.has_verdict(token)) {
        return Some("a task token has no verdict".into());
    }
    let instances: BTreeSet<_> = actions.into_iter().map(|action| action.instance).collect();
    let hosts = instances.iter().filter_map(|instance| sim.host_of(instance));
    let hosts: Vec<String> = hosts.filter(|host| sim.host_status(host) != "INACTIVE").collect();
    let goal = if agent["phase"]["RolledBack"].is_string() { "good" } else { "wanted" };
    let goal = agent[goal]["definition"].as_str().unwrap();
    for host in &hosts {
        for group in &play.groups {
            let is_right = |task: &gatepost_sim::TaskRecord| {
                task.last_status == "RUNNING"
                    && (*group != "daemon:agent" || goal.ends_with(&task.definition))
            };
            let tasks = play.alive(host, group);
            if !matches!(&tasks[..], [task] if is_right(task)) {
                return Some(format!("{host} has, of {group}: {tasks:?}; the daemon is {agent}"));
            }
        }
        if sim.host_status(host) != "ACTIVE" || sim.host_attribute(host, READY_ATTRIBUTE).is_none()
        {
            return Some(format!("{host} is not ready"));
        }
    }
    let records = play.stack.local.store.items().into_iter().map(|item| item.key.sk);
    let records: Vec<_> =
        records.filter(|sk| sk.starts_with("host#") || sk.starts_with("hold#")).collect();
    if records.len() != hosts.len() {
        return Some(format!("{records:?} are kept for {hosts:?}"));
    }
    rolling(play)
}
