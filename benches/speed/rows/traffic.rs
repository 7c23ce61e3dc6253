//! A rollback while a canary shifts traffic.

use std::time::Duration;

use gatepost::cli::sample_account::CLUSTER;
use serde_json::json;
use tokio::time::sleep;

use crate::report::Report;
use crate::scene;
use crate::stack::{Stack, until};

pub async fn run(report: &mut Report) {
    let (sim, _) = scene::account(10).await;
    let canary = json!({"strategy": "CANARY"});
    let update = json!({"cluster": CLUSTER, "service": "web", "deploymentConfiguration": canary});
    sim.ecs("UpdateService", update).unwrap();
    let stack = Stack::steady(&sim).await;
    stack.api(json!({"Action": "Release", "Spec": scene::release(120)})).await;
    let revisions = || sim.traffic(CLUSTER, "web").len();
    until("the canary's traffic", async || revisions() == 2).await;
    let asked_at = sim.now();
    stack.api(json!({"Action": "Rollback", "Cluster": CLUSTER, "Service": "web"})).await;
    // `until` looks once a second, which is too coarse for this.
    while revisions() == 2 {
        sleep(Duration::from_millis(10)).await;
    }
    let taken = scene::seconds(asked_at, sim.now());
    assert_eq!(sim.traffic(CLUSTER, "web")[0].0, "web:1");
    report.row(
        "From a rollback's request to ECS's turning back, during a traffic shift",
        format!("{taken:.2} s"),
        "2 s",
        taken <= 2.0,
    );
    stack.settle().await;
    report.retire(stack);
}
