//! What the three stories share: a cluster, its owner's requests, and the end that all must come to.

use std::cell::RefCell;
use std::ops::Range;

use gatepost::app::Function;
use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost::model::{Code, READY_ATTRIBUTE};
use gatepost_sim::{Fault, Host, Sim, TaskRecord};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::frame::Stack;
use crate::frame::dice::{chance, linger, pick};
use crate::support::{SECRET, merged, secs};

pub const GROUP: &str = "hosts";
pub const CANARY_ATTRIBUTE: &str = "gatepost.canary.agent";
/// Past the longest that a lost start and a lagging read can take together.
const READY_TIMEOUT: u32 = 1500;
pub const MIN_READY: u64 = 5;

pub struct Scene<'a> {
    pub stack: &'a Stack,
    pub sim: &'a Sim,
    pub max_unavailable: usize,
    /// A host that cannot run the daemon.
    misfit: RefCell<Option<String>>,
    /// Of the puts that Step Functions made.
    tokens: RefCell<Vec<String>>,
}

impl<'a> Scene<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        let sim = &stack.sim;
        sim.ecs("CreateCluster", json!({"clusterName": CLUSTER})).unwrap();
        sim.add_group(GROUP, sample_account::group());
        Self {
            stack,
            sim,
            max_unavailable: pick(&[1, 1, 2]),
            misfit: RefCell::default(),
            tokens: RefCell::default(),
        }
    }

    pub fn ecs(&self, operation: &str, input: Value) -> Value {
        self.sim.ecs(operation, merged(json!({"cluster": CLUSTER}), input)).unwrap()
    }

    /// Registers the next revision of `agent`, which is for x86 hosts.
    pub fn register_agent(&self, memory: u32) {
        let more =
            json!({"memory": memory.to_string(), "runtimePlatform": {"cpuArchitecture": "X86_64"}});
        self.sim
            .ecs("RegisterTaskDefinition", merged(sample_account::agent("agent"), more))
            .unwrap();
    }

    /// Runs `count` tasks of an app, and so of the service `app`.
    pub fn serve_app(&self, memory: u32, count: usize, more: Value) {
        let container = merged(sample_account::container("app", "app"), json!({"memory": memory}));
        let definition = json!({"family": "app", "containerDefinitions": [container]});
        self.sim.ecs("RegisterTaskDefinition", definition).unwrap();
        let service = json!({"serviceName": "app", "taskDefinition": "app", "desiredCount": count});
        self.ecs("CreateService", merged(service, more));
    }

    pub fn serve_agent(&self) {
        let not_canary = format!("attribute:{CANARY_ATTRIBUTE} not_exists");
        let service = json!({
            "serviceName": "agent",
            "taskDefinition": "agent:1",
            "schedulingStrategy": "DAEMON",
            "launchType": "EC2",
            "placementConstraints": [{"type": "memberOf", "expression": not_canary}],
            "deploymentConfiguration": {
                "deploymentCircuitBreaker": {"enable": chance(40), "rollback": chance(50)},
            },
        });
        self.ecs("CreateService", service);
    }

    pub fn add_hosts(&self, count: usize) {
        for _ in 0..count {
            self.sim.launch_instance(GROUP, Some(secs(0)));
        }
    }

    /// In some seeds, adds a host of another processor, which is too small for any app.
    pub fn maybe_add_misfit(&self) {
        let attributes = [("ecs.cpu-architecture".to_owned(), "arm64".to_owned())].into();
        let host = Host { attributes, memory: 2000, ..Host::default() };
        self.misfit.replace(chance(25).then(|| self.sim.add_host(CLUSTER, host)));
    }

    /// Every host that there has been and that can run the daemon.
    pub fn all_hosts(&self) -> Vec<String> {
        let misfit = self.misfit.borrow();
        self.sim.hosts().into_iter().filter(|host| Some(host) != misfit.as_ref()).collect()
    }

    /// Those of them that are still in the cluster.
    pub fn hosts(&self) -> Vec<String> {
        let mut hosts = self.all_hosts();
        hosts.retain(|host| self.sim.host_status(host) != "INACTIVE");
        hosts
    }

    pub fn is_marked(&self, host: &str) -> bool {
        self.sim.host_attribute(host, READY_ATTRIBUTE).is_some()
    }

    /// Whether the host had `attribute` at that time.
    pub fn had(&self, host: &str, attribute: &str, at: Timestamp) -> bool {
        let history = self.sim.attribute_history(host, attribute);
        history.iter().rfind(|change| change.0 <= at).is_some_and(|change| change.1.is_some())
    }

    /// The daemon's tasks, whoever started them.
    pub fn agents(&self) -> Vec<TaskRecord> {
        let mut tasks = self.sim.tasks();
        tasks.retain(|task| task.definition.starts_with("agent"));
        tasks
    }

    pub fn agents_alive_on(&self, host: &str) -> Vec<TaskRecord> {
        let mut tasks = self.agents();
        tasks.retain(|task| task.host.as_deref() == Some(host) && task.stopped_at.is_none());
        tasks
    }

    pub fn rollout(&self, canary: usize) -> Value {
        json!({
            "MaxUnavailable": self.max_unavailable,
            "Canary": canary,
            "ReadyTimeout": READY_TIMEOUT,
            "MinReady": MIN_READY,
        })
    }

    pub async fn put(&self, spec: Value) {
        let spec = merged(spec, json!({"Cluster": CLUSTER, "Name": "agent"}));
        let token = chance(50).then(|| format!("{SECRET}-{}", fastrand::u64(..)));
        self.ask(json!({"Action": "PutDaemon", "Spec": spec, "TaskToken": token})).await.unwrap();
        self.tokens.borrow_mut().extend(token);
    }

    pub async fn put_fleet(&self) {
        let spec = json!({"Cluster": CLUSTER, "AutoScalingGroup": GROUP, "DrainTimeout": 300});
        self.ask(json!({"Action": "PutFleet", "Spec": spec})).await.unwrap();
    }

    /// Says whether it was accepted, which it is not during a rollout.
    pub async fn restart(&self) -> bool {
        let request = json!({"Action": "RestartDaemon", "Cluster": CLUSTER, "Name": "agent"});
        self.ask(request).await.is_ok()
    }

    /// In half of the seeds, ECS refuses `undoing` for a while, so that the deletion must wait.
    pub async fn delete(&self, undoing: &str) {
        if chance(50) {
            self.sim.inject(Fault::throttle(undoing).times(fastrand::usize(2..=12)));
        }
        self.ask(json!({"Action": "DeleteDaemon", "Cluster": CLUSTER, "Name": "agent"}))
            .await
            .unwrap();
    }

    /// Asks until there is an answer or a refusal.
    async fn ask(&self, request: Value) -> Result<Value, String> {
        loop {
            match self.stack.invoke(Function::Api, &request).await {
                Err(error) if error.code == Code::Unavailable => linger(1..=10).await,
                answer => return answer.map_err(|error| error.message),
            }
        }
    }

    /// The daemon's record, for what its owner could read from its status. Null once it has gone.
    pub fn daemon(&self) -> Value {
        let mut items = self.stack.local.store.items().into_iter();
        let item = items.find(|item| item.key.sk == "daemon#agent");
        item.map(|item| serde_json::from_str(&item.body).unwrap()).unwrap_or_default()
    }

    pub fn is_busy(&self) -> bool {
        let phase = &self.daemon()["phase"];
        phase["Rolling"].is_object() || phase["Deleting"].is_object() || *phase == "Deleted"
    }

    pub async fn until(&self, what: &str, is_done: impl Fn() -> bool) {
        let unsettled = || (!is_done()).then(|| format!("{what}; the daemon is {}", self.daemon()));
        self.stack.converge(secs(4 * 3600), unsettled).await;
    }

    /// Once the faults have ended, gatepost leaves no attribute, DRAINING or canary of its own.
    /// `is_right` judges each host besides.
    pub async fn settle(&self, is_right: impl Fn(&str) -> bool) {
        let leftover = |host: &String| {
            let is_wrong = self.sim.host_attribute(host, CANARY_ATTRIBUTE).is_some()
                || self.sim.host_status(host) != "ACTIVE"
                || !is_right(host);
            is_wrong.then(|| {
                let (status, tasks) = (self.sim.host_status(host), self.agents_alive_on(host));
                let marks = self.sim.attribute_history(host, CANARY_ATTRIBUTE);
                format!(
                    "{host} is {status}, with {marks:?} and {tasks:?}; the daemon is {}",
                    self.daemon()
                )
            })
        };
        let unsettled = || {
            let busy = self.is_busy().then(|| format!("the daemon is {}", self.daemon()));
            let waits = !self.tokens.borrow().iter().all(|token| self.stack.has_verdict(token));
            let busy = busy.or(waits.then(|| "a task token has no verdict".into()));
            busy.or_else(|| self.hosts().iter().find_map(leftover))
        };
        // It must still hold later, since a call may be on its way, or a drain yet to begin.
        let mut rounds = 0..10;
        loop {
            self.stack.converge(secs(4 * 3600), unsettled).await;
            tokio::time::sleep(secs(200)).await;
            let Some(what) = unsettled() else { break };
            assert!(rounds.next().is_some(), "it does not stay settled: {what}");
        }
        if let Some(misfit) = &*self.misfit.borrow() {
            let starts = self.sim.calls_to("StartTask").into_iter();
            assert_eq!(starts.filter(|call| call.request.to_string().contains(misfit)).count(), 0);
            self.stack.count("case left-out");
        }
    }
}

pub fn is_gateposts(task: &TaskRecord) -> bool {
    task.started_by.as_ref().is_some_and(|by| by.starts_with("gatepost/"))
}

pub fn life(task: &TaskRecord) -> Range<Timestamp> {
    task.created_at..task.stopped_at.unwrap_or(Timestamp::MAX)
}

/// The most of these spans that overlap at any moment.
pub fn most_at_once(spans: &[Range<Timestamp>]) -> usize {
    let at = |moment| spans.iter().filter(|span| span.contains(moment)).count();
    spans.iter().map(|span| at(&span.start)).max().unwrap_or(0)
}
