//! `deploy --parallel` and `--run-if-changed`, judged by the tasks that the simulator ran.

use std::collections::BTreeSet;

use gatepost_sim::{Program, Sim, TaskRecord};
use serde_json::{Value, json};

use crate::harness::{Ran, Run, Staged, container, with};

/// A sandbox with the service `app`, whose tenants' migrations each run for 20 s.
fn shop() -> Staged {
    let shop = Staged::hurried();
    shop.register("app", &[container("app", "repo/app:1", json!({}))]);
    shop.register("migrate", &[container("app", "repo/app:1", json!({}))]);
    shop.create_service("app", json!({}));
    shop
}

fn gate(tenant: &str, changes: Value) -> Value {
    let gate = json!({
        "Cluster": "prod",
        "TaskDefinition": "migrate",
        "LaunchLike": "app",
        "Lock": format!("db-{tenant}"),
        "Environment": {"TENANT": tenant},
        "Command": ["sleep", "20"],
    });
    with(gate, changes)
}

/// A gate for each letter, and then the service.
fn file(tenants: &str) -> Vec<Value> {
    let gates = tenants.chars().map(|tenant| gate(&tenant.to_string(), json!({})));
    gates.chain([json!({"Cluster": "prod", "Services": ["app"], "Steps": []})]).collect()
}

fn tenant(task: &TaskRecord) -> &str {
    &task.containers[0].environment["TENANT"]
}

impl Staged {
    fn deploy_all(&self, specs: &[Value], flags: &str) -> Ran {
        let text: Vec<_> = specs.iter().map(Value::to_string).collect();
        self.command(&format!("deploy - {flags}")).feed(text.join("\n"))
    }

    fn set_exit_code(&self, failing: &'static str, code: i32) {
        let program =
            Program::exits(code, std::time::Duration::from_secs(1)).prints(["no such column"]);
        self.stage(|sim| {
            sim.on_launch(move |it| {
                (it.environment.get("TENANT")? == failing).then(|| program.clone())
            });
        });
    }

