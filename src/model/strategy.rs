//! How ECS deploys a service, and its record of one deployment.

use std::time::Duration;

use jiff::Timestamp;

use super::DeploymentArn;

/// From a service's `deploymentConfiguration`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "independent settings of a service")]
pub struct Strategy {
    /// Whether it is blue/green, linear or canary.
    pub shifts_traffic: bool,
    /// What a deployment spends on bakes and between traffic steps.
    pub waits: Duration,
    /// The longest that its pause hooks can hold a deployment.
    pub pauses: Duration,
    /// Whether its deployments pass through stages that can last, for hooks, alarms or traffic.
    pub has_stages: bool,
    pub has_circuit_breaker: bool,
    /// Whether it has early success criteria.
    pub succeeds_early: bool,
    /// Its `minimumHealthyPercent` and `maximumPercent`.
    pub percents: Option<(u32, u32)>,
}

impl Strategy {
    /// The percentages, if they let ECS neither start a task beside `desired` old ones nor stop one.
    /// <https://docs.aws.amazon.com/AmazonECS/latest/APIReference/API_DeploymentConfiguration.html>
    pub fn deadlock(&self, desired: u32) -> Option<(u32, u32)> {
        let (least, most) = self.percents.filter(|_| !self.shifts_traffic && desired > 0)?;
        let share = |percent| u64::from(desired) * u64::from(percent);
        let is_stuck =
            share(most) / 100 <= desired.into() && share(least).div_ceil(100) >= desired.into();
        is_stuck.then_some((least, most))
    }
}

/// What ECS calls a service deployment. It has an ARN, and covers its own rollback too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceDeployment {
    pub arn: DeploymentArn,
    pub status: DeploymentStatus,
    pub created_at: Timestamp,
    /// Such as `SCALE_UP` or `BAKE_TIME`.
    pub stage: Option<String>,
    /// Whether it is meant to stand still: for a bake, a traffic step or a hook.
    pub is_resting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeploymentStatus {
    UnderWay,
    Successful,
    RollingBack,
    /// Rolled back, stopped or replaced.
    Abandoned,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentages_are_rounded_as_ecs_rounds_them() {
        let is_stuck = |desired, percents| {
            Strategy { percents: Some(percents), ..Strategy::default() }.deadlock(desired).is_some()
        };
        assert!(is_stuck(1, (50, 100)) && is_stuck(1, (100, 199)) && is_stuck(3, (67, 133)));
        assert!(!is_stuck(1, (0, 100)) && !is_stuck(1, (100, 200)) && !is_stuck(2, (50, 100)));
        assert!(!is_stuck(0, (100, 100)));
    }
}
