//! Custom resources.

use std::cell::Cell;

use gatepost::app::Function;
use gatepost::ports::Reply;
use gatepost_sim::Fault;
use serde_json::{Value, json};

use super::answers;
use crate::world::{
    Moment, SECRET, Trip, World, assert_says, merged, migrate, secs, spec, text, until, wait_secs,
};

/// CloudFormation's side of one resource.
pub struct Resource<'a> {
    world: &'a World,
    kind: &'a str,
    logical_id: &'a str,
    physical_id: Value,
    requests: Cell<u32>,
}

impl<'a> Resource<'a> {
    pub fn new(world: &'a World, kind: &'a str, logical_id: &'a str) -> Self {
        Self { world, kind, logical_id, physical_id: Value::Null, requests: Cell::new(0) }
    }

    pub fn request(&self, action: &str, old: &Value, new: &Value) -> Value {
        self.requests.set(self.requests.get() + 1);
        let with_token = |properties: &Value| {
            properties
                .is_object()
                .then(|| merged(properties.clone(), json!({"ServiceToken": "arn:aws:lambda:x"})))
        };
        merged(
            json!({}),
            json!({
                "RequestType": action,
                "RequestId": format!("{}-{}", self.logical_id, self.requests.get()),
                "ResponseURL": format!("https://responses.s3.eu-west-1.amazonaws.com/key?signature={SECRET}"),
                "StackId": "arn:aws:cloudformation:eu-west-1:111122223333:stack/app/1",
                "ResourceType": format!("Custom::{}", self.kind),
                "LogicalResourceId": self.logical_id,
                "PhysicalResourceId": self.physical_id,
                "OldResourceProperties": with_token(old),
                "ResourceProperties": with_token(new),
            }),
        )
    }

    pub async fn deliver(&self, request: &Value) {
        self.world.invoke(Function::CloudFormation, request).await.unwrap();
    }

    /// Lambda may deliver a request twice, so this always does.
    pub async fn send(&mut self, action: &str, old: &Value, new: &Value) -> Value {
        let request = self.request(action, old, new);
        tokio::join!(self.deliver(&request), self.deliver(&request));
        self.response(&request).await
    }

    pub async fn response(&mut self, request: &Value) -> Value {
        let find = async || {
            answers(&self.world.local.replies).into_iter().find_map(|reply| {
                let Reply::Upload { body, .. } = reply else { return None };
                assert!(body.len() <= 4096 && !body.contains(SECRET), "{body}");
                serde_json::from_str::<Value>(&body)
                    .ok()
                    .filter(|body| body["RequestId"] == request["RequestId"])
            })
        };
        let response = until("a response", find).await;
        assert!(self.physical_id.is_null() || response["PhysicalResourceId"] == self.physical_id);
        self.physical_id = text(&response["PhysicalResourceId"]).into();
        response
    }

    pub async fn create(&mut self, properties: &Value) -> Value {
        self.send("Create", &Value::Null, properties).await
    }

    pub async fn update(&mut self, old: &Value, new: &Value) -> Value {
        self.send("Update", old, new).await
    }

    pub async fn delete(&mut self, properties: &Value) -> Value {
        self.send("Delete", &Value::Null, properties).await
    }
}

fn release(world: &World) -> Resource<'_> {
    Resource::new(world, "GatepostRelease", "Release")
}

fn on(definition: &str) -> Value {
    spec(json!({"TaskDefinition": definition}))
}

