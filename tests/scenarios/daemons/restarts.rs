//! `RestartDaemon`: a rollout to the revision that a daemon has.

use gatepost::cli::sample_account::CLUSTER;
use gatepost::model::Error;
use gatepost_sim::TaskRecord;
use serde_json::{Value, json};

use super::canaries::{crashing, healthy};
use super::services::with_service;
use super::{counts, gap};
use crate::world::{World, assert_says, merged, wait_secs};

impl World {
    async fn restart(&self, more: Value) -> Result<Value, Error> {
        let request =
            json!({"Action": "RestartDaemon", "Cluster": CLUSTER, "Name": "agent", "Wait": true});
        self.try_api(merged(request, more)).await
    }

    /// How many tasks of `agent` each host has had.
    fn tasks_on_each(&self) -> Vec<usize> {
        let tasks: Vec<TaskRecord> = self.tasks_of("agent:1");
        let count =
            |host: &String| tasks.iter().filter(|task| task.host.as_ref() == Some(host)).count();
        self.hosts.iter().map(count).collect()
    }
}

async fn with_own_daemon() -> World {
    let world = World::new();
    world.roll_out(json!({})).await;
    world
}

#[tokio::test(start_paused = true)]
async fn a_restart_replaces_each_task_in_turn_and_a_repeat_of_it_or_of_the_put_does_nothing() {
    let world = with_own_daemon().await;
    let dry = world.restart(json!({"DryRun": true})).await.unwrap();
    assert_says(&dry, &["would restart agent:1 on each host in turn"]);
    let request = json!({"RequestId": "rotation-7", "Actor": "security"});

    let status = world.restart(request.clone()).await.unwrap();

    assert_eq!((counts(&status), &status["Actor"]), ([3, 3, 3], &json!("security")));
    let mut pairs: Vec<_> = world.hosts.iter().map(|host| world.history(host)).collect();
    pairs.sort_by_key(|pair| pair[0].stopping_at);
    for turns in pairs.windows(2) {
        assert!(gap(turns[0][1].healthy_at, turns[1][0].stopping_at) >= 10.0);
    }
    assert_eq!(world.restart(request).await.unwrap()["Generation"], status["Generation"]);
    assert_eq!(world.put(json!({})).await["Generation"], status["Generation"]);
    world.roll_out(json!({"Required": false})).await;
    assert_eq!(world.tasks_on_each(), [2, 2, 2]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_restart_of_one_host_touches_no_other_whoever_starts_the_tasks() {
    for kind in 0..3 {
        let world = match kind {
            0 => with_own_daemon().await,
            1 => with_service().await,
            _ => World::new().with_steered_service(json!({})).await,
        };
        let instance = world.sim.instance_id(&world.hosts[1]);

        let status = world.restart(json!({"Host": instance})).await.unwrap();

        assert_eq!((world.tasks_on_each(), counts(&status)), (vec![1, 2, 1], [3, 3, 3]));
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_of_a_service_forces_one_deployment_after_its_canary_if_it_has_one() {
    let plain = with_service().await;
    plain.restart(json!({})).await.unwrap();
    assert_eq!((plain.tasks_on_each(), plain.count("UpdateService")), (vec![2, 2, 2], 1));
    plain.finish().await;

    let steered = World::new().with_steered_service(json!({})).await;
    let began = steered.sim.now();
    steered.restart(json!({})).await.unwrap();
    assert_eq!((steered.count("StartTask"), steered.count("UpdateService")), (1, 1));
    assert!(steered.hosts.iter().all(|host| steered.service_task(host).created_at > began));
    steered.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_restart_whose_answer_was_lost_is_not_sent_again() {
    let world = with_service().await;
    world.sim.inject(gatepost_sim::Fault::lost_reply("UpdateService").times(1));
    world.restart(json!({})).await.unwrap();
    assert_eq!((world.tasks_on_each(), world.count("UpdateService")), (vec![2, 2, 2], 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_secret_stops_a_restart_at_its_canary_until_the_next_one() {
    for is_service in [false, true] {
        let world = if is_service {
            World::new().with_steered_service(json!({})).await
        } else {
            with_own_daemon().await
        };
        world.sim.on_launch(|_| Some(crashing()));

        let error = world.restart(json!({})).await.unwrap_err();

        assert_says(
            &error.for_caller(),
            &["the restart of agent:1 failed on i-", "restarts no more hosts", "cannot parse"],
        );
        wait_secs(400).await;
        assert_eq!(world.tasks_on_each().iter().filter(|count| **count == 1).count(), 2);
        assert_eq!(world.daemon().await["State"], "HALTED");

        world.sim.on_launch(|_| Some(healthy()));
        assert_eq!(counts(&world.restart(json!({})).await.unwrap()), [3, 3, 3]);
        assert!(world.tasks_on_each().iter().all(|count| *count > 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_after_a_rollback_is_of_the_good_revision() {
    let world = with_own_daemon().await;
    world.register_agent(crashing());
    world.roll_out(json!({"TaskDefinition": "agent:2"})).await;
    let tried = world.tasks_of("agent:2").len();

    assert_says(&world.restart(json!({})).await.unwrap(), &["STEADY", "agent:1"]);

    assert_eq!(world.tasks_of("agent:2").len(), tried);
}

#[tokio::test(start_paused = true)]
async fn a_restart_is_refused_where_it_would_hide_a_rollout_or_do_nothing() {
    let world = with_own_daemon().await;
    let refusal = async |more| format!("{:?}", world.restart(more).await.unwrap_err());
    assert_says(
        &refusal(json!({"Name": "other"})).await,
        &["NotFound", "there is no daemon other"],
    );
    assert_says(&refusal(json!({"Host": "i-0123"})).await, &["NotFound", "no host"]);
    world.sim.set_agent_connected(&world.hosts[0], false);
    wait_secs(2).await;
    assert_says(&refusal(json!({"Host": world.hosts[0]})).await, &["is disconnected"]);

    world.register_agent(crashing());
    world.put(json!({"TaskDefinition": "agent:2", "Rollout": {"OnFailure": "Halt"}})).await;
    assert_says(&refusal(json!({})).await, &["is rolling out"]);
    world.comes_to("HALTED").await;
    assert_says(
        &refusal(json!({})).await,
        &["has not finished its rollout from agent:1 to agent:2"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_restart_cures_a_daemon_that_keeps_crashing() {
    for is_for_one_host in [false, true] {
        let world = with_own_daemon().await;
        world.break_agent();
        wait_secs(400).await;
        world.sim.on_launch(|_| Some(healthy()));

        let status =
            world.restart(json!({"Host": is_for_one_host.then_some(&world.hosts[0])})).await;

        assert_eq!(counts(&status.unwrap())[1], 3);
    }
}

#[tokio::test(start_paused = true)]
async fn other_hosts_still_catch_up_after_a_restart_of_one() {
    let world = with_own_daemon().await;
    world.sim.set_agent_connected(&world.hosts[0], false);
    world.register_agent(healthy());
    wait_secs(5).await;
    world.roll_out(json!({"TaskDefinition": "agent:2"})).await;
    world.restart(json!({"Host": world.hosts[1]})).await.unwrap();

    world.sim.set_agent_connected(&world.hosts[0], true);
    wait_secs(200).await;

    assert_eq!(world.alive(&world.hosts[0]), ["agent:2"]);
}

#[tokio::test(start_paused = true)]
async fn a_put_ends_a_restart_that_its_canary_has_yet_to_pass() {
    let world = with_own_daemon().await;
    world.sim.on_launch(|_| Some(crashing()));
    world.restart(json!({"Wait": false})).await.unwrap();
    wait_secs(4).await;

    world.put(json!({"Rollout": {"MaxUnavailable": 3}})).await;
    wait_secs(200).await;

    assert_eq!(world.marked_hosts(), 2);
}
