//! The promises of a daemon.

mod coverage;
mod readiness;
mod rollouts;

use gatepost::cli::scenery::{self, CLUSTER};
use gatepost::model::READY_ATTRIBUTE;
use gatepost::sim::{Program, TaskRecord};
use serde_json::{Value, json};

use crate::world::{World, merged, until};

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
        let registered = self.ecs("RegisterTaskDefinition", scenery::agent("repo/agent:next"));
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

    pub fn is_marked(&self, host: &str) -> bool {
        self.sim.host_attribute(host, READY_ATTRIBUTE).is_some_and(|value| value == "true")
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
