//! A simulated Amazon ECS, ECR, EC2 Auto Scaling, CloudWatch Logs and event bus, behind the real
//! SDK clients.
//!
//! It is written from AWS's behaviour and does not depend on gatepost, so that the two share no
//! mistake. It is as awkward as AWS: pages, limits, token buckets, lagging reads,
//! failures inside HTTP 200, forgotten tasks. Where AWS does not say what happens, [`Options`] has
//! a switch.
//!
//! The world is a queue of timers on tokio's clock, paused or not. Nothing runs in the background:
//! every access first catches up with the time that has passed. The same calls at the same times
//! give the same world.
//!
//! Not simulated: IAM, placement strategies, ENI and GPU limits, zones, target groups' health
//! checks, Service Connect's proxy, scaling policies, and a capacity
//! provider's managed draining.
//!
//! This library serves gatepost's sandbox and tests, and offers no stable Rust interface.

mod autoscaling;
mod bus;
mod clock;
mod ec2;
mod ecr;
mod ecs;
mod error;
mod events;
mod fault;
mod ids;
mod json;
mod logs;
mod options;
mod page;
mod program;
mod record;
mod shell;
mod staging;
mod surprise;
#[cfg(test)]
mod tests;
mod throttle;
mod wire;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

pub use self::autoscaling::{ActionRecord, Group};
use self::autoscaling::{AutoScaling, ScalingStep};
use self::bus::Bus;
use self::clock::{Clock, History, Timers};
use self::ec2::Interruption;
use self::ecr::Registry;
pub use self::ecr::{Image, OTHER_REGISTRIES};
use self::ecs::{
    ClientToken, Cluster, Definitions, HookCalls, HookKey, Instance, ManagedScaling, Service, Step,
    Task,
};
pub use self::ecs::{HookCall, Host, VolumeRecord};
pub use self::error::ApiError;
use self::events::Event;
pub use self::fault::Fault;
use self::ids::{Id, Ids};
use self::logs::Logs;
pub use self::options::Options;
use self::program::Rule;
pub use self::program::{Launch, Program, VolumeFailure};
use self::record::LoggedCall;
pub use self::record::{Call, ContainerRecord, TaskRecord};
pub use self::shell::Command;
pub use self::surprise::Surprise;
use self::throttle::{Bucket, Buckets};

/// The account that everything simulated belongs to.
pub const ACCOUNT: &str = "111122223333";
/// The Region that everything simulated is in.
pub const REGION: &str = "eu-west-1";
const ZONE: &str = "eu-west-1a";

/// A handle on one simulated account. Clones share it.
#[derive(Clone)]
pub struct Sim {
    start: Timestamp,
    started: Instant,
    world: Arc<Mutex<World>>,
}

impl Sim {
    /// An empty account whose clock reads `start` now.
    pub fn new(start: Timestamp) -> Self {
        Self::with_options(start, Options::default())
    }

    /// An empty account that behaves as `options` say.
    pub fn with_options(start: Timestamp, options: Options) -> Self {
        let world = Arc::new(Mutex::new(World::new(start, options)));
        Self { start, started: Instant::now(), world }
    }

    /// The simulated time.
    pub fn now(&self) -> Timestamp {
        self.start + self.started.elapsed()
    }

    /// The world, brought up to the present.
    fn world(&self) -> MutexGuard<'_, World> {
        // One failed assertion should not turn every later access into a second panic.
        let mut world = self.world.lock().unwrap_or_else(PoisonError::into_inner);
        world.advance_to(self.now());
        world
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim").field("now", &self.now()).finish_non_exhaustive()
    }
}

/// All simulated state. Each module adds the methods for its own part of it.
///
/// Nothing is ever removed from the maps of hosts, tasks and services, so an [`Id`] that the world
/// has issued can always be looked up.
struct World {
    options: Options,
    clock: Clock,
    ids: Ids,
    timers: Timers<Timer>,
    buckets: Buckets,

    clusters: BTreeMap<String, Cluster>,
    /// The `autoScalingGroupProvider` of each capacity provider, by name.
    providers: BTreeMap<String, Value>,
    /// Of the providers that have it, by name.
    managed_scaling: BTreeMap<String, ManagedScaling>,
    /// The providers of ECS Managed Instances.
    managed_providers: BTreeSet<String>,
    definitions: Definitions,
    hosts: BTreeMap<Id, History<Instance>>,
    /// The latest host of each EC2 instance.
    hosts_by_instance: BTreeMap<String, Id>,
    tasks: BTreeMap<Id, History<Task>>,
    services: BTreeMap<Id, History<Service>>,
    /// By cluster and token.
    client_tokens: BTreeMap<(String, String), ClientToken>,
    registry: Registry,
    logs: Logs,
    bus: Bus,
    scaling: AutoScaling,
    /// The filesystem of each EBS snapshot.
    snapshots: BTreeMap<String, String>,

