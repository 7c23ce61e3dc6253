//! The whole stack in one process: the real handlers and SDK clients, the simulator for ECS, and
//! memory for the rest. It plays the parts of Lambda and EventBridge as `template.yaml` sets them
//! up.

use std::sync::Arc;
use std::time::Duration;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_ecs::config::{Credentials, SharedCredentialsProvider, StalledStreamProtectionConfig};
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::app::{App, Function, Invocation};
use crate::config::{Config, Monitoring};
use crate::model::{Error, Hook, Via};
use crate::ports::Ports;
use crate::ports::memory::{MemoryQueue, MemoryReplies, MemoryStore, Message, TokioClock};
use gatepost_sim::{ACCOUNT, OTHER_REGISTRIES, REGION, Sim};

/// How often the event bus is looked at, and how long a message takes to reach an idle controller.
pub const POLL: Duration = Duration::from_millis(100);

/// The stack's `RelayImage`.
pub const RELAY_IMAGE: &str = "repo/gatepost-relay:1";

/// The access key of the stack's functions, by which the simulator tells their calls from others'.
pub const ACCESS_KEY: &str = "simulated";
const STACK: &str = "gatepost";

type Watcher = Arc<dyn Fn(Function, &str) + Send + Sync>;

#[derive(Clone)]
pub struct Local {
    pub sim: Sim,
    pub store: Arc<MemoryStore>,
    pub queue: Arc<MemoryQueue>,
    pub replies: Arc<MemoryReplies>,
    config: Config,
    pub handler: App,
    watcher: Option<Watcher>,
}

impl Local {
    /// A stack whose `ClusterArns` are the named clusters.
    pub fn new(sim: Sim, clusters: &[&str]) -> Self {
        Self::with_monitoring(sim, clusters, Monitoring::Full)
    }

    pub fn with_monitoring(sim: Sim, clusters: &[&str], monitoring: Monitoring) -> Self {
        let arn = |name| format!("arn:aws:ecs:{REGION}:{ACCOUNT}:cluster/{name}").as_str().into();
        let relay_image = Some(RELAY_IMAGE.into());
        // Of the four functions, only the controller makes calls whose caller ECS records.
        let role = format!("{STACK}-ControllerRole-1KX4ZJ7Q2M9VB");
        sim.add_function(ACCESS_KEY, &role, &format!("{STACK}-controller"));
        let config = Config {
            stack: STACK.into(),
            stand_in_registry: Some(OTHER_REGISTRIES.into()),
            clusters: clusters.iter().map(arn).collect(),
            relay_image,
            step_log_group: Some("/gatepost/gatepost/steps".into()),
            monitoring,
            ..Config::default()
        };
        let (store, queue, replies) = (Arc::default(), Arc::default(), Arc::default());
        let ports = ports(&sim, &store, &queue, &replies);
        let handler = App::new(config.clone(), ports, &sdk_config(sim.http_client()));
        Self { sim, store, queue, replies, config, handler, watcher: None }
    }

    /// Shows `watcher` each payload just before its function gets it.
    pub fn on_request(&mut self, watcher: impl Fn(Function, &str) + Send + Sync + 'static) {
        self.watcher = Some(Arc::new(watcher));
    }

    pub fn ports(&self) -> Ports {
        ports(&self.sim, &self.store, &self.queue, &self.replies)
    }

    /// One more of Lambda's execution environments, with clients of its own.
    pub fn app(&self, ports: Ports, wire: SharedHttpClient) -> App {
        App::new(self.config.clone(), ports, &sdk_config(wire))
    }

    pub async fn invoke(&self, function: Function, payload: &str) -> Result<Value, Error> {
        self.invoke_on(&self.handler, function, payload).await
    }

    pub async fn invoke_on(
        &self,
        app: &App,
        function: Function,
        payload: &str,
    ) -> Result<Value, Error> {
        self.invoke_via(app, function, payload, Via::default()).await
    }

    /// With a `grant`, it invokes that alias.
    pub async fn invoke_via(
        &self,
        app: &App,
        function: Function,
        payload: &str,
        Via { grant, lambda_request_id }: Via,
    ) -> Result<Value, Error> {
        if let Some(watcher) = &self.watcher {
            watcher(function, payload);
        }
        let limit = Duration::from_secs(if function == Function::Api { 900 } else { 60 });
        let qualifier = grant.unwrap_or_else(|| "$LATEST".into());
        let invocation = Invocation {
            deadline: self.sim.now() + limit,
            function_arn: format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:{STACK}:{qualifier}"),
            request_id: lambda_request_id,
        };
        let result = timeout(limit, app.invoke(function, payload, invocation)).await;
        result
            .unwrap_or_else(|_| Err(Error::unavailable("Lambda ended the function at its timeout")))
    }

