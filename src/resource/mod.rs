//! What daemons and fleets have in common. Each is a *resource* of a cluster: it is put, put again
//! with changes, and stays until it is deleted.

mod deletion;
mod ownership;
mod put;
mod table;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use deletion::{Deletion, record_deletion};
pub use ownership::Ownership;
pub use put::{Put, record_put};
pub use table::{ClusterTable, GenerationCounter};

use crate::api::ResourceStatus;
use crate::context::Context;
use crate::model::{Author, ClusterArn, Error, Fault, to_json};
use crate::ports::Write;
use crate::waiters::Report;

/// The stored record of a daemon or a fleet.
pub trait Resource: Clone + Serialize + DeserializeOwned + Send + Sync {
    fn ownership(&mut self) -> &mut Ownership;

    /// Whether it is being deleted, or has been.
    fn is_leaving(&self) -> bool;

    /// How its latest put or deletion ended, once it has.
    fn verdict(&self) -> Option<Result<(), Error>>;
}

/// Reading the status that a resource's waiters get. A daemon's depends on its hosts' records too.
#[async_trait]
pub trait ReadStatus: Resource {
    async fn read_status(
        &self,
        table: ClusterTable<'_>,
        now: Timestamp,
    ) -> Result<ResourceStatus, Fault>;

    /// Refuses a change to a record that is outside the request's grant. It is given the record
    /// that the write replaces, so that no rival can put another there in between.
    async fn require_in_grant(&self, cx: &Context) -> Result<(), Error>;

    /// The writes that put `change` in the audit.
    fn audit(
        &self,
        cx: &Context,
        cluster: &ClusterArn,
        change: Change,
        author: &Author,
    ) -> Vec<Write>;

    /// The event that tells of a new generation, for a kind of resource that has events.
    async fn announce(
        &mut self,
        _table: ClusterTable<'_>,
        _now: Timestamp,
    ) -> Result<Option<Write>, Fault> {
        Ok(None)
    }
}

/// What begins a generation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Put,
    Restart,
    Delete,
}

/// How far a resource's latest put or deletion has got.
#[derive(Clone)]
pub struct Progress {
    pub status: ResourceStatus,
    /// `None` until it has ended.
    pub verdict: Option<Result<(), Error>>,
}

impl Progress {
    pub fn report(&self) -> Report {
        let attribute_names: &[_] = match self.status {
            ResourceStatus::Daemon(_) => &["Name", "TaskDefinition"],
            ResourceStatus::Fleet(_) => &["AutoScalingGroup"],
        };
        Report { status: to_json(&self.status), attribute_names, verdict: self.verdict.clone() }
    }
}

/// What to tell those who waited for the request that is being replaced. It is read only if that
/// request has ended and somebody has yet to hear of it.
async fn last_report(
    table: ClusterTable<'_>,
    resource: &mut impl ReadStatus,
    now: Timestamp,
) -> Result<Option<Report>, Fault> {
    let verdict = resource.verdict();
    if verdict.is_none() || !resource.ownership().waiters.has_callbacks() {
        return Ok(None);
    }
    Ok(Some(Progress { status: resource.read_status(table, now).await?, verdict }.report()))
}
