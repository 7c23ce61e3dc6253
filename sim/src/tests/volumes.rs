use super::*;
use crate::VolumeFailure;

/// A scene in which `web:2` has the volume `data`.
fn scene_with(options: Options) -> Scene {
    let scene = Scene::with(options);
    scene.register(json!({
        "containerDefinitions": [{"name": "app", "image": "web", "memory": 256}],
        "volumes": [{"name": "data", "configuredAtLaunch": true}],
    }));
    scene
}

/// The members of a call that launches `web:2` with a volume.
fn with_volume(changes: Value) -> Value {
    let ebs = merged(json!({"roleArn": "role", "sizeInGiB": 10}), changes);
    json!({
        "cluster": "prod", "taskDefinition": "web:2",
        "volumeConfigurations": [{"name": "data", "managedEBSVolume": ebs}],
    })
}

fn run(scene: &Scene, changes: Value) -> String {
    scene.stage("RunTask", with_volume(changes))["tasks"][0]["taskArn"].as_str().unwrap().to_owned()
}

fn detail<'a>(task: &'a Task, name: &str) -> Option<&'a str> {
    task.attachments()[0].details().iter().find(|detail| detail.name() == Some(name))?.value()
}

#[tokio::test(start_paused = true)]
async fn a_volume_goes_with_its_task_unless_it_is_kept() {
    for (deletes, status) in [(true, "DELETED"), (false, "DETACHED")] {
        let scene = scene_with(Options::default());
        let arn = run(&scene, json!({"terminationPolicy": {"deleteOnTermination": deletes}}));
        assert_eq!(detail(&scene.task(&arn).await, "volumeId"), None);
        wait(30).await;
        let (task, volume) = (scene.task(&arn).await, scene.sim.volumes().remove(0));
        assert_eq!(task.attachments()[0].r#type(), Some("AmazonElasticBlockStorage"));
        assert_eq!(detail(&task, "volumeId"), Some(&*volume.id));
        assert_eq!(detail(&task, "deleteOnTermination"), Some(&*deletes.to_string()));
        assert!(volume.exists);

        scene.stop(&arn).await;
        wait(30).await;
        assert_eq!(scene.events("Task").pop().unwrap()["attachments"][0]["status"], status);
        assert_eq!(scene.sim.volumes()[0].exists, !deletes);
    }
}

#[tokio::test(start_paused = true)]
async fn every_way_to_launch_refuses_a_volume_that_breaks_a_rule() {
    let scene = scene_with(Options::default());
    for input in [
        with_volume(json!({"roleArn": ""})),
        with_volume(json!({"sizeInGiB": null})),
        with_volume(json!({"sizeInGiB": 0})),
        with_volume(json!({"volumeType": "io2"})),
        with_volume(json!({"volumeType": "gp2", "throughput": 200})),
        with_volume(json!({"volumeInitializationRate": 100})),
        with_volume(json!({"filesystemType": "zfs"})),
        merged(with_volume(json!({})), json!({"taskDefinition": "web:1"})),
    ] {
        let input =
            merged(input, json!({"containerInstances": [scene.host], "serviceName": "web"}));
        for operation in ["RunTask", "StartTask", "CreateService"] {
            let error = scene.sim.ecs(operation, input.clone()).unwrap_err();
            assert_eq!(error.code, "InvalidParameterException", "{operation} {input}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_volume_left_unconfigured_is_refused_as_switched() {
    for required in [false, true] {
        let scene =
            scene_with(Options { requires_volume_configuration: required, ..Options::default() });
        assert_eq!(scene.run_task().send().await.is_err(), required);
    }
}

#[tokio::test(start_paused = true)]
async fn start_task_gives_a_volume_on_nitro_hosts_and_a_daemon_service_never_does() {
    let scene = scene_with(Options::default());
    let attributes = [("ecs.instance-type".to_owned(), "t2.large".to_owned())].into();
    let xen = scene.sim.add_host("prod", Host { attributes, ..Host::default() });
    let start = merged(with_volume(json!({})), json!({"containerInstances": [scene.host, xen]}));
    assert_eq!(
        scene.stage("StartTask", start)["failures"],
        json!([{"arn": xen, "reason": "ATTRIBUTE"}])
    );
    wait(30).await;
    assert_eq!(scene.sim.volumes().len(), 1);

    let daemon = json!({"serviceName": "web", "schedulingStrategy": "DAEMON"});
    assert!(scene.sim.ecs("CreateService", merged(with_volume(json!({})), daemon)).is_err());
}

#[tokio::test(start_paused = true)]
async fn a_service_shows_its_volume_on_its_deployment_and_always_deletes_it() {
    let scene = scene_with(Options::default());
    scene.create_service(with_volume(json!({"terminationPolicy": {"deleteOnTermination": false}})));
    assert_eq!(scene.service().await.deployments()[0].volume_configurations()[0].name(), "data");

    scene.stage("UpdateService", json!({"service": "web", "desiredCount": 0}));
    wait(60).await;
    let exist: Vec<_> = scene.sim.volumes().iter().map(|volume| volume.exists).collect();
    assert_eq!(exist, [false, false]);
}

#[tokio::test(start_paused = true)]
async fn a_bad_key_or_the_wrong_filesystem_passes_the_call_and_fails_the_task() {
    let scene = scene_with(Options::default());
    scene.sim.add_snapshot("snap-1", "ext4");
    let mismatched = run(&scene, json!({"snapshotId": "snap-1"}));
    scene.app_runs(Program::volume_fails(VolumeFailure::KmsKey));
    let locked = run(&scene, json!({}));
    wait(60).await;

    for (arn, reason) in [(mismatched, "ECS timed out"), (locked, "ECS failed to set up")] {
        let task = scene.task(&arn).await;
        assert_eq!((task.last_status(), task.started_at()), (Some("STOPPED"), None));
        assert_eq!(task.stop_code().unwrap().as_str(), "TaskFailedToStart");
        assert!(task.stopped_reason().unwrap().starts_with(reason));
        assert_eq!(detail(&task, "statusReason"), task.stopped_reason());
    }
}
