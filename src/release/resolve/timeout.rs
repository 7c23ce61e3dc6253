//! How long a release may take, if its spec does not say.

use std::time::Duration;

use super::step::DEFAULT_STEP_TIMEOUT;
use crate::model::{RolloutState, Service};
use crate::release::record::{Policy, Step};

const LEAST: Duration = Duration::from_hours(3);

/// It grows by what the release itself asks for. `services` are those that it updates.
pub fn default_timeout<'a>(
    steps: &[Step],
    services: impl Iterator<Item = &'a Service>,
    policy: Policy,
) -> Duration {
    let excess = |limit: Duration, usual: Duration| limit.saturating_sub(usual);
    let steps = steps.iter().map(|step| excess(step.timeout.into(), DEFAULT_STEP_TIMEOUT.into()));
    let stall =
        excess(policy.progress_timeout().into(), Policy::default().progress_timeout().into());
    let deployments = services.map(|service| {
        // It may have to wait for a deployment that is under way, and to undo its own.
        let is_busy = service.primary().is_some_and(|it| it.rollout == RolloutState::InProgress);
        let count = 1 + u32::from(is_busy) + u32::from(policy.rolls_back);
        (service.strategy.waits + service.strategy.pauses + stall) * count
    });
    LEAST + steps.sum::<Duration>() + deployments.max().unwrap_or_default()
}
