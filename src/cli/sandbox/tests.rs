//! The sandbox's account, with the stack at work in it on a paused clock.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::stage;
use crate::app::Function;
use crate::cli::local::Local;
use crate::inspect::inspect;
use crate::model::Inspection;
use gatepost_sim::TaskRecord;

/// The task of a step whose container `app` has this entry point and command, a minute on.
async fn step(entry_point: &[&str], command: &[&str]) -> TaskRecord {
    let Local { sim, .. } = stage();
    let container = |name| json!({"name": name, "image": name, "essential": false});
    let (init, mut pooler, mut app) = (container("init"), container("pooler"), container("app"));
    pooler["healthCheck"] = json!({"command": ["CMD", "ok"]});
    (app["essential"], app["entryPoint"]) = (json!(true), json!(entry_point));
    app["dependsOn"] = json!([
        {"containerName": "init", "condition": "SUCCESS"},
        {"containerName": "pooler", "condition": "HEALTHY"},
    ]);
    let containers = [init, pooler, app];
    let definition = json!({"family": "shop", "memory": "512", "containerDefinitions": containers});
    sim.ecs("RegisterTaskDefinition", definition).unwrap();
    let order = json!({
        "cluster": "preview",
        "taskDefinition": "shop",
        "startedBy": "gatepost/release/1",
        "overrides": {"containerOverrides": [{"name": "app", "command": command}]},
    });
    sim.ecs("RunTask", order).unwrap();
    tokio::time::sleep(Duration::from_mins(1)).await;
    sim.tasks().pop().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_step_runs_the_words_that_its_entry_point_would() {
    for (entry_point, command, code) in [
        (&[][..], &["false"][..], Some(1)),
        (&["sh", "-c"], &["exec", "false"], Some(0)),
        (&["sh", "-c"], &["exec false"], Some(1)),
        (&["sh", "-c"], &["migrate && false"], Some(1)),
        (&["sh", "-c"], &["false && migrate"], Some(1)),
        (&["sh", "-c"], &["false || migrate"], Some(0)),
        (&["sh", "-c"], &["sleep 600"], None),
        (&["/rails/bin/docker-entrypoint"], &["false"], Some(1)),
        (&["python"], &["false"], Some(0)),
    ] {
        let task = step(entry_point, command).await;
        assert_eq!(task.container("app").exit_code, code, "{entry_point:?} {command:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_init_container_ends_before_a_step_and_a_sidecar_outlasts_it() {
    let task = step(&[], &["migrate"]).await;
    let [init, pooler, app] = &task.containers[..] else { panic!("{task:?}") };
    assert_eq!((init.exit_code, init.ended_at), (Some(0), app.started_at));
    assert!(app.succeeded && pooler.ended_at > app.ended_at);
}

#[tokio::test(start_paused = true)]
async fn each_release_request_moves_the_tags_that_name_no_version_once() {
    let local = stage();
    let images = ["r2/web:main", "r2/web", "r2/web:v2-latest", "r2/web:v2"];
    let moved_by = async |request: Value| {
        let before = images.map(|it| local.sim.image_digest(it));
        // What becomes of the request does not matter.
        local.invoke(Function::Api, &request.to_string()).await.ok();
        tokio::time::sleep(Duration::from_secs(1)).await;
        images.into_iter().zip(before).filter(|(it, was)| local.sim.image_digest(it) != *was)
    };
    for (request, count) in [
        (json!({"Action": "Release"}), 3),
        (json!({"action": "release", "Inspected": {}}), 3),
        (json!({"Action": "Release", "Inspected": {"127.0.0.1/web": "Missing"}}), 0),
        (json!({"Action": "Rollback"}), 0),
    ] {
        let moved: Vec<_> = moved_by(request.clone()).await.map(|(image, _)| image).collect();
        assert_eq!(moved, images[..count], "{request}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_words_in_a_tag_decide_what_its_image_is() {
    let local = stage();
    let app = local.app(local.ports(), local.sim.http_client());
    let images = ["web:1-missing", "web:1-armonly", "web:1-shell"];
    let cx = app.context(Function::Api, jiff::Timestamp::MAX);
    let found = inspect(&cx, images.map(str::to_owned).into(), None).await;
    let builds = |image: &str| found[image].known().unwrap().builds.iter();
    assert_eq!(found["web:1-missing"], Inspection::Missing);
    assert!(builds("web:1-armonly").map(|it| it.platform.processor.as_deref()).eq([Some("arm64")]));
    assert_eq!(builds("web:1-shell").next().unwrap().entry_point, ["sh", "-c"]);
}

#[tokio::test(start_paused = true)]
async fn only_what_the_stack_registers_is_its_own() {
    let local = stage();
    let app = local.app(local.ports(), local.sim.http_client());
    let cx = app.context(Function::Controller, jiff::Timestamp::MAX);
    let is_ours = async |name| {
        let definition = cx.ecs.definition(name).await.unwrap().unwrap();
        cx.config.registered(&definition.registered_by.unwrap())
    };
    let document = cx.ecs.definition("web:1").await.unwrap().unwrap().document;
    cx.ecs.register(&document).await.unwrap();
    let users_key = BTreeMap::from(super::variables("", ""))["AWS_ACCESS_KEY_ID"];
    local.sim.ecs_as(users_key, "RegisterTaskDefinition", document.json().clone()).unwrap();
    let ours = [is_ours("web:3").await, is_ours("web:4").await, is_ours("web:5").await];
    assert_eq!(ours, [false, true, false]);
}
