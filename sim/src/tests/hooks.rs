use aws_sdk_ecs::types::ServiceDeploymentStatus::{
    self, InProgress, RollbackFailed, RollbackSuccessful, Stopped, Successful,
};

use super::*;
use crate::{Fault, HookCall};

const FUNCTION: &str = "arn:aws:lambda:eu-west-1:111122223333:function:gate";

/// A steady service with one hook, and `web:2` to deploy.
fn hooked(options: Options, changes: Value) -> Scene {
    let scene = Scene::with(options);
    scene.define(json!({}));
    let hook = json!({
        "hookTargetArn": FUNCTION,
        "lifecycleStages": ["PRE_SCALE_UP"],
        "hookDetails": {"a": 1},
    });
    scene.create_service(
        json!({"deploymentConfiguration": {"lifecycleHooks": [merged(hook, changes)]}}),
    );
    scene
}

impl Scene {
    fn hook_call(&self) -> HookCall {
        let [call] = self.sim.take_hook_calls().try_into().unwrap();
        call
    }

    fn answer(&self, status: &str) -> HookCall {
        let call = self.hook_call();
        self.sim.answer_hook(call.id, Ok(json!({"hookStatus": status})));
        call
    }

    /// Of every service deployment, newest first.
    async fn statuses(&self) -> Vec<ServiceDeploymentStatus> {
        let list = self.ecs.list_service_deployments().cluster("prod").service("web");
        let (mut statuses, mut token) = (Vec::new(), None);
        loop {
            let page = list.clone().max_results(2).set_next_token(token).send().await.unwrap();
            statuses
                .extend(page.service_deployments().iter().filter_map(|brief| brief.status.clone()));
            token = page.next_token;
            if token.is_none() {
                return statuses;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_task_starts_until_the_hook_succeeds_and_polls_carry_its_details() {
    let scene = hooked(Options::default(), json!({}));
    scene.deploy("web:2").await;
    let poll = json!({"hookStatus": "IN_PROGRESS", "callBackDelay": 100, "hookDetails": {"b": 2}});
    scene.sim.answer_hook(scene.hook_call().id, Ok(poll));
    wait(99).await;
    assert_eq!((scene.sim.take_hook_calls().len(), scene.sim.tasks().len()), (0, 2));

    wait(1).await;
    assert_eq!(scene.answer("SUCCEEDED").payload["hookDetails"], json!({"a": 1, "b": 2}));
    wait(60).await;
    assert_eq!(scene.statuses().await, [Successful, Successful]);
    assert_eq!(scene.sim.tasks().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn the_hook_is_called_before_the_update_is_answered_and_can_look_up_its_target() {
    let scene = hooked(Options::default(), json!({}));
    scene.sim.inject(Fault::hang_after("UpdateService"));
    assert!(tokio::time::timeout(secs(1), scene.deploy("web:2")).await.is_err());

    let HookCall { target_arn, payload, .. } = scene.hook_call();
    assert_eq!(target_arn, FUNCTION);
    let target = payload["executionDetails"]["targetServiceRevisionArn"].as_str().unwrap();
    let revisions =
        scene.ecs.describe_service_revisions().service_revision_arns(target).send().await.unwrap();
    assert!(revisions.service_revisions()[0].task_definition().unwrap().ends_with("/web:2"));
    let arn = payload["resourceArn"].as_str().unwrap();
    let described =
        scene.ecs.describe_service_deployments().service_deployment_arns(arn).send().await.unwrap();
    let deployment = &described.service_deployments()[0];
    assert_eq!(deployment.lifecycle_stage().unwrap().as_str(), "PRE_SCALE_UP");
    assert_eq!(deployment.target_service_revision().unwrap().arn(), Some(target));
    assert_eq!(scene.service().await.current_service_deployment(), Some(arn));
}

#[tokio::test(start_paused = true)]
async fn anything_but_success_or_patience_rolls_back() {
    for answer in [
        Ok(json!({"hookStatus": "FAILED"})),
        Ok(json!({"hookStatus": "OK"})),
        Err("Unhandled".to_owned()),
    ] {
        let scene = hooked(Options::default(), json!({}));
        scene.deploy("web:2").await;
        scene.sim.answer_hook(scene.hook_call().id, answer);
        wait(60).await;
        assert_eq!(scene.statuses().await, [RollbackSuccessful, Successful]);
        assert_eq!(
            (scene.sim.service_definition("prod", "web").as_str(), scene.sim.tasks().len()),
            ("web:1", 2)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_times_out_takes_its_configured_action() {
    for (action, status) in [("ROLLBACK", RollbackSuccessful), ("CONTINUE", Successful)] {
        let scene = hooked(
            Options::default(),
            json!({"timeoutConfiguration": {"timeoutInMinutes": 5, "action": action}}),
        );
        scene.deploy("web:2").await;
        wait(400).await;
        assert_eq!(scene.statuses().await[0], status);
    }
}

#[tokio::test(start_paused = true)]
async fn a_replaced_deployment_is_not_heard_and_a_stopped_one_is_not_polled() {
    let scene = hooked(Options::default(), json!({}));
    scene.define(json!({}));
    scene.deploy("web:2").await;
    let late = scene.hook_call();
    scene.deploy("web:3").await;
    scene.sim.answer_hook(late.id, Ok(json!({"hookStatus": "FAILED"})));
    assert_eq!(scene.statuses().await, [InProgress, Stopped, Successful]);

    let payload = scene.answer("IN_PROGRESS").payload;
    let stop = scene
        .ecs
        .stop_service_deployment()
        .service_deployment_arn(payload["resourceArn"].as_str().unwrap());
    stop.clone().send().await.unwrap();
    wait(60).await;
    assert!(scene.sim.take_hook_calls().is_empty());
    assert_eq!(scene.sim.service_definition("prod", "web"), "web:1");
    assert_eq!(error_code(stop.send().await), "ConflictException");
}

#[tokio::test(start_paused = true)]
async fn a_new_service_meets_its_hook_and_has_nothing_to_roll_back_to() {
    let scene = hooked(Options::default(), json!({}));
    let create =
        scene.ecs.create_service().cluster("prod").service_name("api").task_definition("web");
    let configuration = scene.service().await.deployment_configuration;
    create.desired_count(1).set_deployment_configuration(configuration).send().await.unwrap();
    scene.answer("FAILED");
    wait(60).await;

    let listed =
        scene.ecs.list_service_deployments().cluster("prod").service("api").send().await.unwrap();
    assert_eq!(listed.service_deployments()[0].status(), Some(&RollbackFailed));
    assert_eq!(scene.sim.tasks().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn what_aws_leaves_unsaid_about_hooks_is_as_switched() {
    for on in [false, true] {
        let options = Options {
            stable_hook_execution_id: on,
            hooks_fire_on_rollback: on,
            parses_string_hook_details: on,
            ..Options::default()
        };
        let scene = hooked(options, json!({"hookDetails": r#"{"a": 1}"#}));
        scene.deploy("web:2").await;
        let first = scene.answer("IN_PROGRESS").payload;
        wait(30).await;
        let second = scene.answer("FAILED").payload;

        assert_eq!(first["hookDetails"].is_object(), on);
        assert_eq!(first["executionId"] == second["executionId"], on);
        assert_eq!(scene.sim.take_hook_calls().len(), usize::from(on));
    }
}
