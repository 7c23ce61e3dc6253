//! A DAEMON service under managed scaling takes good and bad revisions while its cluster grows and
//! shrinks.

use std::cell::Cell;

use gatepost::cli::sample_account::CLUSTER;
use gatepost::model::{READY_ATTRIBUTE, name_in};
use gatepost_sim::{Program, TaskRecord};
use serde_json::json;

use super::scene::{CANARY_ATTRIBUTE, GROUP, MIN_READY, Scene, is_gateposts, life, most_at_once};
use crate::frame::dice::{chance, linger, pick, seconds};
use crate::frame::{MOST_SKEW, Mishap, Stack};
use crate::support::secs;

/// It never stays up.
const BAD: &str = "agent:3";
/// Its canary passes, and the service's own tasks of it crash.
const TREACHEROUS: &str = "agent:5";
/// One task of the app fills a host.
const APP_MEMORY: u32 = 7000;

pub async fn workload(stack: &Stack) {
    let scene = Scene::new(stack);
    let (hosts, canary) = (fastrand::usize(2..=4), pick(&[1, 1, 2]));
    set_up(&scene, hosts);
    let put = async |definition: &str| {
        let rollout = scene.rollout(canary);
        scene
            .put(json!({"Service": "agent", "TaskDefinition": definition, "Rollout": rollout}))
            .await;
    };
    let is_deleted = Cell::new(false);
    let owner = async {
        put("agent:1").await;
        if chance(50) {
            scene.put_fleet().await;
        }
        for _ in 0..fastrand::u32(1..=3) {
            if chance(50) {
                scene.until("a rollout's end", || !scene.is_busy()).await;
            }
            linger(5..=90).await;
            match pick(&["agent:1", "agent:2", "agent:4", BAD, BAD, TREACHEROUS, "a restart"]) {
                "a restart" if scene.restart().await => stack.count("case service-restart"),
                "a restart" => {}
                definition => put(definition).await,
            }
        }
        if chance(35) {
            let is_lent =
                |host: &String| stack.sim.host_attribute(host, CANARY_ATTRIBUTE).is_some();
            scene.until("a canary", || !scene.is_busy() || scene.hosts().iter().any(is_lent)).await;
            if scene.hosts().iter().any(is_lent) {
                stack.count("case deleted-canary");
            }
            is_deleted.set(true);
            scene.delete("DeleteAttributes").await;
        }
    };
    let traffic = async {
        linger(30..=200).await;
        scene.ecs("UpdateService", json!({"service": "app", "desiredCount": hosts + 1}));
        linger(20..=300).await;
        stack.endanger_host(&pick(&scene.hosts())).await;
        linger(100..=300).await;
        scene.ecs("UpdateService", json!({"service": "app", "desiredCount": hosts - 1}));
    };
    tokio::join!(stack.calm_after(seconds(300..=1200)), owner, traffic);

    if chance(30) {
        let before = stack.sim.instances(GROUP).len();
        tokio::time::sleep(secs(1300)).await;
        if stack.sim.instances(GROUP).len() < before {
            stack.count("case scale-in");
        }
    }
    // A deletion leaves the service wherever it has got to.
    let is_abandoned =
        || is_deleted.get() && stack.sim.service_definition(CLUSTER, "agent") == TREACHEROUS;
    let is_right = |host: &str| {
        let (tasks, definition) =
            (scene.agents_alive_on(host), stack.sim.service_definition(CLUSTER, "agent"));
        let is_served = matches!(&tasks[..], [task] if task.definition == definition && task.health == "HEALTHY");
        !tasks.iter().any(is_gateposts)
            && (is_abandoned() || (is_served && (is_deleted.get() || scene.is_marked(host))))
    };
    scene.settle(is_right).await;
    check_verdict(&scene);
    check_canaries(&scene, canary);
    check_updates(&scene);
    check_apps(&scene, hosts, is_deleted.get());
}

