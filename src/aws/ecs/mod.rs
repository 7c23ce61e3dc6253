//! Amazon ECS, in the terms of `model`. There is no trait: tests swap the wire, not this code.

mod clusters;
mod definitions;
#[cfg(feature = "cli")]
mod exec;
mod history;
mod hosts;
mod pacer;
mod placement;
#[cfg(feature = "cli")]
mod scratch;
mod services;
mod strategy;
mod tasks;
#[cfg(test)]
#[cfg(feature = "cli")]
mod tests;
mod volumes;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_sdk_ecs::Client;
use aws_sdk_ecs::config::Builder;
use aws_sdk_ecs::types::Failure;
use aws_smithy_types::DateTime;
use backon::{ConstantBuilder, Retryable};
use jiff::Timestamp;
use tokio::time::Instant;

#[cfg(feature = "cli")]
pub use exec::ExecSession;
#[cfg(feature = "cli")]
pub use scratch::GatingHook;
pub use tasks::TaskFilter;

use crate::model::{Fault, FaultKind};
use pacer::Pacer;

/// With one more try after it, this fits in the minute that the shortest-lived function has.
const PATIENCE: Duration = Duration::from_secs(40);
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Ecs {
    client: Client,
    /// For calls that launch or deploy. After an SDK retry, a refusal would not prove that the
    /// first try did nothing.
    once: Client,
    pacer: Arc<Pacer>,
    definition_pacer: Arc<Pacer>,
    /// When ECS last throttled a registration of a task definition.
    registration_throttled_at: Arc<Mutex<Option<Instant>>>,
    /// Until then, a throttled read of a cluster, a service or a definition is tried again.
    patient_until: Option<Instant>,
    /// What one invocation knows of task definitions. The command keeps none, since it runs long.
    memory: Option<Arc<definitions::Memory>>,
}

/// Part of a listing.
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl Ecs {
    pub fn new(sdk: &SdkConfig) -> Self {
        let config = Builder::from(&super::bounded(sdk)).retry_partition(super::own_retry_budget());
        let once = Client::from_conf(config.clone().retry_config(RetryConfig::disabled()).build());
        Self {
            client: Client::from_conf(config.build()),
            once,
            pacer: Arc::new(Pacer::for_tasks_and_hosts()),
            definition_pacer: Arc::new(Pacer::for_definitions()),
            registration_throttled_at: Arc::default(),
            patient_until: None,
            memory: None,
        }
    }

    #[must_use]
    pub fn for_one_invocation(self) -> Self {
        Self { memory: Some(Arc::default()), ..self }
    }

    /// For an invocation that answers a caller. The controller can come back to a throttled read
    /// later, but a caller would fail, only because many pipelines started at the same moment.
    #[must_use]
    pub fn patient(self) -> Self {
        Self { patient_until: Some(Instant::now() + PATIENCE), ..self }
    }

    #[must_use]
    pub fn urgent(self) -> Self {
        Self { definition_pacer: Arc::new(Pacer::for_urgent_definitions()), ..self }
    }

    async fn sit_out_throttles<T, F>(&self, read: impl FnMut() -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let pauses = ConstantBuilder::new().with_delay(PAUSE).with_jitter().without_max_times();
        let has_time = || self.patient_until.is_some_and(|until| Instant::now() < until);
        read.retry(pauses).when(|fault| fault.kind == FaultKind::Throttled && has_time()).await
    }

    /// Whether reads that can wait should, so that the others need not.
    pub fn is_busy(&self) -> bool {
        self.pacer.is_busy()
    }
}

/// A describe call reports on each item inside a successful answer. Only `MISSING` means absent.
fn only_missing(operation: &str, failures: &[Failure]) -> Result<(), Fault> {
    match failures.iter().find(|failure| failure.reason() != Some("MISSING")) {
        Some(failure) => Err(Fault::new(FaultKind::Unanswered, operation, reason(failure))),
        None => Ok(()),
    }
}

fn reason(failure: &Failure) -> String {
    let reason = failure.reason().unwrap_or("no reason given");
    failure.detail().map_or_else(|| reason.to_owned(), |detail| format!("{reason} ({detail})"))
}

fn timestamp(time: Option<&DateTime>) -> Option<Timestamp> {
    Timestamp::from_millisecond(time?.to_millis().ok()?).ok()
}

fn strings(ids: &[impl ToString]) -> Vec<String> {
    ids.iter().map(ToString::to_string).collect()
}

/// ECS tells an empty list from an absent one, and refuses some empty ones.
fn non_empty<T>(items: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(items.into_iter().collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

fn tags(tags: &crate::model::Tags) -> Option<Vec<aws_sdk_ecs::types::Tag>> {
    non_empty(
        tags.0
            .iter()
            .map(|(key, value)| aws_sdk_ecs::types::Tag::builder().key(key).value(value).build()),
    )
}
