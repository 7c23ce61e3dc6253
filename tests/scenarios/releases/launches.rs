//! One launch for each attempt, whatever ECS answers.

use gatepost::cli::sample_account;
use gatepost_sim::{Fault, Options, Program};
use serde_json::{Value, json};

use crate::world::{
    Events, Moment, Trip, World, assert_says, merged, migrate, secs, until, verdict, wait_secs,
};

fn tokens(world: &World) -> Vec<Value> {
    world
        .sim
        .calls_to("RunTask")
        .into_iter()
        .map(|call| call.request["clientToken"].clone())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_step_borrows_its_services_launch_settings_and_the_spec_wins() {
    let world = World::new();
    let strategy = json!([{"capacityProvider": "FARGATE_SPOT", "weight": 2, "base": 0}]);
    let spot = json!({
        "launchType": null,
        "capacityProviderStrategy": strategy,
        "platformVersion": "1.4.0",
    });
    world.ecs("CreateService", merged(sample_account::service("spot", "web:1"), spot));
    let own_network =
        json!({"awsvpcConfiguration": {"subnets": ["subnet-own"], "assignPublicIp": "ENABLED"}});
    for changes in [
        json!({}),
        json!({"Services": null, "LaunchLike": "spot"}),
        json!({
            "Services": null,
            "LaunchLike": "spot",
            "LaunchType": "fargate",
            "NetworkConfiguration": own_network,
            "Tags": {"team": "a"},
        }),
    ] {
        assert_eq!(verdict(&world.release(changes).await), "SUCCEEDED");
    }

    let calls = world.sim.calls_to("RunTask");
    let [plain, like, own] = [0, 1, 2].map(|index| &calls[index].request);
    assert_eq!(plain["launchType"], "FARGATE");
    assert_eq!(
        plain["networkConfiguration"]["awsvpcConfiguration"]["securityGroups"],
        json!(["sg-0c2d"])
    );
    assert_eq!(
        (&like["launchType"], &like["capacityProviderStrategy"], &like["platformVersion"]),
        (&json!("FARGATE"), &Value::Null, &json!("1.4.0"))
    );
    assert_eq!(
        (&own["launchType"], &own["capacityProviderStrategy"]),
        (&json!("FARGATE"), &Value::Null)
    );
    assert_eq!(
        (&own["networkConfiguration"], &own["tags"]),
        (&own_network, &json!([{"key": "team", "value": "a"}]))
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_step_on_ec2_borrows_no_network_that_it_cannot_use() {
    let world = World::new();
    let constraints = json!([{"type": "distinctInstance"}]);
    let steps = json!([{"Name": "on-host", "TaskDefinition": "agent:1"}]);
    let status = world
        .release(json!({"Steps": steps, "LaunchType": "EC2", "PlacementConstraints": constraints}))
        .await;

    assert_eq!(verdict(&status), "SUCCEEDED");
    assert!(world.steps()[0].host.is_some());
    assert_eq!(world.sim.calls_to("RunTask")[0].request["placementConstraints"], constraints);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_launch_with_no_answer_is_replayed_with_its_token() {
    for fault in [Fault::lost_reply, Fault::hang_after, Fault::hang_before, Fault::server_error] {
        let world = World::new();
        world.sim.inject(fault("RunTask").times(2));
        assert_eq!(verdict(&world.release(json!({"Command": migrate(0, 120)})).await), "SUCCEEDED");

        let tokens = tokens(&world);
        assert!(tokens.iter().all(|token| *token == tokens[0]), "{tokens:?}");
        assert_eq!(world.steps().len(), 1);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_lack_of_capacity_or_a_throttle_gets_a_new_attempt() {
    let failures =
        ["RESOURCE:MEMORY", "AGENT"].map(|reason| Fault::placement_failure("RunTask", reason));
    for fault in failures.into_iter().chain([Fault::throttle("RunTask")]) {
        let world = World::new();
        world.sim.inject(fault.times(2));
        assert_eq!(verdict(&world.release(json!({})).await), "SUCCEEDED");

        let tokens = tokens(&world);
        assert!(
            tokens.len() == 3 && tokens[0] != tokens[1] && tokens[1] != tokens[2],
            "{tokens:?}"
        );
        assert_eq!(world.steps().len(), 1);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn attempts_end_when_capacity_never_comes() {
    let world = World::new();
    world.script_steps(Program::fails_to_start("RESOURCE:MEMORY"));
    let status = world.release(json!({})).await;

    assert_eq!(verdict(&status), "LaunchFailed");
    assert_says(&status["Summary"], &["RESOURCE:MEMORY", "in 9 attempts"]);
    assert_eq!(world.steps().len(), 9);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_refused_launch_gives_the_aws_error_and_is_not_retried() {
    for (fault, code, said) in [
        (Fault::access_denied("RunTask"), "AccessDenied", "AccessDeniedException"),
        (
            Fault::error("RunTask", "InvalidParameterException", "no such subnet"),
            "LaunchFailed",
            "InvalidParameterException: no such subnet",
        ),
        (Fault::placement_failure("RunTask", "ATTRIBUTE"), "LaunchFailed", "ATTRIBUTE"),
    ] {
        let world = World::new();
        world.sim.inject(fault);
        let status = world.release(json!({})).await;
        assert_eq!((verdict(&status), world.count("RunTask")), (code, 1));
        assert_says(&status["Error"]["Message"], &[said]);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_after_a_lost_reply_does_not_prove_that_nothing_ran() {
    for refusal in [Fault::throttle("RunTask").times(3), Fault::access_denied("RunTask")] {
        let world = World::new();
        world.runner.deliver(Events::Dropped);
        world.runner.tripwire.arm(Trip::kill(Moment::After, "RunTask"));
        let id = world.start(json!({})).await;
        wait_secs(1).await;
        world.sim.inject(refusal);

        assert_eq!(verdict(&world.ended(&id).await), "SUCCEEDED");
        assert_eq!(world.steps().len(), 1);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_paused_launch_is_waited_out_before_a_new_attempt() {
    for replay_retries_placement in [false, true] {
        let world = World::with(Options { replay_retries_placement, ..Options::default() }, 0);
        world.runner.tripwire.arm(Trip::freeze(Moment::Before, "RunTask", 55));
        world.sim.inject(Fault::placement_failure("RunTask", "RESOURCE:CPU").times(1));
        let id = world.start(json!({})).await;
        wait_secs(20).await;
        world.local.tick();

        assert_eq!(verdict(&world.ended(&id).await), "SUCCEEDED");
        assert_eq!(world.steps().len(), 1);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_launch_is_not_replayed_once_its_token_may_have_lapsed() {
    for (outage, expected) in
        [(60, "SUCCEEDED"), (55 * 60, "SUCCEEDED"), (2 * 3600, "OutcomeUnknown")]
    {
        let world = World::new();
        world.runner.deliver(Events::Dropped);
        world.runner.tripwire.arm(Trip::kill(Moment::After, "RunTask"));
        let id = world.start(json!({})).await;
        until("the launch", async || world.steps().pop()).await;
        world.runner.set_down(true);
        wait_secs(outage).await;
        assert_eq!(world.start(json!({})).await, id);
        world.runner.set_down(false);

        assert_eq!(verdict(&world.ended(&id).await), expected);
        assert_eq!(world.count("RunTask"), if outage < 50 * 60 { 2 } else { 1 });
        assert_eq!(
            (world.steps().len(), world.count("UpdateService")),
            (1, usize::from(expected == "SUCCEEDED"))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_launch_that_lands_after_a_cancel_is_found_and_stopped_before_the_lock_moves() {
    let world = World::new();
    world.runner.deliver(Events::Dropped);
    world.runner.tripwire.arm(Trip::freeze(Moment::Before, "RunTask", 50));
    let first = world.start(json!({"Command": migrate(0, 3000)})).await;
    wait_secs(2).await;
    world.cancel(&first).await;
    let second = world.release(json!({"TaskDefinition": "web:3"})).await;

    assert_eq!(verdict(&second), "SUCCEEDED");
    let [late, next] = &world.steps()[..] else { panic!() };
    assert_eq!(
        (&*late.container("app").image, late.stop_code, &*next.container("app").image),
        ("repo/web:2", Some("UserInitiated"), "repo/web:3")
    );
    assert!(late.stopped_at.unwrap() < late.created_at + secs(200));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn each_fault_that_is_known_to_pass_is_waited_out() {
    let limit = "You\u{2019}ve reached the limit on the number of vCPUs you can run concurrently";
    let busy = "Too many concurrent attempts to create a new revision of the specified family.";
    let faults = [
        Fault::placement_failure("RunTask", limit),
        Fault::error("RunTask", "ClientException", "Tasks provisioning capacity limit exceeded."),
        Fault::error("RegisterTaskDefinition", "ClientException", busy),
        Fault::error("RegisterTaskDefinition", "ClientException", busy).after(1),
    ];
    let stops = [
        "Timeout waiting for network interface provisioning to complete.",
        "Timeout waiting for EphemeralStorage provisioning",
        "Rate limit exceeded while preparing network interface",
    ];
    for cause in faults.map(Ok).into_iter().chain(stops.map(Err)) {
        let world = World::new();
        wait_secs(120).await;
        match cause {
            Ok(fault) => world.sim.inject(fault.times(2)),
            Err(reason) => world.sim.fail_provisioning(2, reason),
        }
        let status = world.release(json!({"Image": "repo/web:9"})).await;
        assert_eq!(verdict(&status), "SUCCEEDED", "{status}");
        assert_eq!(world.count("RunTask") + world.count("RegisterTaskDefinition"), 5);
    }
}

#[tokio::test(start_paused = true)]
async fn a_step_is_tagged_as_its_services_tasks_are() {
    let tags = |value| json!([{"key": "team", "value": value}, {"key": "cost", "value": value}]);
    for (from, cost) in
        [("SERVICE", Some("service")), ("TASK_DEFINITION", Some("family")), ("NONE", None)]
    {
        let world = World::new();
        let tagged = merged(sample_account::web("repo/web:4"), json!({"tags": tags("family")}));
        world.ecs("RegisterTaskDefinition", tagged);
        let settings =
            json!({"tags": tags("service"), "propagateTags": from, "enableECSManagedTags": true});
        world.ecs("CreateService", merged(sample_account::service("jobs", "web:4"), settings));
        let keys = json!({
            "TaskDefinition": null,
            "Services": ["jobs"],
            "Image": "repo/web:5",
            "Tags": {"team": "spec"},
        });
        world.release(keys).await;
        let tags = world.steps().remove(0).tags;
        assert_eq!((tags["team"].as_str(), tags.get("cost").map(String::as_str)), ("spec", cost));
        assert_eq!(world.sim.calls_to("RunTask")[0].request["enableECSManagedTags"], true);
    }
}
