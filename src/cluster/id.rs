//! Naming a daemon or a fleet, and what can be done with its name alone.

use serde::{Deserialize, Serialize};

use super::gate;
use crate::context::Context;
use crate::daemon::Restart;
use crate::daemon::storage::daemon_key;
use crate::fleet::storage::fleet_key;
use crate::model::{ClusterArn, Error};
use crate::ports::Wake;
use crate::resource::{ClusterTable, Deletion, Progress, Put};
use crate::{audit, daemon, fleet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Daemon,
    Fleet,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ResourceId {
    pub cluster: ClusterArn,
    pub kind: Kind,
    pub name: String,
}

impl Kind {
    /// The key of a spec that holds its name.
    pub fn name_key(self) -> &'static str {
        match self {
            Self::Daemon => "Name",
            Self::Fleet => "AutoScalingGroup",
        }
    }
}

impl ResourceId {
    /// `cluster` is a name or an ARN, and must be one of the stack's.
    pub fn new(cx: &Context, kind: Kind, cluster: &str, name: &str) -> Result<Self, Error> {
        Ok(Self { cluster: cx.cluster(cluster)?, kind, name: name.to_owned() })
    }

    pub async fn progress(&self, cx: &Context) -> Result<Option<Progress>, Error> {
        let table = ClusterTable::new(cx, &self.cluster);
        match self.kind {
            Kind::Daemon => match cx.table.value(daemon_key(table, &self.name)).await? {
                Some(daemon) => {
                    daemon::confine::require(cx, &daemon).await?;
                    Ok(Some(daemon::status::read_progress(table, &daemon, cx.now()).await?))
                }
                None => Ok(None),
            },
            Kind::Fleet => {
                let found = cx.table.value(fleet_key(table, &self.name)).await?;
                Ok(found.as_ref().map(fleet::status::progress))
            }
        }
    }

    /// `None` if nothing is to be deleted.
    pub async fn delete(
        &self,
        cx: &Context,
        deletion: Deletion<'_>,
    ) -> Result<Option<Progress>, Error> {
        let table = ClusterTable::new(cx, &self.cluster);
        let mut progress = match self.kind {
            Kind::Daemon => daemon::delete(cx, table, &self.name, deletion).await?,
            Kind::Fleet => fleet::delete(cx, table, &self.name, deletion).await?,
        };
        if let Some(progress) = &mut progress {
            self.wake_controller(cx, progress, deletion.waiter.is_some()).await;
            if let Some(warning) = gate::warning_if_unattended(cx, table).await {
                // A custom resource and Terraform have nowhere to show it.
                tracing::warn!("{warning}");
                progress.status.warn(warning);
            }
        }
        Ok(progress)
    }

    pub async fn restart(
        &self,
        cx: &Context,
        request: &Put<'_>,
        restart: Restart<'_>,
    ) -> Result<Progress, Error> {
        let (table, is_dry_run) = (ClusterTable::new(cx, &self.cluster), restart.is_dry_run);
        let progress = daemon::restart(cx, table, request, restart).await?;
        if !is_dry_run {
            self.wake_controller(cx, &progress, request.waiter.is_callback()).await;
        }
        Ok(progress)
    }

    /// Has the controller begin on a change now, and not at the next minute's sweep.
    pub(super) async fn wake_controller(
        &self,
        cx: &Context,
        progress: &Progress,
        has_callback: bool,
    ) {
        let has_work = progress.verdict.is_none();
        if has_work {
            audit::publish_soon(cx).await;
            cx.wake_now(&Wake::Sweep { cluster: self.cluster.clone(), slice: None }).await;
        }
        if has_callback || (has_work && self.kind == Kind::Fleet) {
            cx.wake_now(&Wake::Review(self.cluster.clone())).await;
        }
    }
}
