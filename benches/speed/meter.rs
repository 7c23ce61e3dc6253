//! Counts what the functions use, and makes the table and the queue as slow as the simulator.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use gatepost::model::Fault;
use gatepost::ports::{Commit, Item, Key, Ports, Query, Queue, Store, Write};
use gatepost_sim::Sim;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::wire::intercept;

/// Of every AWS call. Its effect comes halfway through.
pub const LATENCY: Duration = Duration::from_millis(10);

/// The calls that share ECS's bucket of 20 a second.
const READS: [&str; 4] =
    ["ListTasks", "DescribeTasks", "ListContainerInstances", "DescribeContainerInstances"];

#[derive(Debug, Default)]
pub struct Usage {
    pub invocations: usize,
    pub function_time: Duration,
    pub messages: usize,
    /// By operation. Each of the SDK's retries counts.
    pub ecs: BTreeMap<String, usize>,
    /// To the table, the queue and Auto Scaling.
    pub other_calls: usize,
    /// How often ECR was asked for each image, by repository and tag.
    pub images_read: BTreeMap<String, usize>,
    pub read_units: usize,
    pub write_units: usize,
    pub host_writes: usize,
    /// The operations of those invocations whose batch had a task's STOPPED event.
    pub upon_stop: BTreeSet<String>,
}

impl Usage {
    pub fn ecs_calls(&self) -> usize {
        self.ecs.values().sum()
    }

    pub fn ecs_reads(&self) -> usize {
        READS.iter().filter_map(|operation| self.ecs.get(*operation)).sum()
    }

    pub fn calls(&self) -> usize {
        self.ecs_calls() + self.other_calls
    }
}

#[derive(Debug, Default)]
pub struct Meter {
    usage: Mutex<Usage>,
    /// The reads of the last minute, and the most that there have been.
    reads: Mutex<(VecDeque<Instant>, usize)>,
}

/// The operations that one execution environment has called.
pub type Trace = Arc<Mutex<BTreeSet<String>>>;

impl Meter {
    pub fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap()
    }

    /// What has been used since the last take.
    pub fn take(&self) -> Usage {
        std::mem::take(&mut self.usage())
    }

    pub fn most_reads_a_minute(&self) -> usize {
        self.reads.lock().unwrap().1
    }

    pub fn ports(self: &Arc<Self>, ports: Ports) -> Ports {
        let metered = Arc::new(Metered { meter: self.clone(), inner: ports.clone() });
        Ports { store: metered.clone(), queue: metered, ..ports }
    }

    pub fn wire(self: &Arc<Self>, sim: &Sim, trace: &Trace) -> SharedHttpClient {
        let (meter, sim, trace) = (self.clone(), sim.clone(), trace.clone());
        intercept(sim.http_client(), move |call| {
            // The simulator's log would grow to gigabytes, and count as a sweep's memory.
            sim.clear_calls();
            let operation = call.operation();
            if READS.contains(&operation.as_str()) {
                meter.count_read();
            }
            if call.target().is_some_and(|target| target.contains("ContainerService")) {
                *meter.usage().ecs.entry(operation.clone()).or_default() += 1;
            } else {
                meter.usage().other_calls += 1;
            }
            if operation == "BatchGetImage" {
                let request: Value =
                    serde_json::from_slice(call.request.body().bytes().unwrap()).unwrap();
                for tag in request["imageIds"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter_map(|id| id["imageTag"].as_str())
                {
                    let name = format!("{}:{tag}", request["repositoryName"]);
                    *meter.usage().images_read.entry(name).or_default() += 1;
                }
            }
            trace.lock().unwrap().insert(operation);
            call.send()
        })
    }

    fn count_read(&self) {
        let (recent, most) = &mut *self.reads.lock().unwrap();
        while recent.pop_front_if(|at| at.elapsed() >= Duration::from_mins(1)).is_some() {}
        recent.push_back(Instant::now());
        *most = recent.len().max(*most);
    }
}

struct Metered {
    meter: Arc<Meter>,
    inner: Ports,
}

impl Metered {
    /// Takes the time of `calls(&answer)` calls, one after another.
    async fn call<T>(
        &self,
        effect: impl Future<Output = Result<T, Fault>>,
        calls: impl FnOnce(&T) -> usize,
    ) -> Result<T, Fault> {
        sleep(LATENCY / 2).await;
        let answer = effect.await?;
        let calls = calls(&answer).max(1);
        self.meter.usage().other_calls += calls;
        sleep(LATENCY / 2 + LATENCY * u32::try_from(calls - 1).unwrap()).await;
        Ok(answer)
    }
}

/// As DynamoDB counts it, with room for the attributes' names and the numbers.
pub fn size(item: &Item) -> usize {
    item.key.pk.len() + item.key.sk.len() + item.body.len() + 48
}

fn units(bytes: usize, unit: usize) -> usize {
    bytes.div_ceil(unit).max(1)
}

#[async_trait]
impl Store for Metered {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Item>, Fault> {
        let items = self.call(self.inner.store.get(keys), |_| keys.len().div_ceil(100)).await?;
        let found: usize = items.iter().map(|item| units(size(item), 4096)).sum();
        self.meter.usage().read_units += found + keys.len() - items.len();
        Ok(items)
    }

    async fn query(&self, query: &Query) -> Result<Vec<Item>, Fault> {
        let bytes = |items: &Vec<Item>| items.iter().map(size).sum();
        let pages = |items: &Vec<Item>| units(bytes(items), 1 << 20);
        let items = self.call(self.inner.store.query(query), pages).await?;
        self.meter.usage().read_units += units(bytes(&items), 4096);
        Ok(items)
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Commit, Fault> {
        for write in &writes {
            let mut usage = self.meter.usage();
            // A check or a deletion is charged by the item's size too, which 2 KiB stands for.
            let bytes = if let Write::Put(item, _) = write { size(item) } else { 2048 };
            // A transaction costs double.
            usage.write_units += 2 * units(bytes, 1024);
            usage.host_writes += usize::from(write.condition().0.sk.starts_with("host#"));
        }
        self.call(self.inner.store.commit(writes), |_| 1).await
    }
}

#[async_trait]
impl Queue for Metered {
    async fn send(&self, body: String, delay: Duration) -> Result<(), Fault> {
        self.call(self.inner.queue.send(body, delay), |()| 1).await
    }
}
