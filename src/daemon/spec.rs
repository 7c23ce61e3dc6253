//! The `Daemon` spec, and the rules that need no account to check.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Environment, Network, Seconds, Tags, quoted};
use crate::spec::{Command, Name, Problems, Spec};

/// Keeps one task on every container instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
#[schemars(extend("x-unsupported" = [
    "Service", "Where", "AllowManagedScaling", "Init", "StopTimeout", "StopSignal", "EntryPoint", "Volumes"
]))]
pub struct DaemonSpec {
    /// A name or ARN.
    pub cluster: String,
    pub name: String,
    /// `family`, `family:revision` or an ARN.
    pub task_definition: String,
    /// Whether a host is unready without it.
    pub required: Option<bool>,
    /// Daemons that are ready before this one starts, and stop after it.
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub needs: Vec<String>,
    pub rollout: Option<RolloutSpec>,
    /// Needed where several essential containers are not log routers.
    pub container: Option<String>,
    pub command: Option<Command>,
    #[serde(default)]
    pub environment: Environment,
    pub network_configuration: Option<Network>,
    #[serde(default)]
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct RolloutSpec {
    /// How many hosts a rollout may have down at once: a count, or a share such as `10%`.
    pub max_unavailable: Option<String>,
    /// How many hosts must pass before the rest begin.
    pub canary: Option<u32>,
    /// How long a task must stay ready before its host counts as updated.
    pub min_ready: Option<Seconds>,
    /// How long a task may take to become ready.
    pub ready_timeout: Option<Seconds>,
    pub on_failure: Option<OnFailure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    Rollback,
    Halt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Share {
    Hosts(usize),
    Percent(usize),
}

impl Share {
    fn parse(text: &str) -> Result<Self, String> {
        let share = match text.strip_suffix('%') {
            Some(percent) => {
                percent.trim().parse().ok().filter(|n| (1..=100).contains(n)).map(Self::Percent)
            }
            None => text.parse().ok().filter(|n| *n >= 1).map(Self::Hosts),
        };
        share.ok_or_else(|| format!("must be a count from 1, or 1% to 100%, not {}", quoted(text)))
    }

    pub fn of(self, hosts: usize) -> usize {
        match self {
            Self::Hosts(count) => count,
            Self::Percent(percent) => (hosts * percent / 100).max(1),
        }
    }
}

/// [`RolloutSpec`] with its defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pace {
    pub max_unavailable: Share,
    pub canary: u32,
    pub min_ready: Seconds,
    pub ready_timeout: Seconds,
    pub on_failure: OnFailure,
}

impl DaemonSpec {
    pub fn pace(&self) -> Pace {
        let rollout = self.rollout.clone().unwrap_or_default();
        let share = rollout.max_unavailable.and_then(|text| Share::parse(&text).ok());
        Pace {
            max_unavailable: share.unwrap_or(Share::Percent(10)),
            canary: rollout.canary.unwrap_or(1),
            min_ready: rollout.min_ready.unwrap_or(Seconds(10)),
            ready_timeout: rollout.ready_timeout.unwrap_or(Seconds(300)),
            on_failure: rollout.on_failure.unwrap_or(OnFailure::Rollback),
        }
    }
}

impl Spec for DaemonSpec {
    fn check(&self, problems: &mut Problems) {
        problems.name("Cluster", Name::Reference, &self.cluster);
        problems.name("Name", Name::Word, &self.name);
        problems.name("TaskDefinition", Name::Reference, &self.task_definition);
        problems.environment("Environment", &self.environment);
        problems.tags("Tags", &self.tags);
        for (index, need) in self.needs.iter().enumerate() {
            problems.name(&format!("Needs[{index}]"), Name::Word, need);
        }
        if let Some(rollout) = &self.rollout {
            problems.positive("Rollout.ReadyTimeout", rollout.ready_timeout);
            if let Some(share) = &rollout.max_unavailable {
                problems.note("Rollout.MaxUnavailable", Share::parse(share));
            }
        }
    }
}
