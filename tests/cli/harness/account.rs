//! Setting up an application in the sandbox, and releasing it without waiting in real time.

use gatepost::cli::sample_account;
use gatepost_sim::TaskRecord;
use serde_json::{Value, json};

use super::{Ran, Run, Staged};

/// Deploys the service `app`. More flags go after it.
pub const APP: &str = "deploy --cluster prod --service app";

/// `base` with the keys of `changes`. A null removes its key.
pub fn with(mut base: Value, changes: Value) -> Value {
    let Value::Object(changes) = changes else { panic!("not an object") };
    base.as_object_mut().unwrap().extend(changes);
    base.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    base
}

pub fn container(name: &str, image: &str, changes: Value) -> Value {
    with(with(sample_account::container(name, image), json!({"memory": 128})), changes)
}

impl Staged {
    /// A sandbox with a service `app` on the hosts, which runs `app:1` with these containers.
    pub fn with_app(containers: &[Value]) -> Self {
        let staged = Self::start();
        staged.register("app", containers);
        staged.create_service("app", json!({}));
        staged
    }

    pub fn ecs(&self, operation: &str, input: Value) -> Value {
        self.stage(|sim| sim.ecs(operation, input)).unwrap()
    }

    pub fn register(&self, family: &str, containers: &[Value]) {
        let definition = json!({"family": family, "containerDefinitions": containers});
        self.ecs("RegisterTaskDefinition", definition);
    }

    /// A steady service, on the latest revision of the family with its name.
    pub fn create_service(&self, name: &str, changes: Value) {
        let on_hosts =
            json!({"launchType": "EC2", "networkConfiguration": null, "desiredCount": 1});
        self.ecs(
            "CreateService",
            with(with(sample_account::service(name, name), on_hosts), changes),
        );
        self.skip(120);
    }

    pub fn definition(&self, name: &str) -> Value {
        self.ecs("DescribeTaskDefinition", json!({"taskDefinition": name}))["taskDefinition"].take()
    }

    pub fn runs(&self, service: &str) -> String {
        self.stage(|sim| sim.service_definition("prod", service))
    }

    /// Every task that a release has launched.
    pub fn steps(&self) -> Vec<TaskRecord> {
        let mut tasks = self.stage(gatepost_sim::Sim::tasks);
        tasks.retain(|task| task.started_by.as_ref().is_some_and(|by| by.starts_with("gatepost/")));
        tasks
    }

    /// The JSON of `line`'s dry run.
    pub fn plan(&self, line: &str) -> Value {
        self.run(&line.replacen("deploy", "deploy --dry-run --json", 1)).exits(0).json()
    }

    /// Sends the release, and gives its id.
    pub fn send(&self, line: &str, file: &str) -> String {
        let line = line.replacen("deploy", "deploy --no-wait", 1);
        self.command(&line).feed(file).exits(0).id().to_owned()
    }

    /// What following the release to its end comes to, under `--json`.
    pub fn follow(&self, id: &str) -> Ran {
        self.skip(400);
        self.run(&format!("status {id} --follow --json"))
    }

    /// The status of a release that must succeed.
    #[track_caller]
    pub fn release(&self, line: &str) -> Value {
        self.follow(&self.send(line, "")).exits(0).json()
    }
}
