//! The template is valid, and its parts are connected.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::{CLUSTERS, idle_stack, scheduled_event};
use crate::harness::{eventually, project_file, tools};

#[test]
fn the_template_passes_cfn_lint() {
    let cfn_lint = tools::install("cfn-lint").join("cfn-lint");
    tools::run(
        Command::new(cfn_lint)
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .arg(project_file("template.yaml")),
    );
}

#[test]
fn the_table_outlives_the_stack_and_can_be_restored() {
    let table = declared("Table");

    assert_eq!(table["DeletionPolicy"], "Retain");
    assert_eq!(table["UpdateReplacePolicy"], "Retain");
    assert_eq!(
        table["Properties"]["PointInTimeRecoverySpecification"],
        json!({"PointInTimeRecoveryEnabled": true}),
    );
}

#[test]
fn the_table_expires_records() {
    assert_eq!(
        declared("Table")["Properties"]["TimeToLiveSpecification"],
        json!({"AttributeName": "expires", "Enabled": true}),
    );
}

#[tokio::test]
async fn the_table_is_keyed_by_pk_and_sk() {
    let stack = idle_stack().await;
    let dynamodb = aws_sdk_dynamodb::Client::new(&stack.ministack().sdk_config());

    let request = dynamodb.describe_table().table_name(stack.resource("Table"));
    let schema = request.send().await.unwrap().table.unwrap().key_schema.unwrap();
    let keys: Vec<_> =
        schema.iter().map(|key| (key.attribute_name(), key.key_type().as_str())).collect();
    assert_eq!(keys, [("pk", "HASH"), ("sk", "RANGE")]);
}

#[tokio::test]
async fn the_exported_api_is_told_its_table_queue_and_clusters() {
    let stack = idle_stack().await;

    let exports = stack.call("cloudformation", "ListExports", json!({})).await;
    assert_eq!(exports["Exports"][0]["Name"], "gatepost-ApiArn");
    assert_eq!(exports["Exports"][0]["Value"], stack.output("ApiArn"));

    let input = json!({"FunctionName": stack.output("ApiArn")});
    let api = stack.call("lambda", "GetFunctionConfiguration", input).await;
    let variables = &api["Environment"]["Variables"];
    assert_eq!(api["Handler"], "api");
    assert_eq!(variables["GATEPOST_TABLE"], stack.resource("Table"));
    assert_eq!(variables["GATEPOST_QUEUE_URL"], stack.resource("Queue"));
    assert_eq!(variables["GATEPOST_CLUSTERS"], CLUSTERS.join(","));
}

#[tokio::test]
async fn a_sweep_goes_through_the_queue_to_the_controller() {
    let stack = idle_stack().await;

    stack.fire("SweepRule", &scheduled_event()).await;

    eventually("the controller to handle the sweep", async || {
        let invoked = stack.logs("controller").contains("END RequestId");
        (invoked && stack.unhandled_messages().await == 0).then_some(())
    })
    .await;
    assert_eq!(stack.dead_letters().await, [""; 0]);
}

#[tokio::test]
async fn the_controller_also_takes_a_bare_event() {
    idle_stack().await.invoke("controller", scheduled_event()).await.unwrap();
}

/// A resource as the template declares it, for settings that ministack does not report.
fn declared(logical_id: &str) -> Value {
    let template = fs::read_to_string(project_file("template.yaml")).unwrap();
    serde_saphyr::from_str::<Value>(&template).unwrap()["Resources"][logical_id].take()
}
