//! ECS's deployment hook, as the simulator calls it.

use gatepost::app::Function;
use gatepost_sim::{Fault, Options};
use serde_json::{Value, json};

use crate::world::{
    Moment, Trip, World, assert_says, migrate, secs, text, until, verdict, wait_secs,
};

impl World {
    pub fn put_hook(&self, details: &Value) {
        let hook = json!({
            "hookTargetArn": "arn:aws:lambda:eu-west-1:111122223333:function:gatepost-hook",
            "roleArn": "arn:aws:iam::111122223333:role/hook",
            "lifecycleStages": ["PRE_SCALE_UP"],
            "hookDetails": details,
        });
        self.ecs(
            "UpdateService",
            json!({"service": "web", "deploymentConfiguration": {"lifecycleHooks": [hook]}}),
        );
    }

    /// Updates `web` as another deploy tool would, and returns the deployment's ARN.
    pub fn deploy(&self, definition: &str) -> String {
        self.ecs(
            "UpdateService",
            json!({"service": "web", "taskDefinition": definition, "forceNewDeployment": true}),
        );
        let listed = self.ecs("ListServiceDeployments", json!({"service": "web"}));
        text(&listed["serviceDeployments"][0]["serviceDeploymentArn"]).to_owned()
    }

    pub async fn deployment_end(&self, arn: &str) -> String {
        until("the deployment's end", async || {
            let found = self
                .sim
                .ecs("DescribeServiceDeployments", json!({"serviceDeploymentArns": [arn]}))
                .unwrap();
            let status = text(&found["serviceDeployments"][0]["status"]).to_owned();
            (status.ends_with("SUCCESSFUL") || status == "STOPPED" || status.ends_with("FAILED"))
                .then_some(status)
        })
        .await
    }

    fn first_service_task_on(&self, definition: &str) -> Option<jiff::Timestamp> {
        self.started_by("ecs-svc/")
            .iter()
            .find(|task| task.definition == definition)
            .map(|task| task.created_at)
    }
}

/// Both sides of everything that AWS leaves open about hooks.
fn worlds() -> impl Iterator<Item = World> {
    [false, true].into_iter().map(|on| {
        let options = Options {
            stable_hook_execution_id: on,
            hooks_fire_on_rollback: on,
            parses_string_hook_details: on,
            rollback_reuses_deployment: on,
            read_lag: crate::world::secs(if on { 15 } else { 0 }),
            ..Options::default()
        };
        World::with(options, 0)
    })
}

