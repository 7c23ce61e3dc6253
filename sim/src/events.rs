//! The events that AWS sends to EventBridge.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::ecs::{Instance, Task};
use crate::ids::Id;
use crate::json::Style;
use crate::{ACCOUNT, Options, REGION, Sim, World};

/// Kept as a snapshot and rendered only if taken: a large cluster emits very many.
pub struct Event {
    id: Id,
    at: Timestamp,
    change: Change,
}

enum Change {
    Task(Box<Task>),
    Host(Box<Instance>),
    /// Rare enough to be rendered at once.
    Other {
        source: &'static str,
        kind: &'static str,
        resource: String,
        detail: Value,
    },
}

impl Event {
    fn envelope(self, options: &Options) -> Value {
        let (source, kind, resource, detail) = match self.change {
            Change::Task(task) => {
                ("aws.ecs", "ECS Task State Change", task.arn(), task.view(Style::Event, options))
            }
            Change::Host(host) => {
                let kind = "ECS Container Instance State Change";
                ("aws.ecs", kind, host.arn(), host.view(Style::Event))
            }
            Change::Other { source, kind, resource, detail } => (source, kind, resource, detail),
        };
        let mut envelope = json!({
            "version": "0",
            "id": self.id.uuid(),
            "detail-type": kind,
            "source": source,
            "account": ACCOUNT,
            "time": format!("{:.0}", self.at),
            "region": REGION,
            "resources": [resource],
        });
        envelope["detail"] = detail;
        envelope
    }
}

impl World {
    pub fn emit_task(&mut self, task: Box<Task>) {
        self.emit(Change::Task(task));
    }

    pub fn emit_host(&mut self, host: Box<Instance>) {
        self.emit(Change::Host(host));
    }

    pub fn emit_other(
        &mut self,
        source: &'static str,
        kind: &'static str,
        resource: String,
        detail: Value,
    ) {
        self.emit(Change::Other { source, kind, resource, detail });
    }

    fn emit(&mut self, change: Change) {
        self.events.push(Event { id: self.ids.issue(), at: self.clock.now, change });
    }
}

impl Sim {
    /// The events emitted since the last take, in order and each once. Losing, repeating and
    /// shuffling them is left to the caller.
    pub fn take_events(&self) -> Vec<Value> {
        let mut world = self.world();
        let events = std::mem::take(&mut world.events);
        events.into_iter().map(|event| event.envelope(&world.options)).collect()
    }
}
