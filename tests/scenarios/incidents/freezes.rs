//! Frozen locks.

use std::collections::BTreeSet;

use gatepost::model::Code;
use serde_json::{Value, json};

use super::{LOCK, id, of_web};
use crate::callers::cloudformation::Resource;
use crate::world::{
    Moment, Trip, World, assert_says, merged, migrate, secs, spec, text, until, verdict, wait_secs,
};

fn release(changes: Value) -> Value {
    json!({"Action": "Release", "Spec": spec(changes)})
}

impl World {
    pub(super) async fn freezes_in(&self, cluster: &str) -> Vec<Value> {
        let status = self.api(json!({"Action": "GetCluster", "Cluster": cluster})).await;
        status["Freezes"].as_array().unwrap().clone()
    }
}

#[tokio::test(start_paused = true)]
async fn a_freeze_refuses_releases_on_its_lock_until_it_is_lifted() {
    let world = World::new();
    world.ship(json!({"Lock": "db"})).await;
    wait_secs(5).await;
    let keys = json!({"Reason": "an outage", "Actor": "on-call"});
    assert_eq!(world.api(merged(of_web("Freeze"), keys)).await["Lock"], "db");

    let error = world.refused(release(json!({"Lock": "db", "Supersede": true}))).await;
    assert_eq!(error.code, Code::Frozen);
    assert_says(&error, &["db was frozen by on-call: an outage", "IgnoreFreeze"]);
    let shown = world.freezes_in("prod").await;
    assert_eq!(
        [&shown[0]["Lock"], &shown[0]["Reason"], &shown[0]["Actor"]],
        ["db", "an outage", "on-call"]
    );
    assert_eq!(world.freezes_in("empty").await.len(), 0);
    assert_says(&world.unfreeze().await["Warnings"], &["These are frozen", "db"]);

    world.api(of_web("Unfreeze")).await;
    world.ship(json!({"Lock": "db", "TaskDefinition": "web:3"})).await;
    assert_eq!(world.freezes_in("prod").await.len(), 0);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn queued_releases_end_and_the_one_under_way_is_named_and_left_to_finish() {
    let world = World::new();
    let running = world.start(json!({"Command": migrate(0, 120)})).await;
    let queued = world.start(json!({"TaskDefinition": "web:3"})).await;
    let hotfix = world.start(json!({"Image": "repo/web:fix", "IgnoreFreeze": true})).await;
    let run = world.start_run(json!({"Lock": LOCK})).await;

    let plan = world.freeze(json!({"DryRun": true})).await;
    assert_eq!(
        (verdict(&world.status(&queued).await), world.freezes_in("prod").await.len()),
        ("QUEUED", 0)
    );
    let answer = world.freeze(json!({})).await;
    world.unfreeze().await;

    for it in [plan, answer] {
        assert_eq!((&it["Ended"], text(&it["UnderWay"])), (&json!([queued]), running.as_str()));
    }
    assert_eq!(verdict(&world.status(&queued).await), "Frozen");
    for id in [&running, &hotfix, id(&run)] {
        assert_eq!(verdict(&world.ended(id).await), "SUCCEEDED");
    }
    assert_eq!(world.steps().len(), 3);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_queued_release_is_named_or_ended_wherever_its_controller_is_paused() {
    let mut outcomes = BTreeSet::new();
    for skip in 0.. {
        let world = World::new();
        world.start(json!({"Services": [], "LaunchLike": "web"})).await;
        world.running_step().await;
        let second = world.start(json!({"TaskDefinition": "web:3"})).await;
        world.runner.tripwire.arm(Trip { skip, ..Trip::freeze(Moment::Before, "Commit", 20) });
        until("the pause", async || (!world.runner.tripwire.is_armed()).then_some(())).await;

        let is_named = world.freeze(json!({})).await["UnderWay"] == *second;

        let outcome = (verdict(&world.ended(&second).await).to_owned(), world.steps().len());
        let expected = if is_named { ("SUCCEEDED", 2) } else { ("Frozen", 1) };
        assert_eq!((outcome.0.as_str(), outcome.1), expected, "after {skip} commits");
        outcomes.insert(is_named);
        if is_named {
            break;
        }
    }
    assert_eq!(outcomes.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_release_that_has_been_superseded_is_not_said_to_be_left_to_finish() {
    let world = World::new();
    let running = world.start(json!({})).await;
    world.running_step().await;
    world.start(json!({"TaskDefinition": "web:3", "Supersede": true})).await;

    assert_says(&world.freeze(json!({})).await["Summary"], &["will update no service"]);

    assert_eq!(verdict(&world.ended(&running).await), "Superseded");
    assert_eq!(world.web_runs(), "web:1");
}

#[tokio::test(start_paused = true)]
async fn a_freeze_for_a_time_ends_by_itself_and_starts_nothing() {
    let world = World::new();
    let answer = world.freeze(json!({"For": "2h"})).await;
    assert_says(&answer["Warnings"], &["No release has used the lock"]);
    wait_secs(7190).await;
    assert_says(&world.refusal(json!({})).await, &["until 2027-01-15 10:00:00 UTC"]);
    wait_secs(20).await;
    assert_eq!(world.freezes_in("prod").await.len(), 0);
    world.ship(json!({})).await;
}

#[tokio::test(start_paused = true)]
async fn runs_rollbacks_and_releases_that_ignore_it_go_through() {
    let world = World::new();
    let mut resource = Resource::new(&world, "GatepostRelease", "Release");
    let [one, two, three] =
        ["web:1", "web:2", "web:3"].map(|it| spec(json!({"TaskDefinition": it, "Steps": []})));
    resource.create(&one).await;
    resource.update(&one, &two).await;
    world.freeze(json!({})).await;

    assert_eq!(resource.update(&two, &one).await["Status"], "SUCCESS");
    assert_eq!(world.web_runs(), "web:1");
    assert_says(&resource.update(&one, &three).await["Reason"], &["an outage"]);
    assert_eq!(resource.update(&three, &one).await["Status"], "SUCCESS");
    world.ship(json!({"TaskDefinition": "web:3", "IgnoreFreeze": true})).await;
    world.rolled_back().await;
    assert_eq!(
        verdict(&world.ended(id(&world.start_run(json!({"Lock": LOCK})).await)).await),
        "SUCCEEDED"
    );
    assert_eq!((world.web_runs().as_str(), world.freezes_in("prod").await.len()), ("web:1", 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn the_hook_stops_a_deployment_unless_it_is_one_of_the_last_two_that_succeeded() {
    let options = gatepost_sim::Options {
        hooks_fire_on_rollback: true,
        read_lag: secs(3),
        ..Default::default()
    };
    let world = World::with(options, 0);
    world.put_hook(&json!({"Command": migrate(0, 5)}));
    for definition in ["web:2", "web:3"] {
        world.deployment_end(&world.deploy(definition)).await;
    }
    assert_eq!(
        world.api(merged(of_web("Freeze"), json!({"Reason": "an outage"}))).await["Lock"],
        LOCK
    );
    wait_secs(10).await;

    let refused = world.deploy("web:1");
    assert_eq!(world.deployment_end(&refused).await, "ROLLBACK_SUCCESSFUL");
    let error = world.try_api(json!({"Action": "GetRelease", "Id": refused})).await.unwrap_err();
    assert_eq!((error.code, world.steps().len()), (Code::Frozen, 2));
    assert_eq!(world.deployment_end(&world.deploy("web:2")).await, "SUCCESSFUL");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_freeze_that_names_no_known_service_or_no_reason_is_refused() {
    let world = World::new();
    let misspelt = |action| merged(of_web(action), json!({"Service": "wbe"}));
    let error = world.refused(merged(misspelt("Freeze"), json!({"Reason": "an outage"}))).await;
    assert_eq!(error.code, Code::NotFound);
    assert_eq!(world.refused(misspelt("Unfreeze")).await, error);
    let error = world.refused(json!({"Action": "Freeze", "For": 0})).await;
    assert_says(
        &error,
        &["Reason: is required", "Lock: is required", "For: must be more than zero"],
    );
}
