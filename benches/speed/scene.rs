//! The simulated account, and the things that the rows do in it.

use std::time::Duration;

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{Options, Program, Sim};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::meter::LATENCY;
use crate::stack::{Stack, until};

pub const GROUP: &str = "prod-hosts";

/// What the simulator's agent takes to report a container's exit. Until then nobody can know of it.
pub const AGENT_SECONDS: f64 = 1.0;

/// Each daemon's name and `Where`. All have health checks, and every host matches.
pub const DAEMONS: [(&str, Option<&str>); 3] =
    [("logs", None), ("metrics", None), ("proxy", Some("attribute:ecs.os-type == linux"))];

/// An account in which the command `sleep` takes its seconds.
pub fn empty(mut options: Options) -> Sim {
    fastrand::seed(7);
    options.latency = LATENCY;
    let sim = Sim::with_options(Timestamp::constant(1_800_000_000, 0), options);
    sim.on_launch(|launch| match &launch.command[..] {
        [program, seconds] if program == "sleep" => {
            Some(Program::exits(0, Duration::from_secs_f64(seconds.parse().unwrap())))
        }
        _ => None,
    });
    sim
}

/// An account with a Fargate service, and a group of hosts. Also gives their instances.
pub async fn account(hosts: usize) -> (Sim, Vec<String>) {
    let sim = empty(Options::default());
    sample_account::set_up(&sim, 0).unwrap();
    for (name, _) in DAEMONS {
        let mut definition = sample_account::agent(name);
        definition["family"] = name.into();
        sim.ecs("RegisterTaskDefinition", definition).unwrap();
    }
    sim.add_group(GROUP, sample_account::group());
    let instances = (0..hosts).map(|_| sim.launch_instance(GROUP, Some(Duration::ZERO))).collect();
    tokio::time::sleep(Duration::from_mins(1)).await;
    (sim, instances)
}

/// A release whose migration takes `seconds`.
pub fn release(seconds: u64) -> Value {
    let command = ["sleep".to_owned(), seconds.to_string()];
    json!({"Cluster": CLUSTER, "TaskDefinition": "web:2", "Services": ["web"], "Command": command})
}

/// Starts an app on an instance, which ends by itself `seconds` from now.
pub fn start_app(sim: &Sim, instance: &str, seconds: u64) {
    const PULL_SECONDS: u64 = 3;
    let command = ["sleep".to_owned(), (seconds - PULL_SECONDS).to_string()];
    let request = json!({
        "cluster": CLUSTER,
        "taskDefinition": "agent",
        "containerInstances": [sim.host_of(instance).unwrap()],
        "overrides": {"containerOverrides": [{"name": "agent", "command": command}]},
    });
    assert_eq!(sim.ecs("StartTask", request).unwrap()["tasks"].as_array().unwrap().len(), 1);
}

/// When a service's last deployment began and ended, in seconds since the epoch. The meter clears
/// the simulator's log of calls, so ECS's own dates serve.
pub fn last_deployment(sim: &Sim, service: &str) -> (f64, Option<f64>) {
    let listed = sim.ecs("ListServiceDeployments", json!({"cluster": CLUSTER, "service": service}));
    let deployment = &listed.unwrap()["serviceDeployments"][0];
    (deployment["createdAt"].as_f64().unwrap(), deployment["finishedAt"].as_f64())
}

pub fn seconds(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64()
}

impl Stack {
    pub async fn put_daemons(&self) {
        for (name, filter) in DAEMONS {
            let spec =
                json!({"Cluster": CLUSTER, "Name": name, "TaskDefinition": name, "Where": filter});
            self.api(json!({"Action": "PutDaemon", "Spec": spec})).await;
        }
    }

    /// A stack with the daemons and a fleet in place, and nothing left to do.
    pub async fn steady(sim: &Sim) -> Self {
        let stack = Self::deploy(sim);
        stack.put_daemons().await;
        let spec = json!({"Cluster": CLUSTER, "AutoScalingGroup": GROUP});
        stack.api(json!({"Action": "PutFleet", "Spec": spec})).await;
        stack.settle().await;
        let cluster = stack.look(json!({"Action": "GetCluster", "Cluster": CLUSTER})).await;
        for daemon in cluster["Daemons"].as_array().unwrap() {
            assert!(daemon["State"] == "STEADY" && daemon["Ready"] == cluster["Hosts"], "{daemon}");
        }
        stack.meter.take();
        stack
    }

    /// Runs a release to its end, which must be a success, and gives the seconds that it took.
    pub async fn release(&self, spec: Value) -> f64 {
        let began = self.sim.now();
        let id = self.api(json!({"Action": "Release", "Spec": spec})).await["Id"].take();
        let status = async || self.look(json!({"Action": "GetRelease", "Id": id})).await;
        until("the release's end", async || status().await.get("EndedAt").is_some()).await;
        let status = status().await;
        assert_eq!(status["State"], "SUCCEEDED", "{status}");
        seconds(began, status["EndedAt"].as_str().unwrap().parse().unwrap())
    }

    pub async fn reaches(&self, instance: &str, state: &str) {
        until(state, async || self.sim.instance_state(instance) == state).await;
    }

    /// Scales in by a host whose app needs two more minutes, and waits for the hook's completion.
    pub async fn drain(&self, instance: &str) {
        start_app(&self.sim, instance, 120);
        self.sim.terminate_instance(instance);
        self.reaches(instance, "Terminating:Wait").await;
        until("the drain's end", async || self.sim.instance_state(instance) != "Terminating:Wait")
            .await;
        assert!(self.sim.lifecycle_actions().iter().all(|action| !action.timed_out));
    }
}