#[tokio::test(start_paused = true)]
async fn an_outside_deployment_waits_for_the_migration_and_goes_on() {
    for world in worlds() {
        world.put_hook(&json!({"command": migrate(0, 120)}).to_string().into());
        let deployment = world.deploy("web:2");
        assert_eq!(world.deployment_end(&deployment).await, "SUCCESSFUL");

        let [step] = &world.steps()[..] else { panic!() };
        assert!(
            step.container("app").image == "repo/web:2"
                && Some(step.exited_at().unwrap()) <= world.first_service_task_on("web:2")
        );
        assert_eq!(
            (verdict(&world.status(&deployment).await), world.count("UpdateService")),
            ("SUCCEEDED", 0)
        );
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_migration_rolls_an_outside_deployment_back() {
    for world in worlds() {
        world.put_hook(&json!({"Command": migrate(1, 30)}));
        let deployment = world.deploy("web:2");
        assert_eq!(world.deployment_end(&deployment).await, "ROLLBACK_SUCCESSFUL");

        assert_eq!((world.steps().len(), world.first_service_task_on("web:2")), (1, None));
        assert_eq!(verdict(&world.status(&deployment).await), "StepFailed");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_of_a_hooked_service_runs_one_task_and_does_not_deadlock() {
    for world in worlds() {
        world.put_hook(&json!({"Command": migrate(0, 30)}));
        // The hook fires while the controller has yet to see UpdateService's answer.
        world.runner.tripwire.arm(Trip::freeze(Moment::After, "UpdateService", 5));
        assert_eq!(
            (verdict(&world.release(json!({})).await), world.steps().len()),
            ("SUCCEEDED", 1)
        );

        let later = world.deploy("web:2");
        assert_eq!(
            (world.deployment_end(&later).await.as_str(), world.steps().len()),
            ("SUCCESSFUL", 2)
        );
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_outside_deployment_of_the_revision_that_a_release_is_migrating_does_not_deadlock() {
    let world = World::new();
    world.put_hook(&json!({"Command": migrate(0, 30)}));
    let id = world.start(json!({})).await;
    world.running_step().await;
    world.deploy("web:2");

    assert_eq!(verdict(&world.ended(&id).await), "SUCCEEDED");
    assert!(Some(world.steps()[0].exited_at().unwrap()) <= world.first_service_task_on("web:2"));
    wait_secs(200).await;
    assert_eq!(world.steps().len(), 1);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_that_only_follows_a_deployment_does_not_open_its_hook() {
    let world = World::new();
    world.put_hook(&json!({"Command": migrate(0, 200)}));
    world.deploy("web:2");
    world.running_step().await;
    assert_eq!(verdict(&world.release(json!({"Steps": [], "Lock": "other"})).await), "SUCCEEDED");
    assert!(
        world.steps()[0]
            .exited_at()
            .is_some_and(|at| Some(at) <= world.first_service_task_on("web:2"))
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_replaced_deployment_starts_no_further_step() {
    let world = World::new();
    world
        .put_hook(&json!({"Command": migrate(0, 60), "Steps": [{"Name": "one"}, {"Name": "two"}]}));
    let replaced = world.deploy("web:2");
    world.running_step().await;
    let latest = world.deploy("web:3");

    assert_eq!(world.deployment_end(&latest).await, "SUCCESSFUL");
    assert_eq!(world.step_images(), ["repo/web:2", "repo/web:3", "repo/web:3"]);
    assert_eq!(verdict(&world.status(&replaced).await), "Cancelled");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_passing_fault_does_not_roll_a_deployment_back() {
    for fault in [Fault::throttle("*"), Fault::hang_before("*"), Fault::server_error("*")] {
        let world = World::new();
        world.put_hook(&json!({"Command": migrate(0, 30)}));
        world.sim.inject(fault);
        let deployment = world.deploy("web:2");
        wait_secs(200).await;
        world.sim.clear_faults();
        assert_eq!(
            (world.deployment_end(&deployment).await.as_str(), world.steps().len()),
            ("SUCCESSFUL", 1)
        );
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn keys_that_a_hook_cannot_have_fail_the_deployment_and_the_reason_can_be_read() {
    let world = World::new();
    world
        .put_hook(&json!({"Command": ["true"], "version": "v1", "Services": ["web"], "Comand": 1}));
    let deployment = world.deploy("web:2");
    assert_eq!(world.deployment_end(&deployment).await, "ROLLBACK_SUCCESSFUL");

    let error = world.try_api(json!({"Action": "GetRelease", "Id": deployment})).await.unwrap_err();
    assert_says(
        &error,
        &[
            "Version: cannot be used in a hook: it would apply to every later deployment",
            "Services: cannot be used",
            "did you mean Command?",
        ],
    );
    assert_eq!(world.count("RunTask"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_malformed_call_is_answered_and_not_with_success() {
    let world = World::new();
    assert_eq!(
        world.invoke(Function::Hook, &json!({"lifecycleStage": 1})).await.unwrap(),
        json!({"hookStatus": "FAILED"})
    );
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_a_release_let_through_runs_no_step_once_that_release_is_cancelled() {
    let world = World::new();
    world.put_hook(&json!({"Command": migrate(0, 30)}));
    let id = world.start(json!({})).await;
    world.running_step().await;
    let deployment = world.deploy("web:2");
    until("the hook's opening", async || world.first_service_task_on("web:2")).await;
    world.cancel(&id).await;

    assert_eq!(world.deployment_end(&deployment).await, "SUCCESSFUL");
    assert_eq!(world.steps().len(), 1);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_second_release_of_the_revision_on_another_lock_does_not_deadlock_the_hook() {
    let world = World::new();
    world.put_hook(&json!({"Command": migrate(0, 30)}));
    world.sim.inject(Fault::throttle("DescribeServiceDeployments"));
    let id = world.start(json!({"Timeout": "10m"})).await;
    world.web_moves_to("web:2").await;
    world.start(json!({"Steps": [], "Lock": "other"})).await;
    wait_secs(5).await;
    world.sim.clear_faults();

    assert_eq!((verdict(&world.ended(&id).await), world.steps().len()), ("SUCCEEDED", 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_hook_whose_steps_wait_for_a_release_that_follows_its_deployment_fails_it_at_once() {
    // Whichever lock it names, the release takes the hook's too.
    for follower in ["db", "other"] {
        let world = World::new();
        world.put_hook(&json!({"Command": migrate(0, 30), "Lock": "db"}));
        world.start(json!({"Services": [], "LaunchLike": "web", "Lock": "db"})).await;
        let follower = world.start(json!({"Steps": [], "Lock": follower})).await;
        let next = world.start(json!({"TaskDefinition": "web:3", "Lock": "db"})).await;
        let (deployment, began) = (world.deploy("web:2"), world.sim.now());

        assert_eq!(world.deployment_end(&deployment).await, "ROLLBACK_SUCCESSFUL");
        assert!(world.sim.now() < began + secs(600));
        assert_eq!(world.first_service_task_on("web:2"), None);
        assert_eq!(verdict(&world.ended(&follower).await), "DeploymentFailed");
        assert_eq!(verdict(&world.ended(&next).await), "SUCCEEDED");
    }
}

#[tokio::test(start_paused = true)]
async fn an_expired_token_does_not_roll_a_deployment_back() {
    let world = World::new();
    let expired = Fault::error("DescribeTaskDefinition", "ExpiredTokenException", "expired");
    world.sim.inject(expired);
    assert_eq!(world.refusal(json!({})).await.code, gatepost::model::Code::Unavailable);
    world.put_hook(&json!({"Command": migrate(0, 30)}));
    let deployment = world.deploy("web:2");
    // Longer than one call of the hook would sit it out.
    wait_secs(100).await;
    world.sim.clear_faults();
    assert_eq!(world.deployment_end(&deployment).await, "SUCCESSFUL");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_goes_back_to_code_from_before_the_hook_skips_the_step() {
    let world = World::new();
    world.put_hook(&json!({"Command": migrate(0, 30)}));
    for (definition, steps) in [("web:3", 1), ("web:2", 2), ("web:1", 2)] {
        assert_eq!(world.deployment_end(&world.deploy(definition)).await, "SUCCESSFUL");
        assert_eq!(world.steps().len(), steps, "{definition}");
    }
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_hook_refuses_the_keys_that_change_or_follow_a_deployment_and_takes_capture_logs() {
    let world = World::new();
    let keys = [
        "Images",
        "Definitions",
        "Publish",
        "MaxFailedTasks",
        "Checks",
        "OnFailure",
        "IgnoreFreeze",
    ];
    world.put_hook(&keys.into_iter().map(|key| (key, json!(["1"]))).collect());
    let refused = world.deploy("web:2");
    world.deployment_end(&refused).await;
    let error = world.try_api(json!({"Action": "GetRelease", "Id": refused})).await.unwrap_err();
    assert_says(
        &error,
        &["Images: comes", "Definitions: comes", "Publish: cannot", "MaxFailedTasks: cannot"],
    );
    assert_says(
        &error,
        &[
            "Checks: cannot",
            "OnFailure: cannot",
            "IgnoreFreeze: cannot be used in a hook: it would apply",
        ],
    );

    world.put_hook(&json!({"Command": migrate(1, 5), "CaptureLogs": true}));
    let gated = world.deploy("web:3");
    world.deployment_end(&gated).await;
    assert_says(&world.status(&gated).await["Error"]["Message"], &["/gatepost/gatepost/steps"]);
}
