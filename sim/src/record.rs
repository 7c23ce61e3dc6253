//! What really happened, for tests to judge by. None of it lags or is forgotten.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Sim;
use crate::ecs::{Task, VolumeRecord, tags};

/// One call on the wire. Each of an SDK's retries is a call of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// When it arrived.
    pub at: Timestamp,
    /// Such as `RunTask`.
    pub operation: String,
    /// Its input.
    pub request: Value,
    /// Its output or error code, even if a fault then lost it. A call that hung before it had any
    /// effect has the code `NoAnswer`.
    pub reply: Result<Value, String>,
}

/// A [`Call`] kept as text, which takes a fraction of the memory.
pub struct LoggedCall {
    pub at: Timestamp,
    pub operation: String,
    pub request: Vec<u8>,
    pub reply: Result<String, String>,
}

impl From<&LoggedCall> for Call {
    fn from(call: &LoggedCall) -> Self {
        let read = |json: &[u8]| serde_json::from_slice(json).unwrap_or_default();
        Self {
            at: call.at,
            operation: call.operation.clone(),
            request: read(&call.request),
            reply: call.reply.as_ref().map(|json| read(json.as_bytes())).map_err(String::clone),
        }
    }
}

/// One task, as it is now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskRecord {
    /// The task's ARN.
    pub arn: String,
    /// Its cluster's name.
    pub cluster: String,
    /// `family:revision`.
    pub definition: String,
    /// Such as `family:web` or `service:web`.
    pub group: String,
    /// Its `startedBy`.
    pub started_by: Option<String>,
    /// Its container instance's ARN; none on Fargate.
    pub host: Option<String>,
    /// Such as `FARGATE_SPOT`; none if it was launched by launch type.
    pub capacity_provider: Option<String>,
    /// The tags that it was launched with, the propagated ones included.
    pub tags: BTreeMap<String, String>,
    /// In the order of the definition.
    pub containers: Vec<ContainerRecord>,
    /// The command of its main container, after overrides.
    pub command: Vec<String>,
    /// When it was launched.
    pub created_at: Timestamp,
    /// When the last of its containers started, if it came to that.
    pub started_at: Option<Timestamp>,
    /// When it first was `HEALTHY`, which a task without a health check never is.
    pub healthy_at: Option<Timestamp>,
    /// When its desired status became `STOPPED`.
    pub stopping_at: Option<Timestamp>,
    /// When it reached `STOPPED`.
    pub stopped_at: Option<Timestamp>,
    /// Such as `RUNNING`.
    pub last_status: &'static str,
    /// `HEALTHY`, `UNHEALTHY` or `UNKNOWN`.
    pub health: &'static str,
    /// Such as `EssentialContainerExited`.
    pub stop_code: Option<&'static str>,
    /// By container name, for those that have one.
    pub exit_codes: BTreeMap<String, i32>,
}

/// One container of a task, as it is now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerRecord {
    /// Its name.
    pub name: String,
    /// Its image, as the definition names it.
    pub image: String,
    /// The digest that it ran, whatever ECS reports; none if it never started.
    pub digest: Option<String>,
    /// See [`Launch::stop_signal`](crate::Launch::stop_signal).
    pub stop_signal: String,
    /// See [`Launch::words`](crate::Launch::words).
    pub words: Vec<String>,
    /// Its environment, after overrides.
    pub environment: BTreeMap<String, String>,
    /// The `valueFrom` of each of its secrets, by name.
    pub secrets: BTreeMap<String, String>,
    /// When it first started.
    pub started_at: Option<Timestamp>,
    /// When it exited, or was given an exit code without having run.
    pub ended_at: Option<Timestamp>,
    /// The one that ECS reports.
    pub exit_code: Option<i32>,
    /// It ran, and exited with 0, whatever ECS reports.
    pub succeeded: bool,
}

impl TaskRecord {
    /// The container of this name, which the task must have.
    #[track_caller]
    pub fn container(&self, name: &str) -> &ContainerRecord {
        let found = self.containers.iter().find(|container| container.name == name);
        found.unwrap_or_else(|| panic!("{} has no container {name}", self.definition))
    }

    /// When the exit of an essential container ended it. It stops some time after that.
    pub fn exited_at(&self) -> Option<Timestamp> {
        self.stopping_at.filter(|_| self.stop_code == Some("EssentialContainerExited"))
    }
}

