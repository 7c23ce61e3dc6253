//! A DAEMON service that takes a new revision only after a canary has passed.

use std::collections::BTreeSet;

use gatepost::cli::sample_account::CLUSTER;
use gatepost_sim::{Fault, Host, Options, Program, TaskRecord};
use serde_json::{Value, json};

use super::{counts, daemon, gap};
use crate::world::{Events, Moment, Trip, World, assert_says, merged, secs, until, wait_secs};

const ATTRIBUTE: &str = "gatepost.canary.agent";

pub fn steered(definition: &str, changes: Value) -> Value {
    merged(json!({"Service": "agent", "TaskDefinition": definition}), changes)
}

pub fn healthy() -> Program {
    Program::forever().healthy_after(secs(1))
}

pub fn crashing() -> Program {
    Program::exits(1, secs(2)).prints(["cannot parse the configuration"])
}

impl World {
    /// A service on `agent:1` that leaves canary hosts to gatepost, with `changes`.
    pub fn add_steered_service(&self, changes: Value) {
        let constraint =
            json!({"type": "memberOf", "expression": format!("attribute:{ATTRIBUTE} not_exists")});
        let base = json!({
            "serviceName": "agent",
            "taskDefinition": "agent:1",
            "schedulingStrategy": "DAEMON",
            "launchType": "EC2",
            "placementConstraints": [constraint],
        });
        self.ecs("CreateService", merged(base, changes));
    }

    /// That service, and its daemon.
    pub async fn with_steered_service(self, changes: Value) -> Self {
        self.add_steered_service(changes);
        assert_eq!(self.roll_out(steered("agent:1", json!({}))).await["State"], "STEADY");
        self
    }

    pub fn tasks_of(&self, definition: &str) -> Vec<TaskRecord> {
        self.sim.tasks().into_iter().filter(|task| task.definition == definition).collect()
    }

    fn canary_hosts(&self) -> Vec<&String> {
        self.hosts
            .iter()
            .filter(|host| self.sim.host_attribute(host, ATTRIBUTE).is_some())
            .collect()
    }

    /// Waits until each host has the service's task of `definition`, and nothing of a canary.
    pub async fn service_settles_on(&self, definition: &str) {
        let is_settled = |host: &String| {
            let task = self.service_task(host);
            (task.definition.as_str(), task.health, task.stopping_at)
                == (definition, "HEALTHY", None)
                && self.alive(host).is_empty()
        };
        let is_done = || self.hosts.iter().all(is_settled) && self.canary_hosts().is_empty();
        until(definition, async || is_done().then_some(())).await;
        assert_eq!(self.sim.service_definition(CLUSTER, "agent"), definition);
    }

    /// No canary ever ran beside the service's own task.
    #[track_caller]
    fn assert_canaries_ran_alone(&self) {
        for canary in self.started_by("gatepost/daemon/") {
            for task in self.started_by("ecs-svc/").iter().filter(|task| task.host == canary.host) {
                let ended_before = |a: &TaskRecord, b: &TaskRecord| {
                    a.stopped_at.is_some_and(|at| at <= b.created_at)
                };
                assert!(
                    ended_before(task, &canary) || ended_before(&canary, task),
                    "{canary:#?}\n{task:#?}"
                );
            }
        }
    }
}

async fn steered_world() -> World {
    World::new().with_steered_service(json!({})).await
}

fn hosts_of(tasks: &[TaskRecord]) -> BTreeSet<&String> {
    tasks.iter().flat_map(|task| &task.host).collect()
}