    /// Runs the rules, the schedule, two controllers and ECS's hooks, for ever.
    pub async fn run(self) {
        let bus = async {
            loop {
                self.events().iter().for_each(|event| self.deliver(event));
                self.answer_hooks(&self.handler).await;
                sleep(POLL).await;
            }
        };
        let schedule = async {
            loop {
                sleep(Duration::from_mins(1)).await;
                self.tick();
            }
        };
        let controller = || async {
            let app = self.app(self.ports(), self.sim.http_client());
            loop {
                self.serve_batch(&app).await;
            }
        };
        tokio::join!(bus, schedule, controller(), controller());
    }

    /// The simulator's new events that a rule takes.
    pub fn events(&self) -> Vec<Value> {
        let mut events = self.sim.take_events();
        events.retain(|event| {
            let detail = &event["detail"];
            let ours = self.config.clusters.iter().any(|arn| detail["clusterArn"] == arn.as_str());
            let begins =
                |key: &str, start| detail[key].as_str().is_some_and(|it| it.starts_with(start));
            match event["detail-type"].as_str().unwrap_or_default() {
                "ECS Task State Change" => {
                    let codes = ["EssentialContainerExited", "TaskFailedToStart"];
                    let has_failed = codes.iter().any(|code| detail["stopCode"] == *code)
                        || begins("stoppedReason", "Task failed");
                    ours && (begins("startedBy", "gatepost/")
                        || (begins("group", "service:") && has_failed))
                }
                "ECS Container Instance State Change" => ours,
                "ECS Deployment State Change" | "EC2 Spot Instance Interruption Warning" => true,
                _ => Hook::BOTH.iter().any(|hook| detail["LifecycleHookName"] == hook.name()),
            }
        });
        events
    }

    pub fn deliver(&self, event: &Value) {
        self.queue.push(event.to_string(), Duration::ZERO);
    }

    pub fn tick(&self) {
        self.deliver(
            &json!({"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}}),
        );
    }

    /// Hands the controller the messages that are due, or waits for some.
    pub async fn serve_batch(&self, controller: &App) {
        let batch = self.queue.receive(10);
        if batch.is_empty() {
            self.queue.long_poll().await;
            return sleep(POLL).await;
        }
        let invoke = |payload: Value| async move {
            self.invoke_on(controller, Function::Controller, &payload.to_string()).await
        };
        self.hand_over(&batch, invoke).await;
    }

    /// Gives `controller` a batch as Lambda does, and deletes the messages that did not fail.
    pub async fn hand_over<F>(&self, batch: &[Message], controller: impl FnOnce(Value) -> F)
    where
        F: Future<Output = Result<Value, Error>>,
    {
        let record =
            |message: &Message| json!({"messageId": message.id.to_string(), "body": message.body});
        let records: Value = batch.iter().map(record).collect();
        let Ok(answer) = controller(json!({"Records": records})).await else { return };
        let failures = answer["batchItemFailures"].as_array().expect("a batch's answer has them");
        for message in batch {
            if !failures.contains(&json!({"itemIdentifier": message.id.to_string()})) {
                self.queue.delete(message);
            }
        }
    }

    /// Makes the hook calls that ECS has due.
    pub async fn answer_hooks(&self, hook: &App) {
        let calls = self.sim.take_hook_calls().into_iter().map(|call| async move {
            let answer = self.invoke_on(hook, Function::Hook, &call.payload.to_string()).await;
            self.sim.answer_hook(call.id, answer.map_err(|error| error.message));
        });
        join_all(calls).await;
    }
}

fn ports(
    sim: &Sim,
    store: &Arc<MemoryStore>,
    queue: &Arc<MemoryQueue>,
    replies: &Arc<MemoryReplies>,
) -> Ports {
    let clock = Arc::new(TokioClock::starting_at(sim.now()));
    Ports { store: store.clone(), queue: queue.clone(), replies: replies.clone(), clock }
}

/// It reads nothing from the environment, so it cannot reach a real account.
pub fn sdk_config(wire: SharedHttpClient) -> SdkConfig {
    let keys = Credentials::new(ACCESS_KEY, "simulated", None, None, "gatepost");
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(REGION))
        .credentials_provider(SharedCredentialsProvider::new(keys))
        .http_client(wire)
        .sleep_impl(TokioSleep::new())
        .time_source(aws_smithy_async::time::SystemTimeSource::new())
        // It would fail a reply that is slow only in simulated time.
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .build()
}

#[cfg(test)]
mod tests {
    use super::sdk_config;
    use crate::aws::autoscaling::AutoScaling;
    use gatepost_sim::{Fault, Sim};

    #[tokio::test(start_paused = true)]
    async fn one_clients_failures_leave_another_its_retries() {
        let sim = Sim::new(jiff::Timestamp::UNIX_EPOCH);
        let sdk = sdk_config(sim.http_client());
        sim.inject(Fault::server_error("*"));
        let unlucky = AutoScaling::new(&sdk);
        for _ in 0..100 {
            unlucky.group("hosts").await.unwrap_err();
        }
        let before = sim.calls().len();
        AutoScaling::new(&sdk).group("hosts").await.unwrap_err();
        assert_eq!(sim.calls().len() - before, 3);
    }
}
