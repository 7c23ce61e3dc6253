//! A small simulated account to try gatepost on.

use serde_json::{Value, json};

use crate::model::CLUSTER_TAG;
use gatepost_sim::{ApiError, Group, Host, REGION, Sim};

pub const CLUSTER: &str = "prod";

/// The cluster `prod` with `hosts` hosts, the definitions `agent:1` and `web:1` to `web:3`, and a
/// service `web` on `web:1`. Returns the hosts' ARNs.
pub fn set_up(sim: &Sim, hosts: usize) -> Result<Vec<String>, ApiError> {
    sim.ecs(
        "CreateCluster",
        json!({"clusterName": CLUSTER, "capacityProviders": ["FARGATE", "FARGATE_SPOT"]}),
    )?;
    let hosts = (0..hosts).map(|_| sim.add_host(CLUSTER, Host::default())).collect();
    sim.ecs("RegisterTaskDefinition", agent("repo/agent:1"))?;
    for revision in 1..=3 {
        sim.ecs("RegisterTaskDefinition", web(&format!("repo/web:{revision}")))?;
    }
    sim.ecs("CreateService", service("web", "web:1"))?;
    Ok(hosts)
}

/// An Auto Scaling group for the cluster, with the tag that a fleet needs.
pub fn group() -> Group {
    let tags = [(CLUSTER_TAG.to_owned(), CLUSTER.to_owned())].into();
    Group { cluster: CLUSTER.into(), tags, ..Group::default() }
}

/// A Fargate definition, in the form that RegisterTaskDefinition takes.
pub fn web(image: &str) -> Value {
    json!({
        "family": "web",
        "networkMode": "awsvpc",
        "requiresCompatibilities": ["FARGATE"],
        "cpu": "256",
        "memory": "512",
        "containerDefinitions": [container("app", image)],
    })
}

/// A definition for hosts, with a health check.
pub fn agent(image: &str) -> Value {
    let mut container = container("agent", image);
    container["healthCheck"] = json!({"command": ["CMD", "/health"], "interval": 5});
    json!({"family": "agent", "containerDefinitions": [container]})
}

pub fn container(name: &str, image: &str) -> Value {
    let options = json!({
        "awslogs-group": "/ecs/prod",
        "awslogs-region": REGION,
        "awslogs-stream-prefix": "ecs",
    });
    json!({
        "name": name,
        "image": image,
        "memory": 256,
        "logConfiguration": {"logDriver": "awslogs", "options": options},
    })
}

/// A Fargate service with a circuit breaker, in the form that CreateService takes.
pub fn service(name: &str, definition: &str) -> Value {
    json!({
        "cluster": CLUSTER,
        "serviceName": name,
        "taskDefinition": definition,
        "desiredCount": 2,
        "launchType": "FARGATE",
        "networkConfiguration": {
            "awsvpcConfiguration": {"subnets": ["subnet-0a1b"], "securityGroups": ["sg-0c2d"]},
        },
        "deploymentConfiguration": {"deploymentCircuitBreaker": {"enable": true, "rollback": true}},
    })
}
