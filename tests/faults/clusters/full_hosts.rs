//! A daemon with `MakeRoom` comes to hosts that are full, some of which leave meanwhile.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;

use gatepost::cli::sample_account::CLUSTER;
use gatepost_sim::{Call, Host, Program, TaskRecord};
use jiff::Timestamp;
use serde_json::json;

use super::scene::{GROUP, Scene, most_at_once};
use crate::frame::Stack;
use crate::frame::dice::{chance, linger, pick, seconds};
use crate::support::{secs, text};

/// An invocation's whole time, a call still on the wire after it, and two clocks' difference.
const PAUSE: u64 = 80;

struct Story<'a> {
    scene: Scene<'a>,
    /// The hosts that were full to begin with.
    full: Vec<String>,
    /// When each began to leave.
    leavers: RefCell<BTreeMap<String, Timestamp>>,
    puts: Cell<usize>,
}

pub async fn workload(stack: &Stack) {
    let scene = Scene::new(stack);
    let (hosts, is_service) = (fastrand::usize(2..=4), chance(30));
    // Either the first revision does not fit, or it does and the second does not.
    let is_upgrade = chance(50);
    scene.register_agent(256);
    scene.register_agent(1024);
    let stop_time = seconds(1..=25);
    stack.sim.on_launch(move |_| Some(Program::forever().on_stop(0, stop_time)));
    scene.add_hosts(hosts);
    let taken = if is_upgrade { 256 } else { 0 };
    scene.serve_app(Host::default().memory - taken - 100, hosts, json!({"launchType": "EC2"}));
    let story =
        Story { full: scene.hosts(), scene, leavers: RefCell::default(), puts: Cell::new(0) };
    let scene = &story.scene;
    let spare = pick(&[0, 1, hosts, hosts]);
    let add_large = |_| stack.sim.add_host(CLUSTER, Host { memory: 12_000, ..Host::default() });
    let large: Vec<_> = (0..spare).map(add_large).collect();
    scene.maybe_add_misfit();
    if is_service {
        scene.serve_agent();
    }

    let put = async |definition: &str| {
        let service = is_service.then_some("agent");
        let spec = json!({"Service": service, "TaskDefinition": definition, "MakeRoom": true, "Rollout": scene.rollout(1)});
        scene.put(spec).await;
        story.puts.set(story.puts.get() + 1);
    };
    let is_deleted = Cell::new(false);
    let owner = async {
        let has_fleet = chance(50);
        if has_fleet {
            scene.put_fleet().await;
            scene.until("the hooks", || stack.sim.hook_names(GROUP).len() == 2).await;
        }
        put("agent:1").await;
        if is_upgrade {
            scene.until("the first rollout's end", || !scene.is_busy()).await;
            put("agent:2").await;
        }
        scene.until("a drain", || !scene.is_busy() || story.draining().is_some()).await;
        match (story.draining(), fastrand::u32(..10)) {
            (Some(host), 0..3) => story.make_leave(&host, has_fleet),
            (Some(_), 3..6) => {
                is_deleted.set(true);
                stack.count("case deleted-room");
                scene.delete("UpdateContainerInstancesState").await;
            }
            (Some(_), 6) => {
                linger(1..=100).await;
                stack.endanger_host(&pick(&story.full)).await;
            }
            _ => {}
        }
    };
    tokio::join!(stack.calm_after(seconds(300..=1500)), owner);

    let is_right = |host: &str| {
        let (tasks, has_app) = (scene.agents_alive_on(host), story.has_app(host));
        let is_served =
            matches!(&tasks[..], [task] if task.health == "HEALTHY") && scene.is_marked(host);
        is_deleted.get()
            || is_served
            || (tasks.is_empty() && has_app && large.iter().all(|it| it != host))
    };
    scene.settle(is_right).await;
    story.check_drains();
    if spare == 0 && is_upgrade && !is_deleted.get() && story.full == scene.hosts() {
        assert!(scene.agents().iter().all(|task| task.stopping_at.is_none()), "stopped in vain");
        stack.count("case kept-for-room");
    }
}

impl Story<'_> {
    fn draining(&self) -> Option<String> {
        self.full.iter().find(|host| self.scene.sim.host_status(host) == "DRAINING").cloned()
    }

    fn has_app(&self, host: &str) -> bool {
        let mut tasks = self.scene.sim.tasks().into_iter();
        tasks.any(|it| {
            it.group == "service:app" && it.host.as_deref() == Some(host) && it.stopped_at.is_none()
        })
    }

    /// Without a fleet, somebody else's hook holds the instance, as ECS's managed draining does.
    fn make_leave(&self, host: &str, has_fleet: bool) {
        let (sim, instance) = (self.scene.sim, self.scene.sim.instance_id(host));
        self.leavers.borrow_mut().insert(host.to_owned(), sim.now());
        self.scene.stack.count("case room-taken-over");
        if chance(30) {
            return sim.warn_spot(&instance);
        }
        if !has_fleet {
            let hook = json!({
                "AutoScalingGroupName": GROUP,
                "LifecycleHookName": "other",
                "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
                "HeartbeatTimeout": 900,
            });
            sim.autoscaling("PutLifecycleHook", hook).unwrap();
        }
        sim.terminate_instance(&instance);
    }

    /// A stop of a task on `host` within `span`, unless the daemon's deletion called for it.
    fn replacement_on(&self, host: &str, span: &Range<Timestamp>) -> Option<Call> {
        let tasks = self.scene.sim.tasks();
        self.scene.sim.calls_to("StopTask").into_iter().find(|call| {
            let is_here = |it: &TaskRecord| {
                call.request["task"] == it.arn && it.host.as_deref() == Some(host)
            };
            span.contains(&call.at)
                && tasks.iter().any(is_here)
                && !text(&call.request["reason"]).contains("no longer wanted")
        })
    }

    fn check_drains(&self) {
        let (scene, mut spans) = (&self.scene, Vec::new());
        for host in scene.all_hosts() {
            let left_at = self.leavers.borrow().get(&host).copied();
            let is_lost = left_at.is_none() && scene.sim.host_status(&host) == "INACTIVE";
            let mut history = scene.sim.drain_history(&host);
            if let Some(left_at) = left_at {
                // gatepost can know no sooner than a read shows it.
                let known_by = left_at + scene.stack.read_lag + secs(PAUSE + 90);
                assert!(
                    history.iter().all(|(at, drains)| *drains || *at < known_by),
                    "given back: {history:?}"
                );
                history.retain(|(at, _)| *at <= left_at);
            }
            // A request whose answer was lost may have been taken for two puts.
            assert!(history.len() <= 4 * self.puts.get(), "drained too often: {history:?}");
            for drain in history.chunks(2).filter(|drain| drain.len() == 2 || !is_lost) {
                let span = drain[0].0..drain.get(1).map(|end| end.0).or(left_at).unwrap();
                assert_eq!(self.replacement_on(&host, &span), None, "a stop in {span:?}");
                let is_made = span.end < span.start + secs(590);
                scene.stack.count(if is_made { "case room-made" } else { "case room-not-made" });
                spans.push(span);
            }
        }
        assert!(
            most_at_once(&spans) <= scene.max_unavailable,
            "too many hosts drained at once: {spans:?}"
        );
    }
}
