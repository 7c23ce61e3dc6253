//! The promises of a release.

mod checks;
mod crashes;
mod definitions;
mod deployments;
mod launches;
mod lock;
mod postgres;
mod skipping;
mod stale_reads;
mod timeouts;
mod verdicts;

use gatepost::cli::scenery;
use gatepost::sim::Program;
use serde_json::{Value, json};

use crate::world::{World, merged};

impl World {
    /// From now on every step's container runs `program`.
    pub fn script_steps(&self, program: Program) {
        self.sim.on_launch(move |launch| (!launch.command.is_empty()).then(|| program.clone()));
    }

    /// Registers `web:4`, whose `app` has `changes`, and which has these other containers.
    pub fn register_web(&self, changes: Value, others: &[Value]) {
        let mut definition = scenery::web("repo/web:4");
        let app = merged(definition["containerDefinitions"][0].take(), changes);
        definition["containerDefinitions"] = [&[app], others].concat().into();
        self.ecs("RegisterTaskDefinition", definition);
    }

    pub async fn cancel(&self, id: &str) -> Value {
        self.api(json!({"Action": "CancelRelease", "Id": id})).await
    }
}

pub fn sidecar(name: &str, essential: bool) -> Value {
    json!({"name": name, "image": format!("repo/{name}:1"), "essential": essential})
}
