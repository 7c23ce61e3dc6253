//! Daemons stop last, and every drain ends.

use gatepost_sim::{Fault, Options, Program, TaskRecord};
use serde_json::{Value, json};

use super::gap;
use crate::world::{Events, World, assert_says, migrate, secs, until, verdict, wait_secs};

/// A world whose only host is in a fleet and has the daemon, with that host's instance and ARN.
pub async fn one_host(options: Options, fleet: Value) -> (World, String, String) {
    let world = World::with(options, 0);
    world.roll_out(json!({})).await;
    world.add_fleet(fleet).await;
    let (instance, host) = world.scale_out().await;
    (world, instance, host)
}

fn set_status(world: &World, host: &str, status: &str) {
    world.ecs(
        "UpdateContainerInstancesState",
        json!({"containerInstances": [host], "status": status}),
    );
}

fn only_daemon(world: &World, host: &str) -> TaskRecord {
    let [task] = &world.history(host)[..] else { panic!("{:#?}", world.history(host)) };
    task.clone()
}

#[tokio::test(start_paused = true)]
async fn the_daemon_stops_only_after_a_slow_app_has_and_the_hook_only_after_the_daemon() {
    for (lag, events) in
        [(0, Events::Once), (20, Events::DoubledAndShuffled), (20, Events::Dropped)]
    {
        let options = Options {
            read_lag: secs(lag),
            draining_emits_event: lag == 0,
            lists_stopped_tasks: lag == 0,
            ..Options::default()
        };
        let (world, instance, host) = one_host(options, json!({})).await;
        world.runner.deliver(events);
        world.register("app", json!({"stopTimeout": 120}), Program::forever().on_stop(0, secs(90)));
        let service = json!({
            "serviceName": "app",
            "taskDefinition": "app",
            "desiredCount": 1,
            "launchType": "EC2",
            "deploymentConfiguration": {"minimumHealthyPercent": 0},
        });
        world.ecs("CreateService", service);
        world.sim.terminate_instance(&instance);
        world.reaches(&instance, "Terminated").await;

        let app = world.sim.tasks().into_iter().find(|task| task.group == "service:app").unwrap();
        let daemon = only_daemon(&world, &host);
        let promptly = if lag == 0 { 0.0..1.0 } else { 0.0..90.0 };
        assert!(gap(app.stopping_at, app.stopped_at) >= 90.0);
        assert!(promptly.contains(&gap(app.stopped_at, daemon.stopping_at)), "{events:?}");
        assert!(
            promptly.contains(&gap(daemon.stopped_at, world.completed(&instance).ended_at)),
            "{events:?}"
        );
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_app_placed_just_before_the_drain_is_waited_for_although_reads_lag() {
    let (world, instance, host) =
        one_host(Options { read_lag: secs(40), ..Options::default() }, json!({})).await;
    let app = world.start_app(&host, Program::exits(0, secs(200)));
    world.sim.terminate_instance(&instance);
    world.reaches(&instance, "Terminated").await;
    assert!(gap(world.task(&app).stopped_at, only_daemon(&world, &host).stopping_at) >= 0.0);
}

#[tokio::test(start_paused = true)]
async fn daemons_stop_in_reverse_order_of_needs() {
    let (world, instance, host) = one_host(Options::default(), json!({})).await;
    world.sim.on_launch(|_| Some(Program::forever().on_stop(0, secs(20))));
    world.roll_out(json!({"Name": "logs", "Needs": ["agent"]})).await;
    world.roll_out(json!({"Name": "proxy", "Needs": ["logs"]})).await;
    world.sim.terminate_instance(&instance);
    world.reaches(&instance, "Terminated").await;

    let [agent, logs, proxy] = &world.history(&host)[..] else { panic!() };
    assert!(
        gap(proxy.stopped_at, logs.stopping_at) >= 0.0
            && gap(logs.stopped_at, agent.stopping_at) >= 0.0
    );
    assert!(gap(agent.stopped_at, world.completed(&instance).ended_at) >= 0.0);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_migration_runs_until_it_ends_or_the_deadline_passes_and_one_cut_off_is_no_pass() {
    for (seconds, expected) in [(200, "SUCCEEDED"), (3000, "StepInterrupted")] {
        let (world, instance, host) =
            one_host(Options::default(), json!({"DrainTimeout": "10m"})).await;
        let id = world
            .start(json!({
                "TaskDefinition": "agent:1",
                "Services": null,
                "LaunchType": "EC2",
                "Command": migrate(0, seconds),
            }))
            .await;
        world.running_step().await;
        world.sim.terminate_instance(&instance);

        assert_eq!(verdict(&world.ended(&id).await), expected);
        world.reaches(&instance, "Terminated").await;
        let waited =
            gap(world.completed(&instance).began_at, only_daemon(&world, &host).stopping_at);
        assert!(
            (if seconds == 200 { 195.0..215.0 } else { 600.0..602.0 }).contains(&waited),
            "{waited}"
        );
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_spot_warning_and_then_a_hook_share_one_drain_that_fits_the_two_minutes() {
    let (world, instance, host) = one_host(Options::default(), json!({})).await;
    world.start_app(&host, Program::forever());
    let warned_at = world.sim.now();
    world.sim.warn_spot(&instance);
    wait_secs(1).await;
    assert_eq!(
        (world.sim.host_status(&host).as_str(), world.is_marked(&host)),
        ("DRAINING", false)
    );
    wait_secs(20).await;
    world.sim.terminate_instance(&instance);
    world.reaches(&instance, "Terminated").await;

    let daemon = only_daemon(&world, &host);
    assert!((70.0..80.0).contains(&gap(warned_at, daemon.stopping_at)));
    assert!(gap(daemon.stopped_at, world.completed(&instance).ended_at) >= 0.0);
    assert_eq!(world.count("UpdateContainerInstancesState"), 1);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_host_that_spot_only_stopped_comes_back_and_a_stranger_is_ignored() {
    let world = World::new();
    world.roll_out(json!({})).await;
    let host = &world.hosts[0];
    world.sim.warn_spot_stop(&world.sim.instance_id(host));
    let stranger = json!({
        "source": "aws.ec2",
        "detail-type": "EC2 Spot Instance Interruption Warning",
        "detail": {"instance-id": "i-0fff"},
    });
    world.local.deliver(&stranger);
    wait_secs(600).await;
    assert_eq!((world.sim.host_status(host).as_str(), world.alive(host).len()), ("DRAINING", 0));
    world.sim.set_agent_connected(host, true);
    wait_secs(120).await;
    assert!(world.is_marked(host));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn somebody_elses_draining_is_followed_and_never_undone() {
    for events in [Events::Once, Events::Dropped] {
        let (world, instance, host) =
            one_host(Options::default(), json!({"DrainTimeout": "30m"})).await;
        world.runner.deliver(events);
        let app = world.start_app(&host, Program::exits(0, secs(1200)));
        set_status(&world, &host, "DRAINING");
        wait_secs(1300).await;
        assert!(gap(world.task(&app).stopped_at, only_daemon(&world, &host).stopping_at) >= 0.0);
        world.sim.return_to_warm_pool(&instance);
        world.reaches(&instance, "Warmed:Stopped").await;
        world.sim.wake_instance(&instance, Some(secs(5)));
        wait_secs(300).await;
        assert_eq!(
            (world.count("UpdateContainerInstancesState"), world.alive(&host).len()),
            (0, 0)
        );

        set_status(&world, &host, "ACTIVE");
        wait_secs(100).await;
        assert_eq!((world.history(&host).len(), world.is_marked(&host)), (2, true));
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_app_that_never_moves_is_named_and_no_retry_restarts_the_clock() {
    let (world, instance, host) =
        one_host(Options::default(), json!({"DrainTimeout": "10m"})).await;
    world.runner.deliver(Events::DoubledAndShuffled);
    let app = world.start_app(&host, Program::forever());
    let name = format!("the task {} of family:app", app.rsplit('/').next().unwrap());
    world.sim.terminate_instance(&instance);
    wait_secs(300).await;
    assert_says(&world.cluster().await["Drains"], &[&instance, "STOPPING_APPS", "ScaleIn", &name]);
    world.reaches(&instance, "Terminated").await;

    let (action, daemon) = (world.completed(&instance), only_daemon(&world, &host));
    assert!((600.0..622.0).contains(&gap(action.began_at, daemon.stopping_at)));
    assert!(gap(daemon.stopped_at, action.ended_at) >= 0.0);
    assert_says(&world.logs(), &[&format!("a drain gave up on {name}")]);
    assert_eq!(world.count("StopTask"), 1);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_daemon_that_will_not_stop_costs_few_calls_and_a_short_wait() {
    let (world, instance, host) = one_host(Options::default(), json!({})).await;
    world.sim.set_agent_connected(&host, false);
    world.sim.clear_calls();
    world.sim.terminate_instance(&instance);
    world.reaches(&instance, "Terminated").await;

    let action = world.completed(&instance);
    assert!((45.0..60.0).contains(&gap(action.began_at, action.ended_at)));
    assert!(world.sim.calls().len() < 50, "{}", world.sim.calls().len());
    assert_eq!(world.count("StopTask"), 1);
    assert_says(&world.logs(), &["a drain gave up on the daemon agent"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_long_drain_ends_without_its_wake_ups_and_its_hook_does_not_expire() {
    for (timeout, seconds) in [("45m", 2700.0), ("150m", 9000.0)] {
        let (world, instance, host) =
            one_host(Options::default(), json!({"DrainTimeout": timeout})).await;
        world.start_app(&host, Program::forever());
        world.sim.terminate_instance(&instance);
        wait_secs(600).await;
        // Breaks the chain, as Lambda's loop detection would.
        world.runner.set_down(true);
        for _ in 0..120 {
            wait_secs(1).await;
            world
                .local
                .queue
                .receive(100)
                .iter()
                .for_each(|message| world.local.queue.delete(message));
        }
        assert_eq!(world.local.queue.pending(), [""; 0]);
        world.runner.set_down(false);
        world.reaches(&instance, "Terminated").await;
        let action = world.completed(&instance);
        assert!((seconds..seconds + 30.0).contains(&gap(action.began_at, action.ended_at)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_read_stops_no_daemon_and_completes_no_hook_before_the_deadline() {
    for operation in
        ["ListTasks", "DescribeTasks", "DescribeContainerInstances", "ListContainerInstances"]
    {
        let (world, instance, host) =
            one_host(Options::default(), json!({"DrainTimeout": "10m"})).await;
        world.start_app(&host, Program::forever());
        world.sim.inject(Fault::server_error(operation));
        world.sim.terminate_instance(&instance);
        wait_secs(330).await;
        assert_eq!(world.sim.host_status(&host), "DRAINING", "{operation}");
        wait_secs(260).await;
        assert_eq!(
            (world.count("StopTask"), world.sim.instance_state(&instance).as_str()),
            (0, "Terminating:Wait"),
            "{operation}"
        );
        world.reaches(&instance, "Terminated").await;
        world.completed(&instance);
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_returns_from_the_pool_although_it_could_not_be_read_as_it_left() {
    let (world, instance, host) = one_host(Options::default(), json!({})).await;
    wait_secs(30).await;
    world.sim.inject(Fault::server_error("DescribeContainerInstances"));
    world.sim.return_to_warm_pool(&instance);
    wait_secs(45).await;
    world.sim.clear_faults();
    world.reaches(&instance, "Warmed:Stopped").await;
    assert_eq!(world.sim.host_status(&host), "DRAINING");

    world.sim.wake_instance(&instance, Some(secs(5)));
    wait_secs(120).await;
    assert_eq!((world.sim.host_status(&host).as_str(), world.is_marked(&host)), ("ACTIVE", true));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_drain_allows_for_the_daemons_stop_timeout() {
    let (world, instance, host) = one_host(Options::default(), json!({})).await;
    world.sim.on_launch(|_| Some(Program::forever().on_stop(0, secs(280))));
    world.roll_out(json!({"StopTimeout": "5m"})).await;
    world.sim.terminate_instance(&instance);
    let task = until("the daemon's end", async || {
        world.history(&host).pop().filter(|task| task.stopped_at.is_some())
    })
    .await;
    world.reaches(&instance, "Terminated").await;
    assert_eq!(task.exit_codes["agent"], 0);
    assert!(gap(task.stopped_at, world.completed(&instance).ended_at) >= 0.0);
}
