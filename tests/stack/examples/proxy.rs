//! The example stack with a fleet and a daemon, through its whole life.
//!
//! The proxy and the group are in the simulator. The app is CloudFormation's, in ministack's own
//! ECS.

use gatepost::cli::sample_account;
use gatepost_sim::Program;
use serde_json::json;

use crate::account::{Account, CLUSTER, container};

pub const EXAMPLE: &str = "examples/proxy.yaml";
const GROUP: &str = "prod-hosts";

#[tokio::test]
async fn the_stack_is_created_updated_rolled_back_and_deleted_and_leaves_nothing() {
    let account = Account::open().await;
    set_the_scene(&account).await;
    let alive = || -> Vec<String> {
        let tasks = account.sim.tasks().into_iter().filter(|task| task.group == "daemon:proxy");
        tasks.filter(|task| task.stopped_at.is_none()).map(|task| task.definition).collect()
    };

    let stack = super::deploy(&account, EXAMPLE, &parameters("proxy:1")).await;
    assert_eq!(alive(), ["proxy:1"; 2]);
    assert_eq!(account.sim.hook_names(GROUP), ["gatepost-launch", "gatepost-terminate"]);

    assert_eq!(stack.update(&parameters("proxy:2")).await, "UPDATE_COMPLETE");
    assert_eq!(alive(), ["proxy:2"; 2]);

    assert_eq!(stack.update(&parameters("proxy:3")).await, "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(alive(), ["proxy:2"; 2]);
    let reason = stack.failures().await.concat();
    assert!(reason.contains("Gatepost.RolloutFailed: proxy:3 failed"), "{reason}");

    assert_eq!(stack.delete().await, "DELETE_COMPLETE");
    assert_eq!((alive(), account.sim.hook_names(GROUP)), (vec![], vec![]));
    assert_eq!(account.stack.dead_letters().await, [""; 0]);
}

fn parameters(proxy: &str) -> [(&str, &str); 4] {
    [("Cluster", CLUSTER), ("AutoScalingGroup", GROUP), ("Proxy", proxy), ("App", "web:1")]
}

/// `proxy:1` to `proxy:3`, of which the last does not start.
async fn set_the_scene(account: &Account) {
    account.sim.add_group(GROUP, sample_account::group());
    for revision in 1..=3 {
        let mut proxy = container("proxy", &format!("proxy:{revision}"));
        proxy["portMappings"] = json!([{"containerPort": 80, "hostPort": 80}]);
        let definition = json!({"family": "proxy", "containerDefinitions": [proxy]});
        account.sim.ecs("RegisterTaskDefinition", definition).unwrap();
    }
    account.sim.on_launch(|launch| {
        (launch.image == "proxy:3").then(|| Program::fails_to_start("CannotPullContainerError"))
    });

    account.stack.call("ecs", "CreateCluster", json!({"clusterName": CLUSTER})).await;
    let app = json!({"family": "web", "containerDefinitions": [container("app", "web:1")]});
    account.stack.call("ecs", "RegisterTaskDefinition", app).await;
}
