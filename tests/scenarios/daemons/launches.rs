//! A new host waits until it is ready.

use gatepost_sim::{Fault, Options, Program};
use serde_json::json;

use super::{GROUP, gap};
use crate::world::{Events, World, assert_says, secs, wait_secs};

async fn with_fleet(options: Options, fleet: serde_json::Value) -> World {
    let world = World::with(options, 1);
    world.roll_out(json!({})).await;
    world.add_fleet(fleet).await;
    world
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_fires_before_the_host_registers_waits_until_its_daemon_is_healthy() {
    for events in [Events::Once, Events::DoubledAndShuffled, Events::Dropped] {
        let world = with_fleet(Options::default(), json!({})).await;
        world.runner.deliver(events);
        world.sim.on_launch(|_| Some(Program::forever().healthy_after(secs(30))));
        let instance = world.sim.launch_instance(GROUP, Some(secs(40)));
        world.reaches(&instance, "InService").await;

        let (host, action) = (world.host_of(&instance), world.completed(&instance));
        let [(marked_at, _)] = world.sim.attribute_history(&host, "gatepost.ready")[..] else {
            panic!()
        };
        assert_eq!(action.result, Some("CONTINUE"));
        assert!(
            (0.0..15.0).contains(&gap(world.history(&host)[0].healthy_at, marked_at)),
            "{events:?}"
        );
        assert!((0.0..1.0).contains(&gap(marked_at, action.ended_at)), "{events:?}");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_is_never_ready_or_never_registers_gets_the_configured_result() {
    for (setting, result) in [("Continue", "CONTINUE"), ("abandon", "ABANDON")] {
        let world = with_fleet(
            Options::default(),
            json!({"LaunchTimeout": "5m", "OnLaunchTimeout": setting}),
        )
        .await;
        world.sim.on_launch(|_| Some(Program::forever().never_healthy()));
        let instances =
            [Some(secs(40)), None].map(|registers| world.sim.launch_instance(GROUP, registers));
        wait_secs(200).await;
        assert_says(
            &world.cluster().await["UnreadyHosts"],
            &["agent: its task failed its health check", "has not registered"],
        );
        wait_secs(400).await;

        for instance in &instances {
            let action = world
                .sim
                .lifecycle_actions()
                .into_iter()
                .find(|action| action.instance == *instance)
                .unwrap();
            assert_eq!((action.result, action.timed_out), (Some(result), false));
            assert!((300.0..365.0).contains(&gap(action.began_at, action.ended_at)));
            let state = if result == "ABANDON" { "Terminated" } else { "InService" };
            assert_eq!(world.sim.instance_state(instance), state);
        }
        assert_eq!(
            world.sim.attribute_history(&world.host_of(&instances[0]), "gatepost.ready"),
            []
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_launch_is_not_let_go_while_its_attribute_cannot_be_set() {
    let world = with_fleet(Options::default(), json!({})).await;
    world.sim.inject(Fault::throttle("PutAttributes"));
    let instance = world.sim.launch_instance(GROUP, Some(secs(5)));
    wait_secs(200).await;
    assert_eq!(world.sim.instance_state(&instance), "Pending:Wait");
    world.sim.clear_faults();
    world.reaches(&instance, "InService").await;
    assert!(world.is_marked(&world.host_of(&instance)));
}

#[tokio::test(start_paused = true)]
async fn an_instance_passes_into_a_warm_pool_at_once_and_is_held_each_time_that_it_comes_out() {
    for (origin, events) in [
        (true, Events::Once),
        (false, Events::Once),
        (true, Events::Dropped),
        (false, Events::DoubledAndShuffled),
    ] {
        let world = with_fleet(
            Options { lifecycle_events_have_origin: origin, ..Options::default() },
            json!({}),
        )
        .await;
        world.runner.deliver(events);
        let instance = world.sim.warm_instance(GROUP);
        world.reaches(&instance, "Warmed:Stopped").await;
        let warming = world.completed(&instance);
        assert!(
            gap(warming.began_at, warming.ended_at)
                < if events == Events::Once { 1.0 } else { 61.0 }
        );

        for round in 0..2 {
            world.sim.wake_instance(&instance, Some(secs(20)));
            world.reaches(&instance, "InService").await;
            let host = world.host_of(&instance);
            assert!(
                gap(world.history(&host)[round].healthy_at, world.completed(&instance).ended_at)
                    >= 0.0
            );
            assert_eq!(
                (world.sim.host_status(&host).as_str(), world.is_marked(&host)),
                ("ACTIVE", true)
            );

            let app = world.start_app(&host, Program::exits(0, secs(100)));
            world.sim.return_to_warm_pool(&instance);
            world.reaches(&instance, "Warmed:Stopped").await;
            assert!(
                gap(world.task(&app).stopped_at, world.history(&host)[round].stopping_at) >= 0.0
            );
            assert!(
                gap(world.history(&host)[round].stopped_at, world.completed(&instance).ended_at)
                    >= 0.0
            );
        }

        world.sim.terminate_instance(&instance);
        world.reaches(&instance, "Terminated").await;
        world.completed(&instance);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_left_the_pool_while_gatepost_was_down_gets_its_daemon_back() {
    let world = with_fleet(Options::default(), json!({})).await;
    let (instance, host) = world.scale_out().await;
    world.sim.return_to_warm_pool(&instance);
    world.reaches(&instance, "Warmed:Stopped").await;
    world.runner.set_down(true);
    world.sim.wake_instance(&instance, Some(secs(20)));
    world.reaches(&instance, "InService").await;
    world.runner.set_down(false);
    wait_secs(120).await;
    assert!(world.is_marked(&host));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_late_event_of_a_termination_does_not_drain_a_host_that_is_back() {
    let world = with_fleet(Options::default(), json!({})).await;
    let (instance, host) = world.scale_out().await;
    world.sim.return_to_warm_pool(&instance);
    let late = world.local.events();
    world.reaches(&instance, "Warmed:Stopped").await;
    world.sim.wake_instance(&instance, Some(secs(20)));
    world.reaches(&instance, "InService").await;

    assert_says(&json!(late), &["gatepost-terminate"]);
    for event in &late {
        world.local.deliver(event);
    }
    wait_secs(30).await;
    assert_eq!((world.sim.host_status(&host).as_str(), world.is_marked(&host)), ("ACTIVE", true));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_launch_is_not_taken_for_an_earlier_one_whose_record_outlived_it() {
    let world = World::with(Options::default(), 0);
    world.runner.deliver(Events::Dropped);
    world.put(json!({})).await;
    world.add_fleet(json!({"OnLaunchTimeout": "Abandon"})).await;
    world.sim.inject(Fault::lost_reply("CompleteLifecycleAction"));
    let (instance, host) = world.scale_out().await;
    wait_secs(10).await;
    world.sim.clear_faults();
    world.sim.return_to_warm_pool(&instance);
    wait_secs(70).await;
    world.reaches(&instance, "Warmed:Stopped").await;

    world.runner.set_down(true);
    world.sim.wake_instance(&instance, Some(secs(5)));
    wait_secs(660).await;
    world.runner.set_down(false);
    wait_secs(200).await;
    assert_eq!(
        (world.sim.instance_state(&instance).as_str(), world.is_marked(&host)),
        ("InService", true)
    );
}