#[tokio::test(start_paused = true)]
async fn the_service_is_updated_only_after_its_canary_has_passed_and_gone() {
    for (lag, events) in [(0, Events::Once), (0, Events::Dropped), (60, Events::DoubledAndShuffled)]
    {
        let world = World::lagging(lag).with_steered_service(json!({})).await;
        assert_eq!(world.count("UpdateService"), 0);
        world.runner.deliver(events);
        world.register_agent(healthy());

        let status = world.roll_out(steered("agent:2", json!({"Rollout": {"MinReady": 30}}))).await;

        assert_eq!((&status["State"], counts(&status)), (&json!("STEADY"), [3, 3, 3]), "{status}");
        let [canary] = &world.started_by("gatepost/daemon/")[..] else { panic!() };
        let [update] = &world.sim.calls_to("UpdateService")[..] else { panic!() };
        assert!(gap(canary.healthy_at, canary.stopping_at) >= 30.0);
        let host = canary.host.as_ref().unwrap();
        let [(marked, _), (unmarked, None)] = world.sim.attribute_history(host, ATTRIBUTE)[..]
        else {
            panic!()
        };
        assert!(gap(canary.stopped_at, unmarked) >= 0.0 && gap(unmarked, update.at) >= 0.0);
        // The host was not ready while it changed hands, and was while the canary ran.
        let marks = world.sim.attribute_history(host, "gatepost.ready");
        let was_ready = |at| marks.iter().rfind(|mark| mark.0 <= at).unwrap().1.is_some();
        let moments = [marked, canary.created_at, canary.healthy_at.unwrap() + secs(25 + lag)];
        assert_eq!(moments.map(was_ready), [false, false, true]);
        assert!(!was_ready(canary.stopping_at.unwrap()));
        world.service_settles_on("agent:2").await;
        world.assert_canaries_ran_alone();
        assert_eq!(world.marked_hosts(), 3);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_fails_its_canary_reaches_no_other_host_and_its_error_has_its_last_lines() {
    for (on_failure, state) in [("Rollback", "ROLLED_BACK"), ("Halt", "HALTED")] {
        let world = steered_world().await;
        world.register_agent(crashing());
        let spec = daemon(steered("agent:2", json!({"Rollout": {"OnFailure": on_failure}})));

        let error = world
            .try_api(json!({"Action": "PutDaemon", "Spec": spec, "Wait": true}))
            .await
            .unwrap_err();

        assert_says(
            &format!("{:?} {}", error.code, error.for_caller()),
            &["RolloutFailed", "agent:2 failed on i-", "exited with 1", "cannot parse"],
        );
        let status = world.daemon().await;
        assert_eq!(
            (&status["State"], &status["LogTail"]),
            (&json!(state), &json!(["cannot parse the configuration"]))
        );
        world.service_settles_on("agent:1").await;
        assert_eq!(
            (hosts_of(&world.tasks_of("agent:2")).len(), world.count("UpdateService")),
            (1, 0)
        );
        wait_secs(70).await;
        assert_eq!((world.marked_hosts(), &world.daemon().await["Problems"]), (3, &json!([])));
        assert!(!json!(world.sim.published()).to_string().contains("cannot parse"));
        world.assert_canaries_ran_alone();
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn several_canaries_keep_to_max_unavailable_and_all_must_pass() {
    let world = steered_world().await;
    world.register_agent(healthy());
    let rollout = json!({"Rollout": {"Canary": 2, "MaxUnavailable": 1}});

    assert_eq!(world.roll_out(steered("agent:2", rollout)).await["State"], "STEADY");

    let [first, second] = &world.started_by("gatepost/daemon/")[..] else { panic!() };
    let (marked, _) = world.sim.attribute_history(second.host.as_ref().unwrap(), ATTRIBUTE)[0];
    assert!(
        gap(first.healthy_at, marked) >= 10.0 && gap(second.healthy_at, first.stopping_at) >= 10.0
    );
}

/// Its canary passes, and the service's own tasks of it run `program`.
fn register_treacherous(world: &World, program: Program) {
    world.register_agent(healthy());
    world.sim.on_launch(move |launch| {
        let is_services = launch.started_by.as_ref().is_some_and(|by| by.starts_with("ecs-svc/"));
        (launch.family == "agent" && launch.revision == 2 && is_services).then(|| program.clone())
    });
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_fails_after_the_canary_is_rolled_back() {
    let breaker = |rollback| json!({"deploymentConfiguration": {"deploymentCircuitBreaker": {"enable": true, "rollback": rollback}}});
    for (service, program, why) in [
        (json!({}), crashing(), "exited with 1"),
        (json!({}), Program::forever().healthy_after(secs(9000)), "agent:2 failed on"),
        (breaker(false), crashing(), "circuit breaker"),
        (breaker(true), crashing(), "ECS gave up"),
    ] {
        let world = World::new().with_steered_service(service).await;
        register_treacherous(&world, program);

        let status =
            world.roll_out(steered("agent:2", json!({"Rollout": {"ReadyTimeout": 60}}))).await;

        assert_says(&status, &["ROLLED_BACK", why]);
        world.service_settles_on("agent:1").await;
        wait_secs(400).await;
        assert_says(&world.daemon().await, &["ROLLED_BACK", "agent:1\""]);
        assert_eq!(world.marked_hosts(), 3);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_halted_deployment_stays_and_the_next_failure_goes_back_to_the_last_good_revision() {
    let world = steered_world().await;
    register_treacherous(&world, crashing());
    let halting = steered("agent:2", json!({"Rollout": {"OnFailure": "Halt"}}));
    assert_eq!(world.roll_out(halting).await["State"], "HALTED");
    wait_secs(600).await;
    assert_eq!(world.sim.service_definition(CLUSTER, "agent"), "agent:2");

    world.register_agent(crashing());
    assert_says(
        &world.roll_out(steered("agent:3", json!({}))).await,
        &["ROLLED_BACK", "agent:3 failed"],
    );

    world.service_settles_on("agent:1").await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_to_a_deregistered_revision_uses_a_copy() {
    let world = steered_world().await;
    register_treacherous(&world, crashing());
    world.ecs("DeregisterTaskDefinition", json!({"taskDefinition": "agent:1"}));

    assert_eq!(world.roll_out(steered("agent:2", json!({}))).await["State"], "ROLLED_BACK");

    world.service_settles_on("agent-gatepost:1").await;
    wait_secs(400).await;
    let status = world.roll_out(steered("agent:1", json!({}))).await;
    assert_eq!((&status["State"], counts(&status)), (&json!("STEADY"), [3, 3, 3]));
    assert_eq!(world.count("UpdateService"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_somebody_else_moves_is_left_there_until_the_next_put() {
    let world = steered_world().await;
    world.register_agent(healthy());
    world.ecs("UpdateService", json!({"service": "agent", "taskDefinition": "agent:2"}));
    wait_secs(200).await;
    assert_says(&world.daemon().await, &["STEADY", "agent:2"]);

    assert_eq!(world.roll_out(steered("agent:1", json!({}))).await["State"], "STEADY");
    world.service_settles_on("agent:1").await;
    assert_eq!(world.started_by("gatepost/daemon/").len(), 1);

    world.register_agent(Program::forever().healthy_after(secs(100)));
    world.put(steered("agent:3", json!({}))).await;
    until("the update", async || (world.count("UpdateService") == 2).then_some(())).await;
    world.ecs("UpdateService", json!({"service": "agent", "taskDefinition": "agent:2"}));
    assert_says(
        &world.comes_to("HALTED").await,
        &["something else moved its service from agent:3 to agent:2"],
    );
    world.service_settles_on("agent:2").await;
}

#[tokio::test(start_paused = true)]
async fn an_update_that_ecs_refuses_fails_the_rollout() {
    let world = steered_world().await;
    world.register_agent(healthy());
    world.sim.inject(Fault::access_denied("UpdateService").times(1));

    assert_says(
        &world.roll_out(steered("agent:2", json!({}))).await,
        &["ROLLED_BACK", "AccessDenied"],
    );

    world.service_settles_on("agent:1").await;
}

#[tokio::test(start_paused = true)]
async fn hosts_with_no_space_for_another_attribute_keep_their_task_and_fail_the_rollout() {
    let world = World::with(Options::default(), 5).with_steered_service(json!({})).await;
    world.register_agent(healthy());
    let limit = "A container instance can have at most 10 custom attributes.";
    world.sim.inject(Fault::error("PutAttributes", "AttributeLimitExceededException", limit));

    let status = world.roll_out(steered("agent:2", json!({"Rollout": {"ReadyTimeout": 30}}))).await;

    assert_says(&status, &["ROLLED_BACK", "at most 10 custom attributes"]);
    world.sim.clear_faults();
    wait_secs(130).await;
    assert_eq!((world.marked_hosts(), world.tasks_of("agent:1").len()), (5, 5));
}

#[tokio::test(start_paused = true)]
async fn with_no_host_the_service_waits_for_the_first_one_to_be_its_canary() {
    let mut world = World::with(Options::default(), 0).with_steered_service(json!({})).await;
    world.register_agent(crashing());
    assert_says(
        &world.roll_out(steered("agent:2", json!({}))).await,
        &["STEADY", "agent:2 is untried"],
    );

    world.hosts = (0..2).map(|_| world.sim.add_host(CLUSTER, Host::default())).collect();

    world.comes_to("ROLLED_BACK").await;
    world.service_settles_on("agent:1").await;
    assert_eq!(hosts_of(&world.tasks_of("agent:2")).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_put_is_refused_unless_the_service_leaves_canary_hosts_to_gatepost() {
    let world = World::new();
    world.add_daemon_service();
    let refusal = async |changes| world.refuses("PutDaemon", daemon(changes)).await;
    assert_says(
        &refusal(steered("agent:1", json!({}))).await,
        &["attribute:gatepost.canary.agent not_exists"],
    );
    assert_says(&refusal(steered("web:1", json!({}))).await, &["must use awsvpc if, and only if"]);
    assert_says(
        &refusal(steered("agent:1", json!({"Command": ["x"]}))).await,
        &["Command: cannot go with Service"],
    );
    let alone = json!({"Service": "agent", "TaskDefinition": null, "Rollout": {"Canary": 1}});
    assert_says(
        &refusal(alone).await,
        &["Rollout: cannot go with Service unless TaskDefinition is given too"],
    );
}

/// Runs a rollout of `program` once for each change that it makes to ECS or the table, with the
/// controller killed or paused there. `meanwhile` runs as soon as that has happened.
async fn trip_everywhere(
    program: &Program,
    freeze: Option<u64>,
    meanwhile: impl AsyncFn(&World),
    ends_on: &[&str],
) {
    let calls =
        ["PutAttributes", "DeleteAttributes", "StartTask", "StopTask", "UpdateService", "Commit"];
    for (operation, moment) in
        calls.into_iter().flat_map(|it| [(it, Moment::Before), (it, Moment::After)])
    {
        for skip in 0..25 {
            let world = World::with(Options::default(), 2).with_steered_service(json!({})).await;
            world.register_agent(program.clone());
            let tripwire = &world.runner.tripwire;
            tripwire.arm(Trip {
                operation: Some(operation),
                skip,
                moment,
                freeze: freeze.map(secs),
            });
            println!("tripping {moment:?} {operation} {skip}");
            world.put(steered("agent:2", json!({"Rollout": {"MinReady": 1}}))).await;
            let tripped = until("a trip or the end", async || {
                let has_ended = world.daemon().await["State"] != "ROLLING_OUT"
                    && world.canary_hosts().is_empty();
                (!tripwire.is_armed() || has_ended).then(|| !tripwire.is_armed())
            });
            if !tripped.await {
                break;
            }
            meanwhile(&world).await;
            wait_secs(900).await;
            let definition = world.sim.service_definition(CLUSTER, "agent");
            assert!(ends_on.contains(&definition.as_str()), "{definition}");
            assert_eq!(world.canary_hosts(), [""; 0]);
            world.service_settles_on(&definition).await;
            world.assert_canaries_ran_alone();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_good_revision_arrives_wherever_the_controller_dies() {
    let is_steady = async |world: &World| _ = world.comes_to("STEADY").await;
    trip_everywhere(&healthy(), None, is_steady, &["agent:2"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_revision_is_withdrawn_wherever_the_controller_dies() {
    let is_rolled_back = async |world: &World| _ = world.comes_to("ROLLED_BACK").await;
    trip_everywhere(&crashing(), None, is_rolled_back, &["agent:1"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_deletion_leaves_no_canary_behind_wherever_the_controller_is_paused() {
    let delete = async |world: &World| {
        world.api(json!({"Action": "DeleteDaemon", "Cluster": CLUSTER, "Name": "agent"})).await;
        until("the deletion", async || {
            (world.cluster().await["Daemons"] == json!([])).then_some(())
        })
        .await;
    };
    trip_everywhere(&healthy(), Some(50), delete, &["agent:1", "agent:2"]).await;
}

#[tokio::test(start_paused = true)]
async fn putting_the_good_revision_long_after_a_halt_moves_the_service_back_to_it() {
    let world = steered_world().await;
    register_treacherous(&world, crashing());
    world.roll_out(steered("agent:2", json!({"Rollout": {"OnFailure": "Halt"}}))).await;
    wait_secs(600).await;

    assert_says(&world.roll_out(steered("agent:1", json!({}))).await, &["STEADY", "agent:1"]);

    assert_eq!(world.sim.service_definition(CLUSTER, "agent"), "agent:1");
}

#[tokio::test(start_paused = true)]
async fn a_failed_canary_leaves_the_service_where_somebody_else_last_put_it() {
    let world = steered_world().await;
    for program in [healthy(), crashing(), healthy()] {
        world.register_agent(program);
    }
    world.roll_out(steered("agent:2", json!({}))).await;
    world.roll_out(steered("agent:3", json!({}))).await;
    for definition in ["agent:4", "agent:2"] {
        wait_secs(400).await;
        world.ecs("UpdateService", json!({"service": "agent", "taskDefinition": definition}));
    }
    wait_secs(400).await;

    assert_says(&world.roll_out(steered("agent:3", json!({}))).await, &["stays on agent:2"]);

    world.service_settles_on("agent:2").await;
}

#[tokio::test(start_paused = true)]
async fn a_canary_whose_agent_drops_is_waited_for_and_is_never_a_success() {
    for (away, state, definition) in [(30, "STEADY", "agent:2"), (900, "ROLLED_BACK", "agent:1")] {
        let world = World::with(Options::default(), 1).with_steered_service(json!({})).await;
        world.register_agent(healthy());
        world.put(steered("agent:2", json!({}))).await;
        until("a canary", async || world.tasks_of("agent:2").pop()).await;

        world.sim.set_agent_connected(&world.hosts[0], false);
        for _ in 0..away / 10 {
            wait_secs(10).await;
            assert_ne!(world.daemon().await["State"], "DEGRADED");
        }
        world.sim.set_agent_connected(&world.hosts[0], true);

        world.comes_to(state).await;
        world.service_settles_on(definition).await;
    }
}

#[tokio::test(start_paused = true)]
async fn tasks_that_a_deletion_kept_are_not_taken_for_canaries() {
    let world = World::new();
    world.roll_out(json!({})).await;
    let delete =
        json!({"Action": "DeleteDaemon", "Cluster": CLUSTER, "Name": "agent", "KeepTasks": true});
    world.api(delete).await;
    wait_secs(30).await;

    let world = world.with_steered_service(json!({})).await;
    world.sim.exit_task(&world.service_task(&world.hosts[0]).arn, 1);
    wait_secs(200).await;

    assert_eq!(world.count("StopTask"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_ecs_rolled_back_is_noticed_if_somebody_deploys_it_again() {
    let breaker = json!({"deploymentCircuitBreaker": {"enable": true, "rollback": true}});
    let world =
        World::new().with_steered_service(json!({"deploymentConfiguration": breaker})).await;
    register_treacherous(&world, crashing());
    world.roll_out(steered("agent:2", json!({}))).await;
    wait_secs(400).await;
    world.roll_out(steered("agent:1", json!({}))).await;
    world.sim.on_launch(|_| Some(healthy()));
    world.ecs("UpdateService", json!({"service": "agent", "taskDefinition": "agent:2"}));
    wait_secs(200).await;

    world.roll_out(steered("agent:1", json!({}))).await;

    assert_eq!(world.sim.service_definition(CLUSTER, "agent"), "agent:1");
}

#[tokio::test(start_paused = true)]
async fn a_rollback_of_ecss_to_an_older_revision_is_followed_by_one_to_the_good_revision() {
    let breaker = json!({"deploymentCircuitBreaker": {"enable": true, "rollback": true}});
    let world =
        World::new().with_steered_service(json!({"deploymentConfiguration": breaker})).await;
    // No deployment completes while this host waits for a task.
    world.sim.add_host(CLUSTER, Host { memory: 64, ..Host::default() });
    register_treacherous(&world, crashing());
    world.register_agent(healthy());
    assert_eq!(world.roll_out(steered("agent:3", json!({}))).await["State"], "DEGRADED");

    assert_says(
        &world.roll_out(steered("agent:2", json!({}))).await,
        &["ROLLED_BACK", "ECS gave up"],
    );

    world.service_settles_on("agent:3").await;
}

#[tokio::test(start_paused = true)]
async fn a_release_does_not_move_a_service_past_its_canary() {
    let world = World::new().with_steered_service(json!({})).await;
    world.register_agent(healthy());
    let release =
        json!({"TaskDefinition": "agent:2", "Services": ["agent"], "Steps": [], "Command": null});
    assert_says(&world.refusal(release).await, &["the daemon agent", "gatepost apply"]);
    assert_eq!(world.roll_out(steered("agent:2", json!({}))).await["State"], "STEADY");
    world.finish().await;
}
