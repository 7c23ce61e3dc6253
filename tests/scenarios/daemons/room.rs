//! Hosts that are too full for a daemon.

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{Host, Options, Program};
use serde_json::{Value, json};

use super::canaries::{healthy, steered};
use super::services::backed;
use super::{GROUP, counts, gap};
use crate::world::{Events, Moment, Trip, World, assert_says, merged, secs, until, wait_secs};

const SPARE: u32 = 100;

impl World {
    /// Leaves [`SPARE`] MiB free on each host, which has `taken` in use, with one task of a service.
    pub fn fill_hosts(&self, taken: u32) {
        let memory = Host::default().memory - taken - SPARE;
        self.register("hog", json!({"memory": memory}), Program::forever());
        let service = json!({
            "serviceName": "hog",
            "taskDefinition": "hog",
            "desiredCount": self.hosts.len(),
            "launchType": "EC2",
        });
        self.ecs("CreateService", service);
    }

    /// Adds hosts that can take a moved app as well as any daemon.
    fn add_spare_hosts(&self, count: usize) {
        for _ in 0..count {
            self.sim.add_host(CLUSTER, Host { memory: 12_000, ..Host::default() });
        }
    }

    fn register_large_agent(&self) {
        self.register_agent_with(&json!({"memory": "1024"}), healthy());
    }

    fn drains_of(&self, host: &str) -> usize {
        self.sim.drain_history(host).iter().filter(|(_, is_draining)| *is_draining).count()
    }

    pub async fn drains_for_room(&self, host: &str) {
        until("a drain", async || (self.sim.host_status(host) == "DRAINING").then_some(())).await;
    }

    #[track_caller]
    fn assert_drained_one_at_a_time(&self) {
        let mut changes: Vec<_> =
            self.hosts.iter().flat_map(|it| self.sim.drain_history(it)).collect();
        changes.sort();
        let states: Vec<_> = changes.iter().map(|(_, is_draining)| *is_draining).collect();
        assert_eq!(states, [true, false].repeat(self.hosts.len()));
    }
}

