//! A service's `deploymentConfiguration`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Strategy;
use super::hook::HookSpec;

/// An update changes only the members that it names.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Configuration {
    pub maximum_percent: Option<usize>,
    pub minimum_healthy_percent: Option<usize>,
    deployment_circuit_breaker: Option<CircuitBreaker>,
    pub lifecycle_hooks: Option<Vec<HookSpec>>,
    strategy: Option<Way>,
    bake_time_in_minutes: Option<u64>,
    linear_configuration: Option<Linear>,
    canary_configuration: Option<Canary>,
    alarms: Option<Alarms>,
    early_success_criteria: Option<EarlySuccess>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Way {
    Rolling,
    BlueGreen,
    Linear,
    Canary,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct CircuitBreaker {
    pub enable: bool,
    pub rollback: bool,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Linear {
    step_percent: f64,
    step_bake_time_in_minutes: u64,
}

impl Default for Linear {
    fn default() -> Self {
        Self { step_percent: 10.0, step_bake_time_in_minutes: 6 }
    }
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Canary {
    canary_percent: f64,
    canary_bake_time_in_minutes: u64,
}

impl Default for Canary {
    fn default() -> Self {
        Self { canary_percent: 5.0, canary_bake_time_in_minutes: 10 }
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Alarms {
    pub alarm_names: Vec<String>,
    enable: bool,
    pub rollback: bool,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct EarlySuccess {
    enable: bool,
    pub healthy_percent: usize,
    pub source_service_revision_cleanup: Cleanup,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Cleanup {
    Blocking,
    Deferred,
}

impl Configuration {
    pub fn default_for(strategy: Strategy) -> Self {
        let (most, least) = match strategy {
            Strategy::Replica => (200, 100),
            Strategy::Daemon => (100, 0),
        };
        Self {
            maximum_percent: Some(most),
            minimum_healthy_percent: Some(least),
            deployment_circuit_breaker: Some(CircuitBreaker::default()),
            ..Self::default()
        }
    }

    /// What Express Mode gives every service.
    pub fn of_express_mode() -> Self {
        let canary = Canary { canary_percent: 5.0, canary_bake_time_in_minutes: 3 };
        Self {
            strategy: Some(Way::Canary),
            canary_configuration: Some(canary),
            bake_time_in_minutes: Some(3),
            ..Self::default()
        }
    }

    pub fn or(self, old: &Self) -> Self {
        let old = old.clone();
        Self {
            maximum_percent: self.maximum_percent.or(old.maximum_percent),
            minimum_healthy_percent: self.minimum_healthy_percent.or(old.minimum_healthy_percent),
            deployment_circuit_breaker: (self.deployment_circuit_breaker)
                .or(old.deployment_circuit_breaker),
            lifecycle_hooks: self.lifecycle_hooks.or(old.lifecycle_hooks),
            strategy: self.strategy.or(old.strategy),
            bake_time_in_minutes: self.bake_time_in_minutes.or(old.bake_time_in_minutes),
            linear_configuration: self.linear_configuration.or(old.linear_configuration),
            canary_configuration: self.canary_configuration.or(old.canary_configuration),
            alarms: self.alarms.or(old.alarms),
            early_success_criteria: self.early_success_criteria.or(old.early_success_criteria),
        }
    }

    pub fn circuit_breaker(&self) -> CircuitBreaker {
        self.deployment_circuit_breaker.unwrap_or_default()
    }

    pub fn alarms(&self) -> Option<&Alarms> {
        self.alarms.as_ref().filter(|alarms| alarms.enable)
    }

    pub fn early_success(&self) -> Option<EarlySuccess> {
        self.early_success_criteria.filter(|it| it.enable && !self.shifts_traffic())
    }

    pub fn shifts_traffic(&self) -> bool {
        self.strategy.is_some_and(|way| way != Way::Rolling)
    }

    pub fn bake_time(&self) -> Duration {
        Duration::from_mins(self.bake_time_in_minutes.unwrap_or(0))
    }

    /// The percentage of traffic that the new revision gets after having had `percent`, and how long
    /// it stays there.
    pub fn next_step(&self, percent: f64) -> (f64, Duration) {
        let (next, minutes) = match self.strategy {
            Some(Way::Linear) => {
                let linear = self.linear_configuration.unwrap_or_default();
                (percent + linear.step_percent, linear.step_bake_time_in_minutes)
            }
            Some(Way::Canary) if percent == 0.0 => {
                let canary = self.canary_configuration.unwrap_or_default();
                (canary.canary_percent, canary.canary_bake_time_in_minutes)
            }
            Some(Way::Canary | Way::BlueGreen | Way::Rolling) | None => (100.0, 0),
        };
        if next < 100.0 { (next, Duration::from_mins(minutes)) } else { (100.0, Duration::ZERO) }
    }
}
