//! The example stack with a `Custom::GatepostRelease`, through its whole life.
//!
//! Its migrations run in the simulator. Its service is CloudFormation's to update, so that lives in
//! ministack's own ECS.

use serde_json::json;

use crate::account::{Account, CLUSTER, COMPLAINT, container, definition_arn};
use crate::harness::{CloudFormation, text};

pub const EXAMPLE: &str = "examples/cloudformation.yaml";

#[tokio::test]
async fn the_stack_is_created_updated_rolled_back_retried_and_deleted() {
    let account = Account::open().await;
    register_fargate_definitions(&account).await;
    // Fargate takes 20 seconds to start a task, so the test hurries those that pass.
    let pass = async |index| account.sim.exit_task(&account.migration(index).await.arn, 0);
    let [first, second, third] = ["shop:1", "shop:2", "shop:3"].map(parameters);

    let (stack, ()) = tokio::join!(super::deploy(&account, EXAMPLE, &first), pass(0));
    assert_eq!(deployed(&account, &stack).await, definition_arn("shop:1"));
    let gate = stack.physical_id("Gate").await;

    assert_eq!(tokio::join!(stack.update(&second), pass(1)).0, "UPDATE_COMPLETE");
    assert_eq!(deployed(&account, &stack).await, definition_arn("shop:2"));

    account.migrations_fail();
    assert_eq!(stack.update(&third).await, "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(deployed(&account, &stack).await, definition_arn("shop:2"));
    let reason = stack.failures().await.concat();
    assert!(reason.contains("Gatepost.StepFailed") && reason.contains(COMPLAINT), "{reason}");
    // The rollback reached gatepost, which made it a release without a step.
    let listed = account.api(json!({"Action": "ListReleases"})).await.unwrap();
    assert_eq!(listed["Releases"][0]["TaskDefinition"], definition_arn("shop:2"), "{listed:#}");
    assert_eq!(listed["Releases"][0]["Steps"], json!([]));

    // Like the rollback, this swaps the last request's properties. It must run all the same.
    account.migrations_pass();
    assert_eq!(tokio::join!(stack.update(&third), pass(3)).0, "UPDATE_COMPLETE");
    assert_eq!(deployed(&account, &stack).await, definition_arn("shop:3"));
    assert_eq!(stack.physical_id("Gate").await, gate);
    let get = json!({"Action": "GetRelease", "Id": stack.outputs().await["ReleaseId"]});
    assert_eq!(account.api(get).await.unwrap()["TaskDefinition"], definition_arn("shop:3"));

    assert_eq!(stack.delete().await, "DELETE_COMPLETE");
    assert_eq!(account.migrated(), ["shop:1", "shop:2", "shop:3", "shop:3"]);
}

fn parameters(definition: &str) -> [(&str, &str); 4] {
    [
        ("Cluster", CLUSTER),
        ("TaskDefinition", definition),
        ("Subnets", "subnet-0a1b2c3d,subnet-4e5f6a7b"),
        ("SecurityGroups", "sg-0a1b2c3d"),
    ]
}

/// `shop:1` to `shop:3`, in the simulator and in ministack.
async fn register_fargate_definitions(account: &Account) {
    account.stack.call("ecs", "CreateCluster", json!({"clusterName": CLUSTER})).await;
    for revision in 1..=3 {
        let definition = json!({
            "family": "shop",
            "networkMode": "awsvpc",
            "requiresCompatibilities": ["FARGATE"],
            "cpu": "256",
            "memory": "512",
            "containerDefinitions": [container("app", &format!("shop:{revision}"))],
        });
        account.sim.ecs("RegisterTaskDefinition", definition.clone()).unwrap();
        account.stack.call("ecs", "RegisterTaskDefinition", definition).await;
    }
}

/// The task definition that CloudFormation has given the service.
async fn deployed(account: &Account, stack: &CloudFormation) -> String {
    let input = json!({"cluster": CLUSTER, "services": [stack.physical_id("Service").await]});
    text(
        &account.stack.call("ecs", "DescribeServices", input).await["services"][0]["taskDefinition"],
    )
}
