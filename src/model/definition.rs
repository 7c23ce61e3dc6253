//! The parts of a task definition that decisions rest on.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::document::{is_fixed, items, linked_container};
use super::{DefinitionArn, Document, Edits, Environment, Images, listed, quoted};

#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about a definition")]
pub struct Definition {
    pub arn: DefinitionArn,
    pub active: bool,
    /// The ARN of the principal that registered it. ECS has neither for its oldest revisions.
    pub registered_by: Option<String>,
    pub registered_at: Option<Timestamp>,
    pub awsvpc: bool,
    /// Whether it requires compatibility with Fargate, and so must keep Fargate's limits.
    pub fargate: bool,
    pub windows: bool,
    /// The name of its `configuredAtLaunch` volume.
    pub launch_volume: Option<String>,
    /// Its `memberOf` expressions.
    pub constraints: Vec<String>,
    /// The container that its `proxyConfiguration` names.
    pub proxy: Option<String>,
    pub task_role: Option<String>,
    pub execution_role: Option<String>,
    pub cpu: Option<String>,
    pub memory: Option<String>,
    pub containers: Vec<ContainerDefinition>,
    /// The whole of it, which the other fields were read from.
    pub document: Document,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about a container")]
pub struct ContainerDefinition {
    pub name: String,
    pub image: String,
    /// Whether a service's tasks all run the digest that its first did: `versionConsistency`.
    pub keeps_its_version: bool,
    pub essential: bool,
    pub log_router: bool,
    pub logs_to_router: bool,
    pub restarts: bool,
    pub fixed_host_ports: bool,
    pub health_check: bool,
    pub stop_timeout: Option<u32>,
    /// Empty where it is left to the image.
    pub entry_point: Vec<String>,
    pub has_command: bool,
    pub environment: Environment,
    pub logs: LogTarget,
    pub depends_on: Vec<Dependency>,
    /// The containers that it links to.
    pub links: Vec<String>,
    /// The containers that it takes volumes from.
    pub volumes_from: Vec<String>,
    /// In CPU units.
    pub cpu: Option<u32>,
    /// The hard limit, in MiB.
    pub memory: Option<u32>,
    pub memory_reservation: Option<u32>,
}

/// An item of a container's `dependsOn`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub container: String,
    /// `START`, `COMPLETE`, `SUCCESS` or `HEALTHY`.
    pub condition: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogTarget {
    /// The stream is `<prefix>/<container>/<task id>`.
    CloudWatch { group: String, prefix: String, region: Option<String> },
    /// Says where, in words.
    Elsewhere(String),
}

impl Definition {
    /// ECS's limit.
    pub const MAX_CONTAINERS: usize = 10;
    /// The longest `stopTimeout` that Fargate allows.
    pub const FARGATE_STOP_SECONDS: u32 = 120;

    /// From DescribeTaskDefinition's answer.
    pub fn described(answer: &Value) -> Option<Self> {
        let found = &answer["taskDefinition"];
        let arn = found["taskDefinitionArn"].as_str()?.into();
        let active = found["status"].as_str().is_none_or(|status| status == "ACTIVE");
        let document = Document::described(found.as_object()?.clone(), &answer["tags"]);
        let seconds = found["registeredAt"].as_f64();
        let since_epoch = seconds.and_then(|it| SignedDuration::try_from_secs_f64(it).ok());
        Some(Self {
            registered_by: text(&found["registeredBy"]),
            registered_at: since_epoch.and_then(|it| Timestamp::from_duration(it).ok()),
            ..Self::read(arn, active, document)
        })
    }

    /// One that a spec gives in full. ECS cannot run it until it is registered.
    pub fn given(arn: DefinitionArn, document: Document) -> Self {
        Self::read(arn, false, document)
    }

