//! Amazon ECS.

mod capacity;
mod cluster;
mod definition;
mod host;
mod index;
mod managed_scaling;
mod plan;
mod provider;
mod query;
mod service;
pub mod tags;
mod task;
mod volume;

use serde_json::Value;

pub use self::cluster::Cluster;
pub use self::definition::Definitions;
pub use self::host::{DEFAULT_INSTANCE_TYPE, Host, Instance};
pub use self::managed_scaling::ManagedScaling;
pub use self::service::{HookCall, HookCalls, HookKey, Service};
pub use self::task::{ClientToken, Step, Task, VolumeRecord};
use crate::error::{ApiError, Reply};
use crate::json::parse;
use crate::{Caller, World};

impl World {
    pub fn call_ecs(&mut self, operation: &str, input: &Value, caller: Caller) -> Reply {
        match operation {
            "CreateCluster" => self.create_cluster(parse(input)?, caller),
            "DescribeClusters" => self.describe_clusters(parse(input)?),
            "ListClusters" => self.list_clusters(&parse(input)?),
            "PutClusterCapacityProviders" => self.put_cluster_providers(parse(input)?, caller),
            "CreateCapacityProvider" => self.create_provider(parse(input)?),
            "DescribeCapacityProviders" => self.describe_providers(&parse(input)?),

            "RegisterTaskDefinition" => {
                let by = self.principal(caller);
                self.definitions.register(input, by, self.clock.now, &self.options)
            }
            "DescribeTaskDefinition" => self.definitions.describe(&parse(input)?),
            "ListTaskDefinitions" => self.definitions.list(&parse(input)?, self.options.page_size),
            "ListTaskDefinitionFamilies" => {
                self.definitions.list_families(&parse(input)?, self.options.page_size)
            }
            "DeleteTaskDefinitions" => self.definitions.delete(&parse(input)?),
            "DeregisterTaskDefinition" => {
                self.definitions.deregister(&parse(input)?, self.clock.now)
            }

            "ListContainerInstances" => self.list_hosts(&parse(input)?, caller),
            "DescribeContainerInstances" => self.describe_hosts(&parse(input)?, caller),
            "UpdateContainerInstancesState" => self.update_hosts_state(&parse(input)?),
            "PutAttributes" => self.put_attributes(&parse(input)?),
            "DeleteAttributes" => self.delete_attributes(&parse(input)?),

            "RunTask" => self.run_task(input, caller),
            "StartTask" => self.start_task(&parse(input)?, caller),
            "StopTask" => self.stop_task(parse(input)?),
            "ExecuteCommand" => self.execute_command(&parse(input)?),
            "DescribeTasks" => self.describe_tasks(&parse(input)?, caller),
            "ListTasks" => self.list_tasks(&parse(input)?, caller),

            "CreateService" => self.create_service(parse(input)?, caller),
            "UpdateService" => self.update_service(parse(input)?),
            "DescribeServices" => self.describe_services(&parse(input)?, caller),
            "ListServices" => self.list_services(&parse(input)?, caller),
            "DeleteService" => self.delete_service(&parse(input)?),

            "ListServiceDeployments" => self.list_deployments(&parse(input)?, caller),
            "DescribeServiceDeployments" => self.describe_deployments(&parse(input)?, caller),
            "DescribeServiceRevisions" => self.describe_revisions(&parse(input)?, caller),
            "ContinueServiceDeployment" => self.continue_deployment(&parse(input)?),
            "StopServiceDeployment" => self.stop_deployment(&parse(input)?),

            _ => Err(ApiError::not_simulated(operation)),
        }
    }
}
