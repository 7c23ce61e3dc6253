//! A deployment explains itself: its counts, its stage, and why its tasks fail.

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{Fault, Options, Program};
use serde_json::{Value, json};

use crate::world::{
    Events, SECRET, World, assert_says, merged, secs, text, until, verdict, wait_secs,
};

const CRASHED: &str = "a new task stopped: its container app exited with 3";

impl World {
    /// The tasks of `web:4`, which has a secret variable, run `program` in a service.
    fn with_bad_revision(program: Program, has_breaker: bool) -> Self {
        let world = Self::new();
        let variables = json!([{"name": "KEY", "value": SECRET}]);
        let check = json!({"command": ["CMD", "up"], "interval": 5});
        world.register_web(json!({"environment": variables, "healthCheck": check}), &[]);
        world.sim.on_launch(move |it| {
            (it.revision == 4 && it.command.is_empty()).then(|| program.clone())
        });
        let breaker =
            json!({"deploymentCircuitBreaker": {"enable": has_breaker, "rollback": true}});
        world.ecs("UpdateService", json!({"service": "web", "deploymentConfiguration": breaker}));
        world
    }

    async fn service_with(&self, id: &str, field: &str) -> Value {
        let look = async || Some(self.status(id).await["Services"][0].take());
        until(field, async || look().await.filter(|service| service.get(field).is_some())).await
    }
}

fn crash() -> Program {
    Program::exits(3, secs(4)).prints([format!("cannot connect with {SECRET}")])
}

fn bad(changes: Value) -> Value {
    merged(json!({"TaskDefinition": "web:4", "Steps": []}), changes)
}

