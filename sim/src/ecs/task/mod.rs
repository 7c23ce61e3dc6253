//! Tasks and their containers.

mod attachment;
mod calls;
mod container;
mod digests;

mod exec;
mod launch;
mod lifecycle;
mod order;

mod view;

use std::sync::Arc;

use jiff::Timestamp;

use self::attachment::Attachment;
pub use self::attachment::VolumeRecord;
pub use self::container::Health;
use self::container::{Container, Happening};

pub use self::launch::ClientToken;

use crate::Launch;
use crate::ecr::as_tagged;
use crate::ecs::definition::ContainerSpec;
use crate::ecs::index::Filter;
use crate::ecs::plan::Plan;
use crate::ecs::tags::Tag;
use crate::ids::{Id, arn};

#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Task {
    pub id: Id,
    pub plan: Arc<Plan>,
    pub host: Option<Id>,
    pub status: Status,
    /// Set once its desired status is `STOPPED`.
    pub stop: Option<Stop>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub healthy_at: Option<Timestamp>,
    pub stopped_at: Option<Timestamp>,
    pub tags: Arc<[Tag]>,
    attachment: Attachment,
    /// Its images have arrived, so its containers may start.
    pulled: bool,
    /// In the order of the definition.
    containers: Vec<Container>,
    /// It has run for long enough that a service trusts it without a health check.
    warmed_up: bool,
    /// ECS no longer knows of it.
    forgotten: bool,
    /// `StopTask` deletes a task's tags.
    untagged: bool,
    version: u64,
    updated_at: Timestamp,
}

/// `lastStatus`, in the order in which a task passes through them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Provisioning,
    Pending,
    Activating,
    Running,
    Deactivating,
    Stopping,
    Deprovisioning,
    Stopped,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Provisioning => "PROVISIONING",
            Self::Pending => "PENDING",
            Self::Activating => "ACTIVATING",
            Self::Running => "RUNNING",
            Self::Deactivating => "DEACTIVATING",
            Self::Stopping => "STOPPING",
            Self::Deprovisioning => "DEPROVISIONING",
            Self::Stopped => "STOPPED",
        }
    }
}

#[derive(Clone)]
pub struct Stop {
    pub at: Timestamp,
    code: StopCode,
    reason: String,
}

#[derive(Clone, Copy)]
pub enum StopCode {
    TaskFailedToStart,
    EssentialContainerExited,
    UserInitiated,
    ServiceSchedulerInitiated,
    TerminationNotice,
}

impl StopCode {
    fn name(self) -> &'static str {
        match self {
            Self::TaskFailedToStart => "TaskFailedToStart",
            Self::EssentialContainerExited => "EssentialContainerExited",
            Self::UserInitiated => "UserInitiated",
            Self::ServiceSchedulerInitiated => "ServiceSchedulerInitiated",
            Self::TerminationNotice => "TerminationNotice",
        }
    }
}

impl Task {
    pub fn arn(&self) -> String {
        arn("task", format_args!("{}/{}", self.plan.cluster, self.id))
    }

    pub fn host_arn(&self) -> Option<String> {
        self.host
            .map(|host| arn("container-instance", format_args!("{}/{host}", self.plan.cluster)))
    }

    pub fn containers(&self) -> impl Iterator<Item = (&ContainerSpec, &Container)> {
        self.plan.containers().iter().zip(&self.containers)
    }

    fn is_placed(&self) -> bool {
        self.host.is_some() || self.plan.on_fargate()
    }

    pub fn desired_status(&self) -> &'static str {
        if self.stop.is_some() { Status::Stopped.name() } else { Status::Running.name() }
    }

    pub fn stop_code(&self) -> Option<&'static str> {
        let hidden = self.containers.iter().any(|container| container.program.hides_stop_code);
        self.stop.as_ref().filter(|_| !hidden).map(|stop| stop.code.name())
    }

    /// The worst health among the essential containers that have a check.
    fn checked_health(&self) -> Option<Health> {
        let checked = self
            .containers()
            .filter(|(spec, _)| spec.is_essential() && spec.health_check.is_some());
        checked.map(|(_, container)| container.health()).min()
    }

    pub fn health(&self) -> Health {
        self.checked_health().unwrap_or(Health::Unknown)
    }

    /// Whether a service counts it as one of its healthy tasks.
    pub fn is_serving(&self) -> bool {
        self.status == Status::Running
            && self.checked_health().map_or(self.warmed_up, |health| health == Health::Healthy)
    }

    pub fn launch_of(&self, container: usize) -> Launch {
        let spec = &self.plan.containers()[container];
        let changes = self.plan.overrides.of(spec);
        let variables = spec
            .environment
            .iter()
            .chain(changes.into_iter().flat_map(|changes| &changes.environment));
        let pulled = self.containers[container].pulled.as_deref();
        let image = pulled.map(|pulled| &*pulled.image);
        // As in Docker, an entry point of the definition's also sets the image's command aside.
        let (entry_point, image_command) = match image.filter(|_| spec.entry_point.is_empty()) {
            Some(image) => (&image.entry_point, &image.command[..]),
            None => (&spec.entry_point, &[][..]),
        };
        let command = changes.and_then(|changes| changes.command.as_ref()).unwrap_or(&spec.command);
        Launch {
            cluster: self.plan.cluster.clone(),
            family: self.plan.definition.spec.family.clone(),
            revision: self.plan.definition.revision,
            container: spec.name.clone(),
            image: as_tagged(&spec.image).to_owned(),
            digest: pulled.map(|pulled| pulled.whole.clone()).unwrap_or_default(),
            main: container == self.plan.main_container(),
            awaited: self.plan.definition.spec.awaits_end_of(&spec.name),
            secrets: (spec.secrets.iter())
                .map(|secret| (secret.name.clone(), secret.value_from.clone()))
                .collect(),
            entry_point: entry_point.clone(),
            command: if command.is_empty() { image_command } else { command }.to_vec(),
            stop_signal: (image.and_then(|image| image.stop_signal.clone()))
                .unwrap_or_else(|| "SIGTERM".to_owned()),
            environment: variables
                .map(|variable| (variable.name.clone(), variable.value.clone()))
                .collect(),
            health_check: spec.health_check.iter().flat_map(|it| it.command.clone()).collect(),
            host: self.host_arn(),
            started_by: self.plan.started_by.clone(),
        }
    }
}

/// What a timer does to a task.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    FindCapacity,
    Pull,
    Start,
    Activate,
    WarmUp,
    Container { index: usize, run: u32, happening: Happening },
    Deactivate,
    Signal,
    Finish,
    Forget,
}

impl Task {
    /// Each list of tasks that it is in.
    fn filters(&self) -> impl Iterator<Item = Filter> + use<> {
        let filters = [
            Some(Filter::All),
            Some(Filter::Family(self.plan.definition.spec.family.clone())),
            self.plan.started_by.clone().map(Filter::StartedBy),
            self.host.map(Filter::Host),
            self.plan.service.map(Filter::Service),
        ];
        filters.into_iter().flatten()
    }
}
