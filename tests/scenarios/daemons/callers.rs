//! Daemons and fleets, as CloudFormation, Terraform and Step Functions put them.

use gatepost_sim::Program;
use serde_json::{Value, json};

use super::{GROUP, daemon, fleet};
use crate::callers::answers;
use crate::callers::cloudformation::Resource;
use crate::world::{World, assert_says, secs, wait_secs};

fn resource<'a>(world: &'a World, logical_id: &'a str) -> Resource<'a> {
    Resource::new(world, "GatepostDaemon", logical_id)
}

/// Each live daemon task of the first host, as `group definition`.
fn running(world: &World) -> Vec<String> {
    let tasks = world.history(&world.hosts[0]).into_iter().filter(|task| task.stopped_at.is_none());
    tasks.map(|task| format!("{} {}", task.group, task.definition)).collect()
}

#[track_caller]
fn assert_ok(response: &Value) {
    assert_eq!(response["Status"], "SUCCESS", "{response}");
}

#[tokio::test(start_paused = true)]
async fn resources_answer_once_their_work_is_done_and_leave_no_task_or_hook() {
    let world = World::new();
    world.add_group();
    let (mut agent, mut hosts) =
        (resource(&world, "Agent"), Resource::new(&world, "GatepostFleet", "Fleet"));
    assert_ok(&hosts.create(&fleet(json!({}))).await);
    assert_eq!(world.sim.hook_names(GROUP).len(), 2);
    assert_says(&agent.create(&daemon(json!({}))).await["Data"], &["agent:1"]);
    assert!(world.hosts.iter().all(|host| world.is_marked(host)));

    // A Delete's properties may be anything.
    assert_ok(&agent.delete(&json!({"Nonsense": "1"})).await);
    assert_ok(&hosts.delete(&fleet(json!({}))).await);
    assert_eq!((running(&world), world.sim.hook_names(GROUP)), (vec![], vec![]));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn the_delete_of_an_abandoned_physical_id_leaves_the_survivors_daemon() {
    let world = World::new();
    let (mut survivor, mut abandoned, mut failed) =
        (resource(&world, "Old"), resource(&world, "New"), resource(&world, "Bad"));
    survivor.create(&daemon(json!({}))).await;
    abandoned.create(&daemon(json!({}))).await;
    assert_eq!(
        failed.create(&daemon(json!({"TaskDefinition": "nothing"}))).await["Status"],
        "FAILED"
    );
    assert_ok(&abandoned.delete(&daemon(json!({}))).await);
    assert_ok(&failed.delete(&daemon(json!({}))).await);
    wait_secs(100).await;
    assert_eq!((world.count("StopTask"), world.count("RunTask")), (0, 0));

    survivor.delete(&daemon(json!({}))).await;
    assert_eq!(running(&world), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_resource_does_not_delete_a_daemon_that_the_api_created() {
    let world = World::new();
    world.roll_out(json!({})).await;
    let mut adopter = resource(&world, "Agent");
    adopter.create(&daemon(json!({}))).await;
    assert_ok(&adopter.delete(&daemon(json!({}))).await);
    wait_secs(100).await;
    assert_eq!(running(&world), ["daemon:agent agent:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_returns_to_the_revision_that_a_bare_family_meant() {
    let world = World::new();
    let mut agent = resource(&world, "Agent");
    let [old, new] = ["1", "2"]
        .map(|level| daemon(json!({"TaskDefinition": "agent", "Environment": {"LEVEL": level}})));
    agent.create(&old).await;
    world.register_agent(Program::exits(1, secs(1)));
    assert_says(&agent.update(&old, &new).await, &["FAILED", "Gatepost.RolloutFailed"]);
    assert_ok(&agent.update(&new, &old).await);
    assert_eq!(running(&world), ["daemon:agent agent:1"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_renamed_resource_loses_its_old_daemon_only_once_the_new_one_is_in_place() {
    let world = World::new();
    world.register_agent(Program::exits(1, secs(1)));
    let mut agent = resource(&world, "Agent");
    let [old, broken, new] =
        [json!({}), json!({"Name": "new", "TaskDefinition": "agent:2"}), json!({"Name": "new"})]
            .map(daemon);
    agent.create(&old).await;
    assert_eq!(agent.update(&old, &broken).await["Status"], "FAILED");
    assert_ok(&agent.update(&broken, &old).await);
    wait_secs(100).await;
    assert_eq!(running(&world), ["daemon:agent agent:1"]);
    assert_eq!(world.history(&world.hosts[0])[0].stopping_at, None);

    assert_ok(&agent.update(&old, &new).await);
    wait_secs(100).await;
    assert_eq!(running(&world), ["daemon:new agent:1"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn terraform_creates_renames_and_destroys_under_its_crud_scope() {
    let world = World::new();
    world.add_group();
    let input = |action: &str, spec: Value| json!({"Action": action, "Spec": spec, "Wait": true});
    let apply = async |step: &str, input: &Value, before: &Value| {
        let mut input = input.clone();
        input["tf"] = json!({"action": step, "prev_input": before});
        world.api(input).await
    };
    let [old, same, new] = [json!({}), json!({"Required": false}), json!({"Name": "new"})]
        .map(|changes| input("PutDaemon", daemon(changes)));
    let hosts = input("PutFleet", fleet(json!({})));

    apply("create", &hosts, &Value::Null).await;
    apply("create", &old, &Value::Null).await;
    apply("update", &same, &old).await;
    assert_eq!(running(&world), ["daemon:agent agent:1"]);
    apply("update", &new, &same).await;
    assert_eq!(running(&world), ["daemon:new agent:1"]);

    let mut rehearsal = new.clone();
    rehearsal["DryRun"] = true.into();
    apply("delete", &rehearsal, &rehearsal).await;
    assert_eq!(running(&world).len(), 1);
    // What a failed update has left in the state.
    let invalid = input("PutDaemon", daemon(json!({"Name": "new", "Typo": 1})));
    apply("delete", &invalid, &invalid).await;
    apply("delete", &hosts, &hosts).await;
    assert_eq!((running(&world), world.sim.hook_names(GROUP)), (vec![], vec![]));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_task_token_hears_of_a_fleet_and_get_cluster_shows_a_held_lock() {
    let world = World::new();
    world.add_group();
    world.api(json!({"Action": "PutFleet", "Spec": fleet(json!({})), "TaskToken": "token"})).await;
    let ids = [world.start(json!({})).await, world.start(json!({"TaskDefinition": "web:3"})).await];
    wait_secs(5).await;
    assert_says(&format!("{:?}", answers(&world.local.replies)), &["TaskSuccess", "STEADY"]);

    let cluster = world.cluster().await;
    let lock = &cluster["Locks"][0];
    assert_eq!(
        (&lock["Lock"], &lock["Holder"]["Id"], &lock["Queue"]),
        (&json!("prod/web"), &json!(ids[0]), &json!([ids[1]]))
    );
    assert_eq!(
        (&cluster["Hosts"], &cluster["Fleets"][0]["DrainTimeout"]),
        (&json!(3), &json!("15m"))
    );
}