    /// The tenants whose databases had the migrations of `image` when the service first got it.
    fn ready_for(&self, image: &str, migrations: &str) -> String {
        let tasks = self.stage(Sim::tasks);
        let mut serving = tasks.iter().filter(|task| task.group == "service:app");
        let first = serving.find(|task| task.containers[0].image == image).unwrap();
        let steps = self.steps();
        let done = steps.iter().filter(|task| {
            task.containers[0].succeeded
                && task.containers[0].image.ends_with(migrations)
                && task.exited_at() <= Some(first.created_at)
        });
        done.map(tenant).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn most_at_once(&self) -> usize {
        let steps = self.steps();
        let beside = |own: &TaskRecord| {
            let overlaps = |it: &&TaskRecord| {
                it.created_at <= own.created_at && Some(own.created_at) < it.exited_at()
            };
            steps.iter().filter(overlaps).count()
        };
        steps.iter().map(beside).max().unwrap()
    }
}

#[test]
fn up_to_so_many_gates_run_at_once_and_a_release_with_no_new_migration_runs_none() {
    let shop = shop();
    for (tag, migrations, tasks) in [("a1-m1", "-m1", 5), ("b2-m1", "-m1", 5), ("c3-m2", "-m2", 10)]
    {
        let image = format!("repo/app:{tag}");
        let flags = format!("--parallel 3 --image {image} --run-if-changed migrations");

        shop.deploy_all(&file("abcde"), &flags).exits(0).says(&["All 5 gates passed", "Succeeded"]);

        assert_eq!(
            (shop.ready_for(&image, migrations).as_str(), shop.steps().len()),
            ("abcde", tasks)
        );
    }
    assert_eq!(shop.most_at_once(), 3);
}

#[test]
fn after_a_failure_no_gate_starts_and_a_second_try_runs_only_those_that_did_not_pass() {
    let shop = shop();
    shop.set_exit_code("b", 3);
    let flags = "--parallel 2 --image repo/app:a1-m1 --version a1 --json";

    let failed = shop.deploy_all(&file("abcd"), flags);

    failed.exits(1).complains(&[
        "| no such column",
        "3 of 4 gates did not pass",
        "db-b",
        "failed with StepFailed",
        "db-c",
        "was not started",
        "db-d",
    ]);
    let answers = serde_json::Deserializer::from_str(&failed.out).into_iter::<Value>();
    let states: Vec<_> = answers.map(|it| it.unwrap()["State"].take()).collect();
    assert_eq!(states, ["SUCCEEDED", "FAILED"], "the gate under way was followed to its end");
    assert_eq!((shop.steps().len(), shop.runs("app").as_str()), (2, "app:1"));

    shop.set_exit_code("b", 0);
    shop.deploy_all(&file("abcd"), flags).exits(0);
    assert_eq!((shop.ready_for("repo/app:a1-m1", "-m1").as_str(), shop.steps().len()), ("abcd", 5));
}

#[test]
fn no_gate_starts_while_one_that_has_failed_waits_for_its_log() {
    // On the real clock, and on Fargate, where that wait is longest.
    let shop = Staged::start();
    let on_fargate = |tenant, command: &[&str]| {
        let keys = json!({"Cluster": "shop-staging", "TaskDefinition": "shop-staging-worker", "LaunchLike": "worker"});
        gate(tenant, with(keys, json!({"Command": command, "CaptureLogs": true})))
    };
    let gates =
        [on_fargate("a", &["false"]), on_fargate("b", &["sleep", "4"]), on_fargate("c", &["true"])];

    shop.deploy_all(&gates, "--parallel 2").exits(1).complains(&["2 of 3 gates did not pass"]);

    assert_eq!(shop.steps().len(), 2);
}

#[test]
fn a_gate_that_would_only_queue_behind_one_that_fails_is_never_sent() {
    let unlocked = |family| json!({"Lock": null, "TaskDefinition": family});
    for changes in
        [[json!({"Lock": "db"}), json!({"Lock": "db"})], ["migrate", "app"].map(unlocked)]
    {
        let shop = shop();
        shop.set_exit_code("a", 1);
        let gates: Vec<_> =
            ["a", "b"].into_iter().zip(changes).map(|it| gate(it.0, it.1)).collect();

        let ran = shop.deploy_all(&gates, "--parallel 2 --image repo/app:2");

        ran.exits(1).complains(&["1 gate must wait for an earlier one", "was not started"]);
        shop.skip(120);
        assert_eq!(shop.steps().iter().map(tenant).collect::<String>(), "a");
    }
}

#[test]
fn a_gate_that_takes_its_code_from_an_earlier_ones_family_waits_for_that() {
    let shop = shop();
    let gates =
        [gate("a", json!({"Image": "repo/app:2"})), gate("b", json!({})), gate("c", json!({}))];

    shop.deploy_all(&gates, "--parallel 3").exits(0).complains(&["2 gates must wait"]);

    let images: Vec<_> =
        shop.steps().into_iter().map(|it| it.containers[0].image.clone()).collect();
    assert_eq!((images, shop.most_at_once()), (vec!["repo/app:2".to_owned(); 3], 2));
}

#[test]
fn a_release_that_publishes_waits_for_the_gates_before_it() {
    let shop = shop();
    shop.register("cron", &[container("app", "repo/app:1", json!({}))]);
    shop.set_exit_code("b", 1);
    let specs =
        [gate("a", json!({})), gate("b", json!({})), gate("c", json!({"Publish": ["cron"]}))];

    shop.deploy_all(&specs, "--parallel 3 --image repo/app:2")
        .exits(1)
        .complains(&["was left out"]);

    assert_eq!((shop.steps().len(), shop.definition("cron")["revision"].take()), (2, json!(1)));
}

#[test]
fn flags_that_would_drop_what_was_asked_for_are_refused() {
    let shop = shop();
    for flags in ["--parallel 0", "--parallel 2 --no-wait", "--run-if-changed a --no-steps"] {
        shop.deploy_all(&file("ab"), &format!("--image repo/app:2 {flags}")).exits(2);
    }
    let services_only = shop.deploy_all(&file(""), "--image repo/app:2 --run-if-changed a");
    services_only.exits(2).complains(&["--run-if-changed", "no effect"]);
    assert_eq!((shop.steps().len(), shop.runs("app").as_str()), (0, "app:1"));
}
