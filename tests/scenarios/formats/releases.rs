//! Releases of format 1, in every state that one can be left in.

use gatepost::ports::Reply;
use gatepost_sim::Fault;
use serde_json::{Value, json};

use super::{assert_kept, reopen};
use crate::callers::answers;
use crate::callers::cloudformation::Resource;
use crate::releases::sidecar;
use crate::world::{
    Events, World, assert_says, merged, migrate, spec, states, text, until, verdict, wait_secs,
};

fn as_it_is(_: &World) {}

impl World {
    /// Oldest first.
    async fn release_ids(&self) -> Vec<String> {
        let listed = self.api(json!({"Action": "ListReleases", "Lock": "prod/web"})).await;
        let releases = listed["Releases"].as_array().unwrap().iter().rev();
        releases.map(|status| text(&status["Id"]).to_owned()).collect()
    }

    async fn assert_ends(&self, verdicts: &[&str], tasks: usize, web_runs: &str) {
        let mut found = Vec::new();
        for id in self.release_ids().await {
            found.push(verdict(&self.ended(&id).await).to_owned());
        }
        assert_eq!(found, verdicts);
        assert_eq!((self.steps().len(), self.web_runs().as_str()), (tasks, web_runs));
    }
}

#[test]
fn every_record_and_state_has_a_fixture() {
    assert_kept(r#""pk":""#, "history open", "\"");
    assert_kept(r#""pk":""#, "request service derived", "#");
    assert_kept(r#""sk":""#, "record head refusal requests baseline", "\"");
    assert_kept(r#""sk":""#, "pass release", "#");
    assert_kept(r#""wake":{""#, "release", "\"");
    let states = "Behind Holder Outside Pending Launching Retrying Running Passed Skipped Failed \
                  Unknown Untouched Updating Deploying Deployed Task Resource Apply RollBack";
    assert_kept("\"", states, "\"");
}

#[tokio::test(start_paused = true)]
async fn a_running_step_and_the_queue_behind_it_go_on() {
    let world = reopen("release-running", as_it_is, async |world| {
        world
            .api(json!({"Action": "Release", "TaskToken": "token", "Spec": spec(json!({}))}))
            .await;
        world.running_step().await;
        world.start(json!({"TaskDefinition": "web:1"})).await;
        world.runner.set_down(true);
        wait_secs(1).await;
        world.start(json!({"TaskDefinition": "web:3", "Supersede": true})).await;
    })
    .await;
    world.assert_ends(&["Superseded", "Superseded", "SUCCEEDED"], 2, "web:3").await;
    assert!(matches!(answers(&world.local.replies)[..], [Reply::TaskFailure { .. }]));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_that_has_ended_is_found_by_its_service_and_rolled_back() {
    let world = reopen("release-updating", as_it_is, async |_| {}).await;
    let id = world.release_ids().await.remove(0);
    assert_eq!(
        (verdict(&world.ended(&id).await), world.web_runs().as_str()),
        ("SUCCEEDED", "web:2")
    );
    let request = json!({"Action": "ListReleases", "Cluster": "prod", "Service": "web"});
    assert_eq!(world.api(request).await["Releases"][0]["Kind"], "Deploy");

    let rollback = world.ended(text(&world.roll_back_web().await.unwrap()["Id"])).await;

    assert_eq!((verdict(&rollback), text(&rollback["RollbackOf"])), ("SUCCEEDED", id.as_str()));
    assert_eq!(world.web_runs(), "web:1");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_launch_with_no_answer_is_replayed_to_the_letter() {
    let world = reopen("release-launching", as_it_is, async |world| {
        world.sim.inject(Fault::lost_reply("RunTask"));
        let keys =
            json!({"Environment": {"A": "1"}, "Tags": {"team": "db"}, "Cpu": 512, "Memory": 1024});
        world.start(keys).await;
        wait_secs(2).await;
    })
    .await;
    // The task's own events would show that it was launched, and leave nothing to replay.
    world.runner.deliver(Events::Dropped);
    world.assert_ends(&["SUCCEEDED"], 1, "web:2").await;
    assert!(matches!(&world.sim.calls_to("RunTask")[..], [replay] if replay.reply.is_ok()));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_launch_that_found_no_room_is_tried_again() {
    let world = reopen("release-retrying", as_it_is, async |world| {
        world.sim.inject(Fault::placement_failure("RunTask", "RESOURCE:MEMORY"));
        world.start(json!({})).await;
        wait_secs(2).await;
    })
    .await;
    world.assert_ends(&["SUCCEEDED"], 1, "web:2").await;
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_whose_image_is_yet_to_be_registered_is_run_and_joined_once_its_digest_is_known()
{
    let keys = || json!({"Image": "repo/web:new", "LaunchType": "FARGATE", "Timeout": "1h"});
    let world = reopen("release-unprepared", as_it_is, async |world| {
        world.runner.set_down(true);
        wait_secs(1).await;
        world.start(keys()).await;
    })
    .await;
    world.running_step().await;
    world.start(keys()).await;
    world.assert_ends(&["SUCCEEDED"], 1, "web:4").await;
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_update_with_no_answer_is_not_sent_again() {
    let world = reopen("release-updating", as_it_is, async |world| {
        world.sim.inject(Fault::lost_reply("UpdateService"));
        world.runner.deliver(crate::world::Events::Dropped);
        world.start(json!({"After": [{"Name": "drop"}]})).await;
        world.web_moves_to("web:2").await;
        wait_secs(1).await;
    })
    .await;
    world.assert_ends(&["SUCCEEDED"], 2, "web:2").await;
    assert_eq!(world.count("UpdateService"), 0);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_step_is_stopped() {
    let world = reopen("release-cancelled", as_it_is, async |world| {
        let id = world.start(json!({"Command": ["sleep"]})).await;
        world.running_step().await;
        world.runner.set_down(true);
        wait_secs(1).await;
        world.cancel(&id).await;
    })
    .await;
    world.assert_ends(&["Cancelled"], 1, "web:1").await;
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_blocks_until_it_is_resolved() {
    let world = reopen("release-unknown", as_it_is, async |world| {
        world.sim.inject(Fault::server_error("RunTask"));
        let id = world.start(json!({"Timeout": 5})).await;
        world.start(json!({"TaskDefinition": "web:3"})).await;
        let is_unknown = async || states(&world.status(&id).await["Steps"]) == ["UNKNOWN"];
        until("the doubt", async || is_unknown().await.then_some(())).await;
    })
    .await;
    wait_secs(200).await;
    assert_eq!(world.steps(), []);
    let id = &world.release_ids().await[0];
    world
        .api(json!({
            "Action": "ResolveStep",
            "Id": id,
            "Step": "migrate",
            "As": "Failed",
            "Reason": "no trace",
        }))
        .await;
    world.assert_ends(&["TimedOut", "SUCCEEDED"], 1, "web:3").await;
    world.finish().await;
}

fn keys() -> Value {
    json!({"TaskDefinition": "web:4", "Container": "app", "Version": "v4", "Environment": {"A": "1"}})
}

fn request() -> Value {
    json!({"Action": "Release", "RequestId": "run-1", "Spec": spec(keys())})
}

/// A release of [`keys`] has passed, its repeat was skipped, and another step has failed.
async fn ended() -> World {
    let scene = |world: &World| world.register_web(json!({}), &[sidecar("proxy", true)]);
    reopen("release-ended", scene, async |world| {
        world.ended(text(&world.api(request()).await["Id"])).await;
        world.release(keys()).await;
        world.release(json!({"Command": migrate(1, 5)})).await;
        wait_secs(1).await;
    })
    .await
}

#[tokio::test(start_paused = true)]
async fn what_has_ended_is_remembered() {
    let world = ended().await;
    let ids = world.release_ids().await;
    assert_eq!(world.api(request()).await["Id"], ids[0]);
    assert_eq!(world.status(&ids[2]).await["Error"]["LogTail"][1], "exiting with 1");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_pass_with_no_digest_spares_a_step_only_on_the_way_back_to_code_that_was_live() {
    for (changes, state) in [
        // Its tag may have been pushed over since.
        (json!({}), "PASSED"),
        (json!({"TaskDefinition": "web:1", "Version": null}), "SKIPPED"),
        // It was never live, so it may be a hotfix.
        (json!({"TaskDefinition": "web:3", "Version": null}), "PASSED"),
    ] {
        let world = ended().await;
        let status = world.release(merged(keys(), changes.clone())).await;
        assert_eq!(states(&status["Steps"]), [state], "{changes}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pass_is_withdrawn_by_a_rerun() {
    let world = ended().await;
    let id = world.start(merged(keys(), json!({"Rerun": true}))).await;
    world.running_step().await;
    world.cancel(&id).await;
    let back = merged(keys(), json!({"TaskDefinition": "web:1", "Version": null}));
    assert_eq!(states(&world.release(back).await["Steps"]), ["PASSED"]);
}

#[tokio::test(start_paused = true)]
async fn a_hook_goes_on_waiting_for_its_release() {
    let scene = |world: &World| {
        world.put_hook(&json!({"Command": migrate(0, 30)}));
        world.deploy("web:2");
    };
    let world = reopen("hook-waiting", scene, async |world| drop(world.running_step().await)).await;
    assert_eq!(world.deployment_end(&latest_deployment(&world)).await, "SUCCESSFUL");
    world.assert_ends(&["SUCCEEDED"], 1, "web:2").await;
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_hooks_refusal_can_be_read() {
    let scene = |world: &World| {
        world.put_hook(&json!({"Comand": ["true"]}));
        world.deploy("web:2");
    };
    let world = reopen("hook-refused", scene, async |_| wait_secs(1).await).await;
    let error =
        world.try_api(json!({"Action": "GetRelease", "Id": latest_deployment(&world)})).await;
    assert_says(
        &error.unwrap_err(),
        &["the hook refused this deployment", "did you mean Command?"],
    );
}

fn latest_deployment(world: &World) -> String {
    let listed = world.ecs("ListServiceDeployments", json!({"service": "web"}));
    text(&listed["serviceDeployments"][0]["serviceDeploymentArn"]).to_owned()
}

fn on(definition: &str) -> Value {
    spec(json!({"TaskDefinition": definition}))
}

/// A resource that was created on `web:2`, and whose update to `web:3` is deploying.
async fn update_resource(world: &World) -> Resource<'_> {
    let mut resource = Resource::new(world, "GatepostRelease", "Release");
    resource.create(&on("web:2")).await;
    resource.deliver(&resource.request("Update", &on("web:2"), &on("web:3"))).await;
    world.web_moves_to("web:3").await;
    wait_secs(1).await;
    resource
}

#[tokio::test(start_paused = true)]
async fn a_resources_update_is_answered_and_can_be_rolled_back() {
    let world =
        reopen("resource-updating", as_it_is, async |world| drop(update_resource(world).await))
            .await;
    let mut resource = Resource::new(&world, "GatepostRelease", "Release");
    let [_create, update] =
        [(); 2].map(|()| resource.request("Update", &on("web:2"), &on("web:3")));
    assert_eq!(resource.response(&update).await["Status"], "SUCCESS");

    let rollback = resource.update(&on("web:3"), &on("web:2")).await;
    assert_says(&rollback["Data"]["TaskDefinition"], &["web:2"]);
    world.assert_ends(&["SUCCEEDED"; 3], 2, "web:2").await;
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_resources_rollback_is_carried_out() {
    let world = reopen("resource-rolling-back", as_it_is, async |world| {
        let resource = update_resource(world).await;
        world.runner.set_down(true);
        wait_secs(1).await;
        resource.deliver(&resource.request("Update", &on("web:3"), &on("web:2"))).await;
    })
    .await;
    world.assert_ends(&["SUCCEEDED", "Cancelled", "SUCCEEDED"], 2, "web:2").await;
    let rollback = json!({"RequestId": "Release-3"});
    let response = Resource::new(&world, "GatepostRelease", "Release").response(&rollback).await;
    assert_eq!(response["Status"], "SUCCESS");
    world.finish().await;
}
