use aws_sdk_ecs::operation::run_task::RunTaskError;
use aws_sdk_ecs::types::{CapacityProviderStrategyItem, TaskStopCode};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_token_starts_one_task_until_an_hour_after_it_stops() {
    let scene = Scene::new();
    scene.app_runs(Program::exits(0, secs(600)));
    let run = scene.run_task().client_token("t");
    run.clone().send().await.unwrap();

    wait(4000).await;
    let replayed = run.clone().send().await.unwrap();
    assert_eq!(replayed.tasks()[0].last_status(), Some("STOPPED"));
    assert!(replayed.tasks()[0].containers().is_empty());
    assert_eq!(scene.sim.tasks().len(), 1);

    wait(300).await;
    run.send().await.unwrap();
    assert_eq!(scene.sim.tasks().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_token_with_other_parameters_conflicts_and_names_its_task() {
    let scene = Scene::new();
    scene.run_task().client_token("t").send().await.unwrap();

    let error = scene.run_task().client_token("t").group("other").send().await.unwrap_err();
    let RunTaskError::ConflictException(conflict) = error.into_service_error() else {
        panic!("no conflict")
    };
    assert_eq!(conflict.resource_ids(), [scene.sim.tasks()[0].arn.clone()]);
}

#[tokio::test(start_paused = true)]
async fn a_replayed_placement_failure_is_repeated_or_retried_as_switched() {
    for retries in [false, true] {
        let scene =
            Scene::with(Options { replay_retries_placement: retries, ..Options::default() });
        scene.define(json!({"memory": 9000}));
        let run = scene.run_task().client_token("t");
        assert_eq!(
            run.clone().send().await.unwrap().failures()[0].reason(),
            Some("RESOURCE:MEMORY")
        );

        scene.sim.add_host("prod", Host { memory: 9000, ..Host::default() });
        assert_eq!(run.send().await.unwrap().tasks().len(), usize::from(retries));
    }
}

#[tokio::test(start_paused = true)]
async fn a_launch_that_breaks_a_rule_is_refused() {
    let scene = Scene::new();
    scene.register(
        json!({"networkMode": "awsvpc", "containerDefinitions": [{"name": "app", "image": "web"}]}),
    );
    for changes in [
        json!({"taskDefinition": "web:2"}),
        json!({"networkConfiguration": {"awsvpcConfiguration": {"subnets": ["subnet-1"]}}}),
        json!({"launchType": "FARGATE"}),
        json!({"launchType": "EC2", "capacityProviderStrategy": [{"capacityProvider": "asg"}]}),
        json!({"startedBy": "a:b"}),
        json!({"startedBy": "a".repeat(129)}),
        json!({"tags": []}),
        json!({"volumeConfigurations": [{"name": "data"}]}),
        json!({"overrides": {"containerOverrides": [{"name": "nobody"}]}}),
        json!({
            "overrides": {"containerOverrides": [{"name": "app", "command": ["a".repeat(8192)]}]},
        }),
    ] {
        let input = merged(json!({"cluster": "prod", "taskDefinition": "web:1"}), changes);
        assert_eq!(
            scene.sim.ecs("RunTask", input.clone()).unwrap_err().code,
            "InvalidParameterException",
            "{input}"
        );
    }
    assert!(scene.sim.tasks().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_capacity_provider_takes_the_task_and_fails_it_later() {
    let scene = Scene::new();
    scene.define(json!({"memory": 9000}));
    let strategy =
        CapacityProviderStrategyItem::builder().capacity_provider("asg").build().unwrap();
    let launched = scene.run_task().capacity_provider_strategy(strategy).send().await.unwrap();
    assert_eq!(launched.tasks()[0].last_status(), Some("PROVISIONING"));

    wait(1000).await;
    let task = scene.task(launched.tasks()[0].task_arn().unwrap()).await;
    assert_eq!(task.stop_code(), Some(&TaskStopCode::TaskFailedToStart));
    assert_eq!(task.stopped_reason(), Some("TaskFailedToStart: RESOURCE:MEMORY"));
}

async fn start_refusal(scene: &Scene) -> Option<String> {
    let start = scene
        .ecs
        .start_task()
        .cluster("prod")
        .task_definition("web")
        .container_instances(&scene.host);
    start.send().await.unwrap().failures().first().and_then(|failure| failure.reason.clone())
}

#[tokio::test(start_paused = true)]
async fn start_task_gives_its_refusals_inside_a_success() {
    let scene = Scene::new();
    scene.define(json!({"portMappings": [{"containerPort": 80, "hostPort": 80}]}));
    assert_eq!(start_refusal(&scene).await, None);
    assert_eq!(start_refusal(&scene).await.unwrap(), "RESOURCE:PORTS");
    scene.sim.set_agent_connected(&scene.host, false);
    assert_eq!(start_refusal(&scene).await.unwrap(), "AGENT");
    scene.sim.remove_host(&scene.host);
    assert_eq!(start_refusal(&scene).await.unwrap(), "INACTIVE");
}

#[tokio::test(start_paused = true)]
async fn start_task_heeds_draining_and_constraints_as_switched() {
    for strict in [false, true] {
        let scene = Scene::with(Options {
            start_task_on_draining_host: !strict,
            start_task_checks_member_of: strict,
            ..Options::default()
        });
        scene.register(json!({
            "containerDefinitions": [{"name": "app", "image": "web"}],
            "placementConstraints": [{"type": "memberOf", "expression": "attribute:gpu exists"}],
        }));
        assert_eq!(start_refusal(&scene).await.is_some(), strict);

        scene.define(json!({}));
        scene.stage(
            "UpdateContainerInstancesState",
            json!({"containerInstances": [scene.host], "status": "DRAINING"}),
        );
        assert_eq!(start_refusal(&scene).await.is_some(), strict);
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_may_not_be_named_like_a_service_nor_as_switched_like_a_daemon() {
    for refuses in [false, true] {
        let scene = Scene::with(Options { refuses_daemon_group: refuses, ..Options::default() });
        let refusal = scene.run_task().group("service:web").send().await.unwrap_err();
        assert_eq!(refusal.message(), Some("Invalid namespace for group."));

        let start = scene.ecs.start_task().cluster("prod").container_instances(&scene.host);
        let started = start.task_definition("web").group("daemon:logs").send().await;
        assert_eq!(started.is_err(), refuses);
    }
}