    fn read(arn: DefinitionArn, active: bool, document: Document) -> Self {
        let json = document.json();
        let mode = json["networkMode"].as_str();
        let system = json["runtimePlatform"]["operatingSystemFamily"].as_str();
        let at_launch = items(&json["volumes"]).iter().find(|it| it["configuredAtLaunch"] == true);
        Self {
            arn,
            active,
            registered_by: None,
            registered_at: None,
            awsvpc: mode == Some("awsvpc"),
            fargate: items(&json["requiresCompatibilities"]).contains(&"FARGATE".into()),
            windows: system.is_some_and(|system| system.starts_with("WINDOWS")),
            launch_volume: at_launch.and_then(|volume| text(&volume["name"])),
            constraints: texts_at(&json["placementConstraints"], "expression"),
            proxy: text(&json["proxyConfiguration"]["containerName"]),
            task_role: text(&json["taskRoleArn"]),
            execution_role: text(&json["executionRoleArn"]),
            cpu: text(&json["cpu"]),
            memory: text(&json["memory"]),
            containers: document.containers().iter().map(|it| container(it, mode)).collect(),
            document,
        }
    }

    /// What a copy with `edits` would be. It keeps what ECS says of this one, so that it equals
    /// this one if the edits change nothing.
    #[must_use]
    pub fn edited(&self, edits: &Edits) -> Self {
        Self {
            registered_by: self.registered_by.clone(),
            registered_at: self.registered_at,
            ..Self::read(self.arn.clone(), self.active, edits.applied_to(&self.document))
        }
    }

    pub fn container(&self, name: &str) -> Option<&ContainerDefinition> {
        self.containers.iter().find(|container| container.name == name)
    }

    /// By container.
    pub fn images(&self) -> BTreeMap<String, String> {
        self.containers.iter().map(|it| (it.name.clone(), it.image.clone())).collect()
    }

    /// The container named, or else the one essential container that is not a log router.
    pub fn main_container(&self, name: Option<&str>) -> Result<&ContainerDefinition, String> {
        let names = || listed(self.containers.iter().map(|container| &container.name));
        let definition = self.arn.name();
        if let Some(name) = name {
            return self.container(name).ok_or_else(|| {
                format!("{definition} has no container {}; it has {}", quoted(name), names())
            });
        }
        let mut candidates = self.containers.iter().filter(|c| c.essential && !c.log_router);
        match (candidates.next(), candidates.next()) {
            (Some(only), None) => Ok(only),
            _ => {
                Err(format!("is required, to choose among {definition}'s containers: {}", names()))
            }
        }
    }

    /// Only essential containers count towards a task's health.
    pub fn has_health_check(&self) -> bool {
        self.containers.iter().any(|container| container.essential && container.health_check)
    }

    /// The containers that one of `images` would go into.
    pub fn takers_of(&self, images: &Images) -> Vec<&ContainerDefinition> {
        let takes = |it: &&ContainerDefinition| images.for_container(&it.name, &it.image).is_some();
        self.containers.iter().filter(takes).collect()
    }

    /// Those of `images` that would go into one of its containers.
    pub fn share_of(&self, images: &Images) -> Images {
        let containers = self.containers.iter();
        let taken: Vec<_> =
            containers.filter_map(|it| images.for_container(&it.name, &it.image)).collect();
        let mut share = images.clone();
        share.by_repository.0.retain(|image| taken.contains(&image));
        share.by_container.retain(|name, _| self.container(name).is_some());
        share
    }

    /// The named containers, and those that they need at any depth.
    pub fn with_needs<'a>(&'a self, names: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        self.reach(names, ContainerDefinition::needs)
    }

    /// The images that may hold the code which `main` runs, by container: its own, and those of the
    /// containers that it takes volumes from.
    pub fn code_of(&self, main: &ContainerDefinition) -> BTreeMap<String, String> {
        let names =
            self.reach([main.name.as_str()], |it| it.volumes_from.iter().map(String::as_str));
        let containers = names.into_iter().filter_map(|name| self.container(name));
        containers.map(|container| (container.name.clone(), container.image.clone())).collect()
    }

