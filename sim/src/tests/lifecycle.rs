use super::fleet::{Fleet, LAUNCHING, TERMINATING};
use super::*;

#[tokio::test(start_paused = true)]
async fn an_instance_is_in_service_at_once_without_a_hook_and_registers_when_told() {
    let fleet = Fleet::new();
    let slow = fleet.sim.launch_instance("asg", Some(secs(40)));
    let mute = fleet.sim.launch_instance("asg", None);
    assert_eq!(fleet.sim.instance_state(&slow), "InService");
    assert_eq!(fleet.sim.host_of(&slow), None);

    wait(40).await;
    assert_eq!(fleet.sim.instance_id(&fleet.sim.host_of(&slow).unwrap()), slow);
    assert_eq!(fleet.sim.host_of(&mute), None);
}

#[tokio::test(start_paused = true)]
async fn a_launch_hook_holds_back_auto_scaling_but_not_ecs() {
    let fleet = Fleet::new();
    let put = fleet.put_hook("in").lifecycle_transition(LAUNCHING).notification_metadata("a=b&c d");
    put.send().await.unwrap();
    let (id, _) = fleet.launch();
    fleet.run().await;
    assert_eq!(fleet.sim.instance_state(&id), "Pending:Wait");

    let event = fleet.events_from("aws.autoscaling").remove(0);
    let token = event["detail"]["LifecycleActionToken"].as_str().unwrap();
    assert_eq!(event["detail-type"], "EC2 Instance-launch Lifecycle Action");
    let expected = json!({
        "LifecycleActionToken": token, "AutoScalingGroupName": "asg", "LifecycleHookName": "in",
        "EC2InstanceId": id, "LifecycleTransition": LAUNCHING, "NotificationMetadata": "a=b&c d",
        "Origin": "EC2", "Destination": "AutoScalingGroup",
    });
    assert_eq!(event["detail"], expected);

    let complete = fleet.completion("in", "CONTINUE").lifecycle_action_token(token);
    complete.clone().send().await.unwrap();
    assert_eq!(fleet.sim.instance_state(&id), "Pending:Proceed");
    let error = complete.send().await.unwrap_err();
    assert_eq!(error.code(), Some("ValidationError"));
    assert!(error.message().unwrap().starts_with("No active Lifecycle Action found"));
    wait(10).await;
    assert_eq!(fleet.sim.instance_state(&id), "InService");
}

#[tokio::test(start_paused = true)]
async fn a_launch_that_times_out_is_abandoned_through_the_terminate_hooks() {
    let fleet = Fleet::new();
    fleet.hook("in", LAUNCHING).await;
    fleet.hook("out", TERMINATING).await;
    let (id, host) = fleet.launch();
    wait(3600).await;
    assert_eq!(fleet.sim.instance_state(&id), "Terminating:Wait");

    fleet.complete("out", &id, "CONTINUE").await;
    assert_eq!(fleet.sim.instance_state(&id), "Terminated");
    assert_eq!(fleet.sim.host_status(&host), "INACTIVE");
    let actions = fleet.sim.lifecycle_actions();
    let ends: Vec<_> = actions.iter().map(|action| (action.result, action.timed_out)).collect();
    assert_eq!(ends, [(Some("ABANDON"), true), (Some("CONTINUE"), false)]);
}

#[tokio::test(start_paused = true)]
async fn heartbeats_buy_time_up_to_a_hundred_timeouts() {
    let fleet = Fleet::new();
    let put = fleet.put_hook("in").lifecycle_transition(LAUNCHING).heartbeat_timeout(30);
    put.default_result("CONTINUE").send().await.unwrap();
    let (id, _) = fleet.launch();
    let beat = fleet.scaling.record_lifecycle_action_heartbeat().auto_scaling_group_name("asg");
    let beat = beat.lifecycle_hook_name("in").instance_id(&id);
    while beat.clone().send().await.is_ok() {
        wait(20).await;
    }

    let action = fleet.sim.lifecycle_actions().remove(0);
    assert_eq!(action.ended_at, Some(action.began_at + secs(3000)));
    assert_eq!((action.result, action.timed_out), (Some("CONTINUE"), true));
}

#[tokio::test(start_paused = true)]
async fn all_hooks_must_continue_and_any_one_can_abandon() {
    for (result, state) in [("CONTINUE", "Terminating:Wait"), ("ABANDON", "Terminated")] {
        let fleet = Fleet::new();
        fleet.hook("ours", TERMINATING).await;
        let theirs = json!({
            "AutoScalingGroupName": "asg", "LifecycleHookName": "theirs",
            "LifecycleTransition": TERMINATING,
        });
        fleet.sim.autoscaling("PutLifecycleHook", theirs).unwrap();
        let (id, _) = fleet.launch();
        fleet.sim.terminate_instance(&id);

        fleet.complete("ours", &id, result).await;
        assert_eq!(fleet.sim.instance_state(&id), state);
        assert_eq!(fleet.results(), [Some(result), None]);
    }
}

#[tokio::test(start_paused = true)]
async fn deleting_hooks_abandons_launches_and_continues_terminations() {
    let fleet = Fleet::new();
    let (leaving, _) = fleet.launch();
    fleet.hook("in", LAUNCHING).await;
    fleet.hook("out", TERMINATING).await;
    let (coming, _) = fleet.launch();
    fleet.sim.terminate_instance(&leaving);

    let delete = fleet.scaling.delete_lifecycle_hook().auto_scaling_group_name("asg");
    for hook in ["out", "in"] {
        delete.clone().lifecycle_hook_name(hook).send().await.unwrap();
    }
    assert_eq!(fleet.results(), [Some("ABANDON"), Some("CONTINUE")]);
    assert_eq!(fleet.sim.instance_state(&coming), "Terminated");
    assert!(fleet.sim.hook_names("asg").is_empty());
    assert_eq!(error_code(delete.lifecycle_hook_name("in").send().await), "ValidationError");
}

#[tokio::test(start_paused = true)]
async fn an_instance_terminated_without_its_agent_stays_registered() {
    let fleet = Fleet::new();
    let (id, host) = fleet.launch();
    fleet.sim.set_agent_connected(&host, false);
    fleet.sim.terminate_instance(&id);
    assert_eq!(fleet.sim.instance_state(&id), "Terminated");
    assert_eq!(fleet.sim.host_status(&host), "ACTIVE");
}

#[tokio::test(start_paused = true)]
async fn no_hook_delays_a_spot_reclaim() {
    let fleet = Fleet::new();
    fleet.hook("out", TERMINATING).await;
    let (id, host) = fleet.launch();
    fleet.sim.warn_spot(&id);
    fleet.sim.terminate_instance(&id);
    let detail = json!({"instance-id": id, "instance-action": "terminate"});
    assert_eq!(fleet.events_from("aws.ec2")[0]["detail"], detail);

    wait(119).await;
    assert_eq!(fleet.sim.host_status(&host), "ACTIVE");
    wait(1).await;
    assert_eq!(fleet.sim.host_status(&host), "INACTIVE");
    assert_eq!(fleet.sim.instance_state(&id), "Terminated");
    assert_eq!(fleet.results(), [None]);
}

#[tokio::test(start_paused = true)]
async fn a_spot_stop_leaves_the_host_registered_without_its_tasks() {
    let scene = Scene::new();
    let task = scene.run().await;
    scene.sim.warn_spot_stop(&scene.sim.instance_id(&scene.host));
    wait(120).await;
    assert_eq!(scene.task(&task).await.last_status(), Some("STOPPED"));
    assert_eq!(scene.sim.host_status(&scene.host), "ACTIVE");
}
