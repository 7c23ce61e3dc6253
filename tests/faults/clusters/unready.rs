//! A daemon with `MaxUnready` breaks on every host at once, and is later mended and restarted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gatepost::model::READY_ATTRIBUTE;
use gatepost_sim::Program;
use serde_json::json;

use super::scene::Scene;
use crate::frame::Stack;
use crate::frame::dice::{chance, linger, seconds};
use crate::support::secs;

pub async fn workload(stack: &Stack) {
    let (scene, sim) = (Scene::new(stack), &stack.sim);
    let (limit, is_service) = (fastrand::usize(0..=2), chance(40));
    scene.register_agent(256);
    let is_broken = Arc::new(AtomicBool::new(false));
    let crashes = Arc::clone(&is_broken);
    sim.on_launch(move |_| crashes.load(Ordering::Relaxed).then(|| Program::exits(1, secs(2))));
    scene.add_hosts(fastrand::usize(3..=5));
    scene.maybe_add_misfit();
    if is_service {
        scene.serve_agent();
    }
    let hosts = scene.hosts();
    let unready = || hosts.iter().filter(|host| !scene.is_marked(host)).count();

    let outage = async {
        let service = is_service.then_some("agent");
        let rollout = scene.rollout(1);
        scene.put(json!({"Service": service, "TaskDefinition": "agent:1", "MaxUnready": limit, "Rollout": rollout})).await;
        scene.until("ready hosts", || !scene.is_busy() && unready() == 0).await;
        let began = sim.now();
        is_broken.store(true, Ordering::Relaxed);
        for task in scene.agents() {
            sim.exit_task(&task.arn, 1);
            linger(0..=10).await;
        }
        began
    };
    let (_, began) = tokio::join!(stack.calm_after(seconds(400..=1200)), outage);
    scene.until("the limit", || unready() == limit).await;
    tokio::time::sleep(secs(400)).await;

    let changes = hosts.iter().flat_map(|host| sim.attribute_history(host, READY_ATTRIBUTE));
    for (at, _) in changes.filter(|(at, _)| *at >= began) {
        let unready = hosts.iter().filter(|host| !scene.had(host, READY_ATTRIBUTE, at)).count();
        assert!(unready <= limit, "{unready} hosts were unready at {at}, with a limit of {limit}");
    }
    stack.count("case spared-hosts");

    is_broken.store(false, Ordering::Relaxed);
    let restarted_at = sim.now();
    assert!(scene.restart().await);
    let is_right = |host: &str| {
        let is_new = matches!(&scene.agents_alive_on(host)[..], [task] if task.healthy_at > Some(restarted_at));
        is_new && scene.is_marked(host)
    };
    scene.settle(is_right).await;
}
