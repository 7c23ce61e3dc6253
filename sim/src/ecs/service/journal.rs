//! A service's `events`: what its scheduler did and could not do, in prose.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/service-event-messages-list.html>

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::World;
use crate::ecs::host::{NoRoom, Refusal};
use crate::ids::Id;
use crate::json::Style;

/// ECS shows no more than the latest hundred, so an old complaint can scroll out of sight.
const LENGTH: usize = 100;
const TASKS_PER_EVENT: usize = 10;

#[derive(Clone, Default)]
pub struct Journal {
    /// Newest first.
    events: VecDeque<Arc<Value>>,
    written: u64,
    /// What the scheduler's last run could not place. Each is told once for as long as it lasts.
    obstacles: BTreeSet<NoRoom>,
    steady: bool,
}

impl Journal {
    pub fn view(&self) -> Value {
        self.events.iter().map(|event| Value::clone(event)).collect()
    }
}

/// What one run of the scheduler came to.
#[derive(Default)]
pub struct Round {
    pub started: Vec<Id>,
    pub stopped: Vec<Id>,
    pub obstacles: BTreeSet<NoRoom>,
}

impl World {
    pub(super) fn note_round(&mut self, id: Id, round: Round) {
        for (verb, noun, tasks) in
            [("stopped", "running tasks", &round.stopped), ("started", "tasks", &round.started)]
        {
            for tasks in tasks.chunks(TASKS_PER_EVENT) {
                let names: Vec<_> = tasks.iter().map(|task| format!("(task {task})")).collect();
                self.note(id, &format!("has {verb} {} {noun}: {}.", tasks.len(), names.join(" ")));
            }
        }
        let known = std::mem::take(&mut self.service_mut(id).journal.obstacles);
        for obstacle in round.obstacles.difference(&known) {
            self.note(id, &complaint(obstacle));
        }
        self.service_mut(id).journal.obstacles = round.obstacles;
    }

    pub(super) fn note_steady_state(&mut self, id: Id) {
        if !self.services[&id].journal.steady {
            self.note(id, "has reached a steady state.");
            self.service_mut(id).journal.steady = true;
        }
    }

    fn note(&mut self, id: Id, news: &str) {
        let now = self.clock.now;
        let service = self.service_mut(id);
        let journal = &mut service.journal;
        journal.steady = false;
        journal.written += 1;
        journal.events.push_front(Arc::new(json!({
            "id": id.offspring(journal.written).uuid(),
            "createdAt": Style::Reply.time(now),
            "message": format!("(service {}) {news}", service.name.service),
        })));
        journal.events.truncate(LENGTH);
    }
}

fn complaint(obstacle: &NoRoom) -> String {
    let cause = match obstacle.example {
        Some((host, refusal)) => {
            format!("The closest matching (container-instance {host}) {}", lack(refusal))
        }
        None => "Reason: No Container Instances were found in your cluster".to_owned(),
    };
    format!(
        "was unable to place a task because no container instance met all of its requirements. \
         {cause}. For more information, see the Troubleshooting section of the Amazon ECS \
         Developer Guide."
    )
}

fn lack(refusal: Refusal) -> String {
    match refusal {
        "RESOURCE:MEMORY" => "has insufficient memory available".to_owned(),
        "RESOURCE:CPU" => "has insufficient CPU units available".to_owned(),
        "RESOURCE:PORTS" => "is already using a port required by your task".to_owned(),
        "AGENT" => "doesn't have the agent connected".to_owned(),
        "ATTRIBUTE" => "is missing an attribute required by your task".to_owned(),
        other => format!("encountered error \"{other}\""),
    }
}
