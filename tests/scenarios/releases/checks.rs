//! What is refused before anything starts.

use gatepost::cli::sample_account;
use gatepost::model::Code::{AccessDenied, InvalidSpec, NotFound, Unavailable};
use gatepost_sim::Fault;
use serde_json::json;

use super::sidecar;
use crate::world::{World, assert_says, merged, spec, states};

#[tokio::test(start_paused = true)]
async fn what_the_account_lacks_or_forbids_is_refused_by_name() {
    let world = World::new();
    world.register_web(json!({}), &[sidecar("proxy", true)]);
    world.ecs("DeregisterTaskDefinition", json!({"taskDefinition": "web:3"}));
    let controller =
        json!({"deploymentController": {"type": "CODE_DEPLOY"}, "deploymentConfiguration": null});
    world.ecs("CreateService", merged(sample_account::service("blue", "web:1"), controller));
    let network = json!({"AwsvpcConfiguration": {"Subnets": ["subnet-1"]}});

    for (changes, code, said) in [
        (
            json!({"Cluster": "staging"}),
            InvalidSpec,
            "\"staging\" is not among this stack's ClusterArns (prod, empty)",
        ),
        (json!({"Cluster": "empty"}), NotFound, "Cluster: there is no active cluster empty"),
        (
            json!({"Cluster": "empty", "Services": null}),
            NotFound,
            "Cluster: there is no active cluster empty",
        ),
        (
            json!({"Services": ["wbe"]}),
            NotFound,
            "Services[0]: there is no active service wbe in prod",
        ),
        (json!({"LaunchLike": "wbe"}), NotFound, "LaunchLike: there is no active service wbe"),
        (
            json!({"TaskDefinition": "web:9"}),
            NotFound,
            "TaskDefinition: there is no task definition web:9",
        ),
        (json!({"TaskDefinition": "web:3"}), InvalidSpec, "web:3 is INACTIVE"),
        (
            json!({"Container": "ap"}),
            InvalidSpec,
            "Container: web:2 has no container \"ap\"; it has app",
        ),
        (
            json!({"TaskDefinition": "web:4"}),
            InvalidSpec,
            "Container: is required, to choose among web:4's containers: app, proxy",
        ),
        (json!({"TaskDefinition": "agent:1"}), InvalidSpec, "web runs the family web, not agent"),
        (
            json!({"Services": ["blue"]}),
            InvalidSpec,
            "blue has the CODE_DEPLOY deployment controller",
        ),
        (
            json!({"Services": null}),
            InvalidSpec,
            "NetworkConfiguration: is required, since web:2 uses awsvpc",
        ),
        (
            json!({"Services": null, "TaskDefinition": "agent", "NetworkConfiguration": network}),
            InvalidSpec,
            "does not use awsvpc",
        ),
        (
            json!({"Image": "repo/wbe:1"}),
            InvalidSpec,
            "Image: no container of web:2 has an image from repo/wbe",
        ),
    ] {
        let error = world.refusal(changes).await;
        assert_says(&error, &[said]);
        assert_eq!(error.code, code, "{error}");
    }
    assert_eq!(world.count("RunTask"), 0);
}

#[tokio::test(start_paused = true)]
async fn every_missing_thing_is_named_at_once() {
    let world = World::new();
    let error = world.refusal(json!({"TaskDefinition": "wbe", "Services": ["a", "b"]})).await;
    assert_eq!(error.message.lines().count(), 3, "{error}");
}

#[tokio::test(start_paused = true)]
async fn an_unread_account_is_not_an_empty_one() {
    for (fault, code) in [
        (Fault::throttle("*"), Unavailable),
        (Fault::hang_before("*"), Unavailable),
        (Fault::access_denied("*"), AccessDenied),
    ] {
        let world = World::new();
        world.sim.inject(fault);
        assert_eq!(world.refusal(json!({})).await.code, code);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_says_what_would_happen_and_changes_nothing() {
    let world = World::new();
    world.register_web(json!({"image": "repo/web:2", "memory": 300}), &[]);
    world.release(json!({"Version": "v2"})).await;
    let holder = world.start(json!({"Command": ["sleep"]})).await;
    world.running_step().await;
    let before = world.local.store.items();

    let changes = json!({
        "TaskDefinition": "web:4",
        "Version": "v2",
        "Steps": [{"Name": "migrate"}, {"Name": "seed"}],
    });
    let answer =
        world.api(json!({"Action": "Release", "DryRun": "true", "Spec": spec(changes)})).await;
    assert_eq!(
        answer["Summary"],
        format!(
            "would wait for the lock prod/web, which release {holder} holds, then skip step migrate, \
             then run step seed on web:4, then move web from web:2 to web:4"
        )
    );
    assert_eq!(
        (answer.get("Id"), &answer["DryRun"], states(&answer["Steps"])),
        (None, &json!(true), vec!["SKIPPED", "PENDING"])
    );
    assert_eq!(world.local.store.items(), before);
}
