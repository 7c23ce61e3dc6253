//! A daemon, through the deployed functions, table and queue.

use gatepost_sim::{Host, TaskRecord};
use serde_json::json;

use crate::account::{Account, CLUSTER};
use crate::harness::eventually;

#[tokio::test]
async fn a_daemon_covers_every_host_and_a_new_one_and_returns_after_an_exit() {
    let account = Account::open().await;
    let [first, second] = &account.hosts;
    let spec = json!({
        "Cluster": CLUSTER,
        "Name": "agent",
        "TaskDefinition": "agent:1",
        "Rollout": {"MinReady": "1s"},
    });

    let put = json!({"Action": "PutDaemon", "Spec": spec, "Wait": true});
    let status = account.api(put).await.unwrap();
    assert_eq!((&status["State"], &status["Ready"]), (&json!("STEADY"), &json!(2)));

    let third = &account.sim.add_host(CLUSTER, Host::default());
    account.sim.exit_task(&agents_on(&account, first)[0].arn, 0);

    let task_states = |host| -> Vec<_> {
        agents_on(&account, host).iter().map(|task| task.last_status).collect()
    };
    let is_ready = |host| account.sim.host_attribute(host, "gatepost.ready") == Some("true".into());
    eventually("the daemon to return, and every host to be ready", async || {
        let returned = task_states(first) == ["STOPPED", "RUNNING"];
        (returned && [first, second, third].into_iter().all(|host| is_ready(host))).then_some(())
    })
    .await;
    assert_eq!(task_states(second), ["RUNNING"]);
    assert_eq!(task_states(third), ["RUNNING"]);

    let get = json!({"Action": "GetDaemon", "Cluster": CLUSTER, "Name": "agent"});
    let status = account.api(get).await.unwrap();
    assert_eq!((&status["Desired"], &status["Ready"]), (&json!(3), &json!(3)));
}

/// Oldest first.
fn agents_on(account: &Account, host: &str) -> Vec<TaskRecord> {
    let mut tasks = account.sim.tasks();
    tasks.retain(|task| task.group == "daemon:agent" && task.host.as_deref() == Some(host));
    tasks
}
