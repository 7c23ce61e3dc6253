//! The `gatepost` command, against the deployed stack.

use serde_json::{Value, json};

use crate::account::{Account, COMPLAINT};
use crate::harness::{REGION, items, read_yaml, text};

#[tokio::test]
async fn a_deploy_ends_as_its_migration_does() {
    let account = Account::open().await;
    let deploy = |revision| {
        format!("deploy --cluster prod --service web --task-definition web:{revision} -- migrate")
    };

    let (code, said) = account.gatepost(&deploy(2)).await;
    assert_eq!((code, account.web().as_str()), (0, "web:2"), "{said}");

    account.migrations_fail();
    let (code, said) = account.gatepost(&deploy(3)).await;
    assert_eq!((code, said.matches(COMPLAINT).count()), (1, 1), "{said}");
    assert_eq!(account.web(), "web:2");

    let (code, said) = account.gatepost(&deploy(9)).await;
    assert!(code == 2 && said.contains("web:9"), "{said}");
    let (code, said) = account.gatepost("status --cluster prod").await;
    assert!(code == 0 && said.contains("Cluster prod"), "{said}");
}

#[tokio::test]
async fn doctor_passes_a_new_stack_and_finds_what_is_then_broken() {
    let account = Account::open().await;
    let stack = &account.stack;
    let (code, said) = account.gatepost("doctor").await;
    assert!(code == 0 && said.contains("alarms: they notify nobody"), "{said}");

    let (sweep, tasks) = (stack.resource("SweepRule"), stack.resource("TaskRule"));
    stack.call("events", "DisableRule", json!({"Name": sweep})).await;
    stack.call("events", "RemoveTargets", json!({"Rule": tasks, "Ids": ["queue"]})).await;
    let letter = json!({"QueueUrl": stack.resource("DeadLetterQueue"), "MessageBody": "{}"});
    stack.call("sqs", "SendMessage", letter).await;
    let controller = json!({"FunctionName": stack.resource("Controller")});
    let mappings = stack.call("lambda", "ListEventSourceMappings", controller).await;
    let mapping = text(&mappings["EventSourceMappings"][0]["UUID"]);
    stack
        .call("lambda", "UpdateEventSourceMapping", json!({"UUID": mapping, "Enabled": false}))
        .await;

    let (code, said) = account.gatepost(&format!("doctor --region {REGION}")).await;

    assert_eq!(code, 1, "{said}");
    for finding in [
        &format!("aws events enable-rule --name {sweep} --region {REGION}"),
        &format!("{tasks} has no target"),
        "the controller gave up on 1 message",
        &format!("--uuid {mapping} --enabled"),
        "found 4 problems",
    ] {
        assert!(said.contains(finding), "no {finding:?} in:\n{said}");
    }
}

#[tokio::test]
async fn the_policy_for_ci_names_a_clusters_grant_and_nothing_else() {
    let stack = crate::fixture::shared_stack().await;
    let policy: Value = read_yaml("examples/ci-policy.json");

    let grants: Vec<_> =
        items(&policy["Statement"]).iter().map(|it| [&it["Action"], &it["Resource"]]).collect();

    assert_eq!(grants, [["lambda:InvokeFunction", &format!("{}:prod", stack.output("ApiArn"))]]);
}
