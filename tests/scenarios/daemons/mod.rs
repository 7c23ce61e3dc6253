//! The promises of a daemon.

mod callers;
pub mod canaries;
mod conflicts;
mod coverage;
mod crashes;
mod drains;
mod fleets;
mod hosts;
mod images;
mod interruptions;
mod launches;
mod matching;
mod platforms;
mod readiness;
mod refusals;
mod restarts;
mod rollouts;
mod room;
mod services;
mod story;
mod sweeps;
mod unready;
mod waiters;

use aws_smithy_runtime_api::client::http::SharedHttpClient;
use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost::model::READY_ATTRIBUTE;
use gatepost::ports::Ports;
use gatepost_sim::{ActionRecord, Group, Program, TaskRecord};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::world::{World, merged, secs, text, until};

pub const GROUP: &str = "prod-hosts";

/// The fleet of [`GROUP`], with `changes`.
pub fn fleet(changes: Value) -> Value {
    merged(json!({"Cluster": CLUSTER, "AutoScalingGroup": GROUP}), changes)
}

/// The daemon `agent` on `agent:1`, with `changes`.
pub fn daemon(changes: Value) -> Value {
    merged(json!({"Cluster": CLUSTER, "Name": "agent", "TaskDefinition": "agent:1"}), changes)
}

impl World {
    pub async fn put(&self, changes: Value) -> Value {
        self.api(json!({"Action": "PutDaemon", "Spec": daemon(changes)})).await
    }

    /// Puts a daemon, and waits for its rollout to end.
    pub async fn roll_out(&self, changes: Value) -> Value {
        let name = self.put(changes).await["Name"].clone();
        until("the rollout's end", async || {
            Some(self.daemon_named(&name).await).filter(|status| status["State"] != "ROLLING_OUT")
        })
        .await
    }

    pub async fn daemon(&self) -> Value {
        self.daemon_named(&json!("agent")).await
    }

    pub async fn daemon_named(&self, name: &Value) -> Value {
        self.api(json!({"Action": "GetDaemon", "Cluster": CLUSTER, "Name": name})).await
    }

    /// Registers the next revision of `agent`, whose containers run `program`.
    pub fn register_agent(&self, program: Program) {
        self.register_agent_with(&json!({}), program);
    }

    /// As [`Self::register_agent`], with `changes` to the definition.
    pub fn register_agent_with(&self, changes: &Value, program: Program) {
        let definition = merged(sample_account::agent("repo/agent:next"), changes.clone());
        let registered = self.ecs("RegisterTaskDefinition", definition);
        let revision = registered["taskDefinition"]["revision"].clone();
        self.sim.on_launch(move |launch| {
            (launch.family == "agent" && revision == launch.revision).then(|| program.clone())
        });
    }

    /// Every daemon task that a host has had, oldest first.
    pub fn history(&self, host: &str) -> Vec<TaskRecord> {
        let mut tasks = self.started_by("gatepost/daemon/");
        tasks.retain(|task| task.host.as_deref() == Some(host));
        tasks
    }

    /// The definitions of a host's daemon tasks that have not stopped.
    pub fn alive(&self, host: &str) -> Vec<String> {
        self.history(host)
            .into_iter()
            .filter(|task| task.stopped_at.is_none())
            .map(|task| task.definition)
            .collect()
    }

    pub fn add_group(&self) {
        self.sim.add_group(GROUP, Group { warm_pool: true, ..sample_account::group() });
    }

    /// Adds the group, and waits for its hooks.
    pub async fn add_fleet(&self, changes: Value) {
        self.add_group();
        self.api(json!({"Action": "PutFleet", "Spec": fleet(changes), "Wait": true})).await;
    }

    /// Scales out, and gives the instance and its host once it is in service.
    pub async fn scale_out(&self) -> (String, String) {
        let instance = self.sim.launch_instance(GROUP, Some(secs(5)));
        self.reaches(&instance, "InService").await;
        (instance.clone(), self.host_of(&instance))
    }

