//! What the sandbox's account holds.
//!
//! The sandbox runs in real time, so `web` is set up to deploy as quickly as ECS allows. It runs on
//! the hosts, with a health check that passes at once.

use std::time::Duration;

use serde_json::json;

use super::programs;
use crate::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{ApiError, Host, Sim};

const PREVIEW: &str = "preview";
pub const CLUSTERS: [&str; 2] = [CLUSTER, PREVIEW];
const GROUP: &str = "prod-hosts";
const HOSTS: usize = 3;

pub fn set_up(sim: &Sim) -> Result<(), ApiError> {
    sim.on_launch(|launch| Some(programs::choose(launch)));
    for cluster in CLUSTERS {
        let providers = ["FARGATE", "FARGATE_SPOT"];
        sim.ecs("CreateCluster", json!({"clusterName": cluster, "capacityProviders": providers}))?;
    }
    sim.add_group(GROUP, sample_account::group());
    for _ in 0..HOSTS {
        sim.launch_instance(GROUP, Some(Duration::ZERO));
    }
    sim.ecs("RegisterTaskDefinition", sample_account::agent("repo/agent:1"))?;
    for revision in 1..=3 {
        let mut app = sample_account::container("app", &format!("repo/web:{revision}"));
        app["healthCheck"] = json!({"command": ["CMD", "/health"], "interval": 5});
        sim.ecs("RegisterTaskDefinition", json!({"family": "web", "containerDefinitions": [app]}))?;
    }
    let service = json!({
        "cluster": CLUSTER,
        "serviceName": "web",
        "taskDefinition": "web:1",
        "desiredCount": 2,
        "launchType": "EC2",
        "enableExecuteCommand": true,
        "deploymentConfiguration": {"deploymentCircuitBreaker": {"enable": true, "rollback": true}},
    });
    sim.ecs("CreateService", service)?;
    sim.add_host(PREVIEW, Host::default());
    Ok(())
}