impl From<&Task> for TaskRecord {
    fn from(task: &Task) -> Self {
        let exit_codes = task
            .containers()
            .filter_map(|(spec, state)| Some((spec.name.clone(), state.exit_code?)));
        let containers = task.containers().enumerate().map(|(index, (_, state))| {
            let launch = task.launch_of(index);
            ContainerRecord {
                words: launch.words(),
                name: launch.container,
                image: launch.image,
                stop_signal: launch.stop_signal,
                digest: state.started_at.map(|_| launch.digest),
                environment: launch.environment,
                secrets: launch.secrets,
                started_at: state.started_at,
                ended_at: state.ended_at,
                exit_code: state.exit_code,
                succeeded: state.succeeded,
            }
        });
        Self {
            arn: task.arn(),
            cluster: task.plan.cluster.clone(),
            capacity_provider: task.plan.capacity.provider.clone(),
            tags: tags::by_key(&task.tags),
            containers: containers.collect(),
            definition: task.plan.definition.name(),
            group: task.plan.group.clone(),
            started_by: task.plan.started_by.clone(),
            host: task.host_arn(),
            command: task.launch_of(task.plan.main_container()).command,
            created_at: task.created_at,
            started_at: task.started_at,
            healthy_at: task.healthy_at,
            stopping_at: task.stop.as_ref().map(|stop| stop.at),
            stopped_at: task.stopped_at,
            last_status: task.status.name(),
            health: task.health().name(),
            stop_code: task.stop_code(),
            exit_codes: exit_codes.collect(),
        }
    }
}

impl Sim {
    /// Every call on the wire so far, in order.
    pub fn calls(&self) -> Vec<Call> {
        self.world().calls.iter().map(Call::from).collect()
    }

    /// The calls to one operation, in order.
    pub fn calls_to(&self, operation: &str) -> Vec<Call> {
        self.world()
            .calls
            .iter()
            .filter(|call| call.operation == operation)
            .map(Call::from)
            .collect()
    }

    /// Empties the log of calls, which otherwise only grows.
    pub fn clear_calls(&self) {
        self.world().calls.clear();
    }

    /// Every task there has ever been, oldest first.
    pub fn tasks(&self) -> Vec<TaskRecord> {
        let world = self.world();
        world.launched.iter().map(|id| TaskRecord::from(&*world.tasks[id])).collect()
    }

    /// Every volume there has ever been, in the order of their tasks.
    pub fn volumes(&self) -> Vec<VolumeRecord> {
        let world = self.world();
        world.launched.iter().filter_map(|id| world.tasks[id].volume_record()).collect()
    }

    /// The ARN of every host there has ever been.
    pub fn hosts(&self) -> Vec<String> {
        self.world().hosts.values().map(|host| host.arn()).collect()
    }

    /// A host's status, such as `DRAINING`.
    pub fn host_status(&self, host_arn: &str) -> String {
        let world = self.world();
        let status = json!(world.hosts[&world.staged_host(host_arn)].status);
        status.as_str().unwrap_or_default().to_owned()
    }

    /// Each time that a host became `DRAINING`, which is true, or `ACTIVE` again, oldest first.
    pub fn drain_history(&self, host_arn: &str) -> Vec<(Timestamp, bool)> {
        let world = self.world();
        world.drain_changes.get(&world.staged_host(host_arn)).cloned().unwrap_or_default()
    }

    /// Each value that a host's attribute has taken, oldest first; `None` is its deletion. A write
    /// that changed nothing is left out.
    pub fn attribute_history(
        &self,
        host_arn: &str,
        name: &str,
    ) -> Vec<(Timestamp, Option<String>)> {
        let world = self.world();
        let key = (world.staged_host(host_arn), name.to_owned());
        world.attribute_changes.get(&key).cloned().unwrap_or_default()
    }

    /// The value of a host's attribute; empty if it has the attribute without a value.
    pub fn host_attribute(&self, host_arn: &str, name: &str) -> Option<String> {
        let world = self.world();
        world.hosts[&world.staged_host(host_arn)].attributes.get(name).cloned()
    }

    /// The `family:revision` of a service's primary deployment.
    pub fn service_definition(&self, cluster: &str, service: &str) -> String {
        let world = self.world();
        let id = world
            .service_id(Some(cluster), service)
            .unwrap_or_else(|error| panic!("{service}: {error}"));
        world.services[&id].primary.revision.definition.name()
    }
}
