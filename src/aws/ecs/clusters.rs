//! Reading clusters.

use super::{Ecs, only_missing};
use crate::aws::fault::OrFault;
use crate::model::{ClusterArn, Error};

impl Ecs {
    /// Refuses a cluster that is not ACTIVE.
    pub async fn require_cluster(&self, cluster: &ClusterArn) -> Result<(), Error> {
        let request = self.client.describe_clusters().clusters(cluster.as_str());
        let answer = request.send().await.or_fault("DescribeClusters")?;
        only_missing("DescribeClusters", answer.failures())?;
        if answer.clusters().iter().any(|found| found.status() == Some("ACTIVE")) {
            Ok(())
        } else {
            Err(Error::not_found(format!("Cluster: there is no active cluster {}", cluster.name())))
        }
    }
}
