//! Does the work of `sam package`.

use std::fs;

use serde_json::json;

use super::{Ministack, REGION, project_file};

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
        // The most detail, so that a search of the logs for secrets means something.
        "GATEPOST_LOG: debug",
        &format!("AWS_ENDPOINT_URL_ECS: {simulator}"),
        &format!("AWS_ENDPOINT_URL_CLOUDWATCH_LOGS: {simulator}"),
        &format!("AWS_ENDPOINT_URL_AUTO_SCALING: {simulator}"),
        "AWS_EC2_METADATA_DISABLED: 'true'",
    ];
    replace_line(&template, "GATEPOST_LOG: info", &variables)
}

/// Replaces the only line that reads `old`, keeping its indent. Editing the text leaves
/// tags such as `!Ref` as they are, which a round trip through a parser would not.
fn replace_line(text: &str, old: &str, new: &[&str]) -> String {
    let matches: Vec<_> = text.lines().filter(|line| line.trim_start() == old).collect();
    let [line] = matches[..] else { panic!("the template should have one line `{old}`") };
    let indent = line.strip_suffix(old).unwrap();
    text.replacen(line, &format!("{indent}{}", new.join(&format!("\n{indent}"))), 1)
}
