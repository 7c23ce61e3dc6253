//! Many callers at once on one lock, each in an execution environment of its own.

use futures_util::future::join_all;
use gatepost::aws::DynamoDb;
use gatepost::ports::{Key, Store};
use gatepost_sim::Program;
use serde_json::{Value, json};

use crate::account::{Account, CLUSTER};
use crate::harness::{eventually, items, text};

const CALLERS: usize = 20;
const LOCK: &str = "orders-db";

fn release(argument: usize, wait: bool) -> Value {
    let spec = json!({
        "Cluster": CLUSTER,
        "TaskDefinition": "web:2",
        "Command": ["migrate", argument.to_string()],
        "Lock": LOCK,
    });
    json!({"Action": "Release", "Spec": spec, "Wait": wait})
}

#[tokio::test]
async fn twenty_different_releases_run_one_at_a_time_in_queue_order_with_their_own_verdicts() {
    let account = Account::open().await;
    // The test ends each task itself, so the whole queue has formed before anything leaves it.
    account.migrations_run(Program::forever());
    let passes = |caller: usize| caller % 5 != 1;

    let callers = join_all((0..CALLERS).map(|caller| account.api(release(caller, true))));
    let (answers, queue) = tokio::join!(callers, async {
        let queue = full_queue(&account).await;
        for turn in 0..CALLERS {
            let task = account.migration(turn).await;
            account.sim.exit_task(&task.arn, (!passes(task.command[1].parse().unwrap())).into());
        }
        queue
    });

    let tasks = account.migrations();
    assert_eq!(tasks.len(), CALLERS);
    for pair in tasks.windows(2) {
        assert!(pair[0].stopped_at.unwrap() <= pair[1].created_at, "{pair:#?}");
    }
    for (id, task) in queue.iter().zip(&tasks) {
        let status = account.api(json!({"Action": "GetRelease", "Id": id})).await.unwrap();
        assert_eq!(status["Steps"][0]["TaskArn"], task.arn, "{id} ran out of turn");

        let caller: usize = task.command[1].parse().unwrap();
        if passes(caller) {
            assert_eq!(status["State"], "SUCCEEDED");
            // A release that has ended may still wait for its task to stop.
            let [answer, status] =
                [answers[caller].as_ref().unwrap().clone(), status].map(|mut it| {
                    it.as_object_mut().unwrap().remove("WaitingFor");
                    it
                });
            assert_eq!(answer, status);
        } else {
            let error = answers[caller].as_ref().unwrap_err();
            assert_eq!(error.error_type, "Gatepost.StepFailed");
            assert!(error.error_message.contains(id), "{error:?} should be about {id}");
        }
    }
}

#[tokio::test]
async fn twenty_equal_releases_run_one_task() {
    let account = Account::open().await;
    // A request that came after the end would rightly run again.
    account.migrations_run(Program::forever());

    let answers = join_all((0..CALLERS).map(|_| account.api(release(0, false)))).await;

    let ids: Vec<_> = answers.into_iter().map(|answer| text(&answer.unwrap()["Id"])).collect();
    assert_eq!(ids, [ids[0].as_str(); CALLERS]);
    account.sim.exit_task(&account.migration(0).await.arn, 0);
    eventually("the release to succeed", async || {
        let status = account.api(json!({"Action": "GetRelease", "Id": ids[0]})).await.unwrap();
        (status["State"] == "SUCCEEDED").then_some(())
    })
    .await;
    assert_eq!(account.migrated(), ["web:2"]);
}

/// The releases in the lock's queue, once every caller is in it. Only the table knows their order.
async fn full_queue(account: &Account) -> Vec<String> {
    let stack = &account.stack;
    let table = DynamoDb::new(&stack.ministack().sdk_config(), stack.resource("Table"));
    let key = [Key::new(format!("lock#{LOCK}"), "head")];
    eventually("every release to be queued", async || {
        let lock: Value =
            serde_json::from_str(&table.get(&key).await.unwrap().pop()?.body).unwrap();
        let ids: Vec<_> =
            items(&lock["queue"]).iter().map(|entry| text(&entry["release"])).collect();
        (ids.len() == CALLERS).then_some(ids)
    })
    .await
}