    fn reach<'a, I: Iterator<Item = &'a str>>(
        &'a self,
        names: impl IntoIterator<Item = &'a str>,
        next: impl Fn(&'a ContainerDefinition) -> I,
    ) -> BTreeSet<&'a str> {
        let (mut reached, mut to_visit) = (BTreeSet::new(), Vec::from_iter(names));
        while let Some(name) = to_visit.pop() {
            if reached.insert(name) {
                to_visit.extend(self.container(name).into_iter().flat_map(&next));
            }
        }
        reached
    }

    /// `text` with the values of every container's variables hidden, and those of `more`.
    pub fn redact(&self, more: &Environment, text: &str) -> String {
        let own = self.containers.iter().map(|container| &container.environment);
        Environment::redact_all([more].into_iter().chain(own), text)
    }
}

impl ContainerDefinition {
    /// The containers that must be in a task for this one to start.
    pub fn needs(&self) -> impl Iterator<Item = &str> {
        let awaited = self.depends_on.iter().map(|dependency| &dependency.container);
        awaited.chain(&self.links).chain(&self.volumes_from).map(String::as_str)
    }
}

fn container(json: &Value, mode: Option<&str>) -> ContainerDefinition {
    let number = |name: &str| json[name].as_u64().and_then(|number| number.try_into().ok());
    let variables = items(&json["environment"]).iter();
    let dependency = |on: &Value| {
        let (container, condition) = text(&on["containerName"]).zip(text(&on["condition"]))?;
        Some(Dependency { container, condition })
    };
    let links = items(&json["links"]).iter().filter_map(linked_container);
    ContainerDefinition {
        name: text(&json["name"]).unwrap_or_default(),
        image: text(&json["image"]).unwrap_or_default(),
        keeps_its_version: json["versionConsistency"] != "disabled",
        essential: json["essential"] != false,
        log_router: json["firelensConfiguration"].is_object(),
        logs_to_router: json["logConfiguration"]["logDriver"] == "awsfirelens",
        restarts: json["restartPolicy"]["enabled"] == true,
        fixed_host_ports: items(&json["portMappings"]).iter().any(|port| is_fixed(port, mode)),
        health_check: json["healthCheck"].is_object(),
        stop_timeout: number("stopTimeout"),
        entry_point: (items(&json["entryPoint"]).iter().filter_map(Value::as_str))
            .map(str::to_owned)
            .collect(),
        has_command: !items(&json["command"]).is_empty(),
        environment: variables
            .filter_map(|it| it["name"].as_str().zip(it["value"].as_str()))
            .collect(),
        logs: log_target(&json["logConfiguration"]),
        depends_on: items(&json["dependsOn"]).iter().filter_map(dependency).collect(),
        links: links.map(str::to_owned).collect(),
        volumes_from: texts_at(&json["volumesFrom"], "sourceContainer"),
        // ECS writes 0 for a container that asks for no CPU.
        cpu: number("cpu").filter(|units| *units > 0),
        memory: number("memory"),
        memory_reservation: number("memoryReservation"),
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The text at `key` in each item of `list`.
fn texts_at(list: &Value, key: &str) -> Vec<String> {
    items(list).iter().filter_map(|item| text(&item[key])).collect()
}

fn log_target(configuration: &Value) -> LogTarget {
    let Some(driver) = configuration["logDriver"].as_str() else {
        return LogTarget::Elsewhere("the host's default log driver".into());
    };
    let option = |name: &str| text(&configuration["options"][name]);
    match (driver, option("awslogs-group"), option("awslogs-stream-prefix")) {
        ("awslogs", Some(group), Some(prefix)) => {
            LogTarget::CloudWatch { group, prefix, region: option("awslogs-region") }
        }
        ("awslogs", Some(group), None) => LogTarget::Elsewhere(format!(
            "the log group {group}, in a stream that gatepost cannot name without \
             awslogs-stream-prefix"
        )),
        // Of FireLens's options only the plugin's name is safe to show: others hold API keys.
        ("awsfirelens", ..) => LogTarget::Elsewhere(match option("Name") {
            Some(plugin) => format!("FireLens, with the output {plugin}"),
            None => "FireLens".into(),
        }),
        _ => LogTarget::Elsewhere(format!("the log driver {driver}")),
    }
}
