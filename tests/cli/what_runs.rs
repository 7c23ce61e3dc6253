//! A release runs what was asked, on set-ups where that is easy to get wrong.

use gatepost::cli::sample_account;
use gatepost_sim::{Program, TaskRecord};
use serde_json::{Value, json};

use crate::harness::{APP, Run, Staged, container, with};

fn app(image: &str, changes: Value) -> Value {
    container("app", image, changes)
}

fn shop() -> Staged {
    Staged::with_app(&[app("repo/shop:1", json!({}))])
}

fn names(task: &TaskRecord) -> Vec<&str> {
    task.containers.iter().map(|container| container.name.as_str()).collect()
}

fn step_state(status: &Value) -> &str {
    status["Steps"][0]["State"].as_str().unwrap()
}

#[test]
fn the_whole_command_runs_behind_a_shell_entry_point() {
    let sandbox = Staged::with_app(&[app("repo/shop:1", json!({"entryPoint": ["sh", "-c"]}))]);
    sandbox.release(&format!("{APP} --image repo/shop:2 -- python manage.py 'migrate all'"));
    assert_eq!(sandbox.steps()[0].container("app").words, ["python", "manage.py", "migrate all"]);

    let id = sandbox.send(&format!("{APP} --image repo/shop:3 -- 'echo checked && false'"), "");
    sandbox.follow(&id).exits(1).complains(&["| checked", "StepFailed"]);
}

#[test]
fn an_image_is_refused_where_its_repository_holds_two_programs() {
    let nginx = container("nginx", "repo/shop:nginx-1", json!({}));
    let sandbox = Staged::with_app(&[app("repo/shop:app-1", json!({})), nginx]);
    let ran = sandbox.run(&format!("{APP} --container app --image repo/shop:app-2 -- migrate"));
    ran.exits(2).complains(&["repo/shop:app-1", "repo/shop:nginx-1", "Images"]);
    assert_eq!(sandbox.steps(), []);
}

#[test]
fn two_apps_and_two_clusters_that_share_a_lock_and_a_version_all_migrate() {
    let sandbox = shop();
    sandbox.create_service("app", json!({"cluster": "preview"}));
    for target in [
        "--cluster prod --service app --image repo/shop:2",
        "--cluster prod --service web --image repo/web:2",
        "--cluster preview --service app --image repo/shop:2",
    ] {
        let status = sandbox.release(&format!("deploy {target} --lock db --version c2 -- migrate"));
        assert_eq!(step_state(&status), "PASSED", "{target}");
    }
}

#[test]
fn a_hotfix_with_a_lower_revision_migrates_and_code_that_was_live_does_not() {
    let sandbox = shop();
    for image in ["repo/shop:hotfix-1", "repo/shop:main-2"] {
        sandbox.register("app", &[app(image, json!({}))]);
    }
    let states = ["app:3", "app:2", "app:1"].map(|definition| {
        let status = sandbox.release(&format!("{APP} --task-definition {definition} -- migrate"));
        step_state(&status).to_owned()
    });
    assert_eq!(states, ["PASSED", "PASSED", "SKIPPED"]);
}

#[test]
fn a_rerun_that_is_stopped_halfway_leaves_no_pass_behind() {
    let sandbox = shop();
    let line = |flags: &str| format!("{APP} --image repo/shop:2 --version c2 {flags} -- sleep 90");
    sandbox.release(&line(""));
    let id = sandbox.send(&line("--rerun"), "");
    sandbox.skip(40);
    sandbox.run(&format!("cancel {id}")).exits(0);
    sandbox.follow(&id).exits(1);
    assert_eq!(step_state(&sandbox.release(&line(""))), "PASSED");
}

#[test]
fn a_worker_never_runs_the_new_code_before_its_migration_and_a_pooler_stays() {
    let sandbox = Staged::with_app(&[
        app("repo/shop:1", json!({})),
        container("worker", "repo/shop:1", json!({})),
        container("pgbouncer", "repo/pgbouncer:1", json!({})),
    ]);
    for (flags, expected) in [
        ("", &["app", "pgbouncer"][..]),
        ("--no-sidecars", &["app"]),
        ("--sidecar worker", &["app", "worker"]),
    ] {
        let line = format!("{APP} --container app --image repo/shop:2 {flags} -- false");
        sandbox.follow(&sandbox.send(&line, "")).exits(1);
        assert_eq!(names(sandbox.steps().last().unwrap()), expected);
    }
}

