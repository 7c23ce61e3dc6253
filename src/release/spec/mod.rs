//! The `Release` spec, and the rules that need no account to check.

mod code;
mod hook;
mod intent;
mod labels;
#[cfg(test)]
mod properties;
mod run;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use run::RunSpec;

use crate::model::{
    CapacityShare, Constraint, ConstraintType, DefinitionArn, Document, Environment, Images,
    LaunchType, Network, OneOrSeveral, Overrides, Seconds, Tags, cpu_units, memory_mib, name_in,
};
use crate::spec::{Command, Name, Problems, Spec, TaskOptions};

const MAX_STEPS: usize = 20;

/// Runs steps under a lock, and updates services once they have passed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ReleaseSpec {
    /// The ECS cluster, by name or ARN.
    pub cluster: String,
    /// What the steps run and the services get: `family`, `family:revision` or an ARN.
    pub task_definition: Option<String>,
    /// The services to update, all at once, after the steps have passed.
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub services: Vec<ServiceSpec>,
    /// One-off tasks that run in order, before the services are updated. `[]` runs none.
    #[schemars(length(max = 20))]
    pub steps: Option<Vec<StepSpec>>,
    /// Steps that test the services, in order, once all are deployed. They are never skipped.
    #[schemars(length(max = 20))]
    pub checks: Option<Vec<StepSpec>>,
    /// Whether to roll back when a deployment or a check fails. The default, `Halt`, does not.
    pub on_failure: Option<OnFailure>,
    /// Steps that run last, in order, once every service's old tasks have stopped.
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub after: Vec<StepSpec>,
    /// Defaults for every step.
    #[serde(flatten)]
    pub task: TaskSpec,
    /// Releases with the same lock run one at a time. Name it after the database.
    pub lock: Option<String>,
    /// Identifies the code, such as by a commit. A step that has passed for it is skipped.
    pub version: Option<String>,
    /// Runs every step, even one that has passed before and would be skipped.
    #[serde(default)]
    pub rerun: bool,
    /// Ends earlier releases on the same lock. A step that is running is left to finish.
    #[serde(default)]
    pub supersede: bool,
    /// Goes ahead even if the lock is frozen.
    pub ignore_freeze: Option<bool>,
    /// Goes ahead even if a later build of the request's `Pipeline` is live.
    pub allow_older: Option<bool>,
    /// Starts a new deployment even if a service is already on the revision.
    #[serde(default)]
    pub force_new_deployment: bool,
    /// A new image, or a list of them. Each replaces the images from the same repository.
    pub image: Option<OneOrSeveral>,
    /// New images by container name. They may be from any repository.
    #[schemars(with = "Option<Tags>")]
    pub images: Option<BTreeMap<String, String>>,
    /// Variables to set in the services' containers that get an image, or else in `Container`.
    pub set_environment: Option<Environment>,
    /// Where an image goes: into what the service runs, or its family's latest revision.
    pub base: Option<Base>,
    /// Whole task definitions, each used in place of its family. A spec file may give paths.
    #[schemars(length(max = 20))]
    pub definitions: Option<Vec<Document>>,
    /// Families that get the new code once every service is deployed, for scheduled tasks.
    #[schemars(length(max = 20))]
    pub publish: Option<Vec<String>>,
    /// Fails a service's deployment once this many of its new tasks have failed.
    #[schemars(range(min = 1))]
    pub max_failed_tasks: Option<u32>,
    /// Fails a deployment that has made no progress for this long. The default is `30m`.
    pub progress_timeout: Option<Seconds>,
    /// Releases just these of `Services`, with the same steps, and with no `After` or `Publish`.
    #[schemars(length(min = 1, max = 20))]
    pub only: Option<Vec<String>>,
    /// The task definitions of steps that `--no-steps` has left out. They may go unused.
    #[schemars(length(max = 20))]
    pub left_out_definitions: Option<Vec<String>>,
    /// The service whose network and capacity the steps copy. By default, the first service.
    pub launch_like: Option<String>,
    /// As in RunTask. It overrides what `LaunchLike` gives.
    pub network_configuration: Option<Network>,
    /// As in RunTask. It overrides what `LaunchLike` gives.
    pub launch_type: Option<LaunchType>,
    /// As in RunTask. It overrides what `LaunchLike` gives.
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub capacity_provider_strategy: Vec<CapacityShare>,
    /// As in RunTask. It overrides what `LaunchLike` gives.
    pub platform_version: Option<String>,
    /// As in RunTask. They override what `LaunchLike` gives.
    #[serde(default)]
    #[schemars(length(max = 10))]
    pub placement_constraints: Vec<Constraint>,
    /// Tags for the steps' tasks.
    #[serde(default)]
    pub tags: Tags,
    /// The time limit for each step that has no `Timeout` of its own. The default is `1h`.
    pub step_timeout: Option<Seconds>,
    /// The time limit for the whole release, queueing included. The default is `3h`, plus long steps
    /// and bake times.
    pub timeout: Option<Seconds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    Halt,
    Rollback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Base {
    Service,
    Latest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
#[schemars(extend("x-shorthand" = "Name"))]
pub struct ServiceSpec {
    /// The service's name or ARN.
    pub name: String,
    /// What this service gets, in place of the release's `TaskDefinition`.
    pub task_definition: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct StepSpec {
    /// A name that no other step of the release has.
    pub name: String,
    /// What this step runs, in place of the release's `TaskDefinition`.
    pub task_definition: Option<String>,
    /// The time limit for this step. The default is `StepTimeout`.
    pub timeout: Option<Seconds>,
    #[serde(flatten)]
    pub task: TaskSpec,
}

/// What a step's task runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct TaskSpec {
    pub command: Option<Command>,
    /// The container that runs the step. Needed if several essential containers could be meant.
    pub container: Option<String>,
    /// Variables to set in the step's container, on top of its definition's.
    #[serde(default)]
    pub environment: Environment,
    /// Other containers to keep in the step's task. Those that it depends on are always kept.
    #[schemars(length(max = 10))]
    pub sidecars: Option<Vec<String>>,
    /// The task's CPU, such as `512` or `0.5 vCPU`. The container's own limit changes to fit.
    pub cpu: Option<String>,
    /// The task's memory, such as `1024` or `2 GB`. The container's own limit changes to fit.
    pub memory: Option<String>,
    /// Sends the step's output to gatepost's log group, in place of its own log driver.
    pub capture_logs: Option<bool>,
    /// An image label that holds a hash, or a list of them. The step is skipped if it last passed
    /// with the same values.
    pub run_if_changed: Option<OneOrSeveral>,
    #[serde(flatten)]
    pub options: TaskOptions,
}

impl TaskSpec {
    fn or(&self, defaults: &Self) -> Self {
        Self {
            command: self.command.clone().or_else(|| defaults.command.clone()),
            container: self.container.clone().or_else(|| defaults.container.clone()),
            environment: defaults.environment.with(&self.environment),
            sidecars: self.sidecars.clone().or_else(|| defaults.sidecars.clone()),
            cpu: self.cpu.clone().or_else(|| defaults.cpu.clone()),
            memory: self.memory.clone().or_else(|| defaults.memory.clone()),
            capture_logs: self.capture_logs.or(defaults.capture_logs),
            run_if_changed: self.run_if_changed.clone().or_else(|| defaults.run_if_changed.clone()),
            options: self.options.or(&defaults.options),
        }
    }

    pub fn overrides(&self, container: &str) -> Overrides {
        Overrides {
            container: container.to_owned(),
            command: self.command.clone().map(|command| command.0),
            environment: self.environment.clone(),
            cpu: self.cpu.clone(),
            memory: self.memory.clone(),
            container_size: None,
        }
    }
}

/// When a step runs. They are in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// Before the services are updated.
    Before,
    Check,
    After,
}

