//! `gatepost selftest`, against an ECS that keeps its assumptions and one that breaks them.

use std::collections::BTreeSet;

use gatepost_sim::{ACCOUNT, Fault, Program, Sim, Surprise};
use serde_json::{Value, json};

use crate::daemons::AGENT;
use crate::harness::{Proxy, Run, Running, Staged, container};
use crate::policies::assert_allows;
use crate::tools::project_file;

const PREFIX: &str = "gatepost-selftest-";
const FEATURES: [&str; 7] =
    ["passing-step", "failing-step", "lock", "deployment", "rollback", "hook", "daemon"];

/// All of a cluster that a selftest could leave changed.
fn snapshot(sandbox: &Staged, cluster: &str) -> Value {
    let list = |operation, key: &str| {
        sandbox.ecs(operation, json!({"cluster": cluster, "maxResults": 100}))[key].take()
    };
    let hosts = list("ListContainerInstances", "containerInstanceArns");
    let describe = |arn| {
        let found = sandbox.ecs(
            "DescribeContainerInstances",
            json!({"cluster": cluster, "containerInstances": [arn]}),
        );
        ["status", "attributes"].map(|key| found["containerInstances"][0][key].clone())
    };
    let definitions =
        ["ACTIVE", "INACTIVE"].map(|it| sandbox.ecs("ListTaskDefinitions", json!({"status": it})));
    let status = sandbox.run(&format!("status --cluster {cluster} --json")).exits(0).json();
    json!({
        "services": list("ListServices", "serviceArns"),
        "tasks": list("ListTasks", "taskArns"),
        "hosts": hosts.as_array().unwrap().iter().map(describe).collect::<Vec<_>>(),
        "definitions": definitions,
        "gatepost": [&status["Daemons"], &status["Locks"]],
    })
}

fn with_verdict<'a>(report: &'a Value, verdict: &str) -> BTreeSet<&'a str> {
    let checks = report["Checks"].as_array().unwrap().iter();
    checks.filter(|it| it["Verdict"] == verdict).map(|it| it["Check"].as_str().unwrap()).collect()
}

/// Starts a selftest, and waits until it has made services and a daemon.
fn under_way(sandbox: &Staged) -> Running {
    let mut selftest = sandbox.command("selftest --cluster prod --yes").start();
    selftest.until("daemon-group:");
    let has_daemon =
        |sim: &Sim| sim.tasks().iter().any(|task| task.definition.contains("-daemon:"));
    while !sandbox.stage(has_daemon) {
        sandbox.skip(1);
    }
    selftest
}

#[test]
fn it_passes_on_hosts_and_leaves_the_cluster_as_it_was() {
    let sandbox = Staged::hurried();
    let (before, proxy) = (snapshot(&sandbox, "prod"), Proxy::before(&sandbox));
    sandbox.run("selftest --cluster prod").exits(2).complains(&["give --yes"]);
    sandbox.run("selftest --cluster prod --dry-run").exits(0).says(&["on the cluster's hosts"]);
    assert_eq!(sandbox.stage(|sim| sim.calls_to("RegisterTaskDefinition")), []);

    let ran = sandbox
        .run(&format!("selftest --cluster prod --yes --json --endpoint-url {}", proxy.endpoint));

    let report = ran.exits(0).json();
    let passed = with_verdict(&report, "PASSED");
    assert!(passed.is_superset(&FEATURES.into()) && passed.len() >= 18, "{report:#}");
    assert!(passed.contains("tag-and-digest"), "{report:#}");
    assert!(with_verdict(&report, "NOT_MADE").contains("draining-counts"));
    assert_eq!(snapshot(&sandbox, "prod"), before);
    for operation in [
        "RegisterTaskDefinition",
        "CreateService",
        "UpdateService",
        "DeleteService",
        "RunTask",
        "StartTask",
    ] {
        let calls = sandbox.stage(|sim| sim.calls_to(operation));
        assert!(
            !calls.is_empty() && calls.iter().all(|it| it.request.to_string().contains(PREFIX)),
            "{operation}"
        );
    }
    assert_allows("selftest-policy.json", &proxy, &[]);

    let manual = ["docs/getting-started/selftest.md", "docs/how-it-works/testing.md"]
        .map(|it| std::fs::read_to_string(project_file(it)).unwrap());
    let rows = manual.iter().flat_map(|page| page.split("\n| Check |").skip(1));
    let rows =
        rows.flat_map(|table| table.lines().skip(2).take_while(|line| line.starts_with('|')));
    let documented: BTreeSet<_> = rows.map(|row| row.split('`').nth(1).unwrap()).collect();
    let reported =
        ["PASSED", "SEEN", "NOT_MADE"].into_iter().flat_map(|it| with_verdict(&report, it));
    assert_eq!(documented, reported.collect());
}

#[test]
fn with_no_host_it_runs_on_fargate_and_says_that_the_daemon_was_not_tried() {
    let sandbox = Staged::hurried();
    let before = snapshot(&sandbox, "shop-staging");

    let report = sandbox.run("selftest --cluster shop-staging --yes --json").exits(0).json();

    assert!(with_verdict(&report, "PASSED").is_superset(&FEATURES[..6].iter().copied().collect()));
    assert!(with_verdict(&report, "NOT_MADE").contains("daemon"));
    assert_eq!(snapshot(&sandbox, "shop-staging"), before);
}