fn set_up(scene: &Scene, hosts: usize) {
    let settings = json!({
        "autoScalingGroupArn": GROUP,
        "managedScaling": {"status": "ENABLED"},
        "managedTerminationProtection": "ENABLED",
    });
    let provider = json!({"name": GROUP, "autoScalingGroupProvider": settings});
    scene.sim.ecs("CreateCapacityProvider", provider).unwrap();
    let strategy = json!([{"capacityProvider": GROUP, "weight": 1}]);
    let providers =
        json!({"capacityProviders": [GROUP], "defaultCapacityProviderStrategy": strategy});
    scene.ecs("PutClusterCapacityProviders", providers);
    for _ in 0..5 {
        scene.register_agent(256);
    }
    let stop_time = seconds(1..=25);
    scene.sim.on_launch(move |launch| {
        let definition = format!("{}:{}", launch.family, launch.revision);
        let is_services = launch.started_by.as_ref().is_some_and(|by| by.starts_with("ecs-svc/"));
        let crashes = definition == BAD || (definition == TREACHEROUS && is_services);
        Some(if crashes {
            Program::exits(1, secs(2))
        } else {
            Program::forever().on_stop(0, stop_time)
        })
    });
    scene.add_hosts(hosts);
    scene.maybe_add_misfit();
    scene.serve_agent();
    let gate =
        json!({"type": "memberOf", "expression": format!("attribute:{READY_ATTRIBUTE} == true")});
    scene.serve_app(APP_MEMORY, hosts, json!({"placementConstraints": [gate]}));
}

/// A success means that the service is on the revision, and a rollback that it is on the good one.
fn check_verdict(scene: &Scene) {
    let (daemon, runs) = (scene.daemon(), scene.sim.service_definition(CLUSTER, "agent"));
    if daemon.is_null() {
        return;
    }
    assert!(![BAD, TREACHEROUS].contains(&runs.as_str()), "it is left on {runs}: {daemon}");
    let claimed = if daemon["phase"] == "Done" { "wanted" } else { "good" };
    assert_eq!(daemon[claimed]["id"], runs, "{daemon}");
}

fn check_canaries(scene: &Scene, most: usize) {
    let (canaries, others): (Vec<TaskRecord>, Vec<_>) =
        scene.agents().into_iter().partition(is_gateposts);
    assert_eq!(others.iter().find(|task| task.definition == BAD), None, "it got past its canary");
    let was_cut_off = scene.stack.weather.has_struck(Mishap::DisconnectedAgent);
    for canary in &canaries {
        let host = canary.host.as_ref().unwrap();
        assert!(
            scene.had(host, CANARY_ATTRIBUTE, canary.created_at),
            "on no canary host: {canary:#?}"
        );
        // A canary that cannot be seen to stop is not waited for.
        let beside = others.iter().find(|task| {
            task.host == canary.host
                && most_at_once(&[life(task), life(canary)]) > 1
                && !(was_cut_off && canary.stopping_at.is_some_and(|at| at <= task.created_at))
        });
        assert_eq!(beside, None, "beside {canary:#?}");
    }
    let bad: Vec<_> = canaries.iter().filter(|task| task.definition == BAD).map(life).collect();
    assert!(
        most_at_once(&bad) <= most + usize::from(was_cut_off),
        "too many hosts had it: {bad:?}"
    );
    if !bad.is_empty() {
        scene.stack.count("case failed-canary");
    }
}

/// The service gets a revision only if it has had that one before, or a canary of it has passed.
fn check_updates(scene: &Scene) {
    let (agents, mut had) = (scene.agents(), vec!["agent:1".to_owned()]);
    for call in scene.sim.calls_to("UpdateService") {
        let Some(definition) = call.request["taskDefinition"].as_str().map(name_in) else {
            continue;
        };
        if had.last().is_some_and(|last| last == TREACHEROUS) && definition != TREACHEROUS {
            scene.stack.count("case service-rollback");
        }
        let has_passed = |task: &TaskRecord| {
            let trusted_at = task.healthy_at.map(|at| at + secs(MIN_READY) - 2 * MOST_SKEW);
            is_gateposts(task)
                && task.definition == definition
                && trusted_at.is_some_and(|at| at <= call.at)
        };
        if !had.iter().any(|earlier| earlier == definition) {
            assert!(agents.iter().any(has_passed), "{call:?} had no canary");
            scene.stack.count("case passed-canary");
        }
        had.push(definition.to_owned());
    }
}

/// No app starts on a host before the daemon has been ready there.
fn check_apps(scene: &Scene, first_hosts: usize, is_deleted: bool) {
    let agents = scene.agents();
    for app in scene.sim.tasks().iter().filter(|task| task.group == "service:app" && !is_deleted) {
        let Some(started_at) = app.started_at else { continue };
        let mut here = agents.iter().filter(|task| task.host == app.host);
        assert!(
            here.any(|task| task.healthy_at.is_some_and(|at| at <= started_at)),
            "too early: {app:#?}"
        );
    }
    let in_group = scene
        .all_hosts()
        .into_iter()
        .filter(|host| scene.sim.is_in_a_group(&scene.sim.instance_id(host)));
    match (in_group.count() > first_hosts, scene.stack.constraints_hold_up_scale_out) {
        (true, false) => scene.stack.count("case scale-out"),
        (false, true) => scene.stack.count("case held-scale-out"),
        _ => {}
    }
}