#[track_caller]
fn succeeded_with(response: &Value) -> &str {
    assert_eq!(response["Status"], "SUCCESS", "{response}");
    text(&response["Data"]["TaskDefinition"]).rsplit('/').next().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_resource_is_created_updated_and_deleted_and_the_delete_runs_nothing() {
    let world = World::new();
    let mut resource = release(&world);
    assert_eq!(succeeded_with(&resource.create(&on("web:2")).await), "web:2");
    assert_eq!(succeeded_with(&resource.update(&on("web:2"), &on("web:3")).await), "web:3");
    assert_eq!(resource.delete(&on("web:3")).await["Status"], "SUCCESS");
    assert_eq!((world.steps().len(), world.web_runs().as_str()), (2, "web:3"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_create_runs_its_steps_whatever_has_passed() {
    let world = World::new();
    world.release(json!({"Version": "v2"})).await;
    release(&world).create(&spec(json!({"Version": "v2"}))).await;
    assert_eq!(world.steps().len(), 2);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_after_a_failed_deployment_runs_no_step_and_a_retry_does() {
    let world = World::new();
    let mut resource = release(&world);
    resource.create(&on("web:2")).await;
    world.break_services_on(3);
    let failed = resource.update(&on("web:2"), &on("web:3")).await;
    assert_eq!(failed["Status"], "FAILED");
    assert_says(&failed["Reason"], &["Gatepost.DeploymentFailed", "rolled back to web:2"]);

    assert_eq!(succeeded_with(&resource.update(&on("web:3"), &on("web:2")).await), "web:2");
    assert_eq!((world.steps().len(), world.web_runs().as_str()), (2, "web:2"));

    world.sim.on_launch(|launch| launch.command.is_empty().then(gatepost_sim::Program::forever));
    assert_eq!(succeeded_with(&resource.update(&on("web:2"), &on("web:3")).await), "web:3");
    assert_eq!((world.steps().len(), world.web_runs().as_str()), (3, "web:3"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_restores_the_revision_that_a_bare_family_once_meant_and_waits_for_no_lock() {
    let world = World::new();
    let mut resource = release(&world);
    let [old, new] =
        ["a", "b"].map(|version| spec(json!({"TaskDefinition": "web", "Version": version})));
    resource.create(&old).await;
    world.register_web(json!({}), &[]);
    assert_eq!(succeeded_with(&resource.update(&old, &new).await), "web:4");
    let holder = world
        .start(json!({"Command": migrate(0, 1000), "Services": null, "LaunchLike": "web"}))
        .await;

    assert_eq!(succeeded_with(&resource.update(&new, &old).await), "web:3");
    assert_eq!(
        (world.web_runs().as_str(), text(&world.status(&holder).await["State"])),
        ("web:3", "RUNNING")
    );
}

#[tokio::test(start_paused = true)]
async fn a_rollback_counts_as_going_back() {
    let world = World::new();
    let mut resource = release(&world);
    resource.create(&on("web:1")).await;
    resource.update(&on("web:1"), &on("web:3")).await;
    resource.update(&on("web:3"), &on("web:1")).await;
    resource.update(&on("web:1"), &on("web:2")).await;
    assert_eq!(world.step_images(), ["repo/web:1", "repo/web:3", "repo/web:2"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_spares_a_service_that_has_moved_on() {
    let world = World::new();
    let mut resource = release(&world);
    resource.create(&on("web:1")).await;
    resource.update(&on("web:1"), &on("web:2")).await;
    world.release(json!({"TaskDefinition": "web:3"})).await;

    assert_eq!(resource.update(&on("web:2"), &on("web:1")).await["Status"], "SUCCESS");
    assert_eq!(world.web_runs(), "web:3");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_ends_the_abandoned_release_and_a_late_copy_of_its_request_starts_nothing() {
    let world = World::new();
    let mut resource = release(&world);
    resource.create(&on("web:1")).await;
    world.sim.clear_calls();
    let abandoned = resource.request("Update", &on("web:1"), &on("web:2"));
    resource.deliver(&abandoned).await;
    world.running_step().await;

    assert_eq!(succeeded_with(&resource.update(&on("web:2"), &on("web:1")).await), "web:1");
    wait_secs(300).await;
    resource.deliver(&abandoned).await;
    wait_secs(300).await;
    assert_eq!((world.steps().len(), world.count("UpdateService")), (2, 0));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_outlasts_an_update_that_a_paused_invocation_may_still_send() {
    let world = World::new();
    let mut resource = release(&world);
    resource.create(&on("web:1")).await;
    world.sim.clear_calls();
    world.runner.tripwire.arm(Trip::freeze(Moment::Before, "UpdateService", 50));
    resource.deliver(&resource.request("Update", &on("web:1"), &on("web:2"))).await;
    until("the pause", async || (!world.runner.tripwire.is_armed()).then_some(())).await;

    assert_eq!(succeeded_with(&resource.update(&on("web:2"), &on("web:1")).await), "web:1");
    wait_secs(120).await;
    assert_eq!((world.count("UpdateService"), world.web_runs().as_str()), (2, "web:1"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_rollback_can_be_continued() {
    let world = World::new();
    let mut resource = release(&world);
    resource.create(&on("web:1")).await;
    resource.update(&on("web:1"), &on("web:2")).await;
    world.sim.inject(Fault::access_denied("UpdateService").times(1));
    assert_eq!(resource.update(&on("web:2"), &on("web:1")).await["Status"], "FAILED");

    assert_eq!(succeeded_with(&resource.update(&on("web:2"), &on("web:1")).await), "web:1");
    assert_eq!((world.steps().len(), world.web_runs().as_str()), (2, "web:1"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn bad_properties_get_a_response_that_names_the_field_and_their_rollback_runs_nothing() {
    let world = World::new();
    let mut resource = release(&world);
    let good = spec(json!({"Rerun": "false", "Timeout": "600", "Lock": ""}));
    resource.create(&good).await;
    let bad = spec(json!({"Timeout": "soon"}));
    let failed = resource.update(&good, &bad).await;
    assert_eq!(failed["Status"], "FAILED");
    assert_says(&failed["Reason"], &["Gatepost.InvalidSpec", "Timeout"]);

    assert_eq!(
        (succeeded_with(&resource.update(&bad, &good).await), world.steps().len()),
        ("web:2", 1)
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_delete_after_a_failed_create_succeeds() {
    let world = World::new();
    for (kind, properties) in [
        ("GatepostRelease", json!({"Clusters": 1})),
        ("GatepostRelease", Value::Null),
        ("GatepostRelease", spec(json!({"Cluster": "empty"}))),
        ("Other", on("web:2")),
    ] {
        let logical_id = format!("R{}", answers(&world.local.replies).len());
        let mut resource = Resource::new(&world, kind, &logical_id);
        assert_eq!(resource.create(&properties).await["Status"], "FAILED");
        assert_eq!(resource.delete(&properties).await["Status"], "SUCCESS");
    }
    assert_eq!(world.count("RunTask"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_delete_ends_its_own_release_and_no_other() {
    let world = World::new();
    let (mut first, mut second) =
        (release(&world), Resource::new(&world, "GatepostRelease", "Other"));
    first.create(&on("web:1")).await;
    world.sim.clear_calls();
    first.deliver(&first.request("Update", &on("web:1"), &on("web:3"))).await;
    let other = second.request("Create", &Value::Null, &on("web:2"));
    second.deliver(&other).await;

    assert_eq!(first.delete(&on("web:3")).await["Status"], "SUCCESS");
    assert_eq!(
        (succeeded_with(&second.response(&other).await), world.count("UpdateService")),
        ("web:2", 1)
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_endless_migration_is_answered_in_time_and_its_late_exit_0_updates_nothing() {
    let world = World::new();
    let began = world.sim.now();
    let response = release(&world)
        .create(&spec(json!({"Command": migrate(0, 900), "ServiceTimeout": "300"})))
        .await;

    assert!(world.sim.now() < began + secs(300));
    assert_eq!(response["Status"], "FAILED");
    assert_says(&response["Reason"], &["Gatepost.TimedOut", "step migrate was not stopped"]);
    wait_secs(900).await;
    assert_eq!(world.count("UpdateService"), 0);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_resource_that_joined_a_longer_release_is_still_answered_in_time() {
    let world = World::new();
    let id = world.start(json!({"Command": migrate(0, 900), "Rerun": true})).await;
    let began = world.sim.now();
    let response = release(&world)
        .create(&spec(json!({"Command": migrate(0, 900), "ServiceTimeout": 120})))
        .await;

    assert!(response["Status"] == "FAILED" && world.sim.now() < began + secs(120));
    assert_eq!((text(&world.ended(&id).await["State"]), world.steps().len()), ("SUCCEEDED", 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_request_is_answered_although_ecs_never_is() {
    let world = World::new();
    world.sim.inject(Fault::hang_before("*"));
    assert_says(&release(&world).create(&on("web:2")).await["Reason"], &["Gatepost.Unavailable"]);
}

#[tokio::test(start_paused = true)]
async fn a_response_url_that_is_not_on_s3_starts_nothing() {
    let world = World::new();
    let request = release(&world).request("Create", &Value::Null, &on("web:2"));
    let request = merged(request, json!({"ResponseURL": format!("https://example.com/?{SECRET}")}));
    assert_says(
        &world.invoke(Function::CloudFormation, &request).await.unwrap_err(),
        &["HTTPS on Amazon S3"],
    );
    assert_eq!((world.local.store.items(), world.local.replies.received()), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_release_goes_on_for_a_script_when_its_resource_is_deleted_or_rolled_back() {
    for action in ["Delete", "Update"] {
        let world = World::new();
        let mut resource = release(&world);
        resource.create(&on("web:2")).await;
        let id = world.start(json!({"TaskDefinition": "web:3"})).await;
        resource.deliver(&resource.request("Update", &on("web:2"), &on("web:3"))).await;
        world.running_step().await;

        let response = resource.send(action, &on("web:3"), &on("web:2")).await;
        assert_eq!(response["Status"], "SUCCESS");
        assert_eq!(world.ended(&id).await["State"], "SUCCEEDED");
        assert_eq!((world.steps().len(), world.web_runs().as_str()), (2, "web:3"));
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_rollback_of_an_update_that_was_never_recorded_runs_no_step() {
    let world = World::new();
    let mut resource = release(&world);
    resource.create(&on("web:2")).await;
    assert_eq!(succeeded_with(&resource.update(&on("web:3"), &on("web:2")).await), "web:2");
    assert_eq!(world.steps().len(), 1);

    // Properties whose release has failed are nothing to stay on.
    let failing = spec(json!({"Command": migrate(1, 5)}));
    for old in [on("web:2"), on("web:3")] {
        assert_eq!(resource.update(&old, &failing).await["Status"], "FAILED");
    }
    world.finish().await;
}
