use super::fleet::{Fleet, LAUNCHING, TERMINATING};
use super::*;

fn routes(fleet: &Fleet) -> Value {
    let events = fleet.events_from("aws.autoscaling");
    events.iter().map(|it| json!([it["detail"]["Origin"], it["detail"]["Destination"]])).collect()
}

#[tokio::test(start_paused = true)]
async fn a_warm_instance_meets_the_launch_hook_twice_and_registers_the_second_time() {
    let fleet = Fleet::new();
    fleet.hook("in", LAUNCHING).await;
    let id = fleet.sim.warm_instance("asg");
    assert_eq!(fleet.sim.instance_state(&id), "Warmed:Pending:Wait");
    fleet.complete("in", &id, "CONTINUE").await;
    assert_eq!(fleet.sim.instance_state(&id), "Warmed:Stopped");
    assert_eq!(fleet.sim.host_of(&id), None);

    fleet.sim.wake_instance(&id, Some(secs(5)));
    assert_eq!(fleet.sim.instance_state(&id), "Pending:Wait");
    fleet.complete("in", &id, "CONTINUE").await;
    assert!(fleet.sim.host_of(&id).is_some());
    assert_eq!(routes(&fleet), json!([["EC2", "WarmPool"], ["WarmPool", "AutoScalingGroup"]]));
}

#[tokio::test(start_paused = true)]
async fn a_reused_instance_comes_back_as_the_same_host_still_draining() {
    let fleet = Fleet::new();
    fleet.hook("out", TERMINATING).await;
    let (id, host) = fleet.launch();
    fleet.run().await;
    let seen = || {
        let reply =
            fleet.stage("DescribeContainerInstances", json!({"containerInstances": [host]}));
        let host = &reply["containerInstances"][0];
        json!([host["status"], host["agentConnected"], host["runningTasksCount"]])
    };

    fleet.sim.return_to_warm_pool(&id);
    assert_eq!(fleet.sim.instance_state(&id), "Warmed:Pending:Wait");
    assert_eq!(routes(&fleet), json!([["AutoScalingGroup", "WarmPool"]]));
    let drain = json!({"containerInstances": [host], "status": "DRAINING"});
    fleet.stage("UpdateContainerInstancesState", drain);
    fleet.complete("out", &id, "CONTINUE").await;
    assert_eq!(seen(), json!(["DRAINING", false, 0]));

    fleet.sim.wake_instance(&id, Some(secs(20)));
    wait(20).await;
    assert_eq!(seen(), json!(["DRAINING", true, 0]));
}

#[tokio::test(start_paused = true)]
async fn a_warm_instance_is_described_everywhere_but_in_its_group() {
    let fleet = Fleet::new();
    let (serving, _) = fleet.launch();
    let warm = fleet.sim.warm_instance("asg");

    let groups = fleet.scaling.describe_auto_scaling_groups().send().await.unwrap();
    let group = &groups.auto_scaling_groups()[0];
    let listed: Vec<_> = group.instances().iter().map(|it| it.instance_id().unwrap()).collect();
    assert_eq!((listed, group.warm_pool_size()), (vec![&*serving], Some(1)));
    assert!(group.warm_pool_configuration().is_some());

    let pool = fleet.scaling.describe_warm_pool().auto_scaling_group_name("asg").send().await;
    assert_eq!(pool.unwrap().instances()[0].instance_id(), Some(&*warm));
    let found = fleet.scaling.describe_auto_scaling_instances().instance_ids(&warm).send().await;
    assert_eq!(
        found.unwrap().auto_scaling_instances()[0].lifecycle_state(),
        Some("Warmed:Stopped")
    );
}

#[tokio::test(start_paused = true)]
async fn events_lack_origin_and_destination_as_switched() {
    let fleet = Fleet::with(Options { lifecycle_events_have_origin: false, ..Options::default() });
    fleet.hook("out", TERMINATING).await;
    let id = fleet.sim.warm_instance("asg");
    fleet.sim.terminate_instance(&id);
    assert_eq!(fleet.sim.instance_state(&id), "Warmed:Terminating:Wait");
    assert_eq!(routes(&fleet), json!([[null, null]]));
}
