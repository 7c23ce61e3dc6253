//! The template is valid, and its parts are connected.

use serde_json::{Value, json};

use crate::fixture::{CLUSTERS, idle_stack, scheduled_event, shared_stack};
use crate::harness::{cfn_lint, eventually, items, read_yaml};

#[test]
fn the_template_passes_cfn_lint() {
    cfn_lint(&["template.yaml"]);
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
    let stack = shared_stack().await;
    let dynamodb = aws_sdk_dynamodb::Client::new(&stack.ministack().sdk_config());

    let request = dynamodb.describe_table().table_name(stack.resource("Table"));
    let schema = request.send().await.unwrap().table.unwrap().key_schema.unwrap();
    let keys: Vec<_> =
        schema.iter().map(|key| (key.attribute_name(), key.key_type().as_str())).collect();
    assert_eq!(keys, [("pk", "HASH"), ("sk", "RANGE")]);
}

#[tokio::test]
async fn each_function_for_callers_is_exported_and_told_its_table_queue_and_clusters() {
    let stack = shared_stack().await;

    for (output, handler) in
        [("ApiArn", "api"), ("ServiceToken", "cloudformation"), ("HookArn", "hook")]
    {
        let input = json!({"FunctionName": stack.output(output)});
        let function = stack.call("lambda", "GetFunctionConfiguration", input).await;
        let variables = &function["Environment"]["Variables"];
        assert_eq!(function["Handler"], handler);
        assert_eq!(variables["GATEPOST_TABLE"], stack.resource("Table"));
        assert_eq!(variables["GATEPOST_QUEUE_URL"], stack.resource("Queue"));
        assert_eq!(variables["GATEPOST_CLUSTERS"], CLUSTERS.join(","));
    }

    let exports = stack.call("cloudformation", "ListExports", json!({})).await;
    for output in ["ApiArn", "ServiceToken", "HookArn", "HookRoleArn"] {
        let name = format!("gatepost-{output}");
        let export = items(&exports["Exports"]).iter().find(|export| export["Name"] == name);
        assert_eq!(export.expect(&name)["Value"], stack.output(output));
    }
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
    read_yaml("template.yaml")["Resources"][logical_id].take()
}
