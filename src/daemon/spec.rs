//! The `Daemon` spec, and the rules that need no account to check.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use crate::model::{
    Environment, Images, Network, OneOrSeveral, READY_ATTRIBUTE, Seconds, Tags, names_attribute,
};
use crate::spec::{Command, Name, Problems, Spec, TaskOptions, check_image_name, excerpt};

/// ECS's limit is 2,000, and gatepost adds the ids of the hosts that it asks about.
const MAX_WHERE_BYTES: usize = 1000;

/// Keeps one task on every container instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct DaemonSpec {
    /// The cluster's name or ARN.
    pub cluster: String,
    /// The daemon's name within the cluster.
    pub name: String,
    /// `family`, `family:revision` or an ARN. With no `Service`, gatepost starts and stops the
    /// tasks. With one, gatepost first tries this revision on a canary host, and then updates the
    /// service.
    pub task_definition: Option<String>,
    /// A new image, or a list of them. Each replaces the images in `TaskDefinition` that are from the
    /// same repository.
    pub image: Option<OneOrSeveral>,
    /// A service with the DAEMON strategy, which starts and stops the tasks itself.
    pub service: Option<String>,
    /// A cluster query expression that picks the hosts.
    pub r#where: Option<String>,
    /// Whether a host gets the attribute `gatepost.ready` only while this daemon is ready on it.
    pub required: Option<bool>,
    /// Other daemons that must be ready on a host before this one starts there. When the host
    /// drains, they stop after this one.
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub needs: Vec<String>,
    /// How a new revision replaces the running tasks.
    pub rollout: Option<RolloutSpec>,
    /// Drains a host that is too full for the daemon, until there is room.
    pub make_room: Option<bool>,
    /// The most hosts that may lose `gatepost.ready` because this daemon fails: a count, or a
    /// percentage such as `25%`.
    pub max_unready: Option<String>,
    /// The container that `Command`, `Environment` and the task options apply to. It is needed if
    /// the definition has several essential containers, not counting log routers.
    pub container: Option<String>,
    pub command: Option<Command>,
    #[serde(default)]
    pub environment: Environment,
    pub network_configuration: Option<Network>,
    #[serde(default)]
    pub tags: Tags,
    /// Allows the daemon in a cluster with managed scaling. ECS counts its tasks as work, so that
    /// cluster will no longer scale in.
    pub allow_managed_scaling: Option<bool>,
    #[serde(flatten)]
    pub options: TaskOptions,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct RolloutSpec {
    /// How many hosts a rollout may have down at once: a count, or a percentage such as `10%`.
    pub max_unavailable: Option<String>,
    /// How many hosts try a new revision first. The rest are updated only once it is ready on
    /// those.
    pub canary: Option<u32>,
    /// How long a task must stay ready before its host counts as updated.
    pub min_ready: Option<Seconds>,
    /// How long a task may take to become ready.
    pub ready_timeout: Option<Seconds>,
    /// What happens if the rollout fails. `Rollback` goes back to the last good revision, and
    /// `Halt` updates no more hosts.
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
    /// `least` is the lowest count, and the lowest percentage.
    fn parse(text: &str, least: usize) -> Result<Self, String> {
        let share = match text.strip_suffix('%') {
            Some(percent) => {
                percent.trim().parse().ok().filter(|n| (least..=100).contains(n)).map(Self::Percent)
            }
            None => text.parse().ok().filter(|n| *n >= least).map(Self::Hosts),
        };
        share.ok_or_else(|| {
            format!("must be a count from {least}, or {least}% to 100%, not {}", excerpt(text))
        })
    }

    /// A percentage is rounded down, but any above 0 gives one host at least.
    pub fn of(self, hosts: usize) -> usize {
        match self {
            Self::Hosts(count) => count,
            Self::Percent(percent) => (hosts * percent / 100).max(percent.min(1)),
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
        let share = rollout.max_unavailable.and_then(|text| Share::parse(&text, 1).ok());
        Pace {
            max_unavailable: share.unwrap_or(Share::Percent(10)),
            canary: rollout.canary.unwrap_or(1),
            min_ready: rollout.min_ready.unwrap_or(Seconds(10)),
            ready_timeout: rollout.ready_timeout.unwrap_or(Seconds(300)),
            on_failure: rollout.on_failure.unwrap_or(OnFailure::Rollback),
        }
    }

    pub fn images(&self) -> Images {
        Images { by_repository: self.image.clone().unwrap_or_default(), ..Images::default() }
    }

    /// `None` if every host may be unready.
    pub fn unready_limit(&self) -> Option<Share> {
        let share = Share::parse(self.max_unready.as_ref()?, 0).ok();
        share.filter(|share| *share != Share::Percent(100))
    }

    /// The keys that were given and that only a task of gatepost's can have.
    fn task_keys(&self) -> impl Iterator<Item = &'static str> {
        let options = &self.options;
        let keys = [
            ("Needs", !self.needs.is_empty()),
            ("Container", self.container.is_some()),
            ("Command", self.command.is_some()),
            ("Environment", !self.environment.is_empty()),
            ("NetworkConfiguration", self.network_configuration.is_some()),
            ("Tags", !self.tags.0.is_empty()),
            ("AllowManagedScaling", self.allow_managed_scaling.is_some()),
            ("Init", options.init.is_some()),
            ("StopTimeout", options.stop_timeout.is_some()),
            ("StopSignal", options.stop_signal.is_some()),
            ("Volumes", options.volumes.is_some()),
        ];
        keys.into_iter().filter_map(|(key, given)| given.then_some(key))
    }
}

