//! Bad input gets a clear error, starts nothing and loses nothing.

use std::time::Duration;

use gatepost::app::Function;
use gatepost::model::Code;
use gatepost::ports::{Expect, FORMAT, Item, Store, Write};
use gatepost_sim::Fault;
use serde_json::json;

use crate::world::{SECRET, World, assert_says, migrate, secs, spec, text, verdict, wait_secs};

#[tokio::test(start_paused = true)]
async fn a_bad_request_is_refused_with_its_cause() {
    let world = World::new();
    let good = spec(json!({}));
    for (request, said) in [
        (json!([]), "Action: is required"),
        (json!({"Spec": good}), "Action: is required"),
        (json!({"Action": "Relase", "Spec": good}), "did you mean Release?"),
        (json!({"Action": "Release"}), "Spec: is required"),
        (json!({"Action": "Release", "Specs": good}), "Specs: unknown key; did you mean Spec?"),
        (json!({"Action": "Release", "Spec": "web"}), "the spec must be a map"),
        (json!({"Action": "Release", "Spec": good, "Dry": true}), "did you mean DryRun?"),
        (
            json!({"Action": "Release", "Spec": good, "Wait": "maybe"}),
            "Wait: must be true or false",
        ),
        (
            json!({"Action": "Release", "Spec": good, "DryRun": true, "TaskToken": "t"}),
            "never be answered",
        ),
        (
            json!({"Action": "Release", "Spec": spec(json!({"Lock": "x".repeat(70_000)}))}),
            "the limit is 64 KiB",
        ),
        (json!({"Action": "Release", "Spec": "x".repeat(2_000_000)}), "limit is 64 KiB"),
        (json!({"Action": "GetRelease"}), "Id: is required"),
        (
            json!({"Action": "GetDaemon", "Cluster": "staging", "Name": "a"}),
            "is not among this stack's ClusterArns",
        ),
    ] {
        let error = world.try_api(request).await.unwrap_err();
        assert_says(&error, &[said]);
        assert_eq!(error.code, Code::InvalidSpec);
    }
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    assert_says(&world.local.invoke(Function::Api, &deep).await.unwrap_err(), &["recursion limit"]);
    assert_eq!((world.local.store.items(), world.sim.calls()), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_secret_that_has_become_a_key_is_not_repeated() {
    let world = World::new();
    for changes in [
        json!({"Environment": {format!("URL:postgres://u:{SECRET}@h/db"): null}}),
        json!({"Environment": {"PASSWORD": "abc", SECRET: null}}),
        json!({"Environment": {"PASSWORD": "abc", format!("1{SECRET}"): null}}),
        json!({"Environment": {format!("URL:{SECRET}"): ["a"]}}),
        json!({"Environment": [{"Name": format!("URL:{SECRET}")}]}),
        json!({format!("Environment:PASSWORD={SECRET}"): ""}),
        json!({format!("PASSWORD={SECRET}"): "a"}),
    ] {
        // The world looks for the secret in every answer.
        assert_eq!(world.refusal(changes).await.code, Code::InvalidSpec);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_in_any_spelling_is_the_same_request() {
    let world = World::new();
    let id = world.start(json!({"Timeout": 600, "Environment": {"A": "1"}})).await;
    let spec = json!({
        "cluster": " prod ", "task_definition": "web:2", "SERVICES": "web", "command": ["migrate", 0, 30],
        "timeout": "10m", "lock": "", "rerun": "False", "version": null, "environment": [{
            "name": "A",
            "value": 1,
        }],
    });
    assert_eq!(world.api(json!({"action": "release", "spec": spec})).await["Id"], id);
}

#[tokio::test(start_paused = true)]
async fn a_bad_event_is_refused_with_its_cause() {
    let world = World::new();
    let host = json!({
        "clusterArn": "arn:aws:ecs:eu-west-1:111122223333:cluster/other",
        "containerInstanceArn": "h",
        "status": "ACTIVE",
        "agentConnected": true,
    });
    for (event, said) in [
        (json!({}), "missing field `detail-type`"),
        (
            json!({"source": "aws.ecs", "detail-type": "ECS Task State Change", "detail": {}}),
            "missing field `clusterArn`",
        ),
        (
            json!({
                "source": "aws.ecs",
                "detail-type": "ECS Container Instance State Change",
                "detail": host,
            }),
            "is not among this stack's ClusterArns",
        ),
        (
            json!({"source": "aws.ecr", "detail-type": "ECR Image Action", "detail": {}}),
            "takes no \"ECR Image Action\" event",
        ),
        (
            json!({"source": "custom", "detail-type": "Scheduled Event", "detail": {}}),
            "from \"custom\"",
        ),
    ] {
        assert_says(&world.invoke(Function::Controller, &event).await.unwrap_err(), &[said]);
    }
    assert_eq!(world.sim.calls(), []);
}

#[tokio::test(start_paused = true)]
async fn events_of_another_stacks_clusters_are_dropped_and_become_no_dead_letters() {
    let world = World::new();
    world.runner.set_down(true);
    for event in [
        include_str!("../../events/controller-instance-launch.json"),
        include_str!("../../events/controller-instance-terminate.json"),
        include_str!("../../events/controller-host-joined.json"),
        include_str!("../../events/controller-step-stopped.json"),
    ] {
        assert!(event.contains(":cluster/prod"));
        world.local.queue.push(event.replace(":cluster/prod", ":cluster/theirs"), Duration::ZERO);
    }
    world.runner.set_down(false);

    wait_secs(3600).await;

    assert_eq!(world.local.queue.dead_letters(), [""; 0]);
    assert_eq!(world.sim.calls(), []);
}

#[tokio::test(start_paused = true)]
async fn bad_messages_become_dead_letters_and_spoil_no_other_in_their_batch() {
    let world = World::new();
    world.runner.set_down(true);
    let bad =
        ["not json".to_owned(), json!({"format": FORMAT + 1, "wake": {"new": 1}}).to_string()];
    world.local.queue.push(bad[0].clone(), Duration::ZERO);
    world.start(json!({})).await;
    world.local.queue.push(bad[1].clone(), Duration::ZERO);
    world.runner.set_down(false);
    wait_secs(1).await;
    assert_eq!(world.steps().len(), 1);

    wait_secs(3600).await;
    assert_eq!(world.local.queue.dead_letters(), bad);
}

#[tokio::test(start_paused = true)]
async fn a_record_of_a_newer_format_is_left_untouched_and_holds_up_no_other() {
    let world = World::new();
    world.runner.set_down(true);
    let id = world.start(json!({"Lock": "newer", "Services": null, "LaunchLike": "web"})).await;
    let items = world.local.store.items();
    assert!(items.iter().all(|item| item.format == FORMAT));
    assert!(world.local.queue.pending().concat().contains(&format!("\"format\":{FORMAT}")));
    let record = items.into_iter().find(|item| item.key.sk == "record").unwrap();
    let newer = Item { format: FORMAT + 1, ..record };
    let _done = world
        .local
        .store
        .commit(vec![Write::Put(newer.clone(), Expect::Version(newer.version))])
        .await;
    world.runner.set_down(false);

    assert_eq!(verdict(&world.release(json!({})).await), "SUCCEEDED");
    assert_says(
        &world.try_api(json!({"Action": "CancelRelease", "Id": id})).await.unwrap_err(),
        &["a newer gatepost wrote it"],
    );
    assert!(world.local.store.items().contains(&newer));
    assert_eq!(world.steps().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn with_30_seconds_left_and_a_silent_ecs_each_function_returns_in_time() {
    let world = World::new();
    world.runner.set_down(true);
    let id = world.start(json!({"Command": migrate(0, 1)})).await;
    world.sim.inject(Fault::hang_before("*"));
    let app = world.local.app(world.local.ports(), world.sim.http_client());
    let tick = json!({"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}});

    for (function, payload) in [
        (Function::Api, json!({"Action": "Release", "Spec": spec(json!({}))})),
        (Function::Controller, tick),
    ] {
        let began = world.sim.now();
        let _either = app.invoke(function, &payload.to_string(), (began + secs(30)).into()).await;
        assert!(world.sim.now() <= began + secs(13), "a call's own timeout ends it");
    }
    world.sim.clear_faults();
    world.runner.set_down(false);
    assert_eq!((text(&world.ended(&id).await["State"]), world.steps().len()), ("SUCCEEDED", 1));
}

#[tokio::test(start_paused = true)]
async fn what_a_release_would_drop_is_refused_whoever_calls() {
    let world = World::new();
    let seed = json!([{"Name": "seed", "Command": ["seed"]}]);
    for (changes, key) in [
        (json!({"Command": ["migrate"], "Steps": seed}), "Command"),
        (json!({"Image": "repo/web"}), "Image"),
        (json!({"Version": "${SHA}"}), "Version"),
    ] {
        assert_says(&world.refusal(changes).await, &[key]);
    }
}
