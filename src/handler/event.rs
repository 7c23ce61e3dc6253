//! Reading a message as a cue: what to look at, and what the message says of it.

use aws_lambda_events::eventbridge::EventBridgeEvent;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::malformed;
use crate::config::Config;
use crate::model::{
    ClusterArn, Container, Error, Health, Host, HostArn, HostStatus, READY_ATTRIBUTE, ServiceArn,
    Task, TaskArn, TaskStatus, quoted,
};
use crate::ports::Wake;

#[derive(Debug)]
pub enum Cue {
    Wake(Wake),
    Task(Box<Task>),
    Host(ClusterArn, Host),
    /// A deployment of each of these services has ended.
    Deployment(Vec<ServiceArn>),
    Tick,
}

impl Cue {
    pub fn read(message: &Value, config: &Config) -> Result<Self, Error> {
        let cue = match Wake::decode(message) {
            Some(wake) => Self::Wake(wake?),
            None => Self::from_event(&parse("the event", message)?)?,
        };
        if let Some(cluster) = cue.cluster() {
            config.cluster(cluster.as_str())?;
        }
        Ok(cue)
    }

    fn from_event(event: &EventBridgeEvent) -> Result<Self, Error> {
        let (kind, detail) = (event.detail_type.as_str(), &event.detail);
        Ok(match (event.source.as_str(), kind) {
            ("aws.events", "Scheduled Event") => Self::Tick,
            ("aws.ecs", "ECS Task State Change") => {
                Self::Task(Box::new(parse::<TaskDetail>(kind, detail)?.into()))
            }
            ("aws.ecs", "ECS Container Instance State Change") => {
                let detail: HostDetail = parse(kind, detail)?;
                Self::Host(detail.cluster_arn.clone(), detail.into())
            }
            ("aws.ecs", "ECS Deployment State Change") => {
                let ended = detail["eventName"] != "SERVICE_DEPLOYMENT_IN_PROGRESS";
                let services = event.resources.iter().flatten().filter(|_| ended);
                Self::Deployment(services.map(|arn| arn.as_str().into()).collect())
            }
            (source, _) => {
                let (kind, source) = (quoted(kind), quoted(source));
                return Err(Error::invalid(format!(
                    "the controller takes no {kind} event from {source}; to start a release from a \
                     rule, target the api function with an input transformer"
                )));
            }
        })
    }

    fn cluster(&self) -> Option<&ClusterArn> {
        match self {
            Self::Task(task) => Some(&task.cluster),
            Self::Host(cluster, _)
            | Self::Wake(
                Wake::Hosts { cluster, .. } | Wake::Review(cluster) | Wake::Sweep { cluster, .. },
            ) => Some(cluster),
            Self::Wake(Wake::Release(_)) | Self::Deployment(_) | Self::Tick => None,
        }
    }
}

fn parse<T: DeserializeOwned>(what: &str, value: &Value) -> Result<T, Error> {
    T::deserialize(value).map_err(|error| malformed(what, &error))
}

/// The event also has the task's overrides, with their secrets. They are never read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskDetail {
    cluster_arn: ClusterArn,
    task_arn: TaskArn,
    task_definition_arn: Option<String>,
    container_instance_arn: Option<HostArn>,
    group: Option<String>,
    started_by: Option<String>,
    last_status: String,
    desired_status: Option<String>,
    stop_code: Option<String>,
    stopped_reason: Option<String>,
    created_at: Option<Timestamp>,
    started_at: Option<Timestamp>,
    containers: Option<Vec<ContainerDetail>>,
    version: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ContainerDetail {
    name: Option<String>,
    exit_code: Option<i32>,
    reason: Option<String>,
}

impl From<TaskDetail> for Task {
    fn from(detail: TaskDetail) -> Self {
        let containers = detail.containers.into_iter().flatten().map(|container| Container {
            name: container.name.unwrap_or_default(),
            exit_code: container.exit_code,
            reason: container.reason,
        });
        Self {
            arn: detail.task_arn,
            cluster: detail.cluster_arn,
            definition: detail.task_definition_arn.unwrap_or_default().as_str().into(),
            host: detail.container_instance_arn,
            group: detail.group.unwrap_or_default(),
            started_by: detail.started_by.unwrap_or_default(),
            status: TaskStatus::of(&detail.last_status, &detail.desired_status.unwrap_or_default()),
            health: Health::Unknown,
            stop_code: detail.stop_code,
            stop_reason: detail.stopped_reason,
            created_at: detail.created_at,
            started_at: detail.started_at,
            containers: containers.collect(),
            version: detail.version.unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HostDetail {
    cluster_arn: ClusterArn,
    container_instance_arn: HostArn,
    ec2_instance_id: Option<String>,
    status: String,
    agent_connected: bool,
    attributes: Option<Vec<Attribute>>,
    version: Option<i64>,
}

#[derive(Deserialize)]
struct Attribute {
    name: String,
    value: Option<String>,
}

impl From<HostDetail> for Host {
    fn from(detail: HostDetail) -> Self {
        let is_mark =
            |a: &Attribute| a.name == READY_ATTRIBUTE && a.value.as_deref() == Some("true");
        Self {
            arn: detail.container_instance_arn,
            instance_id: detail.ec2_instance_id,
            status: HostStatus::of(&detail.status),
            agent_connected: detail.agent_connected,
            marked_ready: detail.attributes.iter().flatten().any(is_mark),
            version: detail.version.unwrap_or_default(),
        }
    }
}
