//! A fleet's hooks.

use gatepost_sim::{Fault, Group, Program};
use serde_json::json;

use super::{GROUP, fleet};
use crate::world::{Moment, Trip, World, assert_says, merged, secs, wait_secs};

const HOOKS: [&str; 2] = ["gatepost-launch", "gatepost-terminate"];

async fn delete(world: &World) {
    world.api(fleet(json!({"Action": "DeleteFleet"}))).await;
}

#[tokio::test(start_paused = true)]
async fn an_untagged_or_missing_group_is_refused_and_a_dry_run_changes_nothing() {
    let world = World::new();
    let tags = [("gatepost:cluster".to_owned(), "staging".to_owned())].into();
    world.sim.add_group("plain", Group { cluster: "prod".into(), ..Group::default() });
    world.sim.add_group("other", Group { cluster: "prod".into(), tags, ..Group::default() });
    for (changes, why) in [
        (
            json!({"AutoScalingGroup": "plain"}),
            "must have the tag gatepost:cluster=prod, and it has no such tag",
        ),
        (json!({"AutoScalingGroup": "other"}), "its value is \"staging\""),
        (json!({}), "NotFound: AutoScalingGroup: there is no group"),
        (json!({"DrainTimeout": "48h"}), "DrainTimeout: is past the limit of 47h"),
    ] {
        assert_says(&world.refuses("PutFleet", fleet(changes)).await, &[why]);
    }

    world.add_group();
    let dry_run =
        world.api(json!({"Action": "PutFleet", "Spec": fleet(json!({})), "DryRun": true})).await;
    assert_says(&dry_run, &["would put the hooks", "\"DryRun\":true"]);
    wait_secs(100).await;
    assert_eq!((world.local.store.items(), world.count("PutLifecycleHook")), (vec![], 0));
}

#[tokio::test(start_paused = true)]
async fn the_hooks_continue_by_default_are_put_back_if_changed_and_leave_other_hooks_alone() {
    let world = World::new();
    world.add_fleet(json!({})).await;
    let group = json!({"AutoScalingGroupName": GROUP});
    let call =
        |operation, input| world.sim.autoscaling(operation, merged(group.clone(), input)).unwrap();
    let before = call("DescribeLifecycleHooks", json!({}));
    for (hook, deadline) in before["LifecycleHooks"].as_array().unwrap().iter().zip([600, 900]) {
        assert!(
            hook["DefaultResult"] == "CONTINUE"
                && hook["HeartbeatTimeout"].as_u64() > Some(deadline),
            "{hook}"
        );
    }

    call("DeleteLifecycleHook", json!({"LifecycleHookName": HOOKS[1]}));
    call("PutLifecycleHook", json!({"LifecycleHookName": HOOKS[0], "DefaultResult": "ABANDON"}));
    wait_secs(70).await;
    assert_eq!(call("DescribeLifecycleHooks", json!({})), before);

    call(
        "PutLifecycleHook",
        json!({
            "LifecycleHookName": "theirs",
            "LifecycleTransition": "autoscaling:EC2_INSTANCE_LAUNCHING",
        }),
    );
    let instance = world.sim.launch_instance(GROUP, Some(secs(5)));
    wait_secs(200).await;
    assert!(world.is_marked(&world.host_of(&instance)));
    delete(&world).await;
    wait_secs(130).await;
    assert_eq!(world.sim.hook_names(GROUP), ["theirs"]);
    assert_eq!(world.sim.instance_state(&instance), "Pending:Wait");
    assert_eq!(world.cluster().await["Hosts"], 0);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn deleting_a_fleet_abandons_no_launch_and_cuts_no_drain_short() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.add_fleet(json!({})).await;
    let (leaving, host) = world.scale_out().await;
    let app = world.start_app(&host, Program::exits(0, secs(200)));
    world.sim.terminate_instance(&leaving);
    let joining = world.sim.launch_instance(GROUP, None);
    delete(&world).await;
    wait_secs(300).await;

    assert_eq!(world.completed(&joining).result, Some("CONTINUE"));
    assert_eq!(world.task(&app).exit_codes["app"], 0);
    assert_eq!(
        (world.sim.hook_names(GROUP), &world.cluster().await["Fleets"]),
        (vec![], &json!([]))
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn deleting_a_fleet_leaves_no_host_of_its_warm_pool_draining() {
    // It has long been in the pool, is on its way there, or is on its way out.
    for (seconds, wakes) in [(600, false), (0, false), (100, true)] {
        let world = World::lagging(20);
        world.add_fleet(json!({})).await;
        let (instance, host) = world.scale_out().await;
        wait_secs(30).await;
        world.sim.return_to_warm_pool(&instance);
        wait_secs(seconds).await;
        if wakes {
            world.runner.set_down(true);
            wait_secs(1).await;
            world.sim.wake_instance(&instance, Some(secs(5)));
        }
        delete(&world).await;
        world.runner.set_down(false);
        wait_secs(400).await;

        assert!(world.count("UpdateContainerInstancesState") > 0, "it was never drained");
        assert_eq!(world.sim.host_status(&host), "ACTIVE", "after {seconds} s");
        assert_eq!(world.sim.hook_names(GROUP), [""; 0]);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_paused_put_cannot_land_after_a_deletion() {
    let world = World::new();
    world.add_group();
    world.runner.tripwire.arm(Trip::freeze(Moment::Before, "PutLifecycleHook", 5));
    world.api(json!({"Action": "PutFleet", "Spec": fleet(json!({}))})).await;
    wait_secs(1).await;
    delete(&world).await;
    wait_secs(200).await;
    assert_eq!((world.count("PutLifecycleHook"), world.sim.hook_names(GROUP)), (2, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_iam_refuses_fails_the_put_and_a_retry_can_pass() {
    let world = World::new();
    world.add_group();
    world.sim.inject(Fault::access_denied("PutLifecycleHook"));
    let put = json!({"Action": "PutFleet", "Spec": fleet(json!({})), "Wait": true});
    assert_eq!(
        world.try_api(put.clone()).await.unwrap_err().code.error_type(),
        "Gatepost.AccessDenied"
    );
    world.sim.clear_faults();
    assert_eq!(world.api(put).await["State"], "STEADY");
    assert_eq!(world.sim.hook_names(GROUP), HOOKS);
}
