//! Builds go out in order.

use gatepost::model::{Code, Error};
use serde_json::{Value, json};

use crate::world::{World, assert_says, merged, spec, text, verdict};

impl World {
    /// Sends this build of the pipeline `ci`, as a release of `web:REVISION`.
    async fn send_build(&self, build: Value, revision: u32, more: Value) -> Result<String, Error> {
        let spec = spec(json!({"TaskDefinition": format!("web:{revision}")}));
        let request = json!({"Action": "Release", "Spec": spec, "Pipeline": "ci", "Build": build});
        let mut request = merged(request, more);
        request["Spec"]["Supersede"] = request.as_object_mut().unwrap().remove("Supersede").into();
        Ok(text(&self.try_api(request).await?["Id"]).to_owned())
    }

    async fn release_build(&self, build: Value, revision: u32, more: Value) -> String {
        let id = self.send_build(build, revision, more).await.unwrap();
        assert_eq!(verdict(&self.ended(&id).await), "SUCCEEDED");
        id
    }
}

#[tokio::test(start_paused = true)]
async fn an_older_build_is_refused_until_it_is_allowed() {
    let times = [json!("2027-01-02T10:00:00+02:00"), json!("2027-01-02T09:00:00Z")];
    for [older, later] in [[json!(99), json!("100")], times] {
        let world = World::new();
        let id = world.release_build(later.clone(), 3, json!({})).await;
        for more in [json!({}), json!({"DryRun": true})] {
            let refusal = world.send_build(older.clone(), 2, more).await.unwrap_err();
            assert_eq!(refusal.code, Code::Outdated);
            assert_says(&refusal, &[&id, "--allow-older"]);
        }
        world.release_build(later, 3, json!({})).await;
        world.release_build(older, 2, json!({"AllowOlder": true})).await;
        assert_eq!(world.web_runs(), "web:2");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_older_build_that_queued_behind_a_later_one_fails_at_its_turn_and_supersedes_nothing() {
    let world = World::new();
    world.send_build(json!(102), 3, json!({})).await.unwrap();
    let refusal = world.send_build(json!(101), 2, json!({"Supersede": true})).await.unwrap_err();
    assert_eq!(refusal.code, Code::Outdated);
    let older = world.send_build(json!(101), 2, json!({})).await.unwrap();
    assert_eq!(verdict(&world.ended(&older).await), "Outdated");
    assert_eq!((world.web_runs(), world.steps().len()), ("web:3".into(), 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn only_what_is_live_of_the_same_pipeline_counts() {
    let world = World::new();
    world.release_build(json!(100), 2, json!({})).await;
    let undone = world.release_build(json!(102), 3, json!({})).await;
    let rollback = world.api(json!({"Action": "Rollback", "Id": undone})).await;
    world.ended(text(&rollback["Id"])).await;
    let refusal = world.send_build(json!(99), 1, json!({})).await.unwrap_err();
    assert_says(&refusal, &["older than build 100"]);
    world.release_build(json!(101), 1, json!({})).await;
    world.release_build(json!(1), 2, json!({"Pipeline": "hotfixes"})).await;
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_later_build_of_the_same_release_joins_it_and_counts_as_live() {
    let world = World::new();
    let first = world.send_build(json!(101), 3, json!({})).await.unwrap();
    assert_eq!(world.release_build(json!(103), 3, json!({})).await, first);
    assert_eq!(world.send_build(json!(102), 2, json!({})).await.unwrap_err().code, Code::Outdated);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_build_needs_its_pipeline_and_an_order() {
    let world = World::new();
    for (build, more, words) in [
        (json!("9f2c"), json!({}), "Build: must be a whole number"),
        (json!("2027-01-02"), json!({}), "Build: must be a whole number"),
        (json!(1), json!({"Pipeline": null}), "Pipeline: is required"),
        (json!(null), json!({}), "Build: is required"),
    ] {
        assert_says(&world.send_build(build, 2, more).await.unwrap_err(), &[words]);
    }
}
