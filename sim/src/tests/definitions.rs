use aws_sdk_ecs::types::TaskDefinitionField;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_bare_family_is_its_newest_active_revision() {
    let scene = Scene::new();
    scene.define(json!({}));
    scene.ecs.deregister_task_definition().task_definition("web:2").send().await.unwrap();

    let described =
        scene.ecs.describe_task_definition().task_definition("web").send().await.unwrap();
    assert_eq!(described.task_definition().unwrap().revision(), 1);
    assert_eq!(
        error_code(scene.run_task().task_definition("web:2").send().await),
        "InvalidParameterException"
    );
    assert_eq!(
        error_code(scene.run_task().task_definition("web:3").send().await),
        "ClientException"
    );
}

#[tokio::test(start_paused = true)]
async fn a_definition_keeps_its_fields_gains_defaults_and_shows_tags_only_on_request() {
    let scene = Scene::new();
    scene.register(json!({
        "enableFaultInjection": true,
        "networkMode": "awsvpc",
        "containerDefinitions": [{
            "name": "app",
            "image": "web",
            "portMappings": [{"containerPort": 80}],
        }],
        "tags": [{"key": "team", "value": "a"}],
    }));

    let describe = scene.ecs.describe_task_definition().task_definition("web:2");
    assert!(describe.clone().send().await.unwrap().tags().is_empty());
    let described = describe.include(TaskDefinitionField::Tags).send().await.unwrap();
    assert_eq!(described.tags()[0].key(), Some("team"));
    let definition = described.task_definition().unwrap();
    assert_eq!(definition.enable_fault_injection(), Some(true));
    assert_eq!(definition.container_definitions()[0].essential(), Some(true));
    assert_eq!(definition.container_definitions()[0].port_mappings()[0].host_port(), Some(80));
}

#[tokio::test(start_paused = true)]
async fn a_definition_that_could_not_run_is_refused() {
    let scene = Scene::new();
    for changes in [
        json!({"essential": false}),
        json!({"image": ""}),
        json!({"mountPoints": [{"sourceVolume": "nowhere"}]}),
        json!({"dependsOn": [{"containerName": "nobody", "condition": "START"}]}),
    ] {
        let app = merged(json!({"name": "app", "image": "web"}), changes);
        let refused = scene
            .sim
            .ecs("RegisterTaskDefinition", json!({"family": "web", "containerDefinitions": [app]}));
        assert_eq!(refused.unwrap_err().code, "ClientException", "{app}");
    }
}

#[tokio::test(start_paused = true)]
async fn fargate_refuses_a_stop_timeout_over_two_minutes() {
    let scene = Scene::new();
    for (seconds, fits) in [(120, true), (121, false)] {
        let definition = json!({
            "family": "web", "networkMode": "awsvpc",
            "containerDefinitions": [{"name": "app", "image": "web", "stopTimeout": seconds}],
        });
        let declared = merged(definition.clone(), json!({"requiresCompatibilities": ["FARGATE"]}));
        assert_eq!(scene.sim.ecs("RegisterTaskDefinition", declared).is_ok(), fits);

        scene.register(definition);
        let run = json!({
            "cluster": "prod", "taskDefinition": "web", "launchType": "FARGATE",
            "networkConfiguration": {"awsvpcConfiguration": {"subnets": ["subnet-1"]}},
        });
        assert_eq!(scene.sim.ecs("RunTask", run).is_ok(), fits);
    }
}

#[tokio::test(start_paused = true)]
async fn a_launch_shows_the_entry_point() {
    let scene = Scene::new();
    scene.define(json!({"entryPoint": ["init", "--"]}));
    scene
        .sim
        .on_launch(|it| (it.entry_point == ["init", "--"]).then(|| Program::exits(7, secs(1))));
    scene.run().await;
    wait(10).await;
    assert_eq!(scene.sim.tasks()[0].exit_codes["app"], 7);
}
