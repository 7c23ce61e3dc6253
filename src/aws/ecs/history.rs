//! What a service has run before, as ECS records it.

use std::collections::BTreeMap;

use aws_sdk_ecs::types::{self as sdk, ServiceDeploymentStatus as Status};
use aws_smithy_types::DateTime;
use futures_util::FutureExt;
use futures_util::future::try_join_all;
use jiff::Timestamp;

use super::{Ecs, only_missing, strings, timestamp};
use crate::aws::fault::OrFault;
use crate::model::{ClusterArn, Fault, PastDeployment, ServiceArn};

impl Ecs {
    /// Newest first. ECS promises no order, and a page may be short, so every page is read.
    pub(super) async fn list_deployments(
        &self,
        cluster: &ClusterArn,
        service: &ServiceArn,
        status: Option<Status>,
        after: Option<Timestamp>,
    ) -> Result<Vec<sdk::ServiceDeploymentBrief>, Fault> {
        let after = after.map(|at| DateTime::from_millis(at.as_millisecond()));
        let request = self.client.list_service_deployments().cluster(cluster.as_str());
        let request = request.service(service.as_str()).set_status(status.map(|it| vec![it]));
        let request = request
            .set_created_at(after.map(|at| sdk::CreatedAt::builder().after(at).build()))
            .max_results(100);
        let (mut listed, mut token) = (Vec::new(), None);
        loop {
            let answer = request.clone().set_next_token(token).send().await;
            let answer = answer.or_fault("ListServiceDeployments")?;
            listed.extend(answer.service_deployments.unwrap_or_default());
            token = answer.next_token;
            if token.is_none() {
                listed.sort_by_key(|deployment| std::cmp::Reverse(deployment.created_at));
                return Ok(listed);
            }
        }
    }

    /// A service's latest deployments that succeeded, newest first, of those made `after` a time.
    pub async fn past_deployments(
        &self,
        cluster: &ClusterArn,
        service: &ServiceArn,
        after: Option<Timestamp>,
        most: i32,
    ) -> Result<Vec<PastDeployment>, Fault> {
        let mut listed =
            self.list_deployments(cluster, service, Some(Status::Successful), after).await?;
        listed.retain(|deployment| deployment.status() == Some(&Status::Successful));
        listed.retain(|deployment| deployment.target_service_revision_arn.is_some());
        listed.truncate(most.try_into().unwrap_or_default());

        let arns: Vec<_> =
            listed.iter().filter_map(|it| it.target_service_revision_arn()).collect();
        let revisions = self.revisions(&arns).await?;
        let past = listed.iter().filter_map(|deployment| {
            let revision = revisions.get(deployment.target_service_revision_arn()?)?.clone();
            let created_at = timestamp(deployment.created_at()).unwrap_or_default();
            Some(PastDeployment { created_at, ..revision })
        });
        Ok(past.collect())
    }

    /// What each of these service revisions runs, by its ARN.
    pub async fn revisions(
        &self,
        arns: &[&str],
    ) -> Result<BTreeMap<String, PastDeployment>, Fault> {
        let read = async |arns: &[&str]| {
            let request = self.client.describe_service_revisions();
            let answer = request.set_service_revision_arns(Some(strings(arns))).send().await;
            let answer = answer.or_fault("DescribeServiceRevisions")?;
            only_missing("DescribeServiceRevisions", answer.failures())?;
            Ok::<_, Fault>(answer.service_revisions.unwrap_or_default())
        };
        let reads: Vec<_> = arns.chunks(20).map(|arns| read(arns).boxed()).collect();
        Ok(try_join_all(reads).await?.iter().flatten().filter_map(contents).collect())
    }
}

fn contents(revision: &sdk::ServiceRevision) -> Option<(String, PastDeployment)> {
    let containers = || revision.container_images().iter();
    let digest = |it: &sdk::ContainerImage| it.container_name.clone().zip(it.image_digest.clone());
    let image = |it: &sdk::ContainerImage| it.container_name.clone().zip(it.image.clone());
    let contents = PastDeployment {
        definition: revision.task_definition()?.into(),
        images: containers().filter_map(image).collect(),
        digests: containers().filter_map(digest).collect(),
        created_at: timestamp(revision.created_at()).unwrap_or_default(),
    };
    Some((revision.service_revision_arn.clone()?, contents))
}
