//! What a dry run says, warns of and refuses.

use gatepost::app::{App, Function};
use gatepost::cli::{local, sample_account};
use gatepost::config::Config;
use gatepost::model::Code;
use serde_json::{Value, json};

use super::sidecar;
use crate::world::{SECRET, World, assert_says, merged, secs, spec};

#[tokio::test(start_paused = true)]
async fn changes_are_listed_by_field_and_no_secret_shows() {
    let world = World::new();
    let changed = json!({
        "memory": 300,
        "command": ["serve", SECRET],
        "environment": [{"name": "KEY", "value": SECRET}],
        "secrets": [{"name": "DB", "valueFrom": "/shop/db"}, {"name": "PASTED", "valueFrom": format!("pg://u:{SECRET}@db")}],
    });
    world.register_web(changed, &[sidecar("pooler", false)]);
    let plan = world.plan(json!({"TaskDefinition": "web:4", "Image": "repo/web:9"})).await.unwrap();
    let row = |change: &Value| {
        ["Subject", "Container", "Field", "From", "To"]
            .map(|key| change[key].as_str().unwrap_or("-"))
            .join(" ")
    };
    assert_eq!(
        plan["Changes"].as_array().unwrap().iter().map(row).collect::<Vec<_>>(),
        [
            "web app command - (new value)",
            "web app environment.KEY - (new value)",
            "web app image repo/web:1 repo/web:9",
            "web app memory 256 300",
            "web app secrets.DB - /shop/db",
            "web app secrets.PASTED - pg://u:***@db",
            "web pooler image - repo/pooler:1",
        ]
    );
    let gate = json!({"Services": null, "LaunchLike": "web", "Image": "repo/web:9"});
    let plan = world.plan(gate).await.unwrap();
    assert_eq!(row(&plan["Changes"][0]), "web app image repo/web:2 repo/web:9");
    let same = world.plan(json!({"TaskDefinition": "web:1"})).await.unwrap();
    assert_eq!(same["Changes"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn an_ordinary_release_has_no_warning_and_any_other_carries_that_of_its_plan() {
    let connect = json!({"serviceConnectConfiguration": {"enabled": true, "namespace": "shop"}});
    let own_step = json!([{"Name": "check", "TaskDefinition": "tool:1"}]);
    for (changes, said) in [
        (json!({}), None),
        (json!({"Services": null, "LaunchLike": "web", "TaskDefinition": "tool:1"}), None),
        (
            json!({"Image": "repo/web:9", "Steps": own_step, "After": [{"Name": "a", "TaskDefinition": "tool:2", "Container": "app"}]}),
            None,
        ),
        (json!({"Image": "repo/web:1"}), Some("web returns to repo/web:1")),
        (json!({"Services": ["brittle"]}), None),
        (json!({"Lock": "db"}), Some("used the lock \"shop\"")),
        (json!({"Services": ["meshed"]}), None),
    ] {
        let world = World::new();
        for (image, memory) in [("repo/tool:1", "512"), ("repo/web:1", "1024")] {
            let tool = json!({"family": "tool", "memory": memory});
            world.ecs("RegisterTaskDefinition", merged(sample_account::web(image), tool));
        }
        let no_breaker = json!({"deploymentConfiguration": null});
        world.ecs("CreateService", merged(sample_account::service("brittle", "web:1"), no_breaker));
        world.ecs(
            "CreateService",
            merged(sample_account::service("meshed", "web:1"), connect.clone()),
        );
        crate::world::wait_secs(120).await;
        world.release(json!({"Lock": "shop"})).await;

        let warnings = world.plan(changes.clone()).await.unwrap()["Warnings"].take();
        assert_eq!(warnings.as_array().unwrap().len(), usize::from(said.is_some()), "{warnings}");
        assert_says(warnings[0].as_str().unwrap_or_default(), said.as_slice());
        assert_eq!(world.release(changes).await["Warnings"], warnings);
    }
}

#[tokio::test(start_paused = true)]
async fn a_placeholder_is_refused_from_every_caller_where_it_cannot_be_meant() {
    let world = World::new();
    let given = |changes| {
        let app = merged(sample_account::container("app", "repo/web:4"), changes);
        json!({"TaskDefinition": "web", "Definitions": [merged(sample_account::web("repo/web:4"), json!({"containerDefinitions": [app]}))]})
    };
    for (changes, path) in [
        (json!({"Version": "${GIT_SHA}"}), "Version"),
        (json!({"Lock": "db-${ENV}"}), "Lock"),
        (
            given(json!({"secrets": [{"name": "A", "valueFrom": "/${STAGE}/a"}]})),
            "secrets[0].valueFrom",
        ),
        (
            given(
                json!({"environmentFiles": [{"type": "s3", "value": "arn:aws:s3:::${BUCKET}/a.env"}]}),
            ),
            "environmentFiles[0].value",
        ),
    ] {
        assert_says(&world.refusal(changes).await, &[&format!("{path}: holds a ${{...}}")]);
    }
    let meant = json!({"environment": [{"name": "A", "value": "arn:${B}"}], "command": ["${C}"]});
    assert_eq!(world.plan(given(meant)).await.unwrap()["Warnings"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_step_that_fails_is_told_that_it_has_no_service_connect() {
    let world = World::new();
    let connect = json!({"serviceConnectConfiguration": {"enabled": true, "namespace": "shop"}});
    world.ecs("CreateService", merged(sample_account::service("meshed", "web:1"), connect));
    let status = world
        .release(json!({"Services": ["meshed"], "Command": crate::world::migrate(1, 5)}))
        .await;
    assert_says(&status["Error"]["Message"], &["Service Connect"]);
}

#[tokio::test(start_paused = true)]
async fn what_ecs_would_refuse_is_refused_at_once_and_by_a_dry_run() {
    let world = World::new();
    world.register_web(json!({}), &[merged(sidecar("pooler", false), json!({"memory": 256}))]);
    let long = "w".repeat(250);
    world.ecs(
        "RegisterTaskDefinition",
        merged(sample_account::web("repo/web:1"), json!({"family": long})),
    );
    let on_hosts = |changes| merged(json!({"LaunchType": "EC2"}), changes);
    let host = json!([{"Type": "memberOf", "Expression": "attribute:pool == db"}]);
    for (changes, said) in [
        (json!({"Memory": 4096}), "Memory: Fargate has no task of 256 CPU units and 4096 MiB"),
        (json!({"Cpu": 1024}), "Cpu: Fargate has no task of 1024 CPU units and 512 MiB"),
        (
            on_hosts(json!({"TaskDefinition": "web:4", "Memory": 256})),
            "Memory: leaves nothing for app",
        ),
        (json!({"PlacementConstraints": host}), "PlacementConstraints: cannot be used on Fargate"),
        (on_hosts(json!({"PlatformVersion": "1.4.0"})), "PlatformVersion: is for Fargate"),
        (
            json!({"CapacityProviderStrategy": [{"CapacityProvider": "gpu"}]}),
            "is not a provider of prod",
        ),
        (
            json!({"Steps": [{"Name": "a", "TaskDefinition": "agent"}]}),
            "agent:1 does not use awsvpc",
        ),
        (json!({"Steps": [{"Name": "a", "TaskDefinition": long, "Init": true}]}), "limit of 255"),
        (json!({"Sidecars": ["pgbouncer"]}), "Sidecars: web:2 has no container \"pgbouncer\""),
    ] {
        let refusal = world.refusal(changes.clone()).await;
        assert_says(&refusal, &[said]);
        assert_eq!(world.plan(changes).await, Err(refusal));
    }
}

#[tokio::test(start_paused = true)]
async fn a_role_outside_the_stacks_is_refused_by_a_dry_run() {
    let world = World::new();
    let role = |name| format!("arn:aws:iam::111122223333:role/{name}");
    let config = Config {
        clusters: vec!["arn:aws:ecs:eu-west-1:111122223333:cluster/prod".into()],
        task_roles: vec![role("shop-*"), role("execution")],
        ..Config::default()
    };
    let app = App::new(config, world.local.ports(), &local::sdk_config(world.sim.http_client()));
    for (task, execution, expected) in [
        ("shop-web", "execution", None),
        ("admin", "execution", Some(Code::AccessDenied)),
        ("shop-web", "execution-2", Some(Code::AccessDenied)),
    ] {
        let roles = json!({"taskRoleArn": role(task), "executionRoleArn": role(execution)});
        world.ecs("RegisterTaskDefinition", merged(sample_account::web("repo/web:4"), roles));
        for steps in [json!([]), Value::Null] {
            let spec = spec(json!({"TaskDefinition": "web", "Steps": steps}));
            let request = json!({"Action": "Release", "DryRun": true, "Spec": spec}).to_string();
            let answer =
                app.invoke(Function::Api, &request, (world.sim.now() + secs(60)).into()).await;
            assert_eq!(answer.err().map(|error| error.code), expected, "{task} {execution}");
        }
    }
}
