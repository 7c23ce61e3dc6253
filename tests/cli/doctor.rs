//! `doctor`'s checks of a cluster. `tests/stack/cli.rs` has those of the stack.

use gatepost::cli::sample_account;
use gatepost_sim::{Fault, Program};
use serde_json::json;

use crate::daemons::{AGENT, FLEET};
use crate::harness::{Run, Sandbox, Staged};

#[test]
fn in_the_sandbox_the_stacks_checks_do_not_apply_and_the_clusters_pass() {
    let sandbox = Sandbox::start();

    let ran = sandbox.run("doctor --cluster prod");

    ran.exits(0).says(&[
        "stack: does not apply",
        "dead letters: does not apply",
        "prod hosts: 3 hosts",
    ]);
    let report = sandbox.run("doctor --json").exits(0).json();
    let mut verdicts: Vec<_> =
        report["Findings"].as_array().unwrap().iter().map(|it| &it["Verdict"]).collect();
    verdicts.dedup();
    assert_eq!(verdicts, ["NOT_APPLICABLE", "OK"]);
    sandbox.run("doctor --cluster staging").exits(2).complains(&["ClusterArns"]);
}

#[test]
fn a_hook_that_was_changed_or_removed_is_found_and_the_fix_works() {
    let sandbox = Staged::start();
    sandbox.command("apply -").feed(FLEET).exits(0);
    let hook =
        json!({"AutoScalingGroupName": "prod-hosts", "LifecycleHookName": "gatepost-launch"});
    let mut abandoning = hook.clone();
    abandoning["DefaultResult"] = json!("ABANDON");

    for (operation, input, finding) in [
        ("PutLifecycleHook", abandoning, "has gatepost-launch set to ABANDON"),
        ("DeleteLifecycleHook", hook, "lacks the hook gatepost-launch"),
    ] {
        sandbox.stage(|sim| {
            // A sweep must not mend it before doctor has looked.
            sim.inject(Fault::throttle("PutLifecycleHook"));
            sim.autoscaling(operation, input).unwrap();
        });
        sandbox.run("doctor").exits(1).says(&[finding, "Apply its fleet again."]);

        sandbox.stage(gatepost_sim::Sim::clear_faults);
        sandbox.command("apply -").feed(FLEET).exits(0);
        sandbox.run("doctor").exits(0);
    }
}

#[test]
fn a_lock_that_waits_for_a_task_which_does_not_stop_is_a_problem() {
    let sandbox = Staged::start();
    sandbox.stage(|sim| {
        let app = sample_account::container("app", "repo/web:4");
        let mut sidecar = sample_account::container("pooler", "repo/pooler:1");
        sidecar["essential"] = false.into();
        let definition = json!({"family": "web", "containerDefinitions": [app, sidecar]});
        sim.ecs("RegisterTaskDefinition", definition).unwrap();
        sim.on_launch(|it| (it.container == "pooler").then(|| Program::forever().never_stops()));
    });
    let step = "--launch-like web --task-definition web:4 --sidecar pooler --no-wait -- migrate";
    sandbox.run(&format!("deploy --cluster prod {step}")).exits(0);
    sandbox.skip(900);

    sandbox.run("doctor --cluster prod").exits(1).says(&["is blocked", "its task does not stop"]);
}

#[test]
fn risky_settings_are_warnings() {
    let sandbox = Staged::start();
    sandbox.command("apply - --no-wait").feed(AGENT).exits(0);
    let host = sandbox.stage(|sim| {
        let group = json!({
            "autoScalingGroupArn": "prod-hosts",
            "managedScaling": {"status": "ENABLED"},
        });
        let provider = json!({"name": "spot", "autoScalingGroupProvider": group});
        sim.ecs("CreateCapacityProvider", provider).unwrap();
        let attach = json!({
            "cluster": "prod",
            "capacityProviders": ["spot"],
            "defaultCapacityProviderStrategy": [],
        });
        sim.ecs("PutClusterCapacityProviders", attach).unwrap();
        let service = json!({
            "cluster": "prod",
            "serviceName": "jobs",
            "taskDefinition": "web:1",
            "desiredCount": 0,
            "launchType": "EC2",
        });
        sim.ecs("CreateService", service).unwrap();
        let host = sim.tasks()[0].host.clone().unwrap();
        sim.set_agent_connected(&host, false);
        sim.instance_id(&host)
    });

    sandbox.run("doctor").says(&[
        &format!("warning  prod hosts: the ECS agent is disconnected on {host}\n"),
        "ok       prod services: 2 services",
        "warning  prod scaling: spot will not scale in",
        "warning  prod hooks: the group prod-hosts has no fleet",
    ]);
}

#[test]
fn a_hook_at_the_wrong_stage_or_without_a_fleet_is_a_problem() {
    let sandbox = Staged::start();
    sandbox.stage(|sim| {
        let hook = json!({
            "hookTargetArn": "arn:aws:lambda:eu-west-1:111122223333:function:gatepost-hook",
            "roleArn": "arn:aws:iam::111122223333:role/hook",
            "lifecycleStages": ["POST_SCALE_UP"],
        });
        let update = json!({
            "cluster": "prod",
            "service": "web",
            "deploymentConfiguration": {"lifecycleHooks": [hook]},
        });
        sim.ecs("UpdateService", update).unwrap();
        let stray = json!({
            "AutoScalingGroupName": "prod-hosts",
            "LifecycleHookName": "gatepost-terminate",
            "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
        });
        sim.autoscaling("PutLifecycleHook", stray).unwrap();
    });

    let ran = sandbox.run("doctor");

    ran.exits(1)
        .says(&["web calls gatepost's hook at POST_SCALE_UP", "but no fleet in this stack"]);
    ran.complains(&["found 2 problems"]);
}

#[test]
fn a_read_that_is_denied_is_not_a_clean_result() {
    let sandbox = Staged::start();
    sandbox.stage(|sim| sim.inject(Fault::access_denied("ListServices")));

    let ran = sandbox.run("doctor");

    ran.exits(3).says(&["unknown  prod services: ListServices failed", "ok       prod hooks"]);
}
