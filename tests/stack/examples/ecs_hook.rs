//! The example's lifecycle hook, called by the simulator as ECS would call it.

use serde_json::{Value, json};

use crate::account::{Account, CLUSTER};
use crate::harness::{eventually, read_yaml};

pub const EXAMPLE: &str = "examples/ecs-hook.yaml";

#[tokio::test]
async fn an_outside_deployment_starts_no_task_until_its_migration_has_passed() {
    let account = Account::open().await;
    let update = json!({
        "cluster": CLUSTER,
        "service": "web",
        "taskDefinition": "web:2",
        "deploymentConfiguration": {"lifecycleHooks": [hook(&account)]},
    });

    account.sim.ecs("UpdateService", update).unwrap();

    let new_task = eventually("the service to start a new task", async || {
        let mut tasks = account.sim.tasks().into_iter();
        tasks.find(|task| task.group == "service:web" && task.definition == "web:2")
    })
    .await;
    assert_eq!(account.migrated(), ["web:2"]);
    let migration = account.migration(0).await;
    assert_eq!(migration.command, ["bin/rails", "db:migrate"]);
    assert!(migration.exited_at().unwrap() <= new_task.created_at);
}

/// The example's hook in the form that ECS's API takes.
fn hook(account: &Account) -> Value {
    let service = &read_yaml(EXAMPLE)["Resources"]["Service"]["Properties"];
    let hook = &service["DeploymentConfiguration"]["LifecycleHooks"][0];
    let import = |key: &str| {
        let export = hook[key]["Fn::ImportValue"].as_str().unwrap();
        account.stack.output(export.strip_prefix("${Gatepost}-").unwrap())
    };
    json!({
        "lifecycleStages": hook["LifecycleStages"],
        "hookTargetArn": import("HookTargetArn"),
        "roleArn": import("RoleArn"),
        "hookDetails": hook["HookDetails"],
    })
}
