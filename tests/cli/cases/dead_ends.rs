//! A deployment that is going nowhere ends, and one that could go nowhere does not begin.

use gatepost::cli::sample_account;
use serde_json::{Value, json};

use super::{SHOP, app, deploy, error_code, image, shop};
use crate::harness::{Ran, Run, Staged, container, with};

impl Staged {
    fn change_app(&self, changes: Value) {
        self.ecs("UpdateService", with(json!({"cluster": "prod", "service": "app"}), changes));
        self.skip(120);
    }

    /// Sends `spec` for the cluster `prod`, which must be refused with nothing started.
    #[track_caller]
    pub(super) fn refuses(&self, spec: &Value, words: &[&str]) -> Ran {
        let (spec, before) = (with(json!({"Cluster": "prod"}), spec.clone()), self.steps().len());
        let ran = self.command("deploy - --no-wait").feed(spec.to_string());
        ran.exits(2).complains(words);
        self.skip(30);
        assert_eq!(self.steps().len(), before);
        ran
    }

    #[track_caller]
    pub(super) fn takes(&self, spec: &Value) -> Value {
        let spec = with(json!({"Cluster": "prod"}), spec.clone());
        self.outcome("deploy -", &spec.to_string()).exits(0).json()
    }
}

fn on_port(port: u16, host_port: u16) -> Value {
    with(app("1", "old"), json!({"portMappings": [{"containerPort": port, "hostPort": host_port}]}))
}

#[test]
fn a_crash_loop_with_no_circuit_breaker_fails_after_three_tasks_and_frees_the_lock() {
    let sandbox = shop();
    let off = json!({"deploymentCircuitBreaker": {"enable": false, "rollback": false}});
    sandbox.change_app(json!({"deploymentConfiguration": off}));
    let status = sandbox.outcome(&deploy("2-crash", "-- migrate"), "").exits(1).json();
    let service = &status["Services"][0];
    assert_eq!((&service["FailedTasks"], &status["Warnings"]), (&json!(3), &json!([])), "{status}");
    assert_eq!(sandbox.release(&deploy("3", "-- migrate"))["Warnings"], json!([]));
}

#[test]
fn a_host_port_that_leaves_no_room_is_a_progress_timeout_and_rolls_back() {
    let sandbox = Staged::start();
    sandbox.register("app", &[on_port(80, 80)]);
    // One task on each of the cluster's hosts.
    sandbox.create_service("app", json!({"desiredCount": 3}));
    let id = sandbox.send(&deploy("2", "--on-failure rollback -- migrate"), "");
    sandbox.skip(25 * 60);
    assert_eq!(sandbox.run(&format!("status {id} --json")).json()["State"], "DEPLOYING");
    sandbox.skip(10 * 60);
    assert_eq!(sandbox.run(&format!("status {id} --json")).json()["State"], "FAILED");
    let ran = sandbox.follow(&id);
    ran.exits(1).complains(&["ProgressTimeout", "already using a port", "is back on app:1"]);
    assert_eq!(
        (error_code(&ran), sandbox.runs("app")),
        ("DeploymentFailed".into(), "app:1".into())
    );
}

#[test]
fn a_definition_that_loses_the_load_balancers_port_or_container_is_refused_first() {
    let sandbox = Staged::start();
    sandbox.register("app", &[on_port(80, 0)]);
    let target =
        json!({"targetGroupArn": "arn:group", "containerName": "app", "containerPort": 80});
    sandbox.create_service("app", json!({"loadBalancers": [target]}));
    let spec = |container: Value| {
        let definition = json!({"family": "app", "containerDefinitions": [container]});
        json!({"Services": ["app"], "Definitions": [definition], "Command": ["migrate"]})
    };
    sandbox.refuses(&spec(on_port(8080, 0)), &["Services[0]", "load balancer", "containerPort 80"]);
    let renamed = with(on_port(80, 0), json!({"name": "web"}));
    sandbox.refuses(&spec(renamed), &["load balancer needs the container app"]);
    sandbox.takes(&spec(with(on_port(80, 0), json!({"image": image("2")}))));
}