#[tokio::test(start_paused = true)]
async fn a_deployment_has_its_counts_and_stage_and_ends_with_no_problem() {
    let world = World::new();
    let id = world.start(json!({})).await;
    let during = world.service_with(&id, "Stage").await;
    assert_eq!(
        [&during["Stage"], &during["Desired"], &during["Running"]],
        [&json!("SCALE_UP"), &json!(2), &json!(0)]
    );

    let mut after = world.ended(&id).await["Services"][0].take();
    assert!(text(&after["Previous"].take()).ends_with("/web:1"));
    let expected = json!({
        "Name": "web", "State": "DEPLOYED", "TaskDefinition": after["TaskDefinition"], "Previous": null,
        "Images": {"app": "repo/web:2"}, "Desired": 2, "Running": 2, "FailedTasks": 0,
        "Digests": {"app": world.sim.image_digest("repo/web:2")},
    });
    assert_eq!(after, expected);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_crash_shows_while_ecs_still_tries_and_its_log_ends_up_in_the_error() {
    for events in [Events::Once, Events::DoubledAndShuffled, Events::Dropped] {
        let world = World::with_bad_revision(crash(), true);
        world.runner.deliver(events);
        let id = world.start(bad(json!({}))).await;
        assert_eq!(world.service_with(&id, "Problem").await["State"], "DEPLOYING");

        let status = world.ended(&id).await;
        assert_eq!(
            (verdict(&status), text(&status["Services"][0]["Problem"])),
            ("DeploymentFailed", CRASHED)
        );
        assert_eq!(status["Error"]["LogTail"], json!(["cannot connect with ${KEY}"]));
        assert_says(&status["Error"]["Message"], &["was rolled back to web:1", CRASHED]);
        let crashed = world.sim.tasks().into_iter().filter(|it| it.exited_at().is_some());
        assert_eq!(status["Services"][0]["FailedTasks"], crashed.count(), "{events:?}");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn max_failed_tasks_ends_a_deployment_that_no_circuit_breaker_would() {
    let unpulled = Program::fails_to_start(format!("CannotPullContainerError: {SECRET}"));
    for (program, problem, events) in [
        (crash(), CRASHED, Events::Once),
        (crash(), CRASHED, Events::DoubledAndShuffled),
        (crash(), CRASHED, Events::Dropped),
        (unpulled, "did not start: CannotPullContainerError: ${KEY}", Events::Once),
        (Program::forever().never_healthy(), "Task failed container health checks", Events::Once),
    ] {
        let world = World::with_bad_revision(program, false);
        world.runner.deliver(events);
        let status = world.release(bad(json!({"MaxFailedTasks": 5, "Timeout": "20m"}))).await;

        assert_eq!(verdict(&status), "DeploymentFailed");
        assert_says(&status["Summary"], &["reached MaxFailedTasks (5)", problem]);
        let failed = world.sim.tasks().into_iter().filter(|it| it.stop_code.is_some()).count();
        assert!((5..=8).contains(&failed), "{failed} with {events:?}");

        // The revision that never worked is not what a way back would lead to.
        let fixed = world.release(json!({})).await;
        assert_eq!(verdict(&fixed), "SUCCEEDED");
        assert!(text(&fixed["Services"][0]["Previous"]).ends_with("/web:1"));
        assert_eq!(fixed["Services"][0]["FailedTasks"], 0);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_after_a_fix_is_not_failed_by_the_tasks_that_crashed_before_it() {
    let world = World::with_bad_revision(crash(), false);
    let release = bad(json!({"MaxFailedTasks": 1}));
    assert_eq!(verdict(&world.release(release.clone()).await), "DeploymentFailed");
    assert_eq!(verdict(&world.release(release.clone()).await), "DeploymentFailed");

    world.sim.on_launch(|_| Some(Program::forever()));
    assert_eq!(verdict(&world.release(release).await), "SUCCEEDED");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn fewer_failures_than_the_limit_and_those_of_old_tasks_fail_nothing() {
    let world = World::new();
    let old = world.started_by("ecs-svc/");
    let id = world.start(json!({"Steps": [], "MaxFailedTasks": 2})).await;
    let new = until("a new task", async || world.started_by("ecs-svc/").get(2).cloned()).await;
    for task in old.iter().chain([&new]) {
        world.sim.exit_task(&task.arn, 1);
    }
    let status = world.ended(&id).await;
    assert_eq!((verdict(&status), &status["Services"][0]["FailedTasks"]), ("SUCCEEDED", &json!(1)));
    assert_eq!(status["Summary"], "web is on web:2");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_task_with_no_room_is_a_problem_until_it_has_found_some() {
    let world = World::new();
    let on_hosts = json!({"launchType": "EC2", "networkConfiguration": null, "desiredCount": 1});
    world.ecs("CreateService", merged(sample_account::service("app", "agent:1"), on_hosts));
    let mut large = sample_account::agent("repo/agent:2");
    large["containerDefinitions"][0]["memory"] = 100_000.into();
    world.ecs("RegisterTaskDefinition", large);
    let id =
        world.start(json!({"TaskDefinition": "agent:2", "Services": ["app"], "Steps": []})).await;

    let problem = world.service_with(&id, "Problem").await["Problem"].take();
    assert!(text(&problem).starts_with("ECS was unable to place a task"), "{problem}");
    assert!(text(&problem).ends_with("has insufficient memory available"), "{problem}");

    world.sim.add_host(CLUSTER, gatepost_sim::Host { memory: 200_000, ..Default::default() });
    let status = world.ended(&id).await;
    assert_eq!((verdict(&status), status["Services"][0].get("Problem")), ("SUCCEEDED", None));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_deployment_with_no_room_goes_back_to_the_tasks_that_kept_their_places() {
    // If ECS goes back by another deployment, that has no room either, and the status must say so.
    for (rollback_reuses_deployment, state) in [(true, "ROLLED_BACK"), (false, "FAILED")] {
        let world = World::with(Options { rollback_reuses_deployment, ..Options::default() }, 1);
        let mut on_port = sample_account::agent("repo/agent:2");
        on_port["containerDefinitions"][0]["portMappings"] =
            json!([{"containerPort": 80, "hostPort": 80}]);
        world.ecs("RegisterTaskDefinition", on_port);
        let on_hosts =
            json!({"launchType": "EC2", "networkConfiguration": null, "desiredCount": 1});
        world.ecs("CreateService", merged(sample_account::service("app", "agent:2"), on_hosts));
        wait_secs(300).await;
        let keys = json!({"Services": ["app"], "Steps": [], "OnFailure": "Rollback"});
        let image = json!({"TaskDefinition": "agent:2", "Image": "repo/agent:3"});

        let status = world.release(merged(keys, image)).await;

        assert_eq!(verdict(&status), "DeploymentFailed");
        assert_eq!(status["Services"][0]["State"], state, "{status}");
        let tasks = world.started_by("ecs-svc/");
        assert!(tasks.iter().all(|task| task.last_status == "RUNNING"), "a task was stopped");
        assert_eq!(world.sim.service_definition(CLUSTER, "app"), "agent:2");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_deployment_whose_details_cannot_be_read_is_followed_all_the_same() {
    let world = World::with_bad_revision(crash(), false);
    for operation in ["DescribeServiceDeployments", "ListTasks"] {
        world.sim.inject(Fault::access_denied(operation).times(usize::MAX));
    }
    world.runner.deliver(Events::Dropped);
    let status = world.release(bad(json!({"MaxFailedTasks": 20}))).await;
    assert_eq!(verdict(&status), "DeploymentFailed");
    assert_says(&status["Summary"], &["reached MaxFailedTasks (20)"]);
}

#[tokio::test(start_paused = true)]
async fn a_steps_reason_from_ecs_hides_the_values_of_its_definition() {
    let world = World::with_bad_revision(Program::forever(), true);
    world.script_steps(Program::fails_to_start(format!("CannotStartContainerError: {SECRET}")));
    let status = world.release(json!({"TaskDefinition": "web:4"})).await;
    assert_says(&status["Steps"][0]["Reason"], &["CannotStartContainerError: ${KEY}"]);

    let id = world.start(json!({"TaskDefinition": "web:4"})).await;
    until("the launch", async || world.steps().get(1).cloned()).await;
    world.sim.inject(Fault::throttle("DescribeTaskDefinition"));
    let reason = world.ended(&id).await["Steps"][0]["Reason"].take();
    assert!(text(&reason).ends_with("CannotStartContainerError"), "{reason}");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_express_mode_service_is_deployed_or_else_fails_with_the_reason_that_ecs_gives() {
    let world = World::new();
    world.sim.make_express(CLUSTER, "web");
    let image = |image| json!({"TaskDefinition": null, "Image": image});
    assert_eq!(verdict(&world.release(image("repo/web:5")).await), "SUCCEEDED");
    assert_eq!(world.web_runs(), "web:4");

    let said = "web has ResourceManagementType=ECS";
    world.sim.inject(Fault::error("UpdateService", "InvalidParameterException", said));
    let status = world.release(image("repo/web:6")).await;
    assert_eq!(verdict(&status), "DeploymentFailed");
    assert_says(&status["Summary"], &["stays on web:4", "Express Mode", said]);
    world.finish().await;
}