    pub async fn reaches(&self, instance: &str, state: &str) {
        until(state, async || (self.sim.instance_state(instance) == state).then_some(())).await;
    }

    pub fn host_of(&self, instance: &str) -> String {
        self.sim.host_of(instance).unwrap()
    }

    /// An instance's latest lifecycle action, which gatepost must have ended itself.
    #[track_caller]
    pub fn completed(&self, instance: &str) -> ActionRecord {
        let action = self
            .sim
            .lifecycle_actions()
            .into_iter()
            .rfind(|action| action.instance == instance)
            .unwrap();
        assert!(action.result.is_some() && !action.timed_out, "{action:?}");
        action
    }

    /// Registers a definition for hosts, without a health check, whose containers run `program`.
    pub fn register(&self, family: &'static str, container: Value, program: Program) {
        let container = merged(sample_account::container(family, family), container);
        self.ecs(
            "RegisterTaskDefinition",
            json!({"family": family, "containerDefinitions": [container]}),
        );
        self.sim.on_launch(move |launch| (launch.family == family).then(|| program.clone()));
    }

    /// Starts somebody else's task on a host, and gives its ARN.
    pub fn start_app(&self, host: &str, program: Program) -> String {
        self.register("app", json!({"stopTimeout": 120}), program);
        let started =
            self.ecs("StartTask", json!({"taskDefinition": "app", "containerInstances": [host]}));
        text(&started["tasks"][0]["taskArn"]).to_owned()
    }

    pub fn task(&self, arn: &str) -> TaskRecord {
        self.sim.tasks().into_iter().find(|task| task.arn == arn).unwrap()
    }

    /// Waits until the daemon `agent` is in `state`.
    pub async fn comes_to(&self, state: &str) -> Value {
        until(state, async || Some(self.daemon().await).filter(|it| it["State"] == state)).await
    }

    pub fn marked_hosts(&self) -> usize {
        self.hosts.iter().filter(|host| self.is_marked(host)).count()
    }

    pub async fn cluster(&self) -> Value {
        self.api(json!({"Action": "GetCluster", "Cluster": CLUSTER})).await
    }

    /// Why a request is refused. It must have changed nothing.
    pub async fn refuses(&self, action: &str, spec: Value) -> String {
        let before = self.local.store.items();
        let error = self.try_api(json!({"Action": action, "Spec": spec})).await.unwrap_err();
        assert_eq!(self.local.store.items(), before);
        format!("{:?}: {error}", error.code)
    }

    pub fn is_marked(&self, host: &str) -> bool {
        self.sim.host_attribute(host, READY_ATTRIBUTE).is_some_and(|value| value == "true")
    }

    /// Waits for `work` while a controller with these connections serves the queue.
    pub async fn under_controller(
        &self,
        ports: Ports,
        wire: SharedHttpClient,
        work: impl Future<Output = ()>,
    ) {
        let controller = self.local.app(ports, wire);
        let serve = async {
            loop {
                self.local.serve_batch(&controller).await;
            }
        };
        tokio::select! {
            () = Box::pin(serve) => {}
            () = work => {}
        }
    }

    /// No host ever had two tasks of one daemon at once.
    #[track_caller]
    pub fn assert_never_doubled(&self) {
        let mut last = std::collections::BTreeMap::new();
        for task in self.started_by("gatepost/daemon/") {
            if let Some(before) = last.insert((task.host.clone(), task.group.clone()), task.clone())
            {
                assert!(
                    before.stopped_at.is_some_and(|at| at <= task.created_at),
                    "{before:#?}\n{task:#?}"
                );
            }
        }
    }
}

/// `Desired`, `Ready` and `UpToDate`.
pub fn counts(status: &Value) -> [u64; 3] {
    ["Desired", "Ready", "UpToDate"].map(|key| status[key].as_u64().unwrap())
}

/// The seconds from one thing that happened to another.
#[track_caller]
pub fn gap(from: impl Into<Option<Timestamp>>, to: impl Into<Option<Timestamp>>) -> f64 {
    to.into().unwrap().duration_since(from.into().unwrap()).as_secs_f64()
}