#[test]
fn percentages_that_let_no_task_be_replaced_are_refused_first_and_the_advice_works() {
    let sandbox = shop();
    let spec = json!({"Services": ["app"], "Image": image("2"), "Command": ["migrate"]});
    let tight = json!({"minimumHealthyPercent": 50, "maximumPercent": 100});
    sandbox.change_app(json!({"deploymentConfiguration": tight}));
    sandbox.refuses(&spec, &["maximumPercent of 200"]);
    sandbox.change_app(json!({"deploymentConfiguration": {"maximumPercent": 200}}));
    sandbox.takes(&spec);
}

#[test]
fn a_run_gets_all_of_a_long_step_timeout() {
    let sandbox = shop();
    let run =
        sandbox.run("run --cluster prod --service app --step-timeout 8h --no-wait -- sleep 12000");
    sandbox.skip(12_000);
    sandbox.follow(run.exits(0).id()).exits(0);
}

#[test]
fn a_rollback_during_a_canary_stops_it() {
    let sandbox = shop();
    sandbox.change_app(json!({"deploymentConfiguration": {"strategy": "CANARY"}}));
    sandbox.send(&deploy("2", "-- migrate"), "");
    sandbox.skip(240);
    assert_eq!(sandbox.stage(|sim| sim.traffic("prod", "app")).len(), 2);
    sandbox.outcome(super::ROLLBACK, "").exits(0);
    let (traffic, overlaps) = sandbox.stage(|sim| (sim.traffic("prod", "app"), sim.overlaps()));
    assert_eq!((traffic, overlaps), (vec![("app:1".into(), 100.0)], vec![]));
    assert_eq!(sandbox.scheduled("app"), sandbox.digest("1"));
}

#[test]
fn a_step_runs_on_the_processor_that_express_mode_has_chosen() {
    let sandbox = Staged::start();
    sandbox.ecs("RegisterTaskDefinition", sample_account::web("repo/web:1"));
    sandbox.ecs("CreateService", sample_account::service("express", "web"));
    sandbox.skip(120);
    sandbox.stage(|sim| {
        sim.make_express("prod", "express");
        sim.override_processor("prod", "express", "ARM64");
    });
    let id = sandbox
        .send("deploy --cluster prod --service express --image repo/web:2-armonly -- migrate", "");
    sandbox.skip(400);
    sandbox.follow(&id).exits(0);
    let step = sandbox.definition(&sandbox.steps()[0].definition);
    assert_eq!(step["runtimePlatform"]["cpuArchitecture"], "ARM64");
}

#[test]
fn managed_instances_as_a_launch_type_is_refused_with_the_way_to_write_it() {
    let spec = json!({"Services": ["app"], "Image": image("2"), "Command": ["migrate"], "LaunchType": "MANAGED_INSTANCES"});
    shop().refuses(&spec, &["LaunchType", "CapacityProviderStrategy: [{CapacityProvider: NAME"]);
}

#[test]
fn twenty_services_with_twelve_steps_can_roll_themselves_back() {
    let sandbox = Staged::start();
    let names: Vec<_> = (0..20).map(|n| format!("storefront-production-service-{n}")).collect();
    for name in &names {
        let others = ["nginx", "datadog-agent", "log-router", "envoy"]
            .map(|it| container(it, &format!("{SHOP}-{it}:2027-01-02-1"), json!({"memory": 16})));
        sandbox.register(name, &[&[app("1", "old")], &others[..]].concat());
        sandbox.create_service(name, json!({"desiredCount": 0}));
    }
    let steps: Vec<_> = (0..11)
        .map(|n| json!({"Name": format!("step-{n}"), "Command": ["migrate", n.to_string()]}))
        .collect();
    let spec = json!({
        "Cluster": "prod",
        "Services": names,
        "Image": image(&"9f2c".repeat(10)),
        "OnFailure": "Rollback",
        "Steps": steps,
        "Checks": [{"Name": "smoke", "Command": ["false"]}],
    });
    let id = sandbox.send("deploy -", &spec.to_string());
    sandbox.skip(900);
    let status = sandbox.follow(&id).exits(1).json();
    assert!(
        status["Services"].as_array().unwrap().iter().all(|it| it["State"] == "ROLLED_BACK"),
        "{status}"
    );
}
