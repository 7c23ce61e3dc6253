//! What the sandbox's account holds, and what its containers pretend to do.
//!
//! Time is real here, so `web` is the quickest service that ECS has: it runs on the hosts, with a
//! health check that passes at once.

use std::time::Duration;

use serde_json::json;

use crate::cli::scenery::{self, CLUSTER};
use crate::sim::{ApiError, Launch, Program, Sim};

const GROUP: &str = "prod-hosts";
const HOSTS: usize = 3;
const MOMENT: Duration = Duration::from_secs(2);

pub fn set_up(sim: &Sim) -> Result<(), ApiError> {
    sim.on_launch(|launch| Some(program(launch)));
    sim.ecs("CreateCluster", json!({"clusterName": CLUSTER}))?;
    sim.add_group(GROUP, scenery::group());
    for _ in 0..HOSTS {
        sim.launch_instance(GROUP, Some(Duration::ZERO));
    }
    sim.ecs("RegisterTaskDefinition", scenery::agent("repo/agent:1"))?;
    for revision in 1..=3 {
        let mut app = scenery::container("app", &format!("repo/web:{revision}"));
        app["healthCheck"] = json!({"command": ["CMD", "/health"], "interval": 5});
        sim.ecs("RegisterTaskDefinition", json!({"family": "web", "containerDefinitions": [app]}))?;
    }
    let service = json!({
        "cluster": CLUSTER,
        "serviceName": "web",
        "taskDefinition": "web:1",
        "desiredCount": 2,
        "launchType": "EC2",
        "deploymentConfiguration": {"deploymentCircuitBreaker": {"enable": true, "rollback": true}},
    });
    sim.ecs("CreateService", service).map(drop)
}

fn program(launch: &Launch) -> Program {
    let is_step = launch.started_by.as_ref().is_some_and(|by| by.starts_with("gatepost/release/"));
    let words: Vec<&str> = launch.command.iter().map(String::as_str).collect();
    let opening = format!("simulating `{}` in {}", words.join(" "), launch.image);
    let name = words.first().and_then(|path| path.rsplit('/').next());
    let seconds = words.get(1).and_then(|word| word.parse::<u32>().ok());
    match (name, seconds) {
        (Some("false"), _) => {
            Program::exits(1, MOMENT).prints([opening.as_str(), "false fails, as it always does"])
        }
        _ if !is_step => Program::forever().healthy_after(Duration::ZERO),
        (Some("echo"), _) => Program::exits(0, MOMENT).prints([words[1..].join(" ")]),
        (Some("sleep"), Some(seconds)) => {
            Program::exits(0, Duration::from_secs(seconds.into())).prints([opening])
        }
        _ => Program::exits(0, MOMENT).prints([opening]).prints_after(MOMENT / 2, ["done"]),
    }
}
