//! The promises of a release.

mod checks;
mod containers;
mod crashes;
mod definitions;
mod deployments;
mod launches;
mod lock;
mod plan_is_run;
mod plans;
mod postgres;
mod record_size;
mod skipping;
mod stale_reads;
mod tags;
mod timeouts;
mod verdicts;

use gatepost::cli::sample_account;
use gatepost::model::Error;
use gatepost_sim::Program;
use serde_json::{Value, json};

use crate::world::{World, merged, spec};

impl World {
    /// From now on every step's container runs `program`.
    pub fn script_steps(&self, program: Program) {
        self.sim.on_launch(move |launch| (!launch.command.is_empty()).then(|| program.clone()));
    }

    /// Registers `web:4`, whose `app` has `changes`, and which has these other containers.
    pub fn register_web(&self, changes: Value, others: &[Value]) {
        let mut definition = sample_account::web("repo/web:4");
        let app = merged(definition["containerDefinitions"][0].take(), changes);
        definition["containerDefinitions"] = [&[app], others].concat().into();
        self.ecs("RegisterTaskDefinition", definition);
    }

    /// The dry run of [`spec`] with `changes`.
    pub async fn plan(&self, changes: Value) -> Result<Value, Error> {
        self.try_api(json!({"Action": "Release", "DryRun": true, "Spec": spec(changes)})).await
    }

    pub async fn cancel(&self, id: &str) -> Value {
        self.api(json!({"Action": "CancelRelease", "Id": id})).await
    }
}

pub fn sidecar(name: &str, essential: bool) -> Value {
    json!({"name": name, "image": format!("repo/{name}:1"), "essential": essential})
}
