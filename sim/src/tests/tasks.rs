use aws_sdk_ecs::types::{DesiredStatus, HealthStatus, TaskStopCode};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_fargate_task_goes_through_every_status_and_each_event_counts_up() {
    let scene = Scene::new();
    scene.register(
        json!({"networkMode": "awsvpc", "containerDefinitions": [{"name": "app", "image": "web"}]}),
    );
    scene.app_runs(Program::exits(3, secs(5)));
    let network = json!({"awsvpcConfiguration": {"subnets": ["subnet-1"]}});
    scene.stage(
        "RunTask",
        json!({"taskDefinition": "web", "launchType": "FARGATE", "networkConfiguration": network}),
    );
    wait(60).await;

    let events = scene.events("Task");
    let statuses: Vec<_> = events.iter().map(|event| event["lastStatus"].clone()).collect();
    assert_eq!(
        statuses,
        ["PROVISIONING", "PENDING", "RUNNING", "RUNNING", "STOPPING", "DEPROVISIONING", "STOPPED"]
    );
    assert!(events.iter().zip(1..).all(|(event, version)| event["version"] == version));
    assert_eq!(events[6]["containers"][0]["exitCode"], 3);
    assert_eq!(events[6]["createdAt"], "2026-01-01T00:00:00.000Z");
    assert_eq!(events[6].get("healthStatus"), None);
}

#[tokio::test(start_paused = true)]
async fn an_essential_container_ending_stops_the_others_and_a_stubborn_one_is_killed() {
    let scene = Scene::new();
    scene.register(json!({"containerDefinitions": [
        {"name": "proxy", "image": "proxy"},
        {"name": "app", "image": "web", "stopTimeout": 60},
    ]}));
    scene.sim.on_launch(|_| Some(Program::exits(0, secs(1))));
    scene.app_runs(Program::forever().ignores_stop());
    let arn = scene.run().await;

    wait(60).await;
    assert_eq!(scene.task(&arn).await.last_status(), Some("STOPPING"));
    wait(10).await;
    let record = &scene.sim.tasks()[0];
    assert_eq!(record.stop_code, Some("EssentialContainerExited"));
    assert_eq!(record.exit_codes, [("app".to_owned(), 137), ("proxy".to_owned(), 0)].into());
}

#[tokio::test(start_paused = true)]
async fn a_task_that_fails_to_start_has_no_exit_code_and_may_have_no_stop_code() {
    let scene = Scene::new();
    scene.app_runs(Program::fails_to_start("CannotPullContainerError"));
    let plain = scene.run().await;
    scene.app_runs(Program::fails_to_start("CannotPullContainerError").without_stop_code());
    let terse = scene.run().await;
    wait(10).await;

    let task = scene.task(&plain).await;
    assert_eq!(task.stop_code(), Some(&TaskStopCode::TaskFailedToStart));
    assert_eq!((task.started_at(), task.containers()[0].exit_code()), (None, None));
    let task = scene.task(&terse).await;
    assert_eq!((task.last_status(), task.stop_code()), (Some("STOPPED"), None));
}

#[tokio::test(start_paused = true)]
async fn a_task_told_to_stop_leaves_the_default_list_while_it_still_runs() {
    let scene = Scene::new();
    scene.app_runs(Program::forever().on_stop(0, secs(20)));
    let arn = scene.run().await;
    wait(10).await;
    scene.stop(&arn).await;

    assert!(scene.ecs.list_tasks().cluster("prod").send().await.unwrap().task_arns().is_empty());
    assert_eq!(scene.task(&arn).await.last_status(), Some("RUNNING"));
    wait(30).await;
    let task = scene.task(&arn).await;
    assert_eq!(
        (task.stop_code(), task.containers()[0].exit_code()),
        (Some(&TaskStopCode::UserInitiated), Some(0))
    );
}

#[tokio::test(start_paused = true)]
async fn stopped_tasks_are_listed_and_found_by_starter_as_switched() {
    for on in [false, true] {
        let scene = Scene::with(Options {
            lists_stopped_tasks: on,
            started_by_with_desired_status: on,
            ..Options::default()
        });
        scene.sim.exit_task(&scene.run().await, 0);
        wait(5).await;

        let stopped = scene.ecs.list_tasks().cluster("prod").desired_status(DesiredStatus::Stopped);
        assert_eq!(stopped.clone().send().await.unwrap().task_arns().len(), usize::from(on));
        assert_eq!(stopped.clone().started_by("me").send().await.is_ok(), on);
        assert_eq!(
            error_code(stopped.started_by("me").family("web").send().await),
            "InvalidParameterException"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn reads_lag_and_a_stopped_task_is_forgotten_after_an_hour() {
    let scene = Scene::with(Options { read_lag: secs(10), ..Options::default() });
    scene.app_runs(Program::exits(0, secs(2)));
    let arn = scene.run().await;
    assert_eq!(scene.find(&arn).await, None);

    wait(11).await;
    assert_eq!(scene.sim.tasks()[0].last_status, "STOPPED");
    assert_eq!(scene.task(&arn).await.last_status(), Some("PENDING"));
    wait(3590).await;
    assert_eq!(scene.task(&arn).await.last_status(), Some("STOPPED"));
    wait(10).await;
    assert_eq!(scene.find(&arn).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_restart_policy_reruns_even_a_container_that_succeeded() {
    let scene = Scene::new();
    scene.define(json!({"restartPolicy": {"enabled": true, "restartAttemptPeriod": 60}}));
    scene.app_runs(Program::exits(0, secs(90)));
    let slow = scene.run().await;
    scene.app_runs(Program::exits(0, secs(30)));
    let quick = scene.run().await;
    wait(600).await;

    assert_eq!(scene.task(&slow).await.last_status(), Some("RUNNING"));
    assert_eq!(scene.task(&quick).await.last_status(), Some("STOPPED"));
}

#[tokio::test(start_paused = true)]
async fn an_unhealthy_standalone_task_runs_on_and_emits_no_event() {
    let scene = Scene::new();
    scene.define(json!({"healthCheck": {"command": ["CMD", "true"]}}));
    let arn = scene.run().await;
    wait(5).await;
    assert_eq!(scene.task(&arn).await.health_status(), Some(&HealthStatus::UnknownValue));
    scene.sim.take_events();
    wait(10).await;
    assert_eq!(scene.task(&arn).await.health_status(), Some(&HealthStatus::Healthy));

    scene.sim.set_health(&arn, false);
    wait(600).await;
    let task = scene.task(&arn).await;
    assert_eq!(
        (task.health_status(), task.last_status()),
        (Some(&HealthStatus::Unhealthy), Some("RUNNING"))
    );
    assert!(scene.sim.take_events().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_task_that_never_stops_ends_only_when_the_test_says() {
    let scene = Scene::new();
    scene.app_runs(Program::forever().never_stops());
    let arn = scene.run().await;
    wait(5).await;
    scene.stop(&arn).await;
    wait(7200).await;
    assert_eq!(scene.task(&arn).await.last_status(), Some("STOPPING"));

    scene.sim.exit_task(&arn, 1);
    assert_eq!(scene.task(&arn).await.last_status(), Some("STOPPED"));
}

#[tokio::test(start_paused = true)]
async fn a_vanished_task_is_missing_and_no_event_tells() {
    let scene = Scene::new();
    let arn = scene.run().await;
    wait(5).await;
    scene.sim.take_events();

    scene.sim.vanish_task(&arn);
    assert_eq!(scene.find(&arn).await, None);
    assert!(scene.sim.take_events().is_empty());
}