/// A daemon that waited for a ready host would keep the host from ever being ready.
pub fn check_not_circular(expression: &str) -> Result<(), String> {
    if names_attribute(expression, READY_ATTRIBUTE) {
        return Err(format!(
            "names {READY_ATTRIBUTE}, which a host gets only after its daemons are ready, so this \
             daemon would never start"
        ));
    }
    Ok(())
}

impl Spec for DaemonSpec {
    fn check(&self, problems: &mut Problems) {
        problems.name("Cluster", Name::Reference, &self.cluster);
        problems.name("Name", Name::Word, &self.name);
        problems.name("TaskDefinition", Name::Reference, &self.task_definition);
        problems.name("Service", Name::Reference, &self.service);
        if self.service.is_some() {
            for key in self.task_keys() {
                problems.add(key, "cannot go with Service, whose tasks ECS starts and stops");
            }
            if self.rollout.is_some() && self.task_definition.is_none() {
                problems
                    .add("Rollout", "cannot go with Service unless TaskDefinition is given too");
            }
        } else if self.task_definition.is_none() {
            problems.add("TaskDefinition", "is required unless Service is given");
        }
        if self.image.is_some() && self.service.is_some() && self.task_definition.is_none() {
            problems.add("Image", "needs TaskDefinition, to say which settings go with it");
        }
        problems.images(&self.images());
        for (path, image) in self.images().listed() {
            problems.note(path, check_image_name(image));
        }
        if let Some(expression) = &self.r#where {
            problems.note("Where", check_not_circular(expression));
            problems.note("Where", Filter::check_part(expression));
            if expression.len() > MAX_WHERE_BYTES {
                let size = expression.len();
                problems
                    .add("Where", format!("has {size} bytes, and the limit is {MAX_WHERE_BYTES}"));
            }
        }
        if let Some(share) = &self.max_unready {
            problems.note("MaxUnready", Share::parse(share, 0));
        }
        self.options.check("", problems);
        problems.environment("Environment", &self.environment);
        problems.tags("Tags", &self.tags);
        for (index, need) in self.needs.iter().enumerate() {
            problems.name(&format!("Needs[{index}]"), Name::Word, need);
        }
        if let Some(rollout) = &self.rollout {
            problems.positive("Rollout.ReadyTimeout", rollout.ready_timeout);
            if let Some(share) = &rollout.max_unavailable {
                problems.note("Rollout.MaxUnavailable", Share::parse(share, 1));
            }
        }
    }
}
