//! The promises of a release.

mod bases;
mod captured_logs;
mod checks;
mod containers;
mod crashes;
mod definitions;
mod deployments;
mod early_verdict;
mod given_definitions;
mod images;
mod inspection;
mod labels;
mod large;
mod launches;
mod lock;
mod named_revisions;
mod order;
mod plan_is_run;
mod plans;
mod postgres;
mod progress;
mod publish;
mod queues;
mod record_size;
mod replays;
mod skipping;
mod stale_reads;
pub mod tags;
mod throttling;
mod timeouts;
mod traffic;
mod verdicts;

use gatepost::cli::sample_account;
use gatepost::model::Error;
use gatepost_sim::Program;
use serde_json::{Value, json};

use crate::world::{World, merged, spec, text};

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

    /// Registers the next revision of `family`, whose one container is `job`.
    pub fn register_job(&self, family: &str, image: &str) {
        self.ecs("RegisterTaskDefinition", job(family, image));
    }

    /// The images of a definition, or of a family's latest revision, with no appended digest.
    pub fn images_of(&self, name: &str) -> Vec<String> {
        self.registered_images(name).iter().map(|image| as_typed(image).to_owned()).collect()
    }

    /// The same, as ECS has them.
    pub fn registered_images(&self, name: &str) -> Vec<String> {
        let mut definition = self.definition(name);
        let containers = definition["containerDefinitions"].as_array_mut().unwrap();
        containers.iter().map(|container| text(&container["image"]).to_owned()).collect()
    }

    /// The image of each step's first container.
    pub fn step_images(&self) -> Vec<String> {
        self.steps().iter().map(|task| task.containers[0].image.clone()).collect()
    }

    /// The digest that each step's first container ran.
    pub fn step_digests(&self) -> Vec<String> {
        self.steps().iter().filter_map(|task| task.containers[0].digest.clone()).collect()
    }

    /// `image` with the digest that it has now.
    pub fn pinned(&self, image: &str) -> String {
        format!("{image}@{}", self.sim.image_digest(image))
    }

    pub fn latest(&self, family: &str) -> String {
        let found = self.ecs("DescribeTaskDefinition", json!({"taskDefinition": family}));
        format!("{family}:{}", found["taskDefinition"]["revision"])
    }

    pub async fn cancel(&self, id: &str) -> Value {
        self.api(json!({"Action": "CancelRelease", "Id": id})).await
    }
}

/// `repo:tag` for `repo:tag@digest`, and any other name as it is.
pub fn as_typed(image: &str) -> &str {
    let has_tag = |name: &&str| name.rsplit('/').next().is_some_and(|last| last.contains(':'));
    image.split('@').next().filter(has_tag).unwrap_or(image)
}

pub fn sidecar(name: &str, essential: bool) -> Value {
    json!({"name": name, "image": format!("repo/{name}:1"), "essential": essential})
}

/// A Fargate definition with one container, `job`.
pub fn job(family: &str, image: &str) -> Value {
    let containers = [sample_account::container("job", image)];
    merged(
        sample_account::web(image),
        json!({"family": family, "containerDefinitions": containers}),
    )
}

/// `changes` for a release that names no `TaskDefinition`.
pub fn of_code(changes: Value) -> Value {
    let mut changes = changes;
    changes["TaskDefinition"] = Value::Null;
    changes
}