#[test]
fn it_fails_each_assumption_that_ecs_breaks_and_no_other() {
    let sandbox = Staged::hurried();
    sandbox.stage(|sim| {
        for surprise in
            [Surprise::ForgetsClientTokens, Surprise::StopLooksLikeExit, Surprise::AlwaysDeploys]
        {
            sim.spring(surprise);
        }
        sim.inject(
            Fault::placement_failure("StartTask", &format!("Account {ACCOUNT} is out of room"))
                .times(1),
        );
    });
    let before = snapshot(&sandbox, "prod");

    let ran = sandbox.run("selftest --cluster prod --yes --json");

    let report = ran.exits(1).complains(&["4 checks failed"]).json();
    assert_eq!(
        with_verdict(&report, "FAILED"),
        ["client-token", "stop-code", "same-revision", "placement-words"].into()
    );
    assert!(ran.out.contains("Account ACCOUNT is out of room") && !ran.out.contains(ACCOUNT));
    assert_eq!(snapshot(&sandbox, "prod"), before);
}

#[test]
fn it_fails_if_a_step_that_should_fail_lets_a_deployment_through() {
    let sandbox = Staged::hurried();
    sandbox.stage(|sim| {
        let passes = Program::exits(0, std::time::Duration::from_secs(2));
        sim.on_launch(move |launch| {
            (launch.main && launch.command == ["false"]).then(|| passes.clone())
        });
    });

    let report = sandbox.run("selftest --cluster prod --yes --json").exits(1).json();

    assert!(
        with_verdict(&report, "FAILED").is_superset(&["failing-step", "hook"].into()),
        "{report:#}"
    );
}

#[test]
fn an_image_that_cannot_be_pulled_ends_it_at_the_first_check() {
    let sandbox = Staged::hurried();
    sandbox.stage(|sim| {
        sim.on_launch(|_| Some(Program::fails_to_start("CannotPullContainerError: timeout")))
    });

    let ran = sandbox.run("selftest --cluster prod --yes");

    ran.exits(1).says(&["failed", "passing-step", "CannotPullContainerError", "not made", "hook"]);
    assert_eq!(sandbox.stage(|sim| sim.calls_to("CreateService")), []);
}

#[test]
fn a_check_that_it_may_not_make_is_no_pass_and_no_daemon_opens_a_gate() {
    let sandbox = Staged::hurried();
    sandbox.register("gated", &[container("app", "repo/app:1", json!({}))]);
    let gate = json!({"type": "memberOf", "expression": "attribute:gatepost.ready == true"});
    sandbox.create_service("gated", json!({"placementConstraints": [gate]}));
    sandbox.stage(|sim| sim.inject(Fault::access_denied("CreateService")));

    let report = sandbox.run("selftest --cluster prod --yes --json").exits(3).json();

    assert!(
        with_verdict(&report, "NOT_MADE").is_superset(&["deployment", "hook", "daemon"].into())
    );
    assert_eq!(sandbox.stage(|sim| sim.calls_to("PutAttributes")), []);
}

#[test]
fn ctrl_c_removes_what_it_has_made() {
    let sandbox = Staged::hurried();
    let before = snapshot(&sandbox, "prod");
    let mut selftest = under_way(&sandbox);

    selftest.signal("INT");

    selftest.finish().exits(3).says(&["the selftest was interrupted", "removing"]);
    assert_eq!(snapshot(&sandbox, "prod"), before);
}

#[test]
fn cleanup_removes_what_a_killed_one_has_left() {
    let sandbox = Staged::hurried();
    let before = snapshot(&sandbox, "prod");
    drop(under_way(&sandbox));
    assert_ne!(snapshot(&sandbox, "prod"), before);

    sandbox.run("selftest --cluster prod --cleanup --yes").exits(0);

    assert_eq!(snapshot(&sandbox, "prod"), before);
}

#[test]
fn cleanup_needs_no_stack_and_finds_the_marks_of_a_daemon_that_has_gone() {
    let sandbox = Staged::hurried();
    let before = snapshot(&sandbox, "prod");
    sandbox.command("selftest --cluster prod --yes").start().until("passed    daemon:");
    sandbox.skip(600);

    sandbox.run("selftest --cluster prod --cleanup --yes --stack gone").exits(0);

    assert_eq!(snapshot(&sandbox, "prod"), before);
}

#[test]
fn marks_that_were_there_before_stay_and_so_does_a_daemon_of_the_users() {
    for is_deleted in [true, false] {
        let sandbox = Staged::hurried();
        sandbox.command("apply -").feed(AGENT).exits(0);
        if is_deleted {
            sandbox.command("delete -").feed(AGENT).exits(0);
        }
        let before = snapshot(&sandbox, "prod");
        let mut selftest = under_way(&sandbox);

        selftest.signal("TERM");
        selftest.finish().exits(3);
        sandbox.run("selftest --cluster prod --cleanup --yes").exits(0);

        assert_eq!(snapshot(&sandbox, "prod"), before);
    }
}
