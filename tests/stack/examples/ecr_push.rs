//! The example rule that releases an image when it is pushed.

use serde_json::{Value, json};

use crate::account::{Account, CLUSTER, repository};
use crate::fixture::event;
use crate::harness::{eventually, items};

pub const EXAMPLE: &str = "examples/ecr-push.yaml";

const DETAIL_TYPE: &str = "ECR Image Action";
const DIGEST: &str = "sha256:7f5b2640fe6fb4f46592dfd3410c4a79dac4f89e4782432e0378abcd12345678";

fn push() -> Value {
    json!({
        "action-type": "PUSH",
        "result": "SUCCESS",
        "repository-name": "web",
        "image-digest": DIGEST,
        "image-tag": "release-42",
    })
}

#[tokio::test]
async fn the_rule_takes_only_successful_pushes_of_release_tags_to_its_repository() {
    let account = Account::open().await;
    let rule = json!({"Name": deploy_rule(&account).await});
    let pattern = account.stack.call("events", "DescribeRule", rule).await["EventPattern"].take();
    let takes = async |detail: &Value| {
        let event = event("aws.ecr", DETAIL_TYPE, detail).to_string();
        let input = json!({"EventPattern": pattern, "Event": event});
        account.stack.call("events", "TestEventPattern", input).await["Result"] == true
    };

    assert!(takes(&push()).await);
    for (key, value) in [
        ("action-type", "DELETE"),
        ("result", "FAILURE"),
        ("repository-name", "web-base"),
        ("image-tag", "latest"),
        ("image-tag", ""),
    ] {
        let mut detail = push();
        detail[key] = value.into();
        assert!(!takes(&detail).await, "{detail}");
    }
}

#[tokio::test]
async fn a_push_releases_the_image_by_its_digest_under_the_id_of_the_event() {
    let account = Account::open().await;
    let rule = deploy_rule(&account).await;

    account.sim.tag_image(&format!("{}:release-42", repository()), DIGEST);
    let event_id = deliver(&account, &rule, &push()).await;

    let status = eventually("the release to end", async || {
        let listed = account.api(json!({"Action": "ListReleases"})).await.unwrap();
        items(&listed["Releases"]).iter().find(|status| status["EndedAt"].is_string()).cloned()
    })
    .await;
    assert_eq!(status["State"], "SUCCEEDED", "{status:#}");
    assert_eq!(account.web(), "web:4");
    assert_eq!(status["Pipeline"], "ecr/web");
    assert!(status["Build"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok(), "{status:#}");
    let found = account.sim.ecs("DescribeTaskDefinition", json!({"taskDefinition": "web:4"}));
    let image = format!("{}@{DIGEST}", repository());
    assert_eq!(found.unwrap()["taskDefinition"]["containerDefinitions"][0]["image"], image);

    // What a second delivery of the event would send.
    let spec = json!({
        "Cluster": CLUSTER,
        "Services": ["web"],
        "Image": image,
        "Command": ["bin/rails", "db:migrate"],
    });
    let repeat = json!({"Action": "Release", "RequestId": event_id, "Spec": spec});
    let mut replay = status;
    replay["Replayed"] = true.into();
    assert_eq!(account.api(repeat).await, Ok(replay));
    assert_eq!(account.migrations().len(), 1);
    assert_eq!(account.migration(0).await.container("app").image, image);
}

/// Returns the rule's name.
async fn deploy_rule(account: &Account) -> String {
    account.add_grant().await;
    let parameters = [("Repository", "web"), ("Cluster", CLUSTER), ("Service", "web")];
    super::deploy(account, EXAMPLE, &parameters).await.physical_id("Rule").await
}

/// Sends an event through the rule's transformer to its target, and returns the event's id.
///
/// Only AWS can put events from `aws.ecr`, so the rule's targets are copied to a rule of the
/// test's.
async fn deliver(account: &Account, rule: &str, detail: &Value) -> Value {
    let events = |operation, input| account.stack.call("events", operation, input);
    let targets = events("ListTargetsByRule", json!({"Rule": rule})).await["Targets"].take();
    let pattern = json!({"source": ["test"]}).to_string();
    events("PutRule", json!({"Name": "copy", "EventPattern": pattern})).await;
    events("PutTargets", json!({"Rule": "copy", "Targets": targets})).await;
    let entry = json!({"Source": "test", "DetailType": DETAIL_TYPE, "Detail": detail.to_string()});
    events("PutEvents", json!({"Entries": [entry]})).await["Entries"][0]["EventId"].take()
}
