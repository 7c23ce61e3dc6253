//! The sandbox's account, with the stack at work in it on a paused clock.

use std::time::Duration;

use serde_json::{Value, json};

use super::stage;
use crate::app::Function;
use crate::cli::local::Local;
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
async fn only_an_accepted_release_moves_tags_and_only_those_with_no_digit() {
    let local = stage();
    let digests = || ["r2/web:latest", "r2/web", "r2/web:v2"].map(|it| local.sim.image_digest(it));
    let send = async |service: &str, dry_run: bool| -> Option<Value> {
        let spec =
            json!({"Cluster": "prod", "Services": [service], "Image": "repo/web:9", "Steps": []});
        let request = json!({"Action": "Release", "Spec": spec, "DryRun": dry_run});
        local.invoke(Function::Api, &request.to_string()).await.ok()
    };
    let before = digests();
    assert!(send("web", true).await.is_some() && send("nobody", false).await.is_none());
    assert_eq!(digests(), before);

    assert!(send("web", false).await.is_some());
    let after = digests();
    assert_eq!([0, 1, 2].map(|index| after[index] != before[index]), [true, true, false]);
}
