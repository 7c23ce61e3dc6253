//! The real handlers on a virtual clock, behind a queue with the settings of `template.yaml`.

use std::sync::Arc;
use std::time::Duration;

use gatepost::app::{App, Function};
use gatepost::cli::local::Local;
use gatepost::cli::sample_account::CLUSTER;
use gatepost::model::{Error, Via};
use gatepost_sim::Sim;
use serde_json::Value;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep};

use crate::meter::{LATENCY, Meter, Trace};

const TEMPLATE: &str = include_str!("../../template.yaml");

pub struct Stack {
    pub sim: Sim,
    pub local: Local,
    pub meter: Arc<Meter>,
    controllers: Vec<AbortHandle>,
    schedule: AbortHandle,
    running: JoinSet<()>,
}

impl Stack {
    /// What has happened in `sim` so far is never heard of.
    pub fn deploy(sim: &Sim) -> Self {
        assert_eq!(setting("MaximumBatchingWindowInSeconds"), None, "no window is simulated");
        sim.take_events();
        let (local, meter) = (Local::new(sim.clone(), &[CLUSTER]), Arc::<Meter>::default());
        let mut running = JoinSet::new();
        let serve = |_| Environment::new(&local, &meter).serve(setting("BatchSize").unwrap());
        let controllers = (0..setting("MaximumConcurrency").unwrap()).map(serve);
        let controllers = controllers.map(|controller| running.spawn(controller)).collect();
        running.spawn(every(2 * LATENCY, local.clone(), |local| {
            local.events().iter().for_each(|event| local.deliver(event));
        }));
        let schedule = running.spawn(every(Duration::from_mins(1), local.clone(), Local::tick));
        Self { sim: sim.clone(), local, meter, controllers, schedule, running }
    }

    /// Each call has an execution environment of its own, as calls that come at once do.
    pub async fn api(&self, request: Value) -> Value {
        self.through(None, request).await.unwrap()
    }

    pub async fn through(&self, grant: Option<&str>, request: Value) -> Result<Value, Error> {
        let via = Via { grant: grant.map(str::to_owned), ..Via::default() };
        Environment::new(&self.local, &self.meter).invoke(Function::Api, request, via).await
    }

    /// Asks the API as an onlooker, which takes no time and is not counted.
    pub async fn look(&self, request: Value) -> Value {
        self.local.invoke(Function::Api, &request.to_string()).await.unwrap()
    }

    /// Ends the sweeps, so that one thing at a time can be measured.
    pub async fn stop_schedule(&mut self) {
        self.schedule.abort();
        assert!(self.running.join_next().await.unwrap().is_err_and(|end| end.is_cancelled()));
        self.settle().await;
    }

    pub async fn keep_one_controller(&mut self) {
        self.settle().await;
        for controller in self.controllers.drain(1..) {
            controller.abort();
            assert!(self.running.join_next().await.unwrap().is_err_and(|end| end.is_cancelled()));
        }
    }

    /// Waits until no message is left, due or not.
    pub async fn settle(&self) {
        sleep(Duration::from_secs(1)).await;
        until("an empty queue", async || self.local.queue.pending().is_empty()).await;
    }
}

/// Looks once a second.
pub async fn until(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !is_so().await {
        assert!(began.elapsed() < Duration::from_mins(30), "half an hour passed without {what}");
        sleep(Duration::from_secs(1)).await;
    }
}

fn setting(name: &str) -> Option<usize> {
    let (_, rest) = TEMPLATE.split_once(&format!("{name}: "))?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

async fn every(period: Duration, local: Local, act: fn(&Local)) {
    loop {
        sleep(period).await;
        act(&local);
    }
}

/// One of Lambda's execution environments.
struct Environment {
    app: App,
    local: Local,
    meter: Arc<Meter>,
    trace: Trace,
}

impl Environment {
    fn new(local: &Local, meter: &Arc<Meter>) -> Self {
        let trace = Trace::default();
        let app = local.app(meter.ports(local.ports()), meter.wire(&local.sim, &trace));
        Self { app, local: local.clone(), meter: meter.clone(), trace }
    }

    async fn invoke(&self, function: Function, payload: Value, via: Via) -> Result<Value, Error> {
        let began = Instant::now();
        let answer = self.local.invoke_via(&self.app, function, &payload.to_string(), via).await;
        let mut usage = self.meter.usage();
        usage.invocations += 1;
        usage.function_time += began.elapsed();
        answer
    }

    async fn serve(self, batch_size: usize) {
        loop {
            // Lambda's own calls, to delete the last batch and to receive the next.
            sleep(2 * LATENCY).await;
            let batch = self.local.queue.receive(batch_size);
            if batch.is_empty() {
                self.local.queue.long_poll().await;
                continue;
            }
            self.local
                .hand_over(&batch, |payload| {
                    self.invoke(Function::Controller, payload, Via::default())
                })
                .await;
            let called = std::mem::take(&mut *self.trace.lock().unwrap());
            let mut usage = self.meter.usage();
            usage.messages += batch.len();
            if !called.is_empty() && batch.iter().any(|message| tells_of_a_stop(&message.body)) {
                usage.upon_stop.extend(called);
            }
        }
    }
}

fn tells_of_a_stop(body: &str) -> bool {
    serde_json::from_str::<Value>(body).unwrap()["detail"]["lastStatus"] == "STOPPED"
}
