//! What one invocation has to work with.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::aws::autoscaling::AutoScaling;
use crate::aws::ecr::Ecr;
use crate::aws::ecs::Ecs;
use crate::aws::eventbridge::Bus;
use crate::aws::logs::Logs;
use crate::config::Config;
use crate::model::{ClusterArn, elapsed};
use crate::ports::{Ports, Table, Wake};
use crate::telemetry::{self, Metric};

pub struct Context {
    pub config: Arc<Config>,
    pub ports: Ports,
    pub table: Table,
    pub ecs: Ecs,
    pub ecr: Ecr,
    pub scaling: AutoScaling,
    pub logs: Logs,
    pub bus: Bus,
    /// When Lambda ends this invocation.
    pub deadline: Timestamp,
}

impl Context {
    pub fn now(&self) -> Timestamp {
        self.ports.clock.now()
    }

    pub fn time_left(&self) -> Duration {
        elapsed(self.now(), self.deadline)
    }

    pub fn measure(&self, cluster: &ClusterArn, metric: Metric) {
        telemetry::emit(cluster, metric, &self.config, self.now());
    }

    /// Has the controller look at something. A failure is only logged: the sweep covers for it.
    pub async fn wake(&self, wake: &Wake, at: Timestamp) {
        let delay = elapsed(self.now(), at).min(Duration::from_mins(15));
        let delay = Duration::from_secs(delay.as_secs() + u64::from(delay.subsec_nanos() > 0));
        if let Err(fault) = self.ports.queue.send(wake.encode(), delay).await {
            tracing::warn!(%fault, "a wake-up was not sent");
        }
    }

    pub async fn wake_now(&self, wake: &Wake) {
        self.wake(wake, self.now()).await;
    }
}
