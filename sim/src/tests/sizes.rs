use super::*;

#[tokio::test(start_paused = true)]
async fn only_a_containers_own_override_lifts_its_hard_limit() {
    let lifted = json!([{"name": "app", "memory": 1024}]);
    for (own, overrides, code) in [
        (json!(256), json!({}), 137),
        (json!(256), json!({"memory": "1024"}), 137),
        (json!(256), json!({"memory": "1024", "containerOverrides": lifted}), 0),
        (json!(null), json!({"memory": "512"}), 137),
        (json!(null), json!({"memory": "1 GB"}), 0),
    ] {
        let scene = Scene::new();
        scene.define(json!({"memory": own, "memoryReservation": 64}));
        scene.app_runs(Program::exits(0, secs(5)).uses_memory(600));
        scene.stage("RunTask", json!({"taskDefinition": "web", "overrides": overrides}));
        wait(20).await;

        let task = scene.task(&scene.sim.tasks()[0].arn).await;
        let app = &task.containers()[0];
        assert_eq!(app.exit_code(), Some(code), "{overrides}");
        assert_eq!(app.reason().is_some_and(|it| it.starts_with("OutOfMemoryError")), code == 137);
    }
}

#[tokio::test(start_paused = true)]
async fn run_task_refuses_sizes_that_it_cannot_take() {
    let scene = Scene::new();
    let app = json!({"name": "app", "image": "web", "cpu": 512});
    scene.register(json!({
        "networkMode": "awsvpc", "cpu": "0.5 vCPU", "memory": "1GB", "containerDefinitions": [app],
    }));
    let of_app = |changes| json!({"containerOverrides": [merged(json!({"name": "app"}), changes)]});
    for (overrides, on_fargate, on_host) in [
        (json!({"cpu": "1 vcpu", "memory": "3072"}), true, true),
        (json!({"cpu": "1024"}), false, true),
        (json!({"memory": "1500"}), false, true),
        (json!({"cpu": "500m"}), false, false),
        (json!({"cpu": "1 GB"}), false, false),
        (json!({"memory": "lots"}), false, false),
        (json!({"cpu": "256"}), false, false),
        (of_app(json!({"memory": 2048})), false, false),
        (of_app(json!({"memoryReservation": 2048})), false, false),
    ] {
        for (launch_type, taken) in [("FARGATE", on_fargate), ("EC2", on_host)] {
            let order =
                json!({"cluster": "prod", "launchType": launch_type, "overrides": overrides});
            let refusal = scene.sim.ecs("RunTask", merged(in_a_subnet(), order)).err();
            let expected = (!taken).then(|| "InvalidParameterException".to_owned());
            assert_eq!(refusal.map(|error| error.code), expected, "{overrides} on {launch_type}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_definition_is_described_with_plain_sizes_and_with_fields_that_the_sdk_lacks() {
    let scene = Scene::new();
    scene.register(json!({
        "cpu": "0.5 vCPU",
        "memory": "1 GB",
        "trustedExecutionConfiguration": {"mode": "ENABLED"},
        "containerDefinitions": [{"name": "app", "image": "web", "futureField": [1]}],
    }));
    let found = scene.stage("DescribeTaskDefinition", json!({"taskDefinition": "web"}));
    let found = &found["taskDefinition"];
    assert_eq!([&found["cpu"], &found["memory"]], ["512", "1024"]);
    assert_eq!(found["trustedExecutionConfiguration"], json!({"mode": "ENABLED"}));
    assert_eq!(found["containerDefinitions"][0]["futureField"], json!([1]));
}
