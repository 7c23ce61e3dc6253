//! `ListServices`: what is live, who put it there, and whether somebody has changed it since.

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::Options;
use serde_json::{Value, json};

use super::{and, check, id, of_version, publishing, with_cron};
use crate::releases::tags::{LATEST, on_latest};
use crate::world::{World, assert_says, merged, migrate, spec, text, wait_secs};

fn list(changes: Value) -> Value {
    merged(json!({"Action": "ListServices", "Cluster": CLUSTER}), changes)
}

#[tokio::test(start_paused = true)]
async fn a_service_that_was_never_released_has_images_and_counts_and_no_drift() {
    let world = World::new();
    let web = world.live("web").await;
    assert_eq!(web["Images"], json!({"app": "repo/web:1"}));
    assert_eq!([&web["Desired"], &web["Running"]], [2, 2]);
    assert_eq!([&web["Version"], &web["Drift"], &web["Release"]], [&Value::Null; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_release_is_shown_with_its_version_actor_digest_and_family_and_no_definition_is_read() {
    let world = with_cron();
    let keys = and(publishing("repo/web:a1"), json!({"Version": "a1"}));
    let sent = world.api(json!({"Action": "Release", "Spec": spec(keys), "Actor": "ci"})).await;
    world.ended(id(&sent)).await;
    wait_secs(120).await;
    let before = world.count("DescribeTaskDefinition");

    let answer = world.api(list(json!({}))).await;

    assert_eq!(world.count("DescribeTaskDefinition"), before);
    let digest = world.sim.image_digest("repo/web:a1");
    for (live, name) in [(&answer["Services"][0], "web"), (&answer["Families"][0], "cron")] {
        let said = ["Name", "Version", "Actor", "Release"].map(|key| text(&live[key]));
        assert_eq!(said, [name, "a1", "ci", id(&sent)]);
        assert_eq!(live["Digests"].as_object().unwrap().values().collect::<Vec<_>>(), [&digest]);
        assert_eq!(live["Drift"], Value::Null);
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_by_hand_is_drift_and_has_no_version_until_it_is_put_right() {
    let world = with_cron();
    world.ship(and(publishing("repo/web:a1"), json!({"Version": "a1"}))).await;
    let released = world.web_runs();
    world.deployment_end(&world.deploy("web:3")).await;
    world.register_job("cron", "repo/web:by-hand");

    let answer = world.api(list(json!({}))).await;
    let (web, cron) = (&answer["Services"][0], &answer["Families"][0]);
    assert_says(&web["Drift"], &[&released, "a1", "web:3"]);
    assert_eq!([&web["Version"], &cron["Version"]], [&Value::Null; 2]);
    assert_eq!(web["Images"]["app"], "repo/web:3");
    assert_says(cron, &["Drift", "repo/web:by-hand"]);

    world.deployment_end(&world.deploy(&released)).await;
    let web = world.live("web").await;
    assert_eq!([&web["Version"], &web["Drift"]], [&json!("a1"), &Value::Null]);
}

#[tokio::test(start_paused = true)]
async fn other_code_under_the_same_revision_is_drift_and_a_push_alone_is_not() {
    let world = on_latest(Options::default()).await;
    world.ship(json!({"TaskDefinition": "web:2"})).await;
    world.ship(json!({"TaskDefinition": "web:4", "Version": "a1"})).await;
    let pushed = world.sim.push_image(LATEST);
    assert_eq!(world.live("web").await["Version"], "a1");

    world.ecs("UpdateService", json!({"service": "web", "forceNewDeployment": true}));
    wait_secs(400).await;

    let web = world.live("web").await;
    assert_eq!(web["Digests"]["app"], pushed);
    assert_says(&web["Drift"], &["other code"]);
    assert_eq!(web["Version"], Value::Null);
}

#[tokio::test(start_paused = true)]
async fn the_version_is_that_of_the_code_that_runs_after_a_failure_and_after_a_rollback() {
    let world = World::new();
    world.ship(of_version("a1")).await;
    world.ship(of_version("b2")).await;
    let says = async || {
        let web = world.live("web").await;
        assert_eq!(web["Drift"], Value::Null);
        format!("{} {}", text(&web["Version"]), text(&web["State"]))
    };

    world.release(and(of_version("c3"), json!({"Command": migrate(1, 5)}))).await;
    assert_eq!(says().await, "b2 STEADY");
    world.break_services_on(6);
    assert_eq!(world.release(of_version("d4")).await["Services"][0]["Reverted"], true);
    wait_secs(600).await;
    assert_eq!(says().await, "b2 STEADY");
    world.release(and(of_version("e5"), json!({"Checks": check(1)}))).await;
    assert_eq!(says().await, "e5 FAILED");
    world.ended_rollback(merged(super::of_web("Rollback"), json!({"To": "a1"}))).await;
    assert_eq!(says().await, "a1 STEADY");
}

#[tokio::test(start_paused = true)]
async fn a_release_under_way_is_named_and_is_never_taken_for_drift() {
    let world = World::lagging(3);
    world.ship(of_version("a1")).await;
    world.freeze(json!({"Lock": "other"})).await;
    let release = world.start(of_version("b2")).await;
    let answer = world.api(list(json!({}))).await;
    assert_eq!([&answer["Services"][0]["UnderWay"], &answer["Releases"][0]["Id"]], [&release; 2]);
    assert_eq!(answer["Freezes"][0]["Lock"], "other");

    while world.status(&release).await["EndedAt"].is_null() {
        assert_eq!(world.live("web").await["Drift"], Value::Null);
        wait_secs(1).await;
    }
    assert_eq!(world.live("web").await["Version"], "b2");
}

#[tokio::test(start_paused = true)]
async fn many_services_come_in_pages_and_one_that_is_not_there_is_named() {
    let world = World::new();
    for number in 0..130 {
        world.ecs("CreateService", sample_account::service(&format!("s{number:03}"), "web:1"));
    }
    let first = world.api(list(json!({}))).await;
    let second = world.api(list(json!({"NextToken": first["NextToken"]}))).await;
    let pages = [&first, &second].map(|page| page["Services"].as_array().unwrap());
    let names: Vec<_> = pages.into_iter().flatten().map(|it| text(&it["Name"])).collect();
    assert!(names.len() == 131 && names.is_sorted() && second["NextToken"].is_null());

    let asked = world.api(list(json!({"Services": ["web", "wbe"], "Families": ["corn"]}))).await;
    assert_eq!(asked["Missing"], json!(["wbe", "corn"]));
}