#[test]
fn a_plan_shows_the_image_that_a_step_really_gets() {
    let sandbox = shop();
    sandbox.register("flyway", &[container("flyway", "repo/flyway:9", json!({}))]);
    let file = "Steps: [{Name: migrate, TaskDefinition: flyway}]";
    let line = format!("{APP} - --image repo/shop:2");
    let ran = sandbox.command(&format!("{line} --dry-run")).feed(file);
    ran.exits(0).says(&["image       repo/flyway:9"]);
    // A migration tool's own image is an ordinary thing to run.
    assert_eq!(sandbox.follow(&sandbox.send(&line, file)).exits(0).json()["Warnings"], json!([]));
    assert_eq!(sandbox.steps()[0].container("flyway").image, "repo/flyway:9");
}

#[test]
fn code_whose_migration_failed_never_becomes_its_familys_latest_revision() {
    let sandbox = shop();
    sandbox.follow(&sandbox.send(&format!("{APP} --image repo/shop:2 -- false"), "")).exits(1);
    assert_eq!(sandbox.definition("app")["revision"], 1);
}

#[test]
fn copies_keep_a_field_that_the_sdk_does_not_know() {
    let sandbox = Staged::start();
    let unknown = json!({"isolationMode": "PARTITIONED"});
    let definition = json!({
        "family": "app",
        "trustedExecutionConfiguration": unknown,
        "containerDefinitions": [app("repo/shop:1", json!({"aNewerSetting": 7}))],
    });
    sandbox.ecs("RegisterTaskDefinition", definition);
    sandbox.create_service("app", json!({}));
    sandbox.release(&format!("{APP} --image repo/shop:2 -- migrate"));
    for copy in ["app:2", "app-gatepost:1"].map(|name| sandbox.definition(name)) {
        assert_eq!(copy["trustedExecutionConfiguration"], unknown);
        assert_eq!(copy["containerDefinitions"][0]["aNewerSetting"], 7);
    }
}

#[test]
fn a_step_may_use_the_memory_that_its_spec_gives_it() {
    let sandbox = shop();
    let hungry = Program::exits(0, std::time::Duration::from_secs(5)).uses_memory(900);
    sandbox.stage(|sim| sim.on_launch(move |it| (it.command == ["hog"]).then(|| hungry.clone())));
    let line = format!("{APP} - --image repo/shop:2 -- hog");
    sandbox.follow(&sandbox.send(&line, "Lock: db")).exits(1).complains(&["exited with 137"]);
    sandbox.follow(&sandbox.send(&line, "Memory: 1024")).exits(0);
}

#[test]
fn the_step_of_a_service_on_spot_runs_on_demand_unless_its_spec_says_otherwise() {
    let sandbox = Staged::start();
    let definition = with(sample_account::web("repo/shop:1"), json!({"family": "app"}));
    sandbox.ecs("RegisterTaskDefinition", definition);
    let spot = json!([{"capacityProvider": "FARGATE_SPOT", "weight": 1}]);
    let on_spot = json!({"launchType": null, "capacityProviderStrategy": spot});
    sandbox.ecs("CreateService", with(sample_account::service("app", "app:1"), on_spot));
    let line = format!("{APP} - --image repo/shop:2 -- migrate");
    for file in [json!({"Lock": "db"}), json!({"CapacityProviderStrategy": spot})] {
        sandbox.follow(&sandbox.send(&line, &file.to_string())).exits(0);
    }
    let ran_on: Vec<_> =
        sandbox.steps().into_iter().map(|it| (it.host, it.capacity_provider)).collect();
    assert_eq!(ran_on, [(None, None), (None, Some("FARGATE_SPOT".into()))]);
}