/// A step with its defaults filled in.
pub struct FullStep {
    /// Goes before a key in a problem's path: `Steps[1].`, or nothing for the default step.
    pub path: String,
    pub phase: Phase,
    pub spec: StepSpec,
}

impl FullStep {
    /// Where a problem with the step as a whole is reported.
    pub fn own_path(&self) -> &str {
        self.path.strip_suffix('.').unwrap_or("Command")
    }

    /// Its `RunIfChanged`. The steps' default is not for a check.
    pub fn labels(&self) -> &[String] {
        let labels = self.spec.task.run_if_changed.as_ref().filter(|_| self.phase != Phase::Check);
        labels.map_or(&[], |labels| &labels.0)
    }
}

impl ReleaseSpec {
    /// One that names these services, and asks for nothing.
    pub fn naming(services: &BTreeSet<String>) -> Self {
        let service = |name: &String| ServiceSpec { name: name.clone(), task_definition: None };
        Self { services: services.iter().map(service).collect(), ..Self::default() }
    }

    pub fn full_steps(&self) -> Vec<FullStep> {
        let full = |path: String, phase, step: &StepSpec| FullStep {
            path,
            phase,
            spec: StepSpec { task: step.task.or(&self.task), ..step.clone() },
        };
        let list = |key: &str, phase, steps: &[StepSpec]| -> Vec<FullStep> {
            steps
                .iter()
                .enumerate()
                .map(|(i, step)| full(format!("{key}[{i}]."), phase, step))
                .collect()
        };
        let default = StepSpec { name: "migrate".into(), ..StepSpec::default() };
        let mut steps = match &self.steps {
            Some(steps) => list("Steps", Phase::Before, steps),
            None if self.only_sets_environment() => Vec::new(),
            None => vec![full(String::new(), Phase::Before, &default)],
        };
        steps.extend(list("Checks", Phase::Check, self.checks.as_deref().unwrap_or_default()));
        steps.extend(list("After", Phase::After, &self.after));
        steps
    }

