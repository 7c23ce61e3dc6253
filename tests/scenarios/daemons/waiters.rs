//! Callers whose answers are held up.

use std::sync::Arc;

use async_trait::async_trait;
use gatepost::cli::sample_account::CLUSTER;
use gatepost::model::{Fault, FaultKind};
use gatepost::ports::{Ports, Replies, Reply};
use gatepost_sim::Program;
use serde_json::{Value, json};

use super::{GROUP, daemon, fleet};
use crate::callers::answers;
use crate::callers::cloudformation::Resource;
use crate::world::{World, text, wait_secs};

struct Unreachable(FaultKind);

#[async_trait]
impl Replies for Unreachable {
    async fn send(&self, _: &Reply) -> Result<(), Fault> {
        Err(Fault::new(self.0, "Answering", "there is no way through"))
    }
}

/// For `seconds`, the only controller is one that reaches no caller.
async fn cut_off(world: &World, kind: FaultKind, seconds: u64) {
    let ports = Ports { replies: Arc::new(Unreachable(kind)), ..world.local.ports() };
    world.under_controller(ports, world.sim.http_client(), wait_secs(seconds)).await;
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_is_never_reached_is_given_up_and_what_it_waited_for_can_go() {
    for kind in [FaultKind::Unanswered, FaultKind::Denied] {
        let world = World::new();
        world.runner.set_down(true);
        wait_secs(30).await;
        world.add_group();
        world
            .api(json!({"Action": "PutDaemon", "Spec": daemon(json!({})), "TaskToken": "t"}))
            .await;
        let hosts = Resource::new(&world, "GatepostFleet", "Fleet");
        hosts.deliver(&hosts.request("Create", &Value::Null, &fleet(json!({})))).await;
        cut_off(&world, kind, 100).await;
        world.api(json!({"Action": "DeleteDaemon", "Cluster": CLUSTER, "Name": "agent"})).await;
        cut_off(&world, kind, 3700).await;

        assert_eq!(world.cluster().await["Daemons"], json!([]));
        let reviews = || world.logs().matches("a caller was not reached").count();
        let before = reviews();
        cut_off(&world, kind, 200).await;
        assert_eq!(reviews(), before);
    }
}

#[tokio::test(start_paused = true)]
async fn a_put_that_is_overtaken_after_it_succeeded_is_answered_with_its_own_result() {
    let world = World::new();
    world.runner.set_down(true);
    wait_secs(30).await;
    world.add_group();
    world.register_agent(Program::forever());
    let (mut agent, mut hosts) = (
        Resource::new(&world, "GatepostDaemon", "Agent"),
        Resource::new(&world, "GatepostFleet", "Fleet"),
    );
    let for_agent = agent.request("Create", &Value::Null, &daemon(json!({})));
    let for_hosts = hosts.request("Create", &Value::Null, &fleet(json!({})));
    agent.deliver(&for_agent).await;
    hosts.deliver(&for_hosts).await;
    world.api(json!({"Action": "PutDaemon", "Spec": daemon(json!({})), "TaskToken": "t"})).await;
    cut_off(&world, FaultKind::Unanswered, 100).await;

    world.put(json!({"TaskDefinition": "agent:2"})).await;
    world
        .api(json!({"Action": "DeleteFleet", "Cluster": CLUSTER, "AutoScalingGroup": GROUP}))
        .await;
    world.runner.set_down(false);

    let data = agent.response(&for_agent).await["Data"].take();
    assert_eq!(data["Name"], "agent");
    assert!(text(&data["TaskDefinition"]).ends_with("/agent:1"));
    assert_eq!(hosts.response(&for_hosts).await["Data"], json!({"AutoScalingGroup": GROUP}));
    let output = answers(&world.local.replies).into_iter().find_map(|reply| match reply {
        Reply::TaskSuccess { output, .. } => output.parse::<Value>().ok(),
        _ => None,
    });
    let output = output.unwrap();
    assert_eq!(
        (text(&output["State"]), &output["Ready"], &output["TaskDefinition"]),
        ("STEADY", &json!(3), &data["TaskDefinition"])
    );
}

#[tokio::test(start_paused = true)]
async fn a_rename_that_is_overtaken_as_it_succeeds_still_loses_its_old_daemon() {
    let world = World::new();
    let mut agent = Resource::new(&world, "GatepostDaemon", "Agent");
    let [old, new] = [json!({}), json!({"Name": "new"})].map(daemon);
    agent.create(&old).await;
    world.roll_out(json!({"Name": "new"})).await;
    world.runner.set_down(true);
    wait_secs(30).await;
    let rename = agent.request("Update", &old, &new);
    agent.deliver(&rename).await;
    world.put(json!({"Name": "new", "Required": false})).await;
    world.runner.set_down(false);

    assert_eq!(agent.response(&rename).await["Status"], "SUCCESS");
    wait_secs(100).await;
    assert_eq!(world.alive(&world.hosts[0]).len(), 1);
}