#[test]
fn a_step_keeps_to_the_hosts_that_its_service_is_confined_to() {
    let sandbox = Staged::start();
    let attributes = [("pool".to_owned(), "db".to_owned())].into();
    let host = gatepost_sim::Host { attributes, ..Default::default() };
    let host = sandbox.stage(|sim| sim.add_host("prod", host));
    sandbox.register("app", &[app("repo/shop:1", json!({}))]);
    let pool = json!([{"type": "memberOf", "expression": "attribute:pool == db"}]);
    sandbox.create_service("app", json!({"placementConstraints": pool}));
    sandbox.release(&format!("{APP} --image repo/shop:2 -- migrate"));
    assert_eq!(sandbox.steps()[0].host, Some(host));
}

#[test]
fn a_flag_that_the_file_would_make_void_is_refused() {
    let sandbox = shop();
    sandbox.register("app", &[app("repo/shop:2", json!({}))]);
    let file = "Cluster: prod\nServices: [{Name: app, TaskDefinition: 'app:2'}]\n\
                Steps: [{Name: migrate, Container: app, Sidecars: [], Command: [migrate]}]";
    for (flags, why) in [
        ("--task-definition app:1 --no-steps", "--task-definition would update no service"),
        ("--task-definition app:1", "--task-definition would update no service"),
        ("--task-definition app:2 --container web", "--container would have no effect"),
        ("--task-definition app:2 --sidecar pooler", "--no-sidecars would have no effect"),
    ] {
        sandbox.command(&format!("deploy - {flags}")).feed(file).exits(2).complains(&[why]);
    }
    assert_eq!(sandbox.runs("app"), "app:1");
}

#[test]
fn a_proxy_that_waits_for_the_app_is_left_out() {
    let checked = json!({"healthCheck": {"command": ["CMD", "/health"]}, "startTimeout": 30});
    let waits = json!({"dependsOn": [{"containerName": "app", "condition": "HEALTHY"}]});
    let sandbox =
        Staged::with_app(&[app("repo/shop:1", checked), container("nginx", "nginx:1.27", waits)]);
    sandbox.release(&format!("{APP} --image repo/shop:2 -- sleep 100"));
    assert_eq!(names(&sandbox.steps()[0]), ["app"]);
}

#[test]
fn an_init_container_runs_alone_as_the_step() {
    let waits = json!({"dependsOn": [{"containerName": "migrate", "condition": "SUCCESS"}]});
    let init = container("migrate", "repo/shop:1", json!({"essential": false}));
    let sandbox = Staged::with_app(&[app("repo/shop:1", waits), init]);
    sandbox.release(&format!("{APP} --image repo/shop:2 --container migrate -- migrate"));
    assert_eq!(names(&sandbox.steps()[0]), ["migrate"]);
}

#[test]
fn a_deregistered_revision_that_has_the_image_already_runs_from_a_copy() {
    let sandbox = shop();
    sandbox.ecs("DeregisterTaskDefinition", json!({"taskDefinition": "app:1"}));
    sandbox.release(&format!("{APP} --image repo/shop:1 -- migrate"));
    assert_eq!(
        (&*sandbox.steps()[0].definition, &*sandbox.runs("app")),
        ("app-gatepost:1", "app:2")
    );
}

#[test]
fn a_variable_that_is_part_of_another_does_not_uncover_it() {
    let url = "postgres://u:pw@db/app";
    let variable = json!({"environment": [{"name": "DATABASE_URL", "value": url}]});
    let sandbox = Staged::with_app(&[app("repo/shop:1", variable)]);
    let line = format!("{APP} - --image repo/shop:2 -- echo {url}");
    let id = sandbox.send(&line, "Environment: {DB_USER: postgres}");
    sandbox.follow(&id).exits(0);
    assert_eq!(sandbox.run(&format!("logs {id}")).exits(0).out, "${DATABASE_URL}\n");
}

#[test]
fn a_size_that_ecs_cannot_take_is_refused_before_the_service_moves() {
    let sandbox = shop();
    for (size, why) in [("Cpu: 500m", "After[0].Cpu"), ("Memory: lots", "After[0].Memory")] {
        let file = format!("After: [{{Name: drop, {size}}}]");
        let line = format!("{APP} - --image repo/shop:2 -- migrate");
        sandbox.command(&line).feed(file).exits(2).complains(&[why]);
    }
    assert_eq!(sandbox.steps(), []);
}
