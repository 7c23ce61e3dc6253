//! A task's network interface and EBS volume, which are made while the task is `PROVISIONING`.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/troubleshoot-ebs-volumes-scenarios.html>

use serde_json::{Value, json};

use super::{Status, Task};
use crate::ecs::volume::Ebs;
use crate::ids::Id;
use crate::json::Style;
use crate::program::VolumeFailure;
use crate::{Options, World};

/// One EBS volume that ECS made for a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeRecord {
    /// Such as `vol-0123456789abcdef0`.
    pub id: String,
    /// Its name in the task definition.
    pub name: String,
    /// The task's ARN.
    pub task: String,
    /// It is still in the account.
    pub exists: bool,
}

impl VolumeFailure {
    fn reason(self, ebs: &Ebs) -> String {
        match self {
            Self::Role => format!(
                "ECS was unable to assume the configured ECS Infrastructure Role '{}'. Please \
                 verify that the role being passed has the proper trust relationship with Amazon ECS",
                ebs.role_arn
            ),
            Self::KmsKey => "ECS failed to set up the EBS volume. Encountered \
                             IdempotentParameterMismatch"
                .to_owned(),
            Self::Timeout => {
                "ECS timed out while configuring the EBS volume attachment to your Task".to_owned()
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attachment {
    Untried,
    Attached,
    Failed(VolumeFailure),
}

impl Task {
    fn volume_id(&self) -> Option<String> {
        matches!(self.attachment, Attachment::Attached | Attachment::Failed(VolumeFailure::Timeout))
            .then(|| self.id.offspring(1).ec2("vol"))
    }

    pub fn volume_record(&self) -> Option<VolumeRecord> {
        let order = self.plan.volume.as_ref()?;
        Some(VolumeRecord {
            id: self.volume_id()?,
            name: order.name.clone(),
            task: self.arn(),
            exists: self.status != Status::Stopped || !order.ebs.deletes_on_termination(),
        })
    }

    pub(super) fn attachments_view(&self, style: Style, options: &Options) -> Value {
        let renamed = style == Style::Event && options.events_rename_volumes;
        let volume = self.volume_view(if renamed { "ebs" } else { "AmazonElasticBlockStorage" });
        self.interface_view(style).into_iter().chain(volume).collect()
    }

    fn interface_view(&self, style: Style) -> Option<Value> {
        let status = match self.status {
            Status::Provisioning => "PRECREATED",
            Status::Deprovisioning => "DETACHING",
            Status::Stopped => "DELETED",
            _ => "ATTACHED",
        };
        let id = self.id.offspring(3);
        self.plan.definition.spec.uses_awsvpc().then(|| {
            let details =
                self.pulled.then(|| json!({"name": "networkInterfaceId", "value": id.ec2("eni")}));
            json!({
                "id": id.uuid(),
                "type": if style == Style::Event { "eni" } else { "ElasticNetworkInterface" },
                "status": status,
                "details": Vec::from_iter(details),
            })
        })
    }

    fn volume_view(&self, kind: &str) -> Option<Value> {
        let order = self.plan.volume.as_ref()?;
        let deletes = order.ebs.deletes_on_termination();
        let (status, reason) = match (self.attachment, self.status) {
            (Attachment::Failed(failure), _) => ("FAILED", Some(failure.reason(&order.ebs))),
            (Attachment::Attached, Status::Stopped) if !deletes => ("DETACHED", None),
            (_, Status::Stopped) => ("DELETED", None),
            (Attachment::Attached, Status::Deprovisioning) => ("DETACHING", None),
            (Attachment::Attached, _) => ("ATTACHED", None),
            (Attachment::Untried, _) => ("PRECREATED", None),
        };
        let details = [
            ("roleArn", Some(order.ebs.role_arn.clone())),
            ("volumeName", Some(order.name.clone())),
            ("deleteOnTermination", Some(deletes.to_string())),
            ("volumeId", self.volume_id()),
            ("statusReason", reason),
        ];
        let details = (details.into_iter())
            .filter_map(|(name, value)| Some(json!({"name": name, "value": value?})));
        Some(json!({
            "id": self.id.offspring(2).uuid(),
            "type": kind,
            "status": status,
            "details": details.collect::<Value>(),
        }))
    }
}

impl World {
    /// Gives a task its volume, if it is to have one, or says why that failed.
    pub(super) fn attach_volume(&mut self, id: Id) -> Result<(), String> {
        let task = &self.tasks[&id];
        let Some(ebs) = task.plan.volume.as_ref().map(|order| &order.ebs) else { return Ok(()) };
        let snapshot = ebs.snapshot_id.as_ref().and_then(|id| self.snapshots.get(id));
        let mismatch = snapshot.is_some_and(|filesystem| filesystem != ebs.filesystem());
        let failure = (task.containers.iter().find_map(|it| it.program.volume_failure))
            .or(mismatch.then_some(VolumeFailure::Timeout));
        let outcome = failure.map_or(Ok(()), |failure| Err(failure.reason(ebs)));
        self.task_mut(id).attachment = failure.map_or(Attachment::Attached, Attachment::Failed);
        outcome
    }
}
