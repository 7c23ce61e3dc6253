//! What ECS says of a task.

use jiff::Timestamp;

use super::{
    Attachment, ClusterArn, Definition, DefinitionArn, Environment, HostArn, ServiceArn, TaskArn,
    is_transient_cause,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub arn: TaskArn,
    pub cluster: ClusterArn,
    pub definition: DefinitionArn,
    pub host: Option<HostArn>,
    pub group: String,
    pub started_by: String,
    pub status: TaskStatus,
    /// Only a read has this. Events leave it out.
    pub health: Health,
    pub stop_code: Option<String>,
    pub stop_reason: Option<String>,
    pub created_at: Option<Timestamp>,
    pub started_at: Option<Timestamp>,
    /// Only a read has this.
    pub stopped_at: Option<Timestamp>,
    pub containers: Vec<Container>,
    pub volume: Option<Attachment>,
    /// Counts up with each change, in events and reads alike.
    pub version: i64,
}

impl Task {
    /// The later of a read and an event. The read wins a tie, since it knows the task's health.
    pub fn freshest<'a>(read: Option<&'a Self>, event: Option<&'a Self>) -> Option<&'a Self> {
        [event, read].into_iter().flatten().max_by_key(|task| task.version)
    }

    /// ECS's reason, unless a volume has a better one.
    pub fn why_stopped(&self) -> Option<String> {
        let unattached = self.volume.as_ref().and_then(|volume| volume.failure.as_ref());
        let unattached = unattached.map(|why| format!("its EBS volume did not attach: {why}"));
        unattached.or_else(|| self.stop_reason.clone())
    }

    /// Whether ECS has said how `container` ended and why the task stops. On Fargate that is 13
    /// seconds or more before the task has stopped, since its network interface goes first.
    pub fn has_exited(&self, container: &Container) -> bool {
        self.status == TaskStatus::Stopping
            && self.stop_code.is_some()
            && container.is_stopped
            && container.exit_code.is_some()
    }

    /// Whether it went wrong, and was not stopped by a person, a deployment or Spot.
    pub fn has_failed(&self) -> bool {
        // A failed health check has the same stop code as a scale-in, so only the reason tells.
        matches!(self.stop_code.as_deref(), Some("TaskFailedToStart" | "EssentialContainerExited"))
            || self.stop_reason.as_ref().is_some_and(|reason| reason.starts_with("Task failed"))
    }

    /// Whether ECS passes on words of the container runtime, which can quote a variable's value.
    pub fn has_reason_in_free_text(&self) -> bool {
        self.stop_code.as_deref() == Some("TaskFailedToStart")
            || self.containers.iter().any(|container| container.reason.is_some())
    }

    /// The task with its variables' values hidden in ECS's reasons. `overrides` are those that it
    /// has besides its definition's. If that could not be read, only the name of each error is
    /// left.
    #[must_use]
    pub fn without_values(&self, definition: Option<&Definition>, overrides: &Environment) -> Self {
        let mut shown = self.clone();
        let reasons = shown.containers.iter_mut().map(|container| &mut container.reason);
        let reasons = reasons.chain([&mut shown.stop_reason]).flatten();
        // A transient cause is in ECS's own words, and a retry depends on them.
        for reason in reasons.filter(|it| self.has_reason_in_free_text() && !is_transient_cause(it))
        {
            *reason = match definition {
                Some(definition) => definition.redact(overrides, reason),
                None => reason.split(':').next().unwrap_or_default().to_owned(),
            };
        }
        shown
    }

    /// The service that it belongs to.
    pub fn service(&self) -> Option<ServiceArn> {
        self.cluster.service(self.group.strip_prefix("service:")?)
    }

    /// The digests that its containers report, each after the container's name.
    pub fn digests(&self) -> impl Iterator<Item = (String, String)> {
        self.containers.iter().filter_map(|it| Some((it.name.clone(), it.digest.clone()?)))
    }

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.containers.iter().find(|container| container.name == name)
    }
}

#[cfg(test)]
impl Task {
    /// A task of which nothing else is known.
    pub(crate) fn example(arn: &str, status: TaskStatus) -> Self {
        Self {
            arn: arn.into(),
            cluster: "prod".into(),
            definition: "app:1".into(),
            host: None,
            group: String::new(),
            started_by: String::new(),
            status,
            health: Health::Unknown,
            stop_code: None,
            stop_reason: None,
            created_at: None,
            started_at: None,
            stopped_at: None,
            containers: Vec::new(),
            volume: None,
            version: 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskStatus {
    Starting,
    Running,
    /// Its containers may still be at work.
    Stopping,
    Stopped,
}

impl TaskStatus {
    /// From ECS's `lastStatus` and `desiredStatus`. A status that we do not know counts as alive.
    pub fn of(last: &str, desired: &str) -> Self {
        match (last, desired) {
            ("STOPPED" | "DELETED", _) => Self::Stopped,
            ("DEACTIVATING" | "STOPPING" | "DEPROVISIONING", _) | (_, "STOPPED") => Self::Stopping,
            ("RUNNING", _) => Self::Running,
            _ => Self::Starting,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    Unhealthy,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Container {
    pub name: String,
    pub is_stopped: bool,
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
    /// A container that was never created has none.
    pub runtime_id: Option<String>,
    /// The status of its agent for ECS Exec, such as `RUNNING`, if it has one. Only a read has this.
    pub exec_agent: Option<String>,
    /// Of the image that it ran. ECS does not always say.
    pub digest: Option<String>,
}
