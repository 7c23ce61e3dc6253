//! The account's token buckets.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/request-throttling.html>

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::error::ApiError;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bucket {
    ResourceWrites,
    ResourceReads,
    ServiceWrites,
    ServiceReads,
    DeploymentReads,
    RevisionReads,
    DefinitionWrites,
    DefinitionReads,
    ClusterWrites,
    ClusterReads,
    ProviderWrites,
    ProviderReads,
    FargateCalls,
    FargateTasks,
    LogReads,
    LogSearches,
    ImageReads,
}

impl Bucket {
    pub fn of(operation: &str) -> Option<Self> {
        Some(match operation {
            "RunTask"
            | "StartTask"
            | "StopTask"
            | "ExecuteCommand"
            | "UpdateContainerInstancesState"
            | "PutAttributes"
            | "DeleteAttributes" => Self::ResourceWrites,
            "ListTasks"
            | "DescribeTasks"
            | "ListContainerInstances"
            | "DescribeContainerInstances" => Self::ResourceReads,
            "CreateService" | "UpdateService" | "DeleteService" | "StopServiceDeployment" => {
                Self::ServiceWrites
            }
            "DescribeServices" | "ListServices" => Self::ServiceReads,
            "ListServiceDeployments" | "DescribeServiceDeployments" => Self::DeploymentReads,
            "DescribeServiceRevisions" => Self::RevisionReads,
            "RegisterTaskDefinition" | "DeregisterTaskDefinition" | "DeleteTaskDefinitions" => {
                Self::DefinitionWrites
            }
            "DescribeTaskDefinition" | "ListTaskDefinitions" | "ListTaskDefinitionFamilies" => {
                Self::DefinitionReads
            }
            "CreateCluster" | "PutClusterCapacityProviders" => Self::ClusterWrites,
            "DescribeClusters" | "ListClusters" => Self::ClusterReads,
            "CreateCapacityProvider" => Self::ProviderWrites,
            "DescribeCapacityProviders" => Self::ProviderReads,
            "GetLogEvents" => Self::LogReads,
            "FilterLogEvents" => Self::LogSearches,
            "BatchGetImage" => Self::ImageReads,
            _ => return None,
        })
    }

    fn burst_and_refill_per_second(self) -> (u32, u32) {
        match self {
            Self::ResourceWrites => (100, 40),
            Self::ResourceReads | Self::ServiceReads | Self::FargateTasks => (100, 20),
            Self::ServiceWrites => (50, 5),
            Self::DeploymentReads
            | Self::RevisionReads
            | Self::DefinitionReads
            | Self::ClusterReads
            | Self::ProviderReads => (50, 20),
            Self::DefinitionWrites | Self::ClusterWrites | Self::ProviderWrites => (20, 1),
            Self::FargateCalls => (20, 20),
            Self::LogReads => (25, 25),
            // <https://repost.aws/knowledge-center/cloudwatch-logs-throttling>
            Self::LogSearches => (5, 5),
            Self::ImageReads => (2000, 2000),
        }
    }
}

/// Each bucket is kept as the time at which it will be full again.
#[derive(Default)]
pub struct Buckets(BTreeMap<Bucket, Timestamp>);

impl Buckets {
    pub fn take(&mut self, bucket: Bucket, tokens: u32, now: Timestamp) -> Result<(), ApiError> {
        let (burst, refill) = bucket.burst_and_refill_per_second();
        let per_token = Duration::from_secs(1) / refill;
        let full_at = self.0.get(&bucket).map_or(now, |at| now.max(*at)) + per_token * tokens;
        if full_at > now + per_token * burst {
            return Err(ApiError::throttled());
        }
        self.0.insert(bucket, full_at);
        Ok(())
    }
}
