//! The cluster, and what its owners, its scaling policies and bad luck do to it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use gatepost::app::Function;
use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost::model::Code;
use gatepost_sim::{Group, Host, Program, Sim, TaskRecord};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::tasks_in;
use crate::frame::dice::{chance, linger, pick, seconds};
use crate::frame::{Mishap, Stack};
use crate::support::{SECRET, merged, secs};

pub const GROUP: &str = "hosts";
pub const LAUNCH_TIMEOUT: u32 = 1800;
pub const DRAIN_TIMEOUT: u32 = 420;
/// Past the longest that a lost start and a lagging read can take together.
pub const READY_TIMEOUT: u32 = 1500;
/// The revision of `agent` that never stays up.
pub const BAD: &str = "agent:3";

pub struct Play<'a> {
    pub stack: &'a Stack,
    pub sim: &'a Sim,
    pub max_unavailable: usize,
    /// The `Where` of `agent`.
    filter: Option<&'static str>,
    /// The groups of the tasks that every host should have. `logs` needs `agent`.
    pub groups: Vec<&'static str>,
    /// When each host was first hurt or told to leave, and how.
    pub troubles: RefCell<BTreeMap<String, (Timestamp, Trouble)>>,
    /// The instances that began in the warm pool.
    pub warmed: RefCell<Vec<String>>,
    /// Of the accepted requests that Step Functions made.
    pub tokens: RefCell<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    ScaleIn,
    WarmPool,
    Spot,
    Draining,
    Crash,
    Disconnection,
    Loss,
}

