//! The task definitions that gatepost registers.

use gatepost::cli::sample_account;
use gatepost_sim::Fault;
use serde_json::{Value, json};

use super::sidecar;
use crate::world::{World, merged, migrate, verdict, wait_secs};

impl World {
    /// A definition with its tags, less what ECS adds.
    pub fn definition(&self, name: &str) -> Value {
        let mut found = self
            .ecs("DescribeTaskDefinition", json!({"taskDefinition": name, "include": ["TAGS"]}));
        let read_only = json!({
            "taskDefinitionArn": null,
            "revision": null,
            "registeredAt": null,
            "registeredBy": null,
            "tags": found["tags"],
        });
        merged(found["taskDefinition"].take(), read_only)
    }

    pub fn register_everything(&self) {
        self.ecs(
            "RegisterTaskDefinition",
            serde_json::from_str(include_str!("every_field.json")).unwrap(),
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_image_changes_nothing_else_in_a_definition_with_every_field() {
    let world = World::new();
    world.register_everything();
    let changes = json!({
        "TaskDefinition": "full:1",
        "Services": null,
        "Steps": [],
        "Image": "registry:5000/app:new",
    });
    assert_eq!(verdict(&world.release(changes).await), "SUCCEEDED");

    let mut expected = world.definition("full:1");
    expected["containerDefinitions"][0]["image"] = json!("registry:5000/app:new");
    assert_eq!(world.definition("full:2"), expected);
    world.finish().await;
}

/// Fails when the SDK learns a field, which `every_field.json` and the copying must then learn too.
#[test]
fn the_definition_with_every_field_has_every_field() {
    use aws_sdk_ecs::operation::register_task_definition::RegisterTaskDefinitionInput;
    use aws_sdk_ecs::types::ContainerDefinition;
    let fixture: Value = serde_json::from_str(include_str!("every_field.json")).unwrap();
    for (empty, given) in [
        (format!("{:#?}", RegisterTaskDefinitionInput::builder()), &fixture),
        (format!("{:#?}", ContainerDefinition::builder()), &fixture["containerDefinitions"][0]),
    ] {
        let given: Vec<_> =
            given.as_object().unwrap().keys().map(|key| key.to_lowercase()).collect();
        let known =
            empty.lines().filter_map(|line| Some(line.trim().split_once(':')?.0.replace('_', "")));
        assert_eq!(known.filter(|field| !given.contains(field)).collect::<Vec<_>>(), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_image_goes_into_each_services_own_definition() {
    let world = World::new();
    world.ecs(
        "RegisterTaskDefinition",
        merged(sample_account::web("repo/web:1"), json!({"family": "worker"})),
    );
    world.ecs("CreateService", sample_account::service("worker", "worker:1"));
    let changes =
        json!({"TaskDefinition": null, "Services": ["web", "worker"], "Image": "repo/web:9f2c"});
    assert_eq!(verdict(&world.release(changes.clone()).await), "SUCCEEDED");

    assert_eq!(
        (world.web_runs().as_str(), world.sim.service_definition("prod", "worker").as_str()),
        ("web:4", "worker:2")
    );
    assert_eq!(world.steps()[0].container("app").image, "repo/web:9f2c");
    assert_eq!(world.registered_images("worker:2"), [world.pinned("repo/web:9f2c")]);
    let registered = world.count("RegisterTaskDefinition");
    world.release(changes).await;
    assert_eq!((registered, world.count("RegisterTaskDefinition")), (3, 3));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn the_latest_revision_is_reused_if_it_is_equal() {
    let world = World::new();
    world.register_web(json!({"image": world.pinned("repo/web:4")}), &[]);
    world.release(json!({"TaskDefinition": "web:1", "Image": "repo/web:4"})).await;
    assert_eq!((world.web_runs().as_str(), world.count("RegisterTaskDefinition")), ("web:4", 0));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_queued_image_builds_on_the_release_ahead_of_it() {
    let world = World::new();
    world.register_web(json!({"environment": [{"name": "NEW", "value": "1"}]}), &[]);
    world.start(json!({"TaskDefinition": "web:4"})).await;
    world.release(json!({"TaskDefinition": null, "Image": "repo/web:9f2c"})).await;

    let app = &world.definition(&world.web_runs())["containerDefinitions"][0];
    assert_eq!(
        (&app["image"], &app["environment"][0]["name"]),
        (&json!(world.pinned("repo/web:9f2c")), &json!("NEW"))
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_repeat_joins_although_its_image_has_moved_the_family_on() {
    for definition in [json!("web"), Value::Null] {
        let world = World::new();
        let changes = json!({
            "TaskDefinition": definition,
            "Image": "repo/web:9f2c",
            "Command": migrate(0, 1),
        });
        let id = world.start(changes.clone()).await;
        for _ in 0..5 {
            wait_secs(10).await;
            assert_eq!(world.start(changes.clone()).await, id);
        }
        assert_eq!(world.web_runs(), "web:4");
    }
}

#[tokio::test(start_paused = true)]
async fn a_step_runs_as_the_only_essential_container_and_never_restarts() {
    let world = World::new();
    world.register_web(
        json!({"restartPolicy": {"enabled": true, "restartAttemptPeriod": 60}}),
        &[sidecar("proxy", true)],
    );
    let changes = json!({"TaskDefinition": "web:4", "Container": "app", "Command": migrate(0, 90)});
    assert_eq!(verdict(&world.release(changes.clone()).await), "SUCCEEDED");
    assert_eq!(
        (world.steps()[0].definition.as_str(), world.web_runs().as_str()),
        ("web-gatepost:1", "web:4")
    );

    // Another step's copy comes between, and the first is still reused.
    world.release(merged(changes.clone(), json!({"Container": "proxy"}))).await;
    world.release(changes).await;
    assert_eq!(
        (world.steps()[2].definition.as_str(), world.count("RegisterTaskDefinition")),
        ("web-gatepost:1", 2)
    );
    let for_a_service = json!({"Services": [{"Name": "web", "TaskDefinition": "web-gatepost:1"}]});
    assert!(world.refusal(for_a_service).await.message.contains("not for services"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_step_needs_no_host_port_that_its_service_holds() {
    let world = World::new();
    let app = merged(
        sample_account::container("app", "repo/edge:1"),
        json!({"portMappings": [{"containerPort": 80, "hostPort": 80}]}),
    );
    world.ecs("RegisterTaskDefinition", json!({"family": "edge", "containerDefinitions": [app]}));
    world.ecs(
        "CreateService",
        json!({
            "serviceName": "edge",
            "taskDefinition": "edge",
            "desiredCount": 3,
            "launchType": "EC2",
        }),
    );
    assert_eq!(
        verdict(&world.release(json!({"TaskDefinition": "edge", "Services": ["edge"]})).await),
        "SUCCEEDED"
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_registration_is_retried_if_it_may_pass_and_reported_if_not() {
    for (fault, expected, revision) in [
        (Fault::throttle("RegisterTaskDefinition").times(2), "SUCCEEDED", "web:4"),
        (Fault::lost_reply("RegisterTaskDefinition").times(1), "SUCCEEDED", "web:4"),
        (Fault::access_denied("RegisterTaskDefinition"), "AccessDenied", "web:1"),
    ] {
        let world = World::new();
        world.sim.inject(fault);
        assert_eq!(
            (
                verdict(&world.release(json!({"Image": "repo/web:9f2c"})).await),
                world.web_runs().as_str()
            ),
            (expected, revision)
        );
        world.finish().await;
    }
}
