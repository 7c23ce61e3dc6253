//! A capacity provider that sizes its group.

use super::fleet::Fleet;
use super::*;

/// A group of `hosts` hosts under managed scaling, each with room for two tasks of `web`.
fn scaled(options: Options, hosts: usize, protection: &str) -> Fleet {
    let fleet = Fleet::with(options);
    let settings = json!({
        "autoScalingGroupArn": "asg",
        "managedScaling": {"status": "ENABLED"},
        "managedTerminationProtection": protection,
    });
    let provider = json!({"name": "hosts", "autoScalingGroupProvider": settings});
    fleet.sim.ecs("CreateCapacityProvider", provider).unwrap();
    fleet.stage(
        "PutClusterCapacityProviders",
        json!({
            "capacityProviders": ["hosts"],
            "defaultCapacityProviderStrategy": [{"capacityProvider": "hosts", "weight": 1}],
        }),
    );
    fleet.define(json!({"memory": 3000}));
    for _ in 0..hosts {
        fleet.launch();
    }
    fleet
}

fn serve(fleet: &Fleet, more: Value) {
    let service = json!({"serviceName": "web", "taskDefinition": "web"});
    fleet.stage("CreateService", merged(service, more));
}

fn size(fleet: &Fleet) -> usize {
    fleet.sim.instances("asg").len()
}

fn count(fleet: &Fleet, status: &str) -> usize {
    fleet.sim.tasks().iter().filter(|task| task.last_status == status).count()
}

#[tokio::test(start_paused = true)]
async fn provisioning_tasks_bring_hosts_two_at_first_and_more_after_the_warmup() {
    let fleet = scaled(Options::default(), 0, "ENABLED");
    serve(&fleet, json!({"desiredCount": 7}));
    assert_eq!(count(&fleet, "PROVISIONING"), 7);

    wait(300).await;
    assert_eq!((size(&fleet), count(&fleet, "RUNNING")), (2, 4));
    wait(300).await;
    assert_eq!((size(&fleet), count(&fleet, "RUNNING")), (4, 7));
}

#[tokio::test(start_paused = true)]
async fn a_constraint_that_no_new_host_meets_may_hold_up_a_scale_out() {
    for (constraints_hold_up_scale_out, hosts) in [(false, 2), (true, 1)] {
        let options = Options { constraints_hold_up_scale_out, ..Options::default() };
        let fleet = scaled(options, 1, "ENABLED");
        let constraint = json!({"type": "memberOf", "expression": "attribute:blessed exists"});
        serve(&fleet, json!({"desiredCount": 1, "placementConstraints": [constraint]}));

        wait(200).await;

        assert_eq!((size(&fleet), count(&fleet, "RUNNING")), (hosts, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn hosts_with_only_a_daemon_service_go_after_fifteen_minutes_and_protection_spares_the_rest()
{
    for (protection, survivor) in [("ENABLED", 0), ("DISABLED", 2)] {
        let fleet = scaled(Options::default(), 3, protection);
        let instances = fleet.sim.instances("asg");
        serve(&fleet, json!({"schedulingStrategy": "DAEMON", "launchType": "EC2"}));
        let oldest = fleet.sim.host_of(&instances[0]);
        fleet.stage("StartTask", json!({"taskDefinition": "web", "containerInstances": [oldest]}));

        wait(14 * 60 + 30).await;
        assert_eq!(size(&fleet), 3);
        wait(100).await;
        assert_eq!(fleet.sim.instances("asg"), [instances[survivor].clone()]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_of_another_platform_takes_no_task() {
    let scene = Scene::new();
    for (platform, failures) in [
        (json!({"cpuArchitecture": "ARM64"}), 1),
        (json!({"operatingSystemFamily": "WINDOWS_SERVER_2022_CORE"}), 1),
        (json!({"cpuArchitecture": "X86_64", "operatingSystemFamily": "LINUX"}), 0),
    ] {
        let containers = json!([{"name": "app", "image": "web", "memory": 256}]);
        scene.register(json!({"runtimePlatform": platform, "containerDefinitions": containers}));
        assert_eq!(scene.run_task().send().await.unwrap().failures().len(), failures);
    }
}
