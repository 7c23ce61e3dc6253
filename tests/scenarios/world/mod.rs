//! A running stack that a test can talk to, and make things go wrong for.

mod runner;
pub mod witness;

use std::sync::Arc;

use gatepost::app::{App, Function};
use gatepost::cli::local::Local;
use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost::config::Monitoring;
use gatepost::model::{Error, Via};
use gatepost::ports::Item;
use gatepost_sim::{Options, Program, Sim, TaskRecord};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::log;
pub use crate::support::{Moment, SECRET, Trip, merged, secs, text, verdict, wait_secs};
pub use runner::Events;

const CHANGES: [&str; 11] = [
    "PutLifecycleHook",
    "DeleteLifecycleHook",
    "CompleteLifecycleAction",
    "RunTask",
    "StartTask",
    "StopTask",
    "UpdateService",
    "PutAttributes",
    "DeleteAttributes",
    "RegisterTaskDefinition",
    "UpdateContainerInstancesState",
];

pub struct World {
    pub sim: Sim,
    pub local: Local,
    pub hosts: Vec<String>,
    pub runner: Arc<runner::Runner>,
    pub witness: Arc<witness::Witness>,
    handlers: [(Function, App); 3],
    log: log::Capture,
    running: tokio::task::JoinHandle<()>,
}

impl World {
    pub fn new() -> Self {
        Self::with(Options::default(), 3)
    }

    pub fn lagging(seconds: u64) -> Self {
        Self::with(Options { read_lag: secs(seconds), ..Options::default() }, 3)
    }

    /// The sample account, in which the command `migrate CODE SECONDS` does as it says.
    pub fn with(options: Options, hosts: usize) -> Self {
        Self::build(options, hosts, Monitoring::Full)
    }

    pub fn with_monitoring(monitoring: Monitoring) -> Self {
        Self::build(Options::default(), 3, monitoring)
    }

    fn build(options: Options, hosts: usize, monitoring: Monitoring) -> Self {
        fastrand::seed(7);
        let log = log::Capture::start();
        let sim = Sim::with_options(Timestamp::constant(1_800_000_000, 0), options);
        let hosts = sample_account::set_up(&sim, hosts).unwrap();
        sim.on_launch(|launch| match &launch.words()[..] {
            [.., program, code, seconds] if program == "migrate" => {
                let lines = ["migrating".to_owned(), format!("exiting with {code}")];
                Some(
                    Program::exits(code.parse().unwrap(), secs(seconds.parse().unwrap()))
                        .prints(lines),
                )
            }
            _ => None,
        });
        let local = Local::with_monitoring(sim.clone(), &[CLUSTER, "empty"], monitoring);
        let runner = Arc::new(runner::Runner::default());
        let witness = Arc::new(witness::Witness::default());
        let handlers = ["api", "cloudformation", "hook"].map(|function| {
            let (ports, wire) = witness.watch(&local, function);
            (function.parse().unwrap(), local.app(ports, wire))
        });
        let controller = witness.watch(&local, "controller");
        let [.., (_, hook)] = handlers.clone();
        let running = tokio::spawn(runner.clone().run(local.clone(), controller, hook));
        Self { sim, local, hosts, runner, witness, handlers, log, running }
    }

    pub async fn invoke(&self, function: Function, payload: &Value) -> Result<Value, Error> {
        let payload = payload.to_string();
        let result = match self.handlers.iter().find(|(known, _)| *known == function) {
            Some((_, app)) => self.local.invoke_on(app, function, &payload).await,
            None => self.local.invoke(function, &payload).await,
        };
        let told = result.as_ref().map_err(Error::for_caller);
        assert!(!format!("{told:?}").contains(SECRET), "{told:?}");
        result
    }

    /// Invokes an alias of `api`.
    pub async fn through(&self, grant: &str, request: Value) -> Result<Value, Error> {
        let via = Via { grant: Some(grant.into()), lambda_request_id: Some("lambda-1".into()) };
        self.local.invoke_via(&self.handlers[0].1, Function::Api, &request.to_string(), via).await
    }

    pub async fn try_api(&self, request: Value) -> Result<Value, Error> {
        self.invoke(Function::Api, &request).await
    }

    pub async fn api(&self, request: Value) -> Value {
        self.try_api(request).await.unwrap()
    }

    /// Starts a release of [`spec`] with `changes`, and returns its id.
    pub async fn start(&self, changes: Value) -> String {
        text(&self.api(json!({"Action": "Release", "Spec": spec(changes)})).await["Id"]).to_owned()
    }

    pub async fn status(&self, id: &str) -> Value {
        self.api(json!({"Action": "GetRelease", "Id": id})).await
    }

    pub async fn ended(&self, id: &str) -> Value {
        until("the release's end", async || {
            Some(self.status(id).await).filter(|s| s.get("EndedAt").is_some())
        })
        .await
    }

    pub async fn release(&self, changes: Value) -> Value {
        self.ended(&self.start(changes).await).await
    }

