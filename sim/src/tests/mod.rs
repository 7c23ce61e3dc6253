//! The simulator's awkward behaviours, as the real SDK clients see them.

mod catalogue;
mod daemons;
mod definitions;
mod dependencies;
mod fleet;
mod groups;
mod hooks;
mod hosts;
mod images;
mod launches;
mod lifecycle;
mod logs;
mod managed_scaling;
mod registry;
mod reports;
mod services;
mod settings;
mod sizes;
mod strategies;
mod tasks;
mod volumes;
mod warm_pools;
mod wire;
mod words;

use std::fmt::Debug;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_ecs::config::retry::RetryConfig;
use aws_sdk_ecs::config::{
    BehaviorVersion, Credentials, Region, SharedCredentialsProvider, StalledStreamProtectionConfig,
};
use aws_sdk_ecs::error::ProvideErrorMetadata;
use aws_sdk_ecs::operation::run_task::builders::RunTaskFluentBuilder;
use aws_sdk_ecs::types::{Service, Task};
use serde_json::{Value, json};

use crate::json::merged;
use crate::{Host, Options, Program, REGION, Sim};

/// The cluster `prod`, with one host and the definition `web:1`.
pub struct Scene {
    sim: Sim,
    ecs: aws_sdk_ecs::Client,
    host: String,
}

/// Fixed keys and no retries, so that nothing is looked up and every fault shows.
fn sdk(sim: &Sim) -> SdkConfig {
    let keys = Credentials::new("test", "test", None, None, "test");
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(REGION))
        .credentials_provider(SharedCredentialsProvider::new(keys))
        .retry_config(RetryConfig::disabled())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .http_client(sim.http_client())
        .build()
}

impl Scene {
    fn new() -> Self {
        Self::with(Options::default())
    }

    fn with(options: Options) -> Self {
        let sim = Sim::with_options("2026-01-01T00:00:00Z".parse().unwrap(), options);
        sim.ecs("CreateCluster", json!({"clusterName": "prod", "capacityProviders": ["asg"]}))
            .unwrap();
        let host = sim.add_host("prod", Host::default());
        let scene = Self { ecs: aws_sdk_ecs::Client::new(&sdk(&sim)), sim, host };
        scene.define(json!({}));
        scene
    }

    /// Registers the next revision of `web`, with these changes to its one container, `app`.
    fn define(&self, changes: Value) {
        let app = merged(json!({"name": "app", "image": "web", "memory": 256}), changes);
        self.register(json!({"containerDefinitions": [app]}));
    }

    /// Registers the next revision of `web`, with a network interface of its own.
    fn define_with_interface(&self) {
        self.register(json!({
            "networkMode": "awsvpc",
            "cpu": "256",
            "memory": "512",
            "containerDefinitions": [{"name": "app", "image": "web"}],
        }));
    }

    fn register(&self, definition: Value) {
        self.sim
            .ecs("RegisterTaskDefinition", merged(json!({"family": "web"}), definition))
            .unwrap();
    }

    /// Makes a staging call on the cluster.
    fn stage(&self, operation: &str, input: Value) -> Value {
        self.sim.ecs(operation, merged(json!({"cluster": "prod"}), input)).unwrap()
    }

    fn app_runs(&self, program: Program) {
        self.sim.on_launch(move |launch| (launch.container == "app").then(|| program.clone()));
    }

    fn run_task(&self) -> RunTaskFluentBuilder {
        self.ecs.run_task().cluster("prod").task_definition("web")
    }

    async fn run(&self) -> String {
        self.run_task().send().await.unwrap().tasks()[0].task_arn().unwrap().to_owned()
    }

    async fn find(&self, arn: &str) -> Option<Task> {
        self.ecs
            .describe_tasks()
            .cluster("prod")
            .tasks(arn)
            .send()
            .await
            .unwrap()
            .tasks()
            .first()
            .cloned()
    }

    async fn task(&self, arn: &str) -> Task {
        self.find(arn).await.unwrap()
    }

    async fn stop(&self, arn: &str) {
        self.ecs.stop_task().cluster("prod").task(arn).send().await.unwrap();
    }

    /// Stages the service `web`, with two tasks of `web:1`.
    fn create_service(&self, changes: Value) {
        let service = json!({"serviceName": "web", "taskDefinition": "web:1", "desiredCount": 2});
        self.stage("CreateService", merged(service, changes));
    }

    async fn deploy(&self, definition: &str) -> Service {
        let update =
            self.ecs.update_service().cluster("prod").service("web").task_definition(definition);
        update.send().await.unwrap().service.unwrap()
    }

    async fn service(&self) -> Service {
        self.ecs
            .describe_services()
            .cluster("prod")
            .services("web")
            .send()
            .await
            .unwrap()
            .services()[0]
            .clone()
    }

    /// The details of the events of one kind since the last take.
    fn events(&self, kind: &str) -> Vec<Value> {
        let kind = format!("ECS {kind} State Change");
        let events =
            self.sim.take_events().into_iter().filter(|event| event["detail-type"] == kind);
        events.map(|event| event["detail"].clone()).collect()
    }
}

/// What a launch of `web` needs once that has a network interface.
fn in_a_subnet() -> Value {
    let network = json!({"awsvpcConfiguration": {"subnets": ["subnet-1"]}});
    json!({"taskDefinition": "web", "networkConfiguration": network})
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

async fn wait(seconds: u64) {
    tokio::time::sleep(secs(seconds)).await;
}

fn error_code<T: Debug>(result: Result<T, impl ProvideErrorMetadata>) -> String {
    result.unwrap_err().code().unwrap().to_owned()
}
