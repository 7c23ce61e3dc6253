//! The table, the queue and the callers, on a bad day. Every write to the table is noted.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use gatepost::cli::local::Local;
use gatepost::model::{Fault, FaultKind};
use gatepost::ports::{Clock, Commit, Item, Key, Query, Queue, Replies, Reply, Store, Write};
use gatepost_sim::Sim;
use jiff::{SignedDuration, Timestamp};

use super::dice::{chance, seconds};
use super::weather::{Mishap, Weather};

pub struct FlakyPorts {
    pub local: Local,
    pub weather: Arc<Weather>,
    /// Every item that was ever put, and when.
    pub writes: Mutex<Vec<(Timestamp, Item)>>,
}

impl FlakyPorts {
    fn fail(&self, mishap: Mishap, kind: FaultKind) -> Result<(), Fault> {
        if self.weather.strikes(mishap) {
            return Err(Fault::new(kind, "A call", mishap.name()));
        }
        Ok(())
    }

    /// Calls take unequal times, so that invocations overtake each other.
    async fn reach_table(&self) -> Result<(), Fault> {
        if chance(30) {
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..40))).await;
        }
        self.fail(Mishap::TableThrottle, FaultKind::Throttled)
    }
}

#[async_trait]
impl Store for FlakyPorts {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Item>, Fault> {
        self.reach_table().await?;
        self.local.store.get(keys).await
    }

    async fn query(&self, query: &Query) -> Result<Vec<Item>, Fault> {
        self.reach_table().await?;
        self.local.store.query(query).await
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Commit, Fault> {
        self.reach_table().await?;
        let commit = self.local.store.commit(writes.clone()).await?;
        if commit == Commit::Done {
            let now = self.local.sim.now();
            self.writes.lock().unwrap().extend(writes.into_iter().filter_map(
                |write| match write {
                    Write::Put(item, _) => Some((now, item)),
                    Write::Delete(..) | Write::Check(..) => None,
                },
            ));
        }
        self.fail(Mishap::LostCommitReply, FaultKind::Unanswered)?;
        Ok(commit)
    }
}

#[async_trait]
impl Queue for FlakyPorts {
    async fn send(&self, body: String, delay: Duration) -> Result<(), Fault> {
        self.fail(Mishap::LostWakeUp, FaultKind::Unanswered)?;
        if self.weather.strikes(Mishap::DoubledWakeUp) {
            let later = if chance(70) { Duration::ZERO } else { seconds(0..=30) };
            self.local.queue.push(body.clone(), delay + later);
        }
        self.local.queue.send(body, delay).await
    }
}

#[async_trait]
impl Replies for FlakyPorts {
    async fn send(&self, reply: &Reply) -> Result<(), Fault> {
        self.fail(Mishap::UnreachableCaller, FaultKind::Throttled)?;
        let sent = self.local.replies.send(reply).await;
        self.fail(Mishap::LostCallerReply, FaultKind::Unanswered)?;
        sent
    }
}

pub struct SkewedClock(pub Sim, pub SignedDuration);

impl Clock for SkewedClock {
    fn now(&self) -> Timestamp {
        self.0.now() + self.1
    }
}