    /// The principal of each access key that is a Lambda function's.
    functions: BTreeMap<String, String>,
    /// The CloudWatch alarms that have gone off.
    alarms: BTreeSet<String>,
    overlaps: Vec<String>,
    outages: Vec<String>,
    rules: Vec<Rule>,
    faults: Vec<Fault>,
    surprises: BTreeSet<Surprise>,
    /// The reasons for which the next standalone tasks fail to start.
    provisioning_failures: VecDeque<String>,
    events: Vec<Event>,
    hook_calls: HookCalls,
    calls: Vec<LoggedCall>,
    /// Every task, in order of launch.
    launched: Vec<Id>,
    /// Each time that a host became `DRAINING`, which is true, or `ACTIVE` again.
    drain_changes: BTreeMap<Id, Vec<(Timestamp, bool)>>,
    /// By host and attribute name.
    attribute_changes: BTreeMap<(Id, String), Vec<AttributeChange>>,
}

type AttributeChange = (Timestamp, Option<String>);

/// Timers are never cancelled: one that has been overtaken finds nothing to do.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Task(Id, Step),
    Scheduler(Id),
    HookCall(HookKey),
    HookTimeout(HookKey),
    Scaling(ScalingStep),
    ManagedScaling(String),
    Reclaim(String, Interruption),
}

/// What sets one call apart from another with the same input.
#[derive(Clone, Copy)]
struct Caller<'a> {
    /// The call comes from the test itself, not over the wire.
    staging: bool,
    /// The access key that signed it.
    key: Option<&'a str>,
    /// The moment that its reads show.
    sees: Timestamp,
    /// An injected reason for which nothing can be placed.
    placement_failure: Option<&'a str>,
}

impl World {
    fn new(start: Timestamp, options: Options) -> Self {
        Self {
            clock: Clock { start, now: start, read_lag: options.read_lag },
            options,
            ids: Ids::default(),
            timers: Timers::new(),
            buckets: Buckets::default(),
            clusters: BTreeMap::new(),
            providers: BTreeMap::new(),
            managed_scaling: BTreeMap::new(),
            managed_providers: BTreeSet::new(),
            definitions: Definitions::default(),
            hosts: BTreeMap::new(),
            hosts_by_instance: BTreeMap::new(),
            tasks: BTreeMap::new(),
            services: BTreeMap::new(),
            client_tokens: BTreeMap::new(),
            registry: Registry::default(),
            logs: Logs::default(),
            bus: Bus::default(),
            scaling: AutoScaling::default(),
            snapshots: BTreeMap::new(),
            functions: BTreeMap::new(),
            alarms: BTreeSet::new(),
            overlaps: Vec::new(),
            outages: Vec::new(),
            rules: Vec::new(),
            faults: Vec::new(),
            surprises: BTreeSet::new(),
            provisioning_failures: VecDeque::new(),
            events: Vec::new(),
            hook_calls: HookCalls::default(),
            calls: Vec::new(),
            launched: Vec::new(),
            drain_changes: BTreeMap::new(),
            attribute_changes: BTreeMap::new(),
        }
    }

    fn advance_to(&mut self, now: Timestamp) {
        while let Some((at, timer)) = self.timers.pop_due(now) {
            self.clock.now = at;
            match timer {
                Timer::Task(id, step) => self.step_task(id, step),
                Timer::Scheduler(id) => self.run_scheduler(id),
                Timer::HookCall(key) => self.hook_calls.due.push(key),
                Timer::HookTimeout(key) => self.time_out_hook(key),
                Timer::Scaling(step) => self.step_scaling(step),
                Timer::ManagedScaling(provider) => self.scale(&provider),
                Timer::Reclaim(instance, interruption) => self.reclaim(&instance, interruption),
            }
        }
        self.clock.now = self.clock.now.max(now);
    }

    fn after(&mut self, delay: Duration, timer: Timer) {
        self.timers.set(self.clock.now + delay, timer);
    }

    fn spend(&mut self, bucket: Bucket, tokens: u32, caller: Caller) -> Result<(), ApiError> {
        if caller.staging || !self.options.rate_limits {
            return Ok(());
        }
        self.buckets.take(bucket, tokens, self.clock.now)
    }

    /// The ARN by which AWS knows a caller. A key that is no function's is a user's.
    fn principal(&self, caller: Caller) -> String {
        let Some(key) = caller.key else {
            return format!("arn:aws:sts::{ACCOUNT}:assumed-role/infrastructure/terraform");
        };
        let user = || format!("arn:aws:iam::{ACCOUNT}:user/{key}");
        self.functions.get(key).cloned().unwrap_or_else(user)
    }

    fn cluster_mut(&mut self, name: &str) -> &mut Cluster {
        self.clusters.get_mut(name).expect("clusters are never removed")
    }

    fn host_mut(&mut self, id: Id) -> &mut Instance {
        self.hosts.get_mut(&id).expect("hosts are never removed").edit(self.clock)
    }

    fn task_mut(&mut self, id: Id) -> &mut Task {
        self.tasks.get_mut(&id).expect("tasks are never removed").edit(self.clock)
    }

    fn service_mut(&mut self, id: Id) -> &mut Service {
        self.services.get_mut(&id).expect("services are never removed").edit(self.clock)
    }
}
