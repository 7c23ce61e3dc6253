use aws_sdk_ecs::types::DeploymentRolloutState::{Completed, Failed, InProgress};

use super::*;

fn with_breaker(rollback: bool) -> Value {
    json!({
        "deploymentConfiguration": {
            "deploymentCircuitBreaker": {"enable": true, "rollback": rollback},
        },
    })
}

#[tokio::test(start_paused = true)]
async fn a_deployment_completes_while_old_tasks_are_still_stopping() {
    let scene = Scene::new();
    scene.define(json!({}));
    scene.app_runs(Program::forever().ignores_stop());
    scene.create_service(json!({}));
    let service = scene.deploy("web:2").await;
    let states: Vec<_> =
        service.deployments().iter().map(|deployment| deployment.rollout_state()).collect();
    assert_eq!(states, [Some(&InProgress), Some(&Completed)]);

    wait(60).await;
    let service = scene.service().await;
    let [deployment] = service.deployments() else { panic!("{service:?}") };
    assert_eq!((deployment.rollout_state(), deployment.running_count()), (Some(&Completed), 2));
    let tasks = scene.sim.tasks();
    let statuses: Vec<_> = tasks.iter().map(|task| task.last_status).collect();
    assert_eq!(statuses, ["STOPPING", "STOPPING", "RUNNING", "RUNNING"]);
    assert_eq!(
        (tasks[3].group.as_str(), tasks[3].started_by.as_deref()),
        ("service:web", deployment.id())
    );
}

#[tokio::test(start_paused = true)]
async fn the_same_definition_deploys_only_by_force() {
    let scene = Scene::new();
    scene.create_service(json!({}));
    assert_eq!(scene.deploy("web:1").await.deployments().len(), 1);

    scene
        .ecs
        .update_service()
        .cluster("prod")
        .service("web")
        .force_new_deployment(true)
        .send()
        .await
        .unwrap();
    assert_eq!(scene.service().await.deployments().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_leaves_the_service_steady_on_the_old_revision_under_either_id() {
    for reuses in [false, true] {
        let scene =
            Scene::with(Options { rollback_reuses_deployment: reuses, ..Options::default() });
        scene.define(json!({}));
        scene.sim.on_launch(|launch| (launch.revision == 2).then(|| Program::exits(1, secs(5))));
        scene.create_service(with_breaker(true));
        scene.sim.take_events();
        let old = scene.deploy("web:2").await.deployments()[1].clone();

        wait(300).await;
        let service = scene.service().await;
        let [deployment] = service.deployments() else { panic!("{service:?}") };
        assert_eq!(deployment.rollout_state(), Some(&Completed));
        assert_eq!(deployment.id() == old.id(), reuses);
        assert_eq!(scene.sim.service_definition("prod", "web"), "web:1");
        let names: Vec<_> =
            scene.events("Deployment").iter().map(|event| event["eventName"].clone()).collect();
        let expected = ["IN_PROGRESS", "FAILED", "IN_PROGRESS", "COMPLETED"];
        assert_eq!(names, expected.map(|name| format!("SERVICE_DEPLOYMENT_{name}")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_deployment_fails_with_a_breaker_and_tries_for_ever_without() {
    for (settings, state) in [(with_breaker(false), Failed), (json!({}), InProgress)] {
        let scene = Scene::new();
        scene.define(json!({"healthCheck": {"command": ["CMD", "false"]}}));
        scene.app_runs(Program::forever().never_healthy());
        scene.create_service(settings);
        scene.deploy("web:2").await;

        wait(3600).await;
        let service = scene.service().await;
        assert_eq!(service.deployments()[0].rollout_state(), Some(&state));
        assert_eq!(service.deployments()[1].running_count(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_classic_load_balancer_hides_the_rollout_state() {
    let scene = Scene::new();
    scene.create_service(json!({"loadBalancers": [{"loadBalancerName": "classic"}]}));
    assert_eq!(scene.service().await.deployments()[0].rollout_state(), None);
}

#[tokio::test(start_paused = true)]
async fn another_controller_keeps_the_definition_to_itself() {
    let scene = Scene::new();
    scene.define(json!({}));
    scene.create_service(json!({"deploymentController": {"type": "CODE_DEPLOY"}}));
    assert!(scene.service().await.deployments().is_empty());

    let update = scene.ecs.update_service().cluster("prod").service("web").task_definition("web:2");
    assert_eq!(error_code(update.send().await), "InvalidParameterException");
}

#[tokio::test(start_paused = true)]
async fn a_daemon_service_follows_the_hosts_and_stops_before_it_starts() {
    let scene = Scene::new();
    scene.define(json!({}));
    scene.create_service(json!({"schedulingStrategy": "DAEMON"}));
    scene.deploy("web:2").await;
    wait(60).await;
    let tasks = scene.sim.tasks();
    assert!(tasks[0].stopped_at.unwrap() <= tasks[1].created_at);

    scene.sim.add_host("prod", Host::default());
    wait(60).await;
    let service = scene.service().await;
    assert_eq!(
        (service.desired_count(), service.running_count(), service.deployments().len()),
        (2, 2, 1)
    );
}
