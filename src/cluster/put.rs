//! A request to put a daemon or a fleet.

use serde::Serialize;

use super::{Kind, ResourceId, owned};
use crate::api::ResourceStatus;
use crate::context::Context;
use crate::daemon::{self, DaemonSpec, Sender};
use crate::fleet::{self, FleetSpec};
use crate::inspect::Asked;
use crate::model::{Author, Error, digest};
use crate::resource::{Change, ClusterTable, Progress, Put};
use crate::spec::{self, Input, Problems};
use crate::waiters::Waiter;

/// Its digest is stored with each `RequestId`, so the variants must keep their names.
#[derive(Serialize)]
pub enum ResourceSpec {
    Daemon(Box<DaemonSpec>),
    Fleet(FleetSpec),
}

pub struct PutRequest {
    pub spec: ResourceSpec,
    pub request_id: Option<String>,
    pub waiter: Waiter,
    pub author: Author,
    pub sender: Sender,
}

impl ResourceSpec {
    pub fn read(kind: Kind, input: &Input) -> Result<Self, Problems> {
        match kind {
            Kind::Daemon => spec::read(input).map(Box::new).map(Self::Daemon),
            Kind::Fleet => spec::read(input).map(Self::Fleet),
        }
    }
}

impl PutRequest {
    pub fn id(&self, cx: &Context) -> Result<ResourceId, Error> {
        match &self.spec {
            ResourceSpec::Daemon(spec) => {
                ResourceId::new(cx, Kind::Daemon, &spec.cluster, &spec.name)
            }
            ResourceSpec::Fleet(spec) => {
                ResourceId::new(cx, Kind::Fleet, &spec.cluster, &spec.auto_scaling_group)
            }
        }
    }

    pub async fn put(&self, cx: &Context) -> Result<Asked<Progress>, Error> {
        let id = self.id(cx)?;
        // First, so that the custom resource's Delete finds it however this invocation ends.
        if let Some(owner) = self.waiter.physical_id() {
            owned::add(cx, owner, &id).await?;
        }
        let (table, put) = (ClusterTable::new(cx, &id.cluster), self.without_spec());
        let progress = match &self.spec {
            ResourceSpec::Daemon(spec) => {
                match daemon::put(cx, table, &put, spec, &self.sender).await? {
                    Asked::Answer(progress) => progress,
                    asked @ Asked::Inspect(_) => return Ok(asked),
                }
            }
            ResourceSpec::Fleet(spec) => fleet::put(cx, table, &put, spec).await?,
        };
        id.wake_controller(cx, &progress, self.waiter.is_callback()).await;
        Ok(Asked::Answer(progress))
    }

    /// What `put` would do, with nothing stored.
    pub async fn dry_run(&self, cx: &Context) -> Result<Asked<ResourceStatus>, Error> {
        let id = self.id(cx)?;
        let (table, put) = (ClusterTable::new(cx, &id.cluster), self.without_spec());
        let (Progress { mut status, .. }, summary) = match &self.spec {
            ResourceSpec::Daemon(spec) => {
                match daemon::dry_run(cx, table, &put, spec, &self.sender).await? {
                    Asked::Answer(answer) => answer,
                    Asked::Inspect(images) => return Ok(Asked::Inspect(images)),
                }
            }
            ResourceSpec::Fleet(spec) => fleet::dry_run(cx, table, &put, spec).await?,
        };
        status.mark_dry_run(summary);
        Ok(Asked::Answer(status))
    }

    fn without_spec(&self) -> Put<'_> {
        Put {
            change: Change::Put,
            spec_digest: digest(&self.spec),
            request_id: self.request_id.as_deref(),
            waiter: &self.waiter,
            author: &self.author,
        }
    }
}
