//! The parts of AWS's events that gatepost reads.

use jiff::Timestamp;
use serde::Deserialize;

use super::Trigger;
use crate::model::{
    Action, Attachment, ClusterArn, Container, Error, Health, HoldHint, Hook, Host, HostArn,
    HostStatus, InstanceId, READY_ATTRIBUTE, Task, TaskArn, TaskStatus, quoted,
};

pub fn instance(id: &str) -> Result<InstanceId, Error> {
    InstanceId::parse(id)
        .ok_or_else(|| Error::invalid(format!("{} is not an instance id", quoted(id))))
}

/// The event also has the task's overrides, with their secrets. They are never read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskDetail {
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
    attachments: Option<Vec<AttachmentDetail>>,
    version: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ContainerDetail {
    name: Option<String>,
    last_status: Option<String>,
    exit_code: Option<i32>,
    reason: Option<String>,
    runtime_id: Option<String>,
    image_digest: Option<String>,
}

#[derive(Deserialize)]
struct AttachmentDetail {
    r#type: Option<String>,
    status: Option<String>,
    details: Option<Vec<Pair>>,
}

impl From<TaskDetail> for Task {
    fn from(detail: TaskDetail) -> Self {
        let containers = detail.containers.into_iter().flatten().map(|container| Container {
            name: container.name.unwrap_or_default(),
            is_stopped: container.last_status.as_deref() == Some("STOPPED"),
            exit_code: container.exit_code,
            reason: container.reason,
            runtime_id: container.runtime_id,
            exec_agent: None,
            digest: container.image_digest,
        });
        let volume = detail.attachments.iter().flatten().find_map(|found| {
            let details = found
                .details
                .iter()
                .flatten()
                .filter_map(|pair| Some((&*pair.name, pair.value.as_deref()?)));
            Attachment::of(
                found.r#type.as_deref()?,
                found.status.as_deref().unwrap_or_default(),
                details,
            )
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
            stopped_at: None,
            volume,
            version: detail.version.unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostDetail {
    pub cluster_arn: ClusterArn,
    container_instance_arn: HostArn,
    ec2_instance_id: Option<String>,
    status: String,
    agent_connected: bool,
    attributes: Option<Vec<Pair>>,
    version: Option<i64>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: Option<String>,
}

impl From<HostDetail> for Host {
    fn from(detail: HostDetail) -> Self {
        let is_mark = |a: &Pair| a.name == READY_ATTRIBUTE && a.value.as_deref() == Some("true");
        Self {
            arn: detail.container_instance_arn,
            instance_id: detail.ec2_instance_id.as_deref().and_then(InstanceId::parse),
            status: HostStatus::of(&detail.status),
            agent_connected: detail.agent_connected,
            marked_ready: detail.attributes.iter().flatten().any(is_mark),
            tasks: None,
            details: None,
            version: detail.version.unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ActionDetail {
    auto_scaling_group_name: String,
    lifecycle_hook_name: String,
    #[serde(rename = "EC2InstanceId")]
    instance_id: String,
    lifecycle_action_token: Option<String>,
    notification_metadata: ClusterArn,
    origin: Option<String>,
    destination: Option<String>,
}

impl TryFrom<ActionDetail> for Trigger {
    type Error = Error;

    fn try_from(detail: ActionDetail) -> Result<Self, Error> {
        let name = &detail.lifecycle_hook_name;
        let foreign = || Error::invalid(format!("the hook {} is not gatepost's", quoted(name)));
        let hook = Hook::BOTH.into_iter().find(|hook| hook.name() == name).ok_or_else(foreign)?;
        let is_new = detail.origin.as_deref() == Some("EC2");
        let far_end = match hook {
            Hook::Launch => detail.destination,
            Hook::Terminate => detail.origin,
        };
        let action = Action {
            group: detail.auto_scaling_group_name,
            instance: instance(&detail.instance_id)?,
            hook,
            token: detail.lifecycle_action_token,
        };
        let stays_out_of_service = far_end.map(|place| place == "WarmPool");
        Ok(Self::Hold(
            detail.notification_metadata,
            HoldHint { action, stays_out_of_service, is_new },
        ))
    }
}
