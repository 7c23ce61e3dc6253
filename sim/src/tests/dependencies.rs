use super::*;
use crate::TaskRecord;

fn container(name: &str, changes: Value) -> Value {
    merged(json!({"name": name, "image": name, "memory": 64}), changes)
}

fn waits(name: &str, condition: &str) -> Value {
    json!({"dependsOn": [{"containerName": name, "condition": condition}]})
}

/// A container that others can wait for under any condition.
fn first(changes: Value) -> Value {
    let check = json!({"command": ["CMD", "ok"]});
    container("first", merged(json!({"essential": false, "healthCheck": check}), changes))
}

impl Scene {
    fn first_runs(&self, program: Program) {
        self.sim.on_launch(move |launch| (launch.container == "first").then(|| program.clone()));
    }

    fn only_task(&self) -> TaskRecord {
        self.sim.tasks().remove(0)
    }
}

#[tokio::test(start_paused = true)]
async fn a_container_starts_when_its_condition_is_met_and_its_task_is_pending_until_then() {
    for (needs, code, delay) in [
        (waits("first", "START"), 0, 0),
        (json!({"links": ["first:alias"]}), 0, 0),
        (json!({"volumesFrom": [{"sourceContainer": "first"}]}), 0, 0),
        (waits("first", "HEALTHY"), 0, 10),
        (waits("first", "SUCCESS"), 0, 20),
        (waits("first", "COMPLETE"), 1, 20),
    ] {
        let scene = Scene::new();
        scene
            .register(json!({"containerDefinitions": [container("app", needs), first(json!({}))]}));
        scene.first_runs(Program::exits(code, secs(20)));
        let arn = scene.run().await;
        wait(5).await;
        let status = if delay == 0 { "RUNNING" } else { "PENDING" };
        assert_eq!(scene.task(&arn).await.last_status(), Some(status));

        wait(30).await;
        let task = scene.only_task();
        let expected = task.container("first").started_at.map(|at| at + secs(delay));
        assert_eq!((task.container("app").started_at, task.started_at), (expected, expected));
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_whose_sidecar_waits_for_ever_ends_without_having_been_running() {
    let scene = Scene::new();
    let app = container("app", json!({"healthCheck": {"command": ["CMD", "ok"]}}));
    let nginx = container("nginx", waits("app", "HEALTHY"));
    scene.register(json!({"containerDefinitions": [app, nginx]}));
    scene.app_runs(Program::exits(0, secs(200)).never_healthy());
    scene.run().await;
    wait(200).await;
    assert_eq!(scene.only_task().last_status, "PENDING");

    wait(10).await;
    let task = scene.only_task();
    assert_eq!((task.stop_code, task.started_at), (Some("EssentialContainerExited"), None));
    assert_eq!(task.exit_codes, [("app".to_owned(), 0)].into());
}

#[tokio::test(start_paused = true)]
async fn on_a_host_a_container_that_is_given_up_has_exit_code_143_though_it_never_ran() {
    for (condition, program) in [
        ("SUCCESS", Program::exits(1, secs(5))),
        ("START", Program::fails_to_start("CannotPullContainerError")),
        ("SUCCESS", Program::forever()),
        ("HEALTHY", Program::forever().never_healthy()),
    ] {
        let scene = Scene::new();
        let app = container("app", waits("first", condition));
        scene.register(json!({"containerDefinitions": [app, first(json!({"startTimeout": 30}))]}));
        scene.first_runs(program);
        let arn = scene.run().await;
        wait(40).await;

        let task = scene.task(&arn).await;
        let app = task.containers().iter().find(|it| it.name() == Some("app")).unwrap();
        assert_eq!(
            (app.exit_code(), app.runtime_id(), app.image_digest()),
            (Some(143), None, None)
        );
        assert_eq!((task.last_status(), task.started_at()), (Some("STOPPED"), None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_missed_start_timeout_stops_a_fargate_task_but_on_a_host_only_the_waiting_container() {
    for (launch_type, stop_code) in [("FARGATE", Some("TaskFailedToStart")), ("EC2", None)] {
        let scene = Scene::new();
        let check = json!({"command": ["CMD", "ok"]});
        let app = container("app", json!({"healthCheck": check, "startTimeout": 30}));
        let nginx =
            container("nginx", merged(waits("app", "HEALTHY"), json!({"essential": false})));
        scene.register(json!({"networkMode": "awsvpc", "containerDefinitions": [app, nginx]}));
        scene.app_runs(Program::forever().never_healthy());
        scene.stage("RunTask", merged(in_a_subnet(), json!({"launchType": launch_type})));
        wait(100).await;

        let task = scene.only_task();
        assert_eq!(task.stop_code, stop_code);
        assert_eq!(task.container("nginx").exit_code, stop_code.is_none().then_some(143));
    }
}

#[tokio::test(start_paused = true)]
async fn containers_stop_in_the_reverse_of_their_order() {
    let scene = Scene::new();
    let app = container("app", waits("first", "START"));
    let containers = [first(json!({})), app, container("other", json!({}))];
    scene.register(json!({"containerDefinitions": containers}));
    scene.sim.on_launch(|_| Some(Program::forever().ignores_stop()));
    let arn = scene.run().await;
    wait(5).await;
    scene.stop(&arn).await;
    wait(100).await;

    let task = scene.only_task();
    let after = |seconds| task.stopping_at.map(|at| at + secs(seconds));
    let ends = ["other", "app", "first"].map(|name| task.container(name).ended_at);
    assert_eq!(ends, [after(31), after(31), after(61)]);
}

#[tokio::test(start_paused = true)]
async fn a_staged_service_has_been_through_its_waits() {
    let scene = Scene::new();
    let app = container("app", waits("proxy", "HEALTHY"));
    let check = json!({"healthCheck": {"command": ["CMD", "ok"]}});
    let proxy = container("proxy", merged(check, waits("first", "SUCCESS")));
    scene.register(json!({"containerDefinitions": [app, proxy, first(json!({}))]}));
    scene.create_service(json!({"taskDefinition": "web:2"}));
    assert_eq!(scene.service().await.running_count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_definition_whose_containers_do_not_fit_together_is_refused() {
    let firelens = json!({"logConfiguration": {"logDriver": "awsfirelens"}});
    let none = || json!({});
    for (app, other, task, complaint) in [
        (json!({"links": ["nobody:alias"]}), none(), none(), "does not exist"),
        (json!({"volumesFrom": [{"sourceContainer": "nobody"}]}), none(), none(), "does not exist"),
        (waits("other", "SUCCESS"), none(), none(), "cannot be an essential"),
        (waits("other", "COMPLETE"), none(), none(), "cannot be an essential"),
        (waits("other", "HEALTHY"), none(), none(), "must have health check"),
        (waits("app", "START"), none(), none(), "cycle"),
        (waits("other", "START"), json!({"links": ["app"]}), none(), "cycle"),
        (json!({"links": ["other"]}), none(), json!({"networkMode": "awsvpc"}), "Links are not"),
        (firelens, none(), none(), "firelens configuration"),
        (none(), none(), json!({"proxyConfiguration": {"containerName": "envoy"}}), "proxy"),
        (json!({"memory": 513}), none(), json!({"memory": "512"}), "greater than for the task"),
        (json!({"memoryReservation": 65}), none(), none(), "'memoryReservation'"),
        (json!({"cpu": 200}), json!({"cpu": 57}), json!({"cpu": "256"}), "sum of all container"),
    ] {
        let containers = [container("app", app), container("other", other)];
        let definition = merged(json!({"family": "web", "containerDefinitions": containers}), task);
        let error = Scene::new().sim.ecs("RegisterTaskDefinition", definition).unwrap_err();
        assert_eq!(error.code, "ClientException");
        assert!(error.message.contains(complaint), "{error} does not say {complaint}");
    }
}
