//! The template is valid, and its parts are connected.

use serde_json::{Value, json};

use crate::fixture::{CLUSTERS, idle_stack, scheduled_event, shared_stack};
use crate::harness::{cfn_lint, eventually, items, read_yaml, text};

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

/// ministack keeps no role's boundary, so this reads the template.
#[test]
fn the_permissions_boundary_is_on_every_role() {
    let template = read_yaml("template.yaml");
    for (id, resource) in template["Resources"].as_object().unwrap() {
        let properties = &resource["Properties"];
        if resource["Type"] == "AWS::IAM::Role" {
            let if_given = json!(["HasBoundary", "PermissionsBoundary", "AWS::NoValue"]);
            assert_eq!(properties["PermissionsBoundary"], if_given, "{id}");
        } else if resource["Type"] == "AWS::Serverless::Function" {
            assert!(properties["Role"].is_string(), "SAM would make {id} a role with no boundary");
        }
    }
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
        assert_eq!(variables["GATEPOST_RETENTION_DAYS"], "400");
        assert_eq!(variables["GATEPOST_CLUSTERS"], CLUSTERS.join(","));
    }

    let exports = stack.call("cloudformation", "ListExports", json!({})).await;
    for output in ["ApiArn", "ReadArn", "ServiceToken", "HookArn", "HookRoleArn"] {
        let name = format!("gatepost-{output}");
        let export = items(&exports["Exports"]).iter().find(|export| export["Name"] == name);
        assert_eq!(export.expect(&name)["Value"], stack.output(output));
    }
}

#[tokio::test]
async fn the_read_alias_follows_the_latest_code_of_the_api() {
    let stack = shared_stack().await;

    let input = json!({"FunctionName": stack.resource("Api"), "Name": "read"});
    let alias = stack.call("lambda", "GetAlias", input).await;

    assert_eq!(alias["FunctionVersion"], "$LATEST");
    assert_eq!(stack.output("ReadArn"), format!("{}:read", stack.output("ApiArn")));
}

/// ministack puts no stack's name into a condition, so it deploys every stack as a second one.
#[tokio::test]
async fn a_second_stacks_alarms_and_dashboard_watch_the_metrics_that_it_alone_writes() {
    let stack = idle_stack().await;
    stack.invoke("controller", scheduled_event()).await.unwrap();
    let line = eventually("a metric", async || {
        let logs = stack.logs("controller");
        let line = logs.lines().find(|line| line.contains("SilentClusters"))?;
        serde_json::from_str::<Value>(line).ok()
    })
    .await;
    assert_eq!(line["_aws"]["CloudWatchMetrics"][0]["Dimensions"][0], json!(["Stack"]));

    let alarms = stack.call("cloudwatch", "DescribeAlarms", json!({})).await;
    let ours = items(&alarms["MetricAlarms"]).iter().filter(|it| it["Namespace"] == "gatepost");
    let dimensions: Vec<_> = ours.map(|alarm| &alarm["Dimensions"]).collect();
    assert_eq!(dimensions, [&json!([{"Name": "Stack", "Value": line["Stack"]}]); 3]);

    let input = json!({"DashboardName": stack.resource("Dashboard")});
    let body = text(&stack.call("cloudwatch", "GetDashboard", input).await["DashboardBody"]);
    let body: Value = serde_json::from_str(&body).unwrap();
    let shown = items(&body["widgets"]).iter().flat_map(|it| items(&it["properties"]["metrics"]));
    let shown: Vec<_> = shown.filter(|it| it[0] == "gatepost").map(|it| &items(it)[2..]).collect();
    assert_eq!(shown, vec![[json!("Stack"), line["Stack"].clone()]; 10]);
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