fn making_room(changes: Value) -> Value {
    merged(json!({"MakeRoom": true}), changes)
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_keeps_a_working_task_where_the_new_one_would_not_fit_and_gives_the_amounts() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.fill_hosts(256);
    world.register_large_agent();

    let status = world.roll_out(json!({"TaskDefinition": "agent:2"})).await;

    let lack = "no room for agent:2, which needs 1024 MiB of memory, with 356 free";
    assert_says(&status, &["ROLLED_BACK", lack]);
    assert_eq!((world.count("StopTask"), world.marked_hosts()), (0, 3));

    // With one host that has room, it passes there, and the others follow once they can.
    world.add_spare_hosts(1);
    let status = world.roll_out(json!({"TaskDefinition": "agent:2"})).await;
    assert_says(&status, &["DEGRADED", lack]);
    assert_eq!(counts(&status), [4, 4, 1]);
    world.ecs("UpdateService", json!({"service": "hog", "desiredCount": 0}));
    wait_secs(300).await;
    assert_eq!(counts(&world.comes_to("STEADY").await), [4, 4, 4]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_does_not_stop_a_task_for_one_whose_port_is_taken() {
    let world = World::with(Options::default(), 1);
    world.roll_out(json!({})).await;
    let ports = json!({"portMappings": [{"containerPort": 80, "hostPort": 80}]});
    world.register("proxy", ports.clone(), Program::forever());
    world.ecs("StartTask", json!({"taskDefinition": "proxy", "containerInstances": world.hosts}));
    let container = merged(sample_account::container("agent", "agent"), ports);
    world.register_agent_with(&json!({"containerDefinitions": [container]}), healthy());

    let status = world.roll_out(json!({"TaskDefinition": "agent:2"})).await;

    assert_says(&status, &["ROLLED_BACK", "the port 80/tcp, which is taken"]);
    assert_eq!(world.count("StopTask"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_service_is_not_updated_while_a_host_has_no_room_for_its_next_task() {
    let world = World::new().with_steered_service(json!({})).await;
    world.fill_hosts(256);
    world.add_spare_hosts(1);
    world.register_large_agent();

    assert_says(
        &world.roll_out(steered("agent:2", json!({}))).await,
        &["ROLLED_BACK", "with 356 free"],
    );
    assert_eq!((world.count("UpdateService"), world.count("StartTask")), (0, 0));

    world.add_spare_hosts(2);
    let status = world.roll_out(steered("agent:2", making_room(json!({})))).await;
    assert_eq!((&status["State"], counts(&status)), (&json!("STEADY"), [6, 6, 6]), "{status}");
    world.assert_drained_one_at_a_time();
}

#[tokio::test(start_paused = true)]
async fn make_room_drains_one_host_at_a_time_and_gives_it_back_as_soon_as_there_is_room() {
    for (lag, events) in
        [(0, Events::Once), (0, Events::Dropped), (100, Events::DoubledAndShuffled)]
    {
        let world = World::lagging(lag);
        world.runner.deliver(events);
        world.fill_hosts(0);
        world.add_spare_hosts(3);

        let status = world.roll_out(making_room(json!({}))).await;

        assert_eq!((&status["State"], counts(&status)), (&json!("STEADY"), [6, 6, 6]), "{status}");
        world.assert_drained_one_at_a_time();
        for host in &world.hosts {
            let [_, (active_at, _)] = world.sim.drain_history(host)[..] else { panic!() };
            assert!((0.0..2.0).contains(&gap(active_at, world.history(host)[0].created_at)));
        }
        assert_eq!((world.count("StopTask"), world.marked_hosts()), (0, 3));
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn make_room_serves_a_daemon_service_too() {
    let world = World::new();
    world.fill_hosts(0);
    world.add_spare_hosts(3);
    world.add_daemon_service();

    let status = world.roll_out(backed(making_room(json!({})))).await;

    assert_eq!(counts(&status)[..2], [6, 6], "{status}");
    world.assert_drained_one_at_a_time();
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_keeps_its_old_task_while_it_makes_room() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.fill_hosts(256);
    world.add_spare_hosts(3);
    world.register_large_agent();

    let status = world.roll_out(making_room(json!({"TaskDefinition": "agent:2"}))).await;

    assert_eq!((&status["State"], counts(&status)), (&json!("STEADY"), [6, 6, 6]), "{status}");
    world.assert_drained_one_at_a_time();
    for host in &world.hosts {
        let [_, (active_at, _)] = world.sim.drain_history(host)[..] else { panic!() };
        assert!(gap(active_at, world.history(host)[0].stopping_at) >= 0.0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_whose_apps_cannot_move_is_given_back_after_ten_minutes_and_tried_once_for_each_put()
{
    let world = World::with(Options::default(), 1);
    let host = &world.hosts[0];
    world.roll_out(json!({"Name": "first"})).await;
    world.fill_hosts(256);
    world.sim.add_host(CLUSTER, Host { memory: 1000, ..Host::default() });

    for puts in 1..=2 {
        world.put(making_room(json!({}))).await;
        world.drains_for_room(host).await;
        assert_says(&world.cluster().await["Drains"], &["MakeRoom", "room for the daemon agent"]);
        assert!(!world.is_marked(host));
        wait_secs(3600).await;

        assert_says(
            &world.daemon().await,
            &["DEGRADED", "256 MiB of memory, with 100 free", "did not make room"],
        );
        let [.., (began, _), (ended, false)] = world.sim.drain_history(host)[..] else { panic!() };
        assert!((599.0..615.0).contains(&gap(began, ended)));
        assert_eq!(
            (world.drains_of(host), world.is_marked(host), world.count("StopTask")),
            (puts, true, 0)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_could_never_hold_the_daemon_is_not_drained() {
    let world = World::new();
    let small = world.sim.add_host(CLUSTER, Host { memory: 200, ..Host::default() });

    assert_says(
        &world.roll_out(making_room(json!({}))).await,
        &["DEGRADED", "not fit even on the empty host"],
    );

    assert_eq!(world.drains_of(&small), 0);
}

/// One full host of the group, whose app cannot move, and which is being drained for room.
async fn draining_in_vain(has_fleet: bool) -> (World, String, String) {
    let mut world = World::with(Options::default(), 0);
    if has_fleet {
        world.add_fleet(json!({})).await
    } else {
        world.add_group()
    }
    let instance = world.sim.launch_instance(GROUP, Some(secs(1)));
    let host = until("the host", async || world.sim.host_of(&instance)).await;
    world.reaches(&instance, "InService").await;
    world.hosts.push(host.clone());
    world.fill_hosts(0);
    world.put(making_room(json!({}))).await;
    world.drains_for_room(&host).await;
    (world, instance, host)
}

#[tokio::test(start_paused = true)]
async fn a_host_that_has_begun_to_leave_is_not_given_back() {
    for (has_fleet, events) in
        [(true, Events::Once), (true, Events::Dropped), (false, Events::Once)]
    {
        let (world, instance, host) = draining_in_vain(has_fleet).await;
        world.runner.deliver(events);
        // As ECS's managed draining does, with no change that ECS would show.
        let hook = json!({
            "AutoScalingGroupName": GROUP,
            "LifecycleHookName": "other",
            "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
        });
        world.sim.autoscaling("PutLifecycleHook", hook).unwrap();
        world.sim.terminate_instance(&instance);
        wait_secs(800).await;

        assert_eq!(world.sim.drain_history(&host).len(), 1);
        assert_says(&world.cluster().await["Drains"], &["ScaleIn"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_spot_warning_takes_the_drain_over() {
    let (world, instance, host) = draining_in_vain(true).await;
    world.sim.warn_spot(&instance);
    wait_secs(5).await;
    world.ecs("UpdateService", json!({"service": "hog", "desiredCount": 0}));
    wait_secs(60).await;

    assert_eq!((world.sim.drain_history(&host).len(), world.history(&host).len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_deletion_gives_the_host_back_even_if_the_drain_arrives_late() {
    for moment in [Moment::Before, Moment::After] {
        for freeze in [None, Some(secs(50))] {
            let world = World::with(Options::default(), 1);
            world.fill_hosts(0);
            let tripwire = &world.runner.tripwire;
            tripwire.arm(Trip { freeze, ..Trip::kill(moment, "UpdateContainerInstancesState") });
            world.put(making_room(json!({}))).await;
            until("the trip", async || (!tripwire.is_armed()).then_some(())).await;

            world.api(json!({"Action": "DeleteDaemon", "Cluster": CLUSTER, "Name": "agent"})).await;
            wait_secs(200).await;

            assert_eq!(world.cluster().await["Daemons"], json!([]));
            assert_eq!(world.sim.host_status(&world.hosts[0]), "ACTIVE");
        }
    }
}
