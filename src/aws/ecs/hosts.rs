//! Reading and marking container instances.

use aws_sdk_ecs::types as sdk;

use super::{Ecs, Page, only_missing, strings};
use crate::aws::fault::{OrFault, malformed};
use crate::model::{ClusterArn, Fault, Host, HostArn, HostStatus, READY_ATTRIBUTE};

impl Ecs {
    /// Up to 100 hosts, of any status but INACTIVE.
    pub async fn host_page(
        &self,
        cluster: &ClusterArn,
        token: Option<String>,
    ) -> Result<Page<HostArn>, Fault> {
        self.pace.turn().await;
        let request = self.client.list_container_instances().cluster(cluster.as_str());
        let answer =
            request.set_next_token(token).send().await.or_fault("ListContainerInstances")?;
        let items =
            answer.container_instance_arns().iter().map(|arn| arn.as_str().into()).collect();
        Ok(Page { items, next: answer.next_token })
    }

    /// The hosts that ECS knows. One that is left out may be too new to show, or long gone.
    pub async fn hosts(&self, cluster: &ClusterArn, arns: &[HostArn]) -> Result<Vec<Host>, Fault> {
        const OPERATION: &str = "DescribeContainerInstances";
        let mut hosts = Vec::new();
        for arns in arns.chunks(100) {
            self.pace.turn().await;
            let request = self.client.describe_container_instances().cluster(cluster.as_str());
            let answer = request.set_container_instances(Some(strings(arns))).send().await;
            let answer = answer.or_fault(OPERATION)?;
            only_missing(OPERATION, answer.failures())?;
            for found in answer.container_instances() {
                hosts.push(host(found).ok_or_else(|| malformed(OPERATION))?);
            }
        }
        Ok(hosts)
    }

    /// Sets or removes the ready attribute on up to ten hosts.
    pub async fn mark_ready(
        &self,
        cluster: &ClusterArn,
        hosts: &[HostArn],
        ready: bool,
    ) -> Result<(), Fault> {
        let attributes = hosts.iter().map(|host| {
            sdk::Attribute::builder()
                .name(READY_ATTRIBUTE)
                .set_value(ready.then(|| "true".to_owned()))
                .target_type(sdk::TargetType::ContainerInstance)
                .target_id(host.as_str())
                .build()
                .expect("the name is set")
        });
        let attributes = Some(attributes.collect());
        if ready {
            let request = self.client.put_attributes().cluster(cluster.as_str());
            request.set_attributes(attributes).send().await.or_fault("PutAttributes").map(drop)
        } else {
            let request = self.client.delete_attributes().cluster(cluster.as_str());
            request.set_attributes(attributes).send().await.or_fault("DeleteAttributes").map(drop)
        }
    }
}

fn host(host: &sdk::ContainerInstance) -> Option<Host> {
    let is_mark = |a: &sdk::Attribute| a.name() == READY_ATTRIBUTE && a.value() == Some("true");
    Some(Host {
        arn: host.container_instance_arn()?.into(),
        instance_id: host.ec2_instance_id.clone(),
        status: HostStatus::of(host.status()?),
        agent_connected: host.agent_connected,
        marked_ready: host.attributes().iter().any(is_mark),
        version: host.version,
    })
}