impl<'a> Play<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        let sim = &stack.sim;
        let ecs = |operation, input| sim.ecs(operation, input).unwrap();
        ecs("CreateCluster", json!({"clusterName": CLUSTER}));
        for _ in 0..3 {
            ecs("RegisterTaskDefinition", sample_account::agent("agent"));
        }
        for family in ["logs", "metrics", "app"] {
            ecs(
                "RegisterTaskDefinition",
                json!({
                    "family": family,
                    "containerDefinitions": [sample_account::container(family, family)],
                }),
            );
        }
        let stop_time = seconds(1..=25);
        sim.on_launch(move |launch| {
            Some(match (launch.family.as_str(), launch.revision, launch.command.first()) {
                ("agent", 3, _) => Program::exits(1, secs(2)),
                (_, _, Some(time)) => Program::exits(0, secs(time.parse().unwrap())),
                _ => Program::forever().on_stop(0, stop_time),
            })
        });
        let host = Host {
            attributes: [("kind".to_owned(), "worker".to_owned())].into(),
            ..Host::default()
        };
        sim.add_group(GROUP, Group { warm_pool: true, host, ..sample_account::group() });

        let mut groups = vec!["daemon:agent"];
        groups.extend(chance(60).then_some("daemon:logs"));
        if chance(25) {
            groups.push("service:metrics");
            ecs(
                "CreateService",
                json!({
                    "cluster": CLUSTER,
                    "serviceName": "metrics",
                    "taskDefinition": "metrics",
                    "schedulingStrategy": "DAEMON",
                    "launchType": "EC2",
                }),
            );
        }
        Self {
            stack,
            sim,
            max_unavailable: pick(&[1, 1, 2]),
            filter: chance(40).then_some("attribute:kind != other"),
            groups,
            troubles: RefCell::default(),
            warmed: RefCell::default(),
            tokens: RefCell::default(),
        }
    }

    pub async fn put_everything(&self) {
        let fleet = json!({
            "AutoScalingGroup": GROUP,
            "LaunchTimeout": LAUNCH_TIMEOUT,
            "DrainTimeout": DRAIN_TIMEOUT,
        });
        self.put("PutFleet", fleet).await;
        self.put_agent("agent:1").await;
        for group in &self.groups[1..] {
            let spec = match *group {
                "daemon:logs" => {
                    let filter = chance(50).then_some("attribute:kind == worker");
                    json!({
                        "Name": "logs",
                        "TaskDefinition": "logs",
                        "Needs": ["agent"],
                        "Where": filter,
                    })
                }
                _ => json!({"Name": "metrics", "Service": "metrics"}),
            };
            self.put("PutDaemon", spec).await;
        }
        self.until(|| self.sim.hook_names(GROUP).len() == 2).await;
    }

    pub async fn put_agent(&self, definition: &str) {
        let rollout = json!({
            "MaxUnavailable": self.max_unavailable,
            "ReadyTimeout": READY_TIMEOUT,
            "MinReady": 5,
        });
        self.put(
            "PutDaemon",
            json!({
                "Name": "agent",
                "TaskDefinition": definition,
                "Where": self.filter,
                "Rollout": rollout,
            }),
        )
        .await;
    }

    async fn put(&self, action: &str, spec: Value) {
        let token = chance(50).then(|| format!("{SECRET}-{}", fastrand::u64(..)));
        let spec = merged(spec, json!({"Cluster": CLUSTER}));
        let request = json!({"Action": action, "Spec": spec, "TaskToken": token});
        self.insist(&request).await;
        self.tokens.borrow_mut().extend(token);
    }

    pub async fn insist(&self, request: &Value) {
        while let Err(error) = self.stack.invoke(Function::Api, request).await {
            assert_eq!(error.code, Code::Unavailable, "{error}");
            linger(1..=10).await;
        }
    }

    pub async fn rollouts(&self) {
        for _ in 0..pick(&[0, 1, 1, 2]) {
            linger(60..=200).await;
            // With no good revision to go back to, a bad one would rightly stay.
            let has_good = super::outcome::agent(self)["good"].is_object();
            self.put_agent(if has_good && chance(35) { BAD } else { "agent:2" }).await;
        }
    }

    pub async fn instance_life(&self) {
        linger(0..=40).await;
        let (sim, boot) = (self.sim, Some(seconds(1..=40)));
        let instance = if chance(20) {
            let instance = sim.warm_instance(GROUP);
            self.warmed.borrow_mut().push(instance.clone());
            self.reaches(&instance, "Warmed:Stopped").await;
            // Any sooner, and a stale read could show the first launch in place of the second.
            tokio::time::sleep(secs(300)).await;
            sim.wake_instance(&instance, boot);
            instance
        } else {
            sim.launch_instance(GROUP, boot)
        };
        self.reaches(&instance, "InService").await;
        linger(0..=120).await;
        let weather = self
            .stack
            .weather
            .first_of(&[Mishap::LostHost, Mishap::DisconnectedAgent], 1)
            .filter(|_| chance(40));
        let trouble = match weather {
            Some(Mishap::LostHost) => Some(Trouble::Loss),
            Some(_) => Some(Trouble::Disconnection),
            None => pick(&[
                None,
                None,
                None,
                Some(Trouble::ScaleIn),
                Some(Trouble::ScaleIn),
                Some(Trouble::WarmPool),
                Some(Trouble::Spot),
                Some(Trouble::Draining),
                Some(Trouble::Crash),
            ]),
        };
        if let Some(trouble) = trouble {
            self.cause(trouble, &instance).await;
        }
    }

    /// Starts an app on the instance's host, and sets off `trouble`.
    pub fn begin(&self, trouble: Trouble, instance: &str) {
        let (sim, host) = (self.sim, self.sim.host_of(instance).unwrap());
        let time = pick(&[5, 40, 100, 200, 5000]).to_string();
        let overrides = json!({"containerOverrides": [{"name": "app", "command": [time]}]});
        self.on_host("StartTask", &host, json!({"taskDefinition": "app", "overrides": overrides}));
        self.troubles.borrow_mut().insert(host.clone(), (sim.now(), trouble));
        match trouble {
            Trouble::ScaleIn => sim.terminate_instance(instance),
            Trouble::Spot => sim.warn_spot(instance),
            Trouble::Loss => sim.remove_host(&host),
            Trouble::WarmPool => sim.return_to_warm_pool(instance),
            Trouble::Draining => self.set_status(&host, "DRAINING"),
            Trouble::Disconnection => sim.set_agent_connected(&host, false),
            Trouble::Crash => {}
        }
    }

    async fn cause(&self, trouble: Trouble, instance: &str) {
        let (sim, host) = (self.sim, self.sim.host_of(instance).unwrap());
        self.begin(trouble, instance);
        match trouble {
            Trouble::ScaleIn | Trouble::Spot | Trouble::Loss => {}
            Trouble::WarmPool => {
                self.reaches(instance, "Warmed:Stopped").await;
                tokio::time::sleep(secs(300)).await;
                sim.wake_instance(instance, Some(seconds(1..=40)));
            }
            Trouble::Draining => {
                linger(10..=400).await;
                self.set_status(&host, "ACTIVE");
            }
            Trouble::Crash => {
                for _ in 0..fastrand::u32(1..=3) {
                    if let Some(task) = self.alive(&host, "daemon:agent").pop() {
                        sim.exit_task(&task.arn, pick(&[0, 137]));
                    }
                    linger(5..=40).await;
                }
            }
            Trouble::Disconnection => {
                linger(5..=200).await;
                sim.set_agent_connected(&host, true);
            }
        }
    }

    fn set_status(&self, host: &str, status: &str) {
        self.on_host("UpdateContainerInstancesState", host, json!({"status": status}));
    }

    fn on_host(&self, operation: &str, host: &str, input: Value) {
        let target = json!({"cluster": CLUSTER, "containerInstances": [host]});
        self.sim.ecs(operation, merged(input, target)).unwrap();
    }

    pub fn alive(&self, host: &str, group: &str) -> Vec<TaskRecord> {
        let mut tasks = tasks_in(self.sim);
        tasks.retain(|task| {
            task.host.as_deref() == Some(host) && task.group == group && task.stopped_at.is_none()
        });
        tasks
    }

    pub async fn reaches(&self, instance: &str, state: &str) {
        self.until(|| self.sim.instance_state(instance) == state).await;
    }

    async fn until(&self, done: impl Fn() -> bool) {
        self.stack
            .converge(secs(4 * 3600), || (!done()).then(|| "a step of the story".into()))
            .await;
    }
}
