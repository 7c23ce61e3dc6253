//! One task on every host, and no more.

use gatepost_sim::{Fault, Host, Options, Program};
use serde_json::json;

use super::{counts, daemon};
use crate::world::{Events, Moment, Trip, World, assert_says, secs, text, wait_secs};

#[tokio::test(start_paused = true)]
async fn every_host_gets_one_task_in_calls_of_ten() {
    let world = World::with(Options::default(), 230);
    wait_secs(5).await;
    assert_eq!(world.put(json!({})).await["State"], "ROLLING_OUT");
    let status = world.roll_out(json!({})).await;

    assert_eq!((text(&status["State"]), counts(&status)), ("STEADY", [230; 3]));
    assert!(world.hosts.iter().all(|host| world.history(host).len() == 1 && world.is_marked(host)));
    assert_eq!(
        (world.count("StartTask"), world.history(&world.hosts[0])[0].group.as_str()),
        (23, "daemon:agent")
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_new_host_is_covered_by_its_event_or_else_by_the_sweep() {
    for (events, within) in [(Events::Once, 1), (Events::Dropped, 61)] {
        let world = World::new();
        world.roll_out(json!({})).await;
        world.runner.deliver(events);
        let host = world.sim.add_host("prod", Host::default());
        wait_secs(within).await;
        assert_eq!(world.alive(&host), ["agent:1"]);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_leaves_is_forgotten_with_or_without_its_event() {
    for events in [Events::Once, Events::Dropped] {
        let world = World::new();
        world.roll_out(json!({})).await;
        world.runner.deliver(events);
        world.sim.remove_host(&world.hosts[0]);
        wait_secs(61).await;
        assert_eq!(counts(&world.daemon().await), [2; 3]);
        assert_eq!(
            world
                .local
                .store
                .items()
                .iter()
                .filter(|item| item.key.sk.starts_with("host#"))
                .count(),
            2
        );
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_that_changes_nothing_costs_no_call() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.sim.clear_calls();
    world.ecs("RunTask", json!({"taskDefinition": "agent:1", "count": 3, "launchType": "EC2"}));
    world.sim.set_agent_connected(&world.hosts[0], false);
    world.sim.set_agent_connected(&world.hosts[0], true);
    wait_secs(20).await;
    assert_eq!(world.sim.calls(), []);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_daemon_that_keeps_dying_is_restarted_with_capped_backoff_and_reported() {
    for code in [0, 1] {
        let world = World::new();
        let sick = world.hosts[0].clone();
        world.sim.on_launch(move |launch| {
            (launch.host.as_ref() == Some(&sick)).then(|| Program::exits(code, secs(1)))
        });
        world.put(json!({})).await;
        wait_secs(1300).await;

        let history = world.history(&world.hosts[0]);
        let gaps = history
            .windows(2)
            .map(|pair| pair[1].created_at.duration_since(pair[0].stopped_at.unwrap()).as_secs());
        // The queue delays by whole seconds.
        for (gap, delay) in gaps.zip([0, 5, 10, 20, 40, 80, 160, 300, 300, 300]) {
            assert!((delay..=delay + 1).contains(&gap), "{gap} s for {delay} s");
        }
        assert!(history.len() >= 10);
        let status = world.daemon().await;
        assert_eq!((text(&status["State"]), counts(&status)), ("DEGRADED", [3, 2, 2]));
        assert_says(&status["Problems"], &[&format!("exited with {code}"), "failures in a row"]);
        assert_eq!(world.history(&world.hosts[1]).len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_host_is_reported_and_covered_once_it_has_room() {
    let world = World::with(Options::default(), 0);
    let host = world.sim.add_host("prod", Host { memory: 320, ..Host::default() });
    let app = world.ecs("RunTask", json!({"taskDefinition": "agent:1", "launchType": "EC2"}));
    world.put(json!({})).await;
    wait_secs(200).await;
    assert_says(&world.daemon().await["Problems"], &["RESOURCE:MEMORY"]);
    assert!(
        !world.is_marked(&host) && world.count("StopTask") == 0 && world.count("StartTask") < 10
    );

    world.sim.exit_task(text(&app["tasks"][0]["taskArn"]), 0);
    wait_secs(90).await;
    assert_eq!(
        (world.alive(&host).len(), world.daemon().await["Problems"].clone()),
        (1, json!([]))
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_start_refused_for_the_agent_is_retried_and_a_disconnect_replaces_nothing() {
    let world = World::with(Options::default(), 1);
    world.sim.inject(Fault::placement_failure("StartTask", "AGENT").times(2));
    assert_eq!(world.roll_out(json!({})).await["State"], "STEADY");

    world.sim.set_agent_connected(&world.hosts[0], false);
    wait_secs(900).await;
    assert_says(&world.daemon().await["Problems"], &["agent is disconnected"]);
    world.sim.set_agent_connected(&world.hosts[0], true);
    wait_secs(61).await;
    assert_eq!((world.history(&world.hosts[0]).len(), world.count("StopTask")), (1, 0));
    assert_eq!(world.daemon().await["State"], "STEADY");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_event_and_sweeps_at_once_start_one_task_although_reads_lag() {
    let world = World::lagging(10);
    world.roll_out(json!({})).await;
    world.runner.deliver(Events::DoubledAndShuffled);
    world.sim.clear_calls();
    let host = world.sim.add_host("prod", Host::default());
    for _ in 0..100 {
        world.local.tick();
        tokio::time::sleep(secs(1) / 3).await;
    }
    assert_eq!((world.count("StartTask"), world.alive(&host).len()), (1, 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_start_with_no_answer_is_never_sent_twice() {
    for events in [Events::Once, Events::Dropped] {
        let world = World::lagging(100);
        world.runner.deliver(events);
        world.sim.inject(Fault::lost_reply("StartTask").times(1));
        world.put(json!({})).await;
        wait_secs(900).await;
        assert_eq!((world.count("StartTask"), counts(&world.daemon().await)), (1, [3; 3]));
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_was_never_sent_ends_five_minutes_after_it_could_have_arrived() {
    let world = World::new();
    world.runner.tripwire.arm(Trip::kill(Moment::Before, "StartTask"));
    world.put(json!({})).await;
    wait_secs(370).await;
    assert_eq!(world.count("StartTask"), 0);
    wait_secs(100).await;
    assert_eq!(counts(&world.daemon().await), [3; 3]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn of_two_tasks_the_recorded_one_survives_and_other_peoples_are_left_alone() {
    for events in [Events::DoubledAndShuffled, Events::Dropped] {
        let world = World::with(Options::default(), 1);
        world.roll_out(json!({})).await;
        world.runner.deliver(events);
        let first = world.history(&world.hosts[0]).remove(0);
        for started_by in [first.started_by.as_deref().unwrap(), "somebody"] {
            world.ecs(
                "StartTask",
                json!({
                    "taskDefinition": "agent:1",
                    "containerInstances": world.hosts,
                    "group": first.group,
                    "startedBy": started_by,
                }),
            );
        }
        wait_secs(120).await;

        let stopped = |task: &gatepost_sim::TaskRecord| task.stopped_at.is_some();
        assert_eq!(
            world.history(&world.hosts[0]).iter().map(stopped).collect::<Vec<_>>(),
            [false, true]
        );
        assert!(!stopped(&world.started_by("somebody")[0]));
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_read_starts_and_stops_nothing() {
    for operation in
        ["DescribeTasks", "DescribeContainerInstances", "ListTasks", "ListContainerInstances"]
    {
        let world = World::new();
        world.roll_out(json!({})).await;
        world.sim.inject(Fault::server_error(operation));
        wait_secs(900).await;
        assert!(world.hosts.iter().all(|host| world.history(host).len() == 1
            && world.alive(host).len() == 1
            && world.is_marked(host)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_vanishes_is_replaced_once_no_lag_can_explain_it() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.sim.vanish_task(&world.history(&world.hosts[0])[0].arn);
    wait_secs(299).await;
    assert_eq!(world.history(&world.hosts[0]).len(), 1);
    wait_secs(130).await;
    assert_eq!(world.history(&world.hosts[0]).len(), 2);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_cluster_takes_twenty_daemons_and_no_cycle() {
    let world = World::with(Options::default(), 0);
    let refusal = async |changes| {
        world.try_api(json!({"Action": "PutDaemon", "Spec": daemon(changes)})).await.unwrap_err()
    };
    world.put(json!({"Name": "a"})).await;
    world.put(json!({"Name": "b", "Needs": ["a"]})).await;
    world.put(json!({"Name": "c", "Needs": ["b"]})).await;
    assert_says(
        &refusal(json!({"Name": "a", "Needs": ["c"]})).await,
        &["Needs: makes a cycle: a needs c needs b needs a"],
    );
    assert_says(&refusal(json!({"Name": "a", "Needs": ["a"]})).await, &["a needs a"]);
    assert_says(&refusal(json!({"Needs": ["z"]})).await, &["there is no daemon z"]);
    assert_says(
        &refusal(json!({"TaskDefinition": "web:1"})).await,
        &["NetworkConfiguration: is required"],
    );
    assert_says(
        &refusal(json!({"TaskDefinition": "agent:9"})).await,
        &["no task definition agent:9"],
    );
    for n in 3..20 {
        world.put(json!({"Name": n})).await;
    }
    assert_says(&refusal(json!({})).await, &["20 daemons already"]);
    world.put(json!({"Name": "a", "Required": false})).await;
}

#[tokio::test(start_paused = true)]
async fn a_host_that_cannot_be_read_keeps_the_sweep_from_no_other() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.runner.deliver(Events::Dropped);
    // Only a draining host has its tasks listed.
    world.sim.inject(Fault::server_error("ListTasks"));
    world.ecs(
        "UpdateContainerInstancesState",
        json!({"containerInstances": [world.hosts[0]], "status": "DRAINING"}),
    );
    let host = world.sim.add_host("prod", Host::default());
    wait_secs(200).await;
    assert!(world.is_marked(&host));
}

#[tokio::test(start_paused = true)]
async fn a_pass_that_has_not_heard_of_a_new_daemon_leaves_its_slots_alone() {
    let world = World::new();
    world.roll_out(json!({})).await;
    wait_secs(20).await;
    // It reads the daemons now, and the host only once the new daemon has a task there.
    world.runner.tripwire.arm(Trip::freeze(Moment::Before, "Get", 15));
    world.start_app(&world.hosts[0], Program::forever());
    wait_secs(1).await;
    assert!(!world.runner.tripwire.is_armed());
    world.put(json!({"Name": "logs"})).await;
    wait_secs(200).await;
    world.assert_never_doubled();
    assert_eq!(world.alive(&world.hosts[0]).len(), 2);
}

#[tokio::test(start_paused = true)]
async fn hosts_that_join_one_after_another_share_reads_once_those_run_short() {
    let world = World::with(Options::default(), 0);
    world.roll_out(json!({"Where": "attribute:ecs.os-type == linux"})).await;
    let mut hosts = Vec::new();
    for _ in 0..100 {
        hosts.push(world.sim.add_host("prod", Host::default()));
        tokio::time::sleep(secs(1) / 20).await;
    }
    wait_secs(5).await;
    assert!(hosts.iter().all(|host| world.alive(host).len() == 1));
    assert!(world.count("DescribeContainerInstances") < 70);
}
