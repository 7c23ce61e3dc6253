//! Releases, through the deployed functions, table and queue.

use serde_json::{Value, json};

use crate::account::{Account, CLUSTER, COMPLAINT, definition_arn, repository};
use crate::harness::items;

fn release_of_web_2() -> Value {
    let spec = json!({
        "Cluster": CLUSTER,
        "TaskDefinition": "web:2",
        "Services": ["web"],
        "Command": ["bin/rails", "db:migrate"],
    });
    json!({"Action": "Release", "Spec": spec, "Wait": true})
}

#[tokio::test]
async fn a_service_is_updated_once_its_migration_has_passed() {
    let account = Account::open().await;

    let status = account.api(release_of_web_2()).await.unwrap();

    let [migration] = &account.migrations()[..] else { panic!("{:#?}", account.migrations()) };
    let [update] = &account.sim.calls_to("UpdateService")[..] else { panic!("{status:#}") };
    let image = format!("{}:2", repository());
    let digest = account.sim.image_digest(&image);
    assert_eq!(migration.definition, "web-gatepost:1");
    assert_eq!(migration.containers[0].digest.as_ref(), Some(&digest));
    assert_eq!(migration.command, ["bin/rails", "db:migrate"]);
    assert!(migration.exited_at().unwrap() <= update.at);
    assert_eq!(account.web(), "web:2");

    assert_eq!(status["State"], "SUCCEEDED");
    assert_eq!(status["Steps"][0]["TaskArn"], migration.arn);
    assert_eq!(
        status["Services"],
        json!([{
            "Name": "web",
            "State": "DEPLOYED",
            "TaskDefinition": definition_arn("web:2"),
            "Previous": definition_arn("web:1"),
            "Images": {"app": image},
            "Digests": {"app": digest},
            "Desired": 1,
            "Running": 1,
            "FailedTasks": 0,
        }]),
    );
    assert_eq!(account.api(json!({"Action": "GetRelease", "Id": status["Id"]})).await, Ok(status));
}

#[tokio::test]
async fn a_failed_migration_is_reported_with_its_log_and_leaves_the_service_alone() {
    let account = Account::open().await;
    account.migrations_fail();

    let error = account.api(release_of_web_2()).await.unwrap_err();

    assert_eq!(error.error_type, "Gatepost.StepFailed");
    assert!(error.error_message.ends_with(COMPLAINT), "{}", error.error_message);
    assert_eq!(account.migrated(), ["web:2"]);
    assert_eq!(account.sim.calls_to("UpdateService"), []);

    let lines = json!(["== AddEmail: migrating", COMPLAINT]);
    let listed = account.api(json!({"Action": "ListReleases"})).await.unwrap();
    let status = &listed["Releases"][0];
    assert_eq!(status["State"], "FAILED");
    assert_eq!(status["Steps"][0]["ExitCode"], 1);
    assert_eq!(status["Services"][0]["State"], "UNTOUCHED");
    assert_eq!(status["Error"]["LogTail"], lines);

    // CloudWatch Logs may serve an empty page first, and the simulator does.
    let logs = |token| json!({"Action": "GetLogs", "Id": status["Id"], "NextToken": token});
    let mut first = account.api(logs(Value::Null)).await.unwrap();
    let second = account.api(logs(first["NextToken"].take())).await.unwrap();
    assert_eq!(json!([items(&first["Lines"]), items(&second["Lines"])].concat()), lines);
}
