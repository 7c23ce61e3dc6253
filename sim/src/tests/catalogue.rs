use aws_sdk_ecs::types::{
    AutoScalingGroupProvider, ManagedScaling, ManagedScalingStatus, SortOrder,
};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_cluster_takes_only_capacity_providers_that_exist() {
    let scene = Scene::new();
    let attach = scene.ecs.put_cluster_capacity_providers().cluster("prod");
    let attach = attach.capacity_providers("FARGATE").capacity_providers("scaled");
    let attach = attach.set_default_capacity_provider_strategy(Some(Vec::new()));
    assert_eq!(error_code(attach.clone().send().await), "InvalidParameterException");

    let scaling = ManagedScaling::builder().status(ManagedScalingStatus::Enabled).build();
    let group = AutoScalingGroupProvider::builder().auto_scaling_group_arn("asg");
    let create = scene.ecs.create_capacity_provider().name("scaled");
    let group = group.managed_scaling(scaling).build().unwrap();
    create.auto_scaling_group_provider(group).send().await.unwrap();
    attach.send().await.unwrap();

    let names = ["FARGATE", "scaled", "asg", "nobody"].map(String::from).to_vec();
    let describe = scene.ecs.describe_capacity_providers().set_capacity_providers(Some(names));
    let reply = describe.send().await.unwrap();
    let statuses: Vec<_> = (reply.capacity_providers().iter())
        .map(|it| Some(it.auto_scaling_group_provider()?.managed_scaling()?.status()?.as_str()))
        .collect();
    assert_eq!(statuses, [None, Some("ENABLED"), Some("DISABLED")]);
    assert_eq!(reply.failures()[0].reason(), Some("MISSING"));
}

#[tokio::test(start_paused = true)]
async fn clusters_and_definitions_are_listed_page_by_page() {
    let scene = Scene::with(Options { page_size: 1, ..Options::default() });
    scene.stage("CreateCluster", json!({"clusterName": "test"}));
    scene.define(json!({}));
    scene.define(json!({}));
    scene.stage("DeregisterTaskDefinition", json!({"taskDefinition": "web:2"}));

    let clusters = scene.ecs.list_clusters().into_paginator().items().send();
    assert_eq!(clusters.try_collect().await.unwrap().len(), 2);
    let list = scene.ecs.list_task_definitions().family_prefix("web").sort(SortOrder::Desc);
    let arns = list.into_paginator().items().send().try_collect().await.unwrap();
    let names: Vec<_> = arns.iter().map(|arn| crate::ids::last_segment(arn)).collect();
    assert_eq!(names, ["web:3", "web:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_service_drains_before_its_name_is_free() {
    let scene = Scene::new();
    scene.create_service(json!({}));
    let list = scene.ecs.list_services().cluster("prod");
    assert_eq!(list.clone().send().await.unwrap().service_arns().len(), 1);
    let delete = scene.ecs.delete_service().cluster("prod").service("web");
    assert_eq!(error_code(delete.clone().send().await), "InvalidParameterException");

    delete.force(true).send().await.unwrap();
    assert_eq!(scene.service().await.status(), Some("DRAINING"));
    assert!(list.send().await.unwrap().service_arns().is_empty());
    let create =
        scene.ecs.create_service().cluster("prod").service_name("web").task_definition("web");
    assert_eq!(error_code(create.clone().send().await), "InvalidParameterException");

    wait(60).await;
    assert_eq!(scene.service().await.status(), Some("INACTIVE"));
    let update = scene.ecs.update_service().cluster("prod").service("web").desired_count(1);
    assert_eq!(error_code(update.send().await), "ServiceNotActiveException");
    create.send().await.unwrap();
}