    pub fn all_images(&self) -> Images {
        Images {
            by_repository: self.image.clone().unwrap_or_default(),
            by_container: self.images.clone().unwrap_or_default(),
        }
    }

    /// Whether it releases this one of its `Services`.
    pub fn releases(&self, service: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.iter().any(|it| name_in(it) == name_in(service)))
    }

    /// Its `Definitions`.
    pub fn given(&self) -> &[Document] {
        self.definitions.as_deref().unwrap_or_default()
    }

    /// Its `Publish`.
    pub fn families(&self) -> &[String] {
        self.publish.as_deref().unwrap_or_default()
    }

    /// Whether it has `Image`, `Images` or `Definitions`, and so may need new revisions.
    pub fn brings_code(&self) -> bool {
        !self.all_images().is_empty() || !self.given().is_empty()
    }

    /// Its `SetEnvironment`, unless that sets nothing.
    pub fn variables(&self) -> Option<&Environment> {
        self.set_environment.as_ref().filter(|variables| !variables.is_empty())
    }

    /// Whether it has something to put into the definitions that services and families have.
    pub fn edits_definitions(&self) -> bool {
        !self.all_images().is_empty() || self.variables().is_some()
    }

    /// With no new code there is nothing to migrate, so it need not say `Steps: []`.
    fn only_sets_environment(&self) -> bool {
        let names_code = self.task_definition.is_some()
            || self.brings_code()
            || self.services.iter().any(|service| service.task_definition.is_some());
        self.variables().is_some() && !names_code && self.task.command.is_none()
    }

    /// Whether a service of `family` that is listed by name alone gets its revision from a `Base`.
    pub fn builds_on(&self, family: &str) -> bool {
        let named = self.task_definition.as_deref().map(DefinitionArn::from);
        self.edits_definitions()
            && named.is_none_or(|named| named.family() != family)
            && self.given().iter().all(|given| given.family() != family)
    }

    /// The service whose present code the steps run. Only a run can have one, since a release must
    /// name its code.
    pub fn code_service(&self) -> Option<&str> {
        let names_code =
            self.task_definition.is_some() || self.brings_code() || self.edits_definitions();
        self.launch_like.as_deref().filter(|_| !names_code)
    }

    /// Every task definition that the spec names.
    pub fn references_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let steps = self.steps.iter_mut().chain(&mut self.checks).flatten().chain(&mut self.after);
        let services = self.services.iter_mut().map(|service| &mut service.task_definition);
        let nested = steps.map(|step| &mut step.task_definition).chain(services);
        let named = std::iter::once(&mut self.task_definition).chain(nested).flatten();
        named.chain(self.left_out_definitions.iter_mut().flatten())
    }

    /// The rules that hold for a run too.
    fn check_shared_keys(&self, problems: &mut Problems) {
        problems.name("Cluster", Name::Reference, &self.cluster);
        problems.name("TaskDefinition", Name::Reference, &self.task_definition);
        problems.name("Lock", Name::Label, &self.lock);
        problems.name("Version", Name::Label, &self.version);
        problems.positive("StepTimeout", self.step_timeout);
        problems.positive("Timeout", self.timeout);
        problems.positive("ProgressTimeout", self.progress_timeout);
        self.check_steps(problems);
        self.check_services(problems);
        self.check_launch(problems);
    }

    fn check_steps(&self, problems: &mut Problems) {
        let steps = self.full_steps();
        if steps.len() > MAX_STEPS {
            let (count, key) =
                (steps.len(), if self.after.is_empty() { "Checks" } else { "After" });
            problems.add(key, format!("makes {count} steps in all, and the limit is {MAX_STEPS}"));
        }
        for step in
            steps.iter().filter(|step| step.phase != Phase::Before && self.services.is_empty())
        {
            let key = if step.phase == Phase::Check { "Checks" } else { "After" };
            problems
                .add(key, "needs Services, since these steps run after the services are deployed");
        }
        let mut names = BTreeSet::new();
        for full in &steps {
            let FullStep { path, spec: step, .. } = full;
            problems.name(&format!("{path}Name"), Name::Word, &step.name);
            if !names.insert(&step.name) {
                problems.add(format!("{path}Name"), "is another step's name too");
            }
            // With a definition or container of its own, a step may rely on that one's command.
            let elsewhere =
                step.task_definition.is_some() || step.task.container != self.task.container;
            if step.task.command.is_none() && !elsewhere {
                let hint = if path.is_empty() { ", or else Steps" } else { "" };
                problems.add(format!("{path}Command"), format!("is required{hint}"));
            }
            problems.name(&format!("{path}TaskDefinition"), Name::Reference, &step.task_definition);
            problems.environment(&format!("{path}Environment"), &step.task.environment);
            step.task.options.check(path, problems);
            if let Some(cpu) = &step.task.cpu {
                problems.note(format!("{path}Cpu"), cpu_units(cpu));
            }
            if let Some(memory) = &step.task.memory {
                problems.note(format!("{path}Memory"), memory_mib(memory));
            }
            problems.positive(&format!("{path}Timeout"), step.timeout);
            if let Err(message) = step.task.overrides("").check_size() {
                problems.add(full.own_path(), message);
            }
        }
    }

    fn check_services(&self, problems: &mut Problems) {
        if self.max_failed_tasks.is_some() && self.services.is_empty() {
            problems.add("MaxFailedTasks", "needs Services, since it counts their new tasks");
        }
        if self.progress_timeout.is_some() && self.services.is_empty() {
            problems.add("ProgressTimeout", "needs Services, since it watches their deployments");
        }
        for (index, name) in self.only.iter().flatten().enumerate() {
            if self.services.iter().all(|it| name_in(&it.name) != name_in(name)) {
                problems.add(format!("Only[{index}]"), "is not among Services");
            }
        }
        for (index, name) in self.left_out_definitions.iter().flatten().enumerate() {
            problems.name(&format!("LeftOutDefinitions[{index}]"), Name::Reference, name);
        }
        if self.on_failure == Some(OnFailure::Rollback) && self.services.is_empty() {
            problems.add("OnFailure", "needs Services, since it puts them back");
        }
        let mut names = BTreeSet::new();
        for (index, service) in self.services.iter().enumerate() {
            let path = |key: &str| format!("Services[{index}].{key}");
            problems.name(&path("Name"), Name::Reference, &service.name);
            problems.name(&path("TaskDefinition"), Name::Reference, &service.task_definition);
            if !names.insert(name_in(&service.name)) {
                problems.add(path("Name"), "is listed twice");
            }
        }
    }

    fn check_launch(&self, problems: &mut Problems) {
        problems.name("LaunchLike", Name::Reference, &self.launch_like);
        problems.tags("Tags", &self.tags);
        if self.launch_type.is_some() && !self.capacity_provider_strategy.is_empty() {
            problems.add("LaunchType", "cannot go with CapacityProviderStrategy; give one of them");
        }
        for (index, constraint) in self.placement_constraints.iter().enumerate() {
            if constraint.r#type == ConstraintType::MemberOf && constraint.expression.is_none() {
                problems.add(format!("PlacementConstraints[{index}].Expression"), "is required");
            }
        }
    }
}

impl Spec for ReleaseSpec {
    const KEY_WITH_OWN_LIMIT: Option<&str> = Some("Definitions");

    fn check(&self, problems: &mut Problems) {
        self.check_code(problems);
        self.check_shared_keys(problems);
        self.check_labels(problems);
    }
}
