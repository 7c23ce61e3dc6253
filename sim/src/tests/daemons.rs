use super::*;
use crate::ids::last_segment;

fn only_where(expression: &str) -> Value {
    json!({"placementConstraints": [{"type": "memberOf", "expression": expression}]})
}

fn as_daemon(changes: Value) -> Value {
    merged(json!({"schedulingStrategy": "DAEMON"}), changes)
}

fn set_ready(scene: &Scene, operation: &str) {
    let attribute = json!({"name": "ready", "value": "true", "targetId": scene.host});
    scene.stage(operation, json!({"attributes": [attribute]}));
}

#[tokio::test(start_paused = true)]
async fn a_daemon_service_names_a_full_host_once_and_starts_there_when_room_frees() {
    let scene = Scene::new();
    scene.define(json!({"memory": 8000}));
    let hog = scene.run().await;
    scene.create_service(as_daemon(json!({})));
    scene.sim.add_host("prod", Host::default());
    wait(120).await;

    let complaint = format!(
        "(container-instance {}) has insufficient memory available.",
        last_segment(&scene.host)
    );
    let service = scene.service().await;
    let events = service.events().iter().map(|event| event.message().unwrap());
    assert_eq!(events.filter(|message| message.contains(&complaint)).count(), 1);
    assert_eq!((service.desired_count(), service.running_count()), (2, 1));

    scene.stop(&hog).await;
    wait(120).await;
    let service = scene.service().await;
    assert_eq!(service.running_count(), 2);
    assert_eq!(service.events()[0].message(), Some("(service web) has reached a steady state."));
}

#[tokio::test(start_paused = true)]
async fn a_daemon_is_replaced_when_it_dies_and_stopped_after_the_replicas_on_a_drain() {
    let scene = Scene::new();
    scene.create_service(json!({"desiredCount": 1}));
    scene.create_service(as_daemon(json!({"serviceName": "logs"})));
    scene.sim.exit_task(&scene.sim.tasks()[1].arn, 0);
    wait(60).await;

    scene.sim.add_host("prod", Host::default());
    let drain = json!({"containerInstances": [scene.host], "status": "DRAINING"});
    scene.stage("UpdateContainerInstancesState", drain);
    wait(120).await;
    let tasks = scene.sim.tasks();
    let (replica, daemon) = (&tasks[0], &tasks[2]);
    assert_eq!((&*daemon.group, daemon.host.as_ref()), ("service:logs", Some(&scene.host)));
    assert!(replica.stopped_at.unwrap() <= daemon.stopping_at.unwrap());
}

#[tokio::test(start_paused = true)]
async fn services_wait_for_an_attribute_and_only_a_daemon_leaves_when_it_goes() {
    for (strategy, left) in [("REPLICA", 1), ("DAEMON", 0)] {
        let scene = Scene::new();
        let service = json!({"schedulingStrategy": strategy, "desiredCount": 1});
        scene.create_service(merged(service, only_where("attribute:ready == true")));
        wait(60).await;
        assert!(scene.sim.tasks().is_empty());

        for (operation, running) in [("PutAttributes", 1), ("DeleteAttributes", left)] {
            set_ready(&scene, operation);
            wait(60).await;
            assert_eq!(scene.service().await.running_count(), running);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn replicas_wait_for_the_task_group_that_they_name() {
    let scene = Scene::new();
    scene.create_service(only_where("task:group == proxy"));
    wait(60).await;
    scene.run_task().group("proxy").send().await.unwrap();
    wait(60).await;
    assert_eq!(scene.service().await.running_count(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_record_says_when_attributes_changed_and_tasks_turned_healthy() {
    let scene = Scene::new();
    let start = scene.sim.now();
    scene.define(json!({"healthCheck": {"command": ["CMD", "true"]}}));
    scene.run().await;
    let began = scene.sim.now();
    for operation in ["PutAttributes", "PutAttributes", "DeleteAttributes"] {
        set_ready(&scene, operation);
        wait(10).await;
    }

    let history = [(began, Some("true".to_owned())), (began + secs(20), None)];
    assert_eq!(scene.sim.attribute_history(&scene.host, "ready"), history);
    let history = [(start, Some("linux".to_owned()))];
    assert_eq!(scene.sim.attribute_history(&scene.host, "ecs.os-type"), history);
    let task = scene.sim.tasks().remove(0);
    assert_eq!(task.healthy_at, Some(task.started_at.unwrap() + secs(10)));
}
