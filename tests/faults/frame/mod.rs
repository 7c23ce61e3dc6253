//! A stack for one seed, in that seed's weather.
//!
//! A workload sets its scene before it first waits, plays its callers through [`Stack::invoke`],
//! ends the faults with [`Stack::calm_after`], lets things [`Stack::converge`], and checks.

mod bus;
pub mod dice;
mod lambda;
mod ports;
mod seeds;
mod tally;
mod weather;
mod wire;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gatepost::cli::local::Local;
use gatepost::model::items;
use gatepost::ports::{Item, Reply};
use gatepost_sim::{Host, Options, Sim};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until};

pub use seeds::Campaign;
pub use weather::{Mishap, Weather};

use crate::support::secs;

/// How far a function's clock may be from the true time.
pub const MOST_SKEW: Duration = Duration::from_secs(4);
/// How long after its invocation has ended a call may still arrive.
const IN_FLIGHT: Duration = Duration::from_secs(7);

pub struct Stack {
    pub sim: Sim,
    pub local: Local,
    pub weather: Arc<Weather>,
    pub read_lag: Duration,
    pub reports_digests: bool,
    pub constraints_hold_up_scale_out: bool,
    ports: Arc<ports::FlakyPorts>,
    idle: RefCell<VecDeque<lambda::Environment>>,
    /// When each invocation of the controller began and ended.
    invocations: RefCell<Vec<Range<Timestamp>>>,
    outage_ends: Cell<Instant>,
}

impl Stack {
    fn new(clusters: &[&str], options: Options, weather: Arc<Weather>) -> Self {
        let Options { read_lag, reports_digests, constraints_hold_up_scale_out, .. } = options;
        let sim = Sim::with_options(Timestamp::constant(1_800_000_000, 0), options);
        let local = Local::new(sim.clone(), clusters);
        let ports = ports::FlakyPorts {
            local: local.clone(),
            weather: weather.clone(),
            writes: Mutex::default(),
        };
        Self {
            sim,
            local,
            weather,
            read_lag,
            reports_digests,
            constraints_hold_up_scale_out,
            ports: Arc::new(ports),
            idle: RefCell::default(),
            invocations: RefCell::default(),
            outage_ends: Cell::new(Instant::now()),
        }
    }

    /// Notes that something happened which a [`Campaign`] expects to.
    pub fn count(&self, what: impl Into<String>) {
        self.weather.tally.count(what);
    }

    /// Ends the faults after `storm`, and returns the time when the last outage is over too. Reads
    /// go on lagging, and clocks stay as they are.
    pub async fn calm_after(&self, storm: Duration) -> Timestamp {
        sleep(storm).await;
        self.weather.calm_down();
        sleep_until(self.outage_ends.get()).await;
        self.sim.now()
    }

    /// Waits until `unsettled` has nothing left to name.
    pub async fn converge(&self, limit: Duration, unsettled: impl Fn() -> Option<String>) {
        let deadline = Instant::now() + limit;
        while let Some(what) = unsettled() {
            assert!(Instant::now() < deadline, "no convergence in {limit:?}: {what}");
            sleep(secs(15)).await;
        }
    }

    /// Where the weather has it so, replaces a host without warning, or cuts it off for a while.
    pub async fn endanger_host(&self, host: &str) {
        match self.weather.first_of(&[Mishap::LostHost, Mishap::DisconnectedAgent], 1) {
            Some(Mishap::LostHost) => {
                self.sim.remove_host(host);
                let cluster = host.split('/').nth(1).expect("a host's ARN names its cluster");
                self.sim.add_host(cluster, Host::default());
            }
            Some(_) => {
                self.sim.set_agent_connected(host, false);
                dice::linger(5..=200).await;
                self.sim.set_agent_connected(host, true);
            }
            None => {}
        }
    }

    /// Whether a call that arrived `at` may be from an invocation that began by `limit`, and so
    /// was on its way too early to be held back.
    pub fn was_under_way(&self, at: Timestamp, limit: Timestamp) -> bool {
        at <= limit
            || self
                .invocations
                .borrow()
                .iter()
                .any(|it| it.start <= limit && at <= it.end + IN_FLIGHT)
    }

    /// Whether the Step Functions task with this token has been told of a success or a failure.
    pub fn has_verdict(&self, ours: &str) -> bool {
        self.local.replies.received().iter().any(|(_, reply)| {
            matches!(reply, Reply::TaskSuccess { token, .. } | Reply::TaskFailure { token, .. }
                if token.expose() == ours)
        })
    }

    /// Whether ECR has been out for so long that a release was accepted with an unknown image.
    pub fn has_lacked_ecr(&self) -> bool {
        let writes = self.ports.writes.lock().unwrap();
        let records = writes.iter().map(|(_, item)| item).filter(|item| item.key.sk == "record");
        records.filter(|item| item.body.contains("Unknown")).any(|item| {
            let record: serde_json::Value = serde_json::from_str(&item.body).unwrap();
            let (work, deploy) = (&record["work"], &record["kind"]["Deploy"]);
            let steps = items(&work["steps"]).iter().map(|step| &step["code"]);
            let services = items(&work["changes"]["services"]).iter();
            let services = services.filter(|_| deploy.is_object() && deploy["retreat"].is_null());
            let mut code = steps.chain(services.map(|service| &service["wanted"]["images"]));
            code.any(|images| images["app"].get("Unknown").is_some())
        })
    }

    /// Every item that was ever put in the table, in order, and when.
    pub fn writes(&self) -> Vec<(Timestamp, Item)> {
        self.ports.writes.lock().unwrap().clone()
    }
}
