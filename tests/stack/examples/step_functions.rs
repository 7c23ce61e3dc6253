//! The example state machine, run by ministack's Step Functions.

use serde_json::{Value, json};

use crate::account::{Account, CLUSTER};
use crate::harness::{eventually, text};

pub const EXAMPLE: &str = "examples/step-functions.yaml";

#[tokio::test]
async fn the_execution_succeeds_with_the_status_of_its_release() {
    let account = Account::open().await;

    let execution = execute(&account, "web:2").await;

    assert_eq!(execution["status"], "SUCCEEDED", "{execution:#}");
    let status: Value = serde_json::from_str(&text(&execution["output"])).unwrap();
    assert_eq!(status["Steps"][0]["State"], "PASSED");
    assert_eq!(status["Services"][0]["State"], "DEPLOYED");
    assert_eq!(account.migrated(), ["web:2"]);
    assert_eq!(account.web(), "web:2");
}

#[tokio::test]
async fn the_execution_catches_a_failed_migration_and_reads_its_status() {
    let account = Account::open().await;
    account.migrations_fail();

    let execution = execute(&account, "web:2").await;

    assert_eq!(execution["error"], "MigrationFailed", "{execution:#}");
    assert!(text(&execution["cause"]).starts_with("step migrate exited with 1"), "{execution:#}");
    assert_eq!(account.migrated(), ["web:2"]);
    assert_eq!(account.web(), "web:1");
}

/// Deploys the example, and runs it to its end.
async fn execute(account: &Account, definition: &str) -> Value {
    account.add_grant().await;
    let example =
        super::deploy(account, EXAMPLE, &[("Cluster", CLUSTER), ("Service", "web")]).await;
    let start = json!({
        "stateMachineArn": example.outputs().await["StateMachineArn"],
        "input": json!({"TaskDefinition": definition}).to_string(),
    });
    let started = account.stack.call("stepfunctions", "StartExecution", start).await;
    eventually("the execution to end", async || {
        let input = json!({"executionArn": started["executionArn"]});
        let execution = account.stack.call("stepfunctions", "DescribeExecution", input).await;
        (execution["status"] != "RUNNING").then_some(execution)
    })
    .await
}
