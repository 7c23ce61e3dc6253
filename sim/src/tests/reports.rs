//! What real accounts have been seen to say, beyond the documentation.

use super::fleet::{Fleet, LAUNCHING, TERMINATING};
use super::*;
use crate::Fault;

#[tokio::test(start_paused = true)]
async fn a_fargate_task_tells_its_stop_code_then_its_exit_code_and_stops_well_after() {
    let scene = Scene::new();
    scene.define_with_interface();
    scene.app_runs(Program::exits(3, secs(5)));
    scene.stage("RunTask", merged(in_a_subnet(), json!({"launchType": "FARGATE"})));
    wait(60).await;

    let told: Value = (scene.events("Task").iter())
        .filter(|event| event["stopCode"] == "EssentialContainerExited")
        .map(|event| json!([event["lastStatus"], event["containers"][0]["exitCode"]]))
        .collect();
    let expected =
        json!([["RUNNING", null], ["STOPPING", 3], ["DEPROVISIONING", 3], ["STOPPED", 3]]);
    assert_eq!(told, expected);
    let task = &scene.sim.tasks()[0];
    assert_eq!(task.stopped_at, task.stopping_at.map(|at| at + secs(15)));
}

#[tokio::test(start_paused = true)]
async fn events_and_reads_name_attachments_differently() {
    let scene = Scene::with(Options { events_rename_volumes: true, ..Options::default() });
    scene.register(json!({
        "networkMode": "awsvpc",
        "volumes": [{"name": "data", "configuredAtLaunch": true}],
        "containerDefinitions": [{"name": "app", "image": "web", "memory": 64}],
    }));
    let volume = json!({"name": "data", "managedEBSVolume": {"roleArn": "role", "sizeInGiB": 1}});
    let reply =
        scene.stage("RunTask", merged(in_a_subnet(), json!({"volumeConfigurations": [volume]})));
    let types = |task: &Value| [0, 1].map(|index| task["attachments"][index]["type"].clone());
    assert_eq!(types(&reply["tasks"][0]), ["ElasticNetworkInterface", "AmazonElasticBlockStorage"]);
    assert_eq!(types(&scene.events("Task")[0]), ["eni", "ebs"]);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_was_never_placed_has_no_containers() {
    let scene = Scene::new();
    scene.sim.remove_host(&scene.host);
    let strategy = json!([{"capacityProvider": "asg"}]);
    scene.stage("RunTask", json!({"taskDefinition": "web", "capacityProviderStrategy": strategy}));
    wait(1000).await;
    let task = scene.task(&scene.sim.tasks()[0].arn).await;
    assert_eq!((task.last_status(), task.containers().len()), (Some("STOPPED"), 0));
}

#[tokio::test(start_paused = true)]
async fn provisioning_can_fail_for_a_while() {
    let scene = Scene::new();
    let reason = "Timeout waiting for network interface provisioning to complete.";
    scene.sim.fail_provisioning(1, reason);
    let (first, second) = (scene.run().await, scene.run().await);
    wait(10).await;
    let first = scene.task(&first).await;
    assert_eq!(first.stop_code().unwrap().as_str(), "TaskFailedToStart");
    assert_eq!(first.stopped_reason(), Some(reason));
    assert_eq!(scene.task(&second).await.last_status(), Some("RUNNING"));
}

#[tokio::test(start_paused = true)]
async fn an_expired_token_is_answered_with_status_400() {
    let scene = Scene::new();
    scene.sim.inject(Fault::error("DescribeTaskDefinition", "ExpiredTokenException", "Expired."));
    let error =
        scene.ecs.describe_task_definition().task_definition("web").send().await.unwrap_err();
    assert_eq!(error.raw_response().unwrap().status().as_u16(), 400);
    assert_eq!(error.code(), Some("ExpiredTokenException"));
}

#[tokio::test(start_paused = true)]
async fn a_rollback_can_look_like_a_deployment_and_only_the_history_says_otherwise() {
    let scene = Scene::with(Options { rollback_looks_like_deployment: true, ..Options::default() });
    scene.create_service(json!({}));
    let old = scene.service().await.deployments()[0].clone();
    scene.define(json!({}));
    let arn = scene.deploy("web:2").await.current_service_deployment;
    scene.stage("StopServiceDeployment", json!({"serviceDeploymentArn": arn}));

    let service = scene.service().await;
    let [primary, bad] = service.deployments() else { panic!("{service:?}") };
    assert_eq!(primary.id(), old.id());
    assert!(primary.created_at() > old.created_at());
    assert_eq!(
        (bad.status(), bad.rollout_state().unwrap().as_str()),
        (Some("ACTIVE"), "IN_PROGRESS")
    );

    wait(60).await;
    let history = scene.stage("ListServiceDeployments", json!({"service": "web"}));
    let outcomes = [0, 1].map(|index| {
        let brief = &history["serviceDeployments"][index];
        let arns = json!({"serviceRevisionArns": [brief["targetServiceRevisionArn"]]});
        let revision = &scene.stage("DescribeServiceRevisions", arns)["serviceRevisions"][0];
        json!([brief["status"], revision["taskDefinition"]])
    });
    assert_eq!(outcomes[0], json!(["ROLLBACK_SUCCESSFUL", bad.task_definition()]));
    assert_eq!(outcomes[1], json!(["SUCCESSFUL", old.task_definition()]));
}

#[tokio::test(start_paused = true)]
async fn a_new_root_volume_takes_an_instance_through_both_hooks_and_to_a_new_host() {
    let fleet = Fleet::new();
    let (id, old) = fleet.launch();
    fleet.hook("in", LAUNCHING).await;
    fleet.hook("out", TERMINATING).await;
    fleet.sim.replace_root_volume(&id);
    assert_eq!(fleet.sim.instance_state(&id), "ReplacingRootVolume:Wait");
    fleet.complete("out", &id, "CONTINUE").await;
    assert_eq!(fleet.sim.instance_state(&id), "Pending:Wait");
    assert_eq!(fleet.sim.host_status(&old), "INACTIVE");

    wait(30).await;
    assert_ne!(fleet.sim.host_of(&id), Some(old));
    fleet.complete("in", &id, "CONTINUE").await;
    assert_eq!(fleet.sim.instance_state(&id), "InService");
}

#[tokio::test(start_paused = true)]
async fn an_express_service_names_its_definition_only_in_its_deployments() {
    let scene = Scene::new();
    scene.create_service(json!({}));
    scene.sim.make_express("prod", "web");
    let service = scene.service().await;
    assert_eq!(service.resource_management_type().unwrap().as_str(), "ECS");
    assert_eq!(service.task_definition(), None);
    assert!(service.deployments()[0].task_definition().unwrap().ends_with("web:1"));
}

#[tokio::test(start_paused = true)]
async fn a_managed_instance_is_listed_but_takes_no_daemon_service() {
    let scene = Scene::new();
    let host = Host { managed: true, capacity_provider: Some("managed".into()), ..Host::default() };
    scene.sim.add_host("prod", host);
    scene.create_service(json!({"schedulingStrategy": "DAEMON"}));
    wait(60).await;
    let listed = scene.ecs.list_container_instances().cluster("prod").send().await.unwrap();
    assert_eq!(listed.container_instance_arns().len(), 2);
    let hosts: Vec<_> = scene.sim.tasks().into_iter().filter_map(|task| task.host).collect();
    assert_eq!(hosts, [scene.host]);
}

#[tokio::test(start_paused = true)]
async fn parentheses_may_be_refused_unless_they_group_the_parts_of_a_compound_filter() {
    let scene = Scene::with(Options { refuses_lone_parentheses: true, ..Options::default() });
    for (filter, taken) in [
        ("attribute:a exists", true),
        ("not(attribute:a exists)", true),
        ("(attribute:a exists) and (attribute:b exists)", true),
        ("not((attribute:a exists) or attribute:b exists)", true),
        ("(attribute:a exists)", false),
        ("not((attribute:a exists))", false),
    ] {
        let listed = scene.ecs.list_container_instances().cluster("prod").filter(filter);
        assert_eq!(listed.send().await.is_ok(), taken, "{filter}");
    }
}
