//! Kills or freezes a controller at one of its calls: to ECS, the table, the queue or a caller.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use gatepost::app::App;
use gatepost::cli::local::Local;
use gatepost::model::Fault;
use gatepost::ports::{Commit, Item, Key, Ports, Query, Queue, Replies, Reply, Store, Write};
use tokio::sync::watch;

use super::wire::intercept;

/// Every call takes time, or a reconcile could never be overtaken between two of them.
const LATENCY: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// The call is not sent.
    Before,
    /// The call takes effect, and its answer is not seen.
    After,
}

#[derive(Clone, Copy, Debug)]
pub struct Trip {
    /// Counts only calls of this name, or all calls.
    pub operation: Option<&'static str>,
    /// How many such calls to let through first.
    pub skip: usize,
    pub moment: Moment,
    /// Otherwise the invocation is killed.
    pub freeze: Option<Duration>,
}

impl Trip {
    pub fn kill(moment: Moment, operation: &'static str) -> Self {
        Self { operation: Some(operation), skip: 0, moment, freeze: None }
    }

    pub fn freeze(moment: Moment, operation: &'static str, seconds: u64) -> Self {
        Self { freeze: Some(Duration::from_secs(seconds)), ..Self::kill(moment, operation) }
    }
}

#[derive(Debug, Default)]
pub struct Tripwire {
    armed: Mutex<Option<Trip>>,
    calls: Mutex<Vec<String>>,
}

impl Tripwire {
    /// `None` disarms it.
    pub fn arm(&self, trip: impl Into<Option<Trip>>) {
        *self.armed.lock().unwrap() = trip.into();
    }

    pub fn is_armed(&self) -> bool {
        self.armed.lock().unwrap().is_some()
    }

    /// The name of every call that the controllers have made.
    pub fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().clone()
    }

    fn cross(&self, operation: &str) -> Option<Trip> {
        self.calls.lock().unwrap().push(operation.to_owned());
        let mut armed = self.armed.lock().unwrap();
        let trip =
            armed.as_mut().filter(|trip| trip.operation.is_none_or(|name| name == operation))?;
        if trip.skip == 0 {
            return armed.take();
        }
        trip.skip -= 1;
        None
    }
}

/// One of Lambda's execution environments.
pub struct Sandbox {
    pub app: App,
    tripped: watch::Sender<Option<Duration>>,
}

impl Sandbox {
    pub fn over(
        local: &Local,
        ports: Ports,
        wire: SharedHttpClient,
        tripwire: &Arc<Tripwire>,
    ) -> Self {
        let probe = Probe { tripwire: tripwire.clone(), tripped: watch::Sender::new(None) };
        let wired = Arc::new(WiredPorts(probe.clone(), ports.clone()));
        let ports = Ports { store: wired.clone(), queue: wired.clone(), replies: wired, ..ports };
        let tripped = probe.tripped.clone();
        let wire = intercept(wire, move |call| {
            let (probe, operation) = (probe.clone(), call.operation());
            // Spawned, since a request that has left arrives whatever becomes of its sender.
            let sent = async move { tokio::spawn(call.send()).await.unwrap() };
            async move { probe.around(&operation, sent).await }
        });
        Self { app: local.app(ports, wire), tripped }
    }

    /// Runs an invocation, unless and until it trips.
    pub async fn supervise(&self, invocation: impl Future<Output = ()>) {
        let mut tripped = self.tripped.subscribe();
        let mut invocation = Box::pin(invocation);
        loop {
            tokio::select! {
                biased;
                _ = tripped.changed() => {
                    let Some(freeze) = *tripped.borrow() else { return };
                    tokio::time::sleep(freeze).await;
                }
                () = &mut invocation => return,
            }
        }
    }
}

#[derive(Clone, Debug)]
struct Probe {
    tripwire: Arc<Tripwire>,
    tripped: watch::Sender<Option<Duration>>,
}

impl Probe {
    async fn around<T>(&self, operation: &str, call: impl Future<Output = T>) -> T {
        let trip = self.tripwire.cross(operation);
        self.halt(trip, Moment::Before).await;
        let answer = call.await;
        self.halt(trip, Moment::After).await;
        answer
    }

    async fn halt(&self, trip: Option<Trip>, moment: Moment) {
        if let Some(trip) = trip.filter(|trip| trip.moment == moment) {
            self.tripped.send_replace(trip.freeze);
            tokio::task::yield_now().await;
        }
    }

    async fn slowly<T>(&self, operation: &str, call: impl Future<Output = T>) -> T {
        tokio::time::sleep(LATENCY).await;
        let answer = self.around(operation, call).await;
        tokio::time::sleep(LATENCY).await;
        answer
    }
}

struct WiredPorts(Probe, Ports);

#[async_trait]
impl Store for WiredPorts {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Item>, Fault> {
        self.0.slowly("Get", self.1.store.get(keys)).await
    }

    async fn query(&self, query: &Query) -> Result<Vec<Item>, Fault> {
        self.0.slowly("Query", self.1.store.query(query)).await
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Commit, Fault> {
        self.0.slowly("Commit", self.1.store.commit(writes)).await
    }
}

#[async_trait]
impl Queue for WiredPorts {
    async fn send(&self, body: String, delay: Duration) -> Result<(), Fault> {
        self.0.slowly("SendMessage", self.1.queue.send(body, delay)).await
    }
}

#[async_trait]
impl Replies for WiredPorts {
    async fn send(&self, reply: &Reply) -> Result<(), Fault> {
        self.0.slowly("Reply", self.1.replies.send(reply)).await
    }
}
