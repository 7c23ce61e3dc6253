//! What one invocation has to work with.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::aws::autoscaling::AutoScaling;
use crate::aws::ecr::Ecr;
use crate::aws::ecs::Ecs;
use crate::aws::eventbridge::Bus;
use crate::aws::logs::Logs;
use crate::config::{Config, SELFTEST_PREFIX};
use crate::model::{ClusterArn, Code, Error, Grant, Via, elapsed, listed, quoted};
use crate::ports::{Ports, Table, Wake};
use crate::telemetry::{self, Metric};

#[derive(Clone)]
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
    pub via: Via,
    /// The one that `via` names, or that the release in hand came through.
    pub grant: Option<Arc<Grant>>,
}

impl Context {
    pub fn grant(&self) -> Option<&Grant> {
        self.grant.as_deref()
    }

    /// The grant, unless nothing is outside it and there is no need to judge.
    pub fn confining_grant(&self) -> Option<&Grant> {
        self.grant().filter(|grant| !grant.is_read())
    }

    /// The cluster that a request names, if it is the stack's and the grant's.
    pub fn cluster(&self, name: &str) -> Result<ClusterArn, Error> {
        let found = self.config.cluster(name);
        match self.confining_grant() {
            // The stack's own refusal lists its other clusters.
            Some(grant) if !found.as_ref().is_ok_and(|it| it.name() == grant.cluster) => {
                let (name, own) = (quoted(name), &grant.cluster);
                Err(grant.refusal(&format!("the cluster {name}; its Cluster is {own}")))
            }
            _ => found,
        }
    }

    /// IAM would refuse a family outside the stack's `FamilyPrefixes`, but perhaps only after a
    /// migration had run.
    pub fn check_families<'a>(
        &self,
        mut families: impl Iterator<Item = &'a str>,
    ) -> Result<(), Error> {
        let prefixes = &self.config.family_prefixes;
        let is_outside = |family: &&str| {
            !family.starts_with(SELFTEST_PREFIX)
                && !prefixes.iter().any(|it| family.starts_with(it))
        };
        let Some(family) = families.find(is_outside).filter(|_| !prefixes.is_empty()) else {
            return Ok(());
        };
        let mut why =
            format!("the family {family} begins with none of this stack's FamilyPrefixes");
        if self.grant.is_none() {
            why = format!("{why} ({})", listed(prefixes));
        }
        Err(Error::new(Code::AccessDenied, why))
    }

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