    /// Why a release of [`spec`] with `changes` is refused. It must have started nothing.
    pub async fn refusal(&self, changes: Value) -> Error {
        let before = self.local.store.items();
        let error =
            self.try_api(json!({"Action": "Release", "Spec": spec(changes)})).await.unwrap_err();
        self.assert_unchanged(before);
        error
    }

    /// An earlier request's event may have been published meanwhile.
    #[track_caller]
    pub fn assert_unchanged(&self, mut before: Vec<Item>) {
        let now = self.local.store.items();
        before.retain(|item| item.key.pk != "outbox" || now.contains(item));
        assert_eq!(now, before);
    }

    /// Every task that a release has launched.
    pub fn steps(&self) -> Vec<TaskRecord> {
        self.started_by("gatepost/release/")
    }

    pub fn started_by(&self, prefix: &str) -> Vec<TaskRecord> {
        let mut tasks = self.sim.tasks();
        tasks.retain(|task| task.started_by.as_ref().is_some_and(|by| by.starts_with(prefix)));
        tasks
    }

    pub async fn running_step(&self) -> TaskRecord {
        until("a running step", async || {
            self.steps().into_iter().find(|task| task.last_status == "RUNNING")
        })
        .await
    }

    pub fn count(&self, operation: &str) -> usize {
        self.sim.calls_to(operation).len()
    }

    pub fn web_runs(&self) -> String {
        self.sim.service_definition(CLUSTER, "web")
    }

    /// Acts as somebody other than gatepost.
    pub fn ecs(&self, operation: &str, input: Value) -> Value {
        let needs_cluster =
            !operation.contains("Definition") && !operation.contains("CapacityProvider");
        let input = if needs_cluster { merged(json!({"cluster": CLUSTER}), input) } else { input };
        self.sim.ecs(operation, input).unwrap()
    }

    /// Makes the containers of one revision's services fail, so that its deployments do.
    pub fn break_services_on(&self, revision: usize) {
        self.sim.on_launch(move |launch| {
            let in_service = launch.family == "web" && launch.command.is_empty();
            (in_service && launch.revision == revision)
                .then(|| Program::fails_to_start("CannotStartContainerError"))
        });
    }

    pub fn logs(&self) -> String {
        self.log.text()
    }

    /// Every story ends here: once things have settled, further reconciles change nothing, no lock
    /// is held, no event is left to publish, and no two steps ever overlapped.
    pub async fn finish(self) {
        wait_secs(120).await;
        let changes = || CHANGES.map(|operation| self.count(operation));
        let before = changes();
        wait_secs(130).await;
        assert_eq!(changes(), before, "{CHANGES:?}");
        let items = self.local.store.items();
        assert_eq!(items.iter().find(|item| ["open", "outbox"].contains(&&*item.key.pk)), None);
        assert_eq!(
            items.iter().find(|item| item.key.sk == "head" && !item.body.contains("[]")),
            None
        );
        assert_eq!(self.local.queue.dead_letters(), [""; 0]);
        for pair in self.steps().windows(2) {
            assert!(pair[0].stopped_at.is_some_and(|at| at <= pair[1].created_at), "{pair:#?}");
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.running.abort();
        let logs = self.logs();
        if std::thread::panicking() {
            let lines: Vec<_> = logs.lines().filter(|line| !line.contains("DEBUG")).collect();
            println!("{}", lines[lines.len().saturating_sub(25)..].join("\n"));
        } else {
            assert_eq!(logs.lines().find(|line| line.contains(SECRET)), None);
            assert!(!json!(self.sim.published()).to_string().contains(SECRET));
            assert_eq!(self.witness.problems(), [""; 0]);
        }
    }
}

/// A release of `web:2` whose migration passes in 30 seconds, with `changes`. A null removes a key.
/// The migration is left out if `changes` has steps and none of them would run it.
pub fn spec(mut changes: Value) -> Value {
    let lists = ["Steps", "Checks", "After"].map(|key| changes[key].as_array());
    let mut steps = lists.iter().flatten().copied().flatten();
    let is_run = lists[0].is_none() || steps.any(|step| step["Command"].is_null());
    if !is_run && changes.get("Command").is_none() {
        changes["Command"] = Value::Null;
    }
    merged(
        json!({
            "Cluster": CLUSTER,
            "TaskDefinition": "web:2",
            "Services": ["web"],
            "Command": migrate(0, 30),
        }),
        changes,
    )
}

pub fn migrate(code: i32, seconds: u64) -> Value {
    json!(["migrate", code.to_string(), seconds.to_string()])
}

pub async fn until<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..4 * 3600 {
        if let Some(found) = look().await {
            return found;
        }
        wait_secs(1).await;
    }
    panic!("four hours passed without {what}");
}

/// The `State` of each of a status's `Steps` or `Services`.
pub fn states(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| text(&item["State"])).collect()
}

#[track_caller]
pub fn assert_says(text: &(impl ToString + ?Sized), parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
