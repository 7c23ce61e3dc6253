//! Does the work of `sam package` and `sam deploy`.

use std::fs;

use serde_json::{Value, json};

use super::{Ministack, REGION, eventually, project_file};

const BUCKET: &str = "artifacts";
const CODE_KEY: &str = "bootstrap.zip";

/// Uploads the binary, and returns `template.yaml` pointed at it and at the simulator.
pub async fn package(ministack: &Ministack, bootstrap: &str, simulator: &str) -> String {
    let location = json!({"LocationConstraint": REGION});
    let bucket = json!({"Bucket": BUCKET, "CreateBucketConfiguration": location});
    ministack.call("s3", "CreateBucket", bucket).await.unwrap();
    let zip = json!({"$zip": {"bootstrap": bootstrap}});
    let object = json!({"Bucket": BUCKET, "Key": CODE_KEY, "Body": zip});
    ministack.call("s3", "PutObject", object).await.unwrap();

    let template = fs::read_to_string(project_file("template.yaml")).unwrap();
    let code_uri = format!("CodeUri: s3://{BUCKET}/{CODE_KEY}");
    let template = replace_line(&template, "CodeUri: .", &[&code_uri]);
    let variables = [
        "GATEPOST_LOG: info",
        &format!("AWS_ENDPOINT_URL_ECS: {simulator}"),
        &format!("AWS_ENDPOINT_URL_CLOUDWATCH_LOGS: {simulator}"),
        "AWS_EC2_METADATA_DISABLED: 'true'",
    ];
    replace_line(&template, variables[0], &variables)
}

/// Creates the stack, and returns its description once it is complete.
pub async fn create_stack(
    ministack: &Ministack,
    name: &str,
    template: &str,
    parameters: &[(&str, &str)],
) -> Value {
    let parameters: Value = parameters
        .iter()
        .map(|(key, value)| json!({"ParameterKey": key, "ParameterValue": value}))
        .collect();
    let input = json!({
        "StackName": name,
        "TemplateBody": template,
        "Parameters": parameters,
        "Capabilities": ["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
    });
    ministack.call("cloudformation", "CreateStack", input).await.unwrap();

    let read = |operation| ministack.call("cloudformation", operation, json!({"StackName": name}));
    let stack = eventually("the stack to be created", async || {
        let stack = read("DescribeStacks").await.unwrap()["Stacks"][0].take();
        (stack["StackStatus"] != "CREATE_IN_PROGRESS").then_some(stack)
    })
    .await;
    assert!(
        stack["StackStatus"] == "CREATE_COMPLETE",
        "the stack was not created: {:#}",
        read("DescribeStackEvents").await.unwrap(),
    );
    stack
}

/// Replaces the only line that reads `old`, keeping its indent. Editing the text leaves
/// tags such as `!Ref` as they are, which a round trip through a parser would not.
fn replace_line(text: &str, old: &str, new: &[&str]) -> String {
    let matches: Vec<_> = text.lines().filter(|line| line.trim_start() == old).collect();
    let [line] = matches[..] else { panic!("the template should have one line `{old}`") };
    let indent = line.strip_suffix(old).unwrap();
    text.replacen(line, &format!("{indent}{}", new.join(&format!("\n{indent}"))), 1)
}
