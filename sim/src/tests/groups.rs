use std::collections::BTreeSet;

use aws_sdk_autoscaling::types::Filter;

use super::fleet::{Fleet, LAUNCHING};
use super::*;
use crate::Fault;

#[tokio::test(start_paused = true)]
async fn groups_are_found_by_name_or_tag_and_an_unknown_one_is_no_error() {
    let fleet = Fleet::new();
    let describe = fleet.scaling.describe_auto_scaling_groups();
    let tagged = |value| Filter::builder().name("tag:team").values("x").values(value).build();
    for (call, count) in [
        (describe.clone().auto_scaling_group_names("nobody"), 0),
        (describe.clone().set_auto_scaling_group_names(Some(Vec::new())), 1),
        (describe.clone().filters(tagged("<R&D>")), 1),
        (describe.clone().filters(tagged("sales")), 0),
    ] {
        assert_eq!(call.send().await.unwrap().auto_scaling_groups().len(), count);
    }
    let found = describe.auto_scaling_group_names("asg").send().await.unwrap();
    assert_eq!(found.auto_scaling_groups()[0].tags()[0].value(), Some("<R&D>"));
}

#[tokio::test(start_paused = true)]
async fn a_full_group_is_described_fifty_instances_at_a_time() {
    let fleet = Fleet::new();
    fleet.hook("in", LAUNCHING).await;
    let launched: BTreeSet<_> = (0..5000).map(|_| fleet.launch().0).collect();

    let describe = fleet.scaling.describe_auto_scaling_instances();
    let seen = describe.clone().into_paginator().items().send().try_collect().await.unwrap();
    assert!(seen.iter().map(|it| it.instance_id().unwrap()).eq(&launched));
    assert_eq!(fleet.sim.calls_to("DescribeAutoScalingInstances").len(), 100);

    let too_many = describe.clone().set_instance_ids(Some(launched.into_iter().take(51).collect()));
    assert_eq!(error_code(too_many.send().await), "ValidationError");
    assert_eq!(error_code(describe.next_token("x").send().await), "InvalidNextToken");
}

#[tokio::test(start_paused = true)]
async fn an_update_to_a_hook_keeps_what_it_does_not_name() {
    let fleet = Fleet::new();
    fleet.hook("in", LAUNCHING).await;
    fleet.put_hook("in").heartbeat_timeout(60).send().await.unwrap();
    let hooks =
        fleet.scaling.describe_lifecycle_hooks().auto_scaling_group_name("asg").send().await;
    let hook = hooks.unwrap().lifecycle_hooks()[0].clone();
    assert_eq!((hook.heartbeat_timeout(), hook.global_timeout()), (Some(60), Some(6000)));
    assert_eq!(
        (hook.lifecycle_transition(), hook.default_result()),
        (Some(LAUNCHING), Some("ABANDON"))
    );

    for bad in [
        fleet.put_hook("new"),
        fleet.put_hook("in").heartbeat_timeout(7201),
        fleet.put_hook("in").default_result("RETRY"),
        fleet.put_hook("in").notification_metadata("a".repeat(4001)),
        fleet.put_hook("in").auto_scaling_group_name("nobody"),
    ] {
        assert_eq!(error_code(bad.send().await), "ValidationError");
    }
}

#[tokio::test(start_paused = true)]
async fn faults_speak_the_query_protocol_and_the_log_speaks_json() {
    let fleet = Fleet::new();
    let put = fleet.put_hook("in").lifecycle_transition(LAUNCHING).heartbeat_timeout(60);
    for (fault, code) in [
        (Fault::throttle("PutLifecycleHook"), "Throttling"),
        (Fault::access_denied("*"), "AccessDenied"),
        (Fault::server_error("*"), "InternalFailure"),
    ] {
        fleet.sim.inject(fault.times(1));
        assert_eq!(error_code(put.clone().send().await), code);
    }
    fleet.sim.inject(Fault::lost_reply("*"));
    assert!(put.send().await.is_err());

    let call = fleet.sim.calls().pop().unwrap();
    let request = json!({
        "AutoScalingGroupName": "asg", "LifecycleHookName": "in",
        "LifecycleTransition": LAUNCHING, "HeartbeatTimeout": 60,
    });
    assert_eq!((call.request, call.reply), (request, Ok(json!({}))));
}

#[tokio::test(start_paused = true)]
async fn reads_of_instances_and_hooks_lag() {
    let fleet = Fleet::with(Options { read_lag: secs(10), ..Options::default() });
    fleet.hook("in", LAUNCHING).await;
    fleet.launch();
    for count in [0, 1] {
        let hooks = fleet.scaling.describe_lifecycle_hooks().auto_scaling_group_name("asg");
        assert_eq!(hooks.send().await.unwrap().lifecycle_hooks().len(), count);
        let instances = fleet.scaling.describe_auto_scaling_instances().send().await.unwrap();
        assert_eq!(instances.auto_scaling_instances().len(), count);
        wait(10).await;
    }
}
