//! What counts as deployed.

use gatepost::cli::sample_account;
use gatepost_sim::{Fault, Options, Program};
use serde_json::json;

use crate::world::{
    Events, World, assert_says, merged, migrate, secs, states, until, verdict, wait_secs,
};

async fn updated(world: &World) {
    until("the update", async || world.sim.calls_to("UpdateService").pop()).await;
}

#[tokio::test(start_paused = true)]
async fn a_rolled_back_deployment_is_a_failure_that_says_the_migration_was_applied() {
    for (rollback_reuses_deployment, outage) in [(true, 0), (false, 0), (true, 1800), (false, 1800)]
    {
        let world = World::with(Options { rollback_reuses_deployment, ..Options::default() }, 0);
        world.break_services_on(2);
        let id = world.start(json!({})).await;
        updated(&world).await;
        world.runner.set_down(true);
        wait_secs(outage).await;
        world.runner.set_down(false);
        let status = world.ended(&id).await;

        assert_eq!(
            (verdict(&status), states(&status["Services"])),
            ("DeploymentFailed", vec!["FAILED"])
        );
        assert_says(
            &status["Error"]["Message"],
            &["step migrate passed", "web was rolled back to web:1", "has been applied"],
        );
        assert_eq!(world.count("UpdateService"), 1);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn somebody_elses_revision_is_a_failure_and_is_left_alone() {
    let world = World::new();
    let id = world.start(json!({})).await;
    updated(&world).await;
    wait_secs(5).await;
    world.ecs("UpdateService", json!({"service": "web", "taskDefinition": "web:3"}));

    let status = world.ended(&id).await;
    assert_eq!(verdict(&status), "Conflict");
    assert_says(&status["Summary"], &["web was moved to web:3 by something else"]);
    assert_eq!(world.web_runs(), "web:3");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn somebody_elses_redeploy_of_our_revision_is_followed() {
    let world = World::new();
    let id = world.start(json!({})).await;
    updated(&world).await;
    wait_secs(5).await;
    world.ecs("UpdateService", json!({"service": "web", "forceNewDeployment": true}));
    assert_eq!(verdict(&world.ended(&id).await), "SUCCEEDED");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_service_already_on_the_revision_counts_once_its_deployment_has_succeeded() {
    for (broken, expected) in [(0, "SUCCEEDED"), (2, "DeploymentFailed")] {
        let world = World::new();
        world.break_services_on(broken);
        world.ecs("UpdateService", json!({"service": "web", "taskDefinition": "web:2"}));
        let id = world.start(json!({"Steps": []})).await;
        wait_secs(5).await;

        assert_eq!(verdict(&world.status(&id).await), "DEPLOYING");
        assert_eq!(verdict(&world.ended(&id).await), expected);
        let deployments = world.ecs("ListServiceDeployments", json!({"service": "web"}));
        assert_eq!(deployments["serviceDeployments"].as_array().unwrap().len(), 2, "none is new");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_forced_deployment_is_made_once_even_if_its_answer_is_lost() {
    let world = World::new();
    world.sim.inject(Fault::lost_reply("UpdateService").times(1));
    let status =
        world.release(json!({"TaskDefinition": "web:1", "ForceNewDeployment": true})).await;
    assert_eq!((verdict(&status), world.count("UpdateService")), ("SUCCEEDED", 1));
    assert_eq!(world.started_by("ecs-svc/").len(), 4);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_update_that_did_not_arrive_is_sent_again() {
    for fault in [Fault::throttle, Fault::server_error, Fault::hang_before] {
        let world = World::new();
        world.sim.inject(fault("UpdateService").times(2));
        assert_eq!(
            (verdict(&world.release(json!({})).await), world.web_runs().as_str()),
            ("SUCCEEDED", "web:2")
        );
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn services_are_updated_together_and_one_failing_does_not_revert_another() {
    let world = World::new();
    world.ecs("CreateService", sample_account::service("worker", "web:1"));
    world.break_services_on(3);
    let status = world
        .release(json!({"Services": [{"Name": "worker", "TaskDefinition": "web:3"}, "web"]}))
        .await;

    assert_eq!(
        (verdict(&status), states(&status["Services"])),
        ("DeploymentFailed", vec!["FAILED", "DEPLOYED"])
    );
    let updates = world.sim.calls_to("UpdateService");
    assert!(updates.len() == 2 && updates[1].at < updates[0].at + secs(1));
    assert_eq!(world.web_runs(), "web:2");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_service_behind_a_classic_load_balancer_is_judged_by_its_counts() {
    let world = World::new();
    world.runner.deliver(Events::Dropped);
    let classic = json!({
        "loadBalancers": [{"loadBalancerName": "old", "containerName": "app", "containerPort": 80}],
        "deploymentConfiguration": null,
    });
    for _ in ["web:4", "web:5"] {
        world.register_web(json!({"portMappings": [{"containerPort": 80}]}), &[]);
    }
    world.ecs("CreateService", merged(sample_account::service("classic", "web:4"), classic));
    let release = json!({"Services": ["classic"], "TaskDefinition": "web:5"});
    assert_eq!(verdict(&world.release(release).await), "SUCCEEDED");

    let running = world
        .sim
        .tasks()
        .into_iter()
        .filter(|task| task.group == "service:classic" && task.last_status == "RUNNING");
    assert_eq!(running.filter(|task| task.definition == "web:5").count(), 2);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_step_after_the_update_waits_for_the_old_tasks_to_stop() {
    let world = World::new();
    world.sim.on_launch(|launch| {
        launch.command.is_empty().then(|| Program::forever().on_stop(0, secs(28)))
    });
    world.release(json!({"Steps": []})).await;
    let after = json!([{"Name": "drop-column", "Command": migrate(0, 5)}]);
    let status = world.release(json!({"TaskDefinition": "web:3", "After": after})).await;

    assert_eq!(status["Summary"], "step migrate passed; web is on web:3; step drop-column passed");
    let old = world.started_by("ecs-svc/").into_iter().filter(|task| task.definition == "web:2");
    assert!(old.map(|task| task.stopped_at.unwrap()).max().unwrap() <= world.steps()[1].created_at);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_step_after_the_update_does_not_run_if_the_deployment_failed() {
    let world = World::new();
    world.break_services_on(2);
    let status = world.release(json!({"After": [{"Name": "drop-column"}]})).await;
    assert_eq!((states(&status["Steps"]), world.steps().len()), (vec!["PASSED", "PENDING"], 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_service_that_is_moved_away_before_the_later_steps_fails_the_release_at_once() {
    let world = World::new();
    let id = world.start(json!({"After": [{"Name": "drop"}]})).await;
    until("the deployment", async || {
        (states(&world.status(&id).await["Services"]) == ["DEPLOYED"]).then_some(())
    })
    .await;
    world.move_web("web:3");
    wait_secs(120).await;

    let status = world.status(&id).await;
    assert_eq!((verdict(&status), world.steps().len()), ("Conflict", 1));
    assert_says(&status["Summary"], &["web was moved to web:3 by something else"]);
    world.finish().await;
}
