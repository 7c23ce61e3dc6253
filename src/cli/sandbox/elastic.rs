//! The sandbox's cluster under managed scaling, whose log agent is a DAEMON service.

use std::time::Duration;

use serde_json::json;

use crate::cli::sample_account;
use crate::model::{CANARY_PREFIX, CLUSTER_TAG};
use gatepost_sim::{ApiError, Group, Sim};

pub const CLUSTER: &str = "elastic";
const GROUP: &str = "elastic-hosts";
const HOSTS: usize = 2;

pub fn set_up(sim: &Sim) -> Result<(), ApiError> {
    let scaling = json!({
        "autoScalingGroupArn": GROUP,
        "managedScaling": {"status": "ENABLED"},
        "managedTerminationProtection": "ENABLED",
    });
    sim.ecs("CreateCapacityProvider", json!({"name": GROUP, "autoScalingGroupProvider": scaling}))?;
    let cluster = json!({
        "clusterName": CLUSTER,
        "capacityProviders": [GROUP],
        "defaultCapacityProviderStrategy": [{"capacityProvider": GROUP, "weight": 1}],
    });
    sim.ecs("CreateCluster", cluster)?;
    let tags = [(CLUSTER_TAG.to_owned(), CLUSTER.to_owned())].into();
    sim.add_group(GROUP, Group { cluster: CLUSTER.into(), tags, ..Group::default() });
    for _ in 0..HOSTS {
        sim.launch_instance(GROUP, Some(Duration::ZERO));
    }
    for tag in ["1", "2-crash", "3"] {
        let mut definition = sample_account::agent(&format!("repo/log-agent:{tag}"));
        definition["family"] = "log-agent".into();
        sim.ecs("RegisterTaskDefinition", definition)?;
    }
    let not_canary = format!("attribute:{CANARY_PREFIX}logs not_exists");
    let agent = json!({
        "cluster": CLUSTER,
        "serviceName": "log-agent",
        "taskDefinition": "log-agent:1",
        "schedulingStrategy": "DAEMON",
        "launchType": "EC2",
        "placementConstraints": [{"type": "memberOf", "expression": not_canary}],
    });
    sim.ecs("CreateService", agent)?;
    // Managed scaling would take away a host that had no work.
    let web = json!({
        "cluster": CLUSTER,
        "serviceName": "web",
        "taskDefinition": "web:1",
        "desiredCount": HOSTS,
        "deploymentConfiguration": {"deploymentCircuitBreaker": {"enable": true, "rollback": true}},
    });
    sim.ecs("CreateService", web).map(drop)
}
