use aws_sdk_ecs::types::{PropagateTags, ServiceField};

use super::*;

fn tag(key: &str) -> Value {
    json!([{"key": key, "value": "yes"}])
}

fn last_tags(scene: &Scene) -> Vec<String> {
    scene.sim.tasks().pop().unwrap().tags.into_keys().collect()
}

fn tagged() -> Scene {
    let scene = Scene::new();
    let app = json!({"name": "app", "image": "web", "memory": 64});
    scene.register(json!({"containerDefinitions": [app], "tags": tag("of-definition")}));
    scene
}

#[tokio::test(start_paused = true)]
async fn a_service_returns_its_constraints_tag_settings_and_service_connect_names() {
    let scene = Scene::new();
    scene.create_service(json!({
        "placementConstraints": [{"type": "memberOf", "expression": "agentConnected == true"}],
        "propagateTags": "SERVICE",
        "enableECSManagedTags": true,
        "tags": tag("of-service"),
        "serviceConnectConfiguration": {"enabled": true, "namespace": "shop"},
    }));
    scene.define(json!({}));
    let service = scene.deploy("web:2").await;
    assert_eq!(service.placement_constraints()[0].expression(), Some("agentConnected == true"));
    assert_eq!(service.propagate_tags(), Some(&PropagateTags::Service));
    assert!(service.enable_ecs_managed_tags());
    let connect = service.deployments()[0].service_connect_configuration().unwrap();
    assert_eq!(connect.namespace(), Some("shop"));

    assert!(scene.service().await.tags().is_empty());
    let describe = scene.ecs.describe_services().cluster("prod").services("web");
    let found = describe.include(ServiceField::Tags).send().await.unwrap();
    assert_eq!(found.services()[0].tags()[0].key(), Some("of-service"));
}

#[tokio::test(start_paused = true)]
async fn a_services_new_tasks_follow_its_tag_settings_with_no_deployment() {
    let scene = tagged();
    scene.create_service(
        json!({"taskDefinition": "web:2", "propagateTags": "SERVICE", "tags": tag("of-service")}),
    );
    assert_eq!(last_tags(&scene), ["of-service"]);

    let changes = json!({"propagateTags": "TASK_DEFINITION", "enableECSManagedTags": true});
    scene.stage("UpdateService", merged(json!({"service": "web", "desiredCount": 3}), changes));
    assert_eq!(scene.service().await.deployments().len(), 1);
    wait(5).await;
    assert_eq!(last_tags(&scene), ["aws:ecs:clusterName", "aws:ecs:serviceName", "of-definition"]);
}

#[tokio::test(start_paused = true)]
async fn run_task_propagates_tags_from_a_definition_but_not_from_a_service() {
    let scene = tagged();
    let refused = scene.run_task().propagate_tags(PropagateTags::Service).send().await;
    assert_eq!(error_code(refused), "InvalidParameterException");

    let changes = json!({"propagateTags": "TASK_DEFINITION", "enableECSManagedTags": true});
    scene.stage("RunTask", merged(json!({"taskDefinition": "web", "tags": tag("own")}), changes));
    assert_eq!(last_tags(&scene), ["aws:ecs:clusterName", "of-definition", "own"]);
}

#[tokio::test(start_paused = true)]
async fn fargates_capacity_providers_need_no_host() {
    let scene = Scene::new();
    let providers = ["FARGATE", "FARGATE_SPOT"];
    scene.stage(
        "PutClusterCapacityProviders",
        json!({"capacityProviders": providers, "defaultCapacityProviderStrategy": []}),
    );
    scene.define_with_interface();
    for provider in providers {
        let strategy = json!([{"capacityProvider": provider, "weight": 1}]);
        scene
            .stage("RunTask", merged(in_a_subnet(), json!({"capacityProviderStrategy": strategy})));
        wait(30).await;
        let task = scene.sim.tasks().pop().unwrap();
        assert_eq!(task.capacity_provider.as_deref(), Some(provider));
        assert_eq!((task.host, task.last_status), (None, "RUNNING"));
    }
}
