//! The stack that tests of the template deploy, and the events that they send it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use serde_json::{Value, json};

use tokio::sync::Mutex;

use crate::harness::{ACCOUNT, Build, Ministack, REGION, Stack};

// Two of each, so that the parameters are tested as lists.
pub const CLUSTERS: [&str; 2] = [
    "arn:aws:ecs:eu-west-1:111122223333:cluster/prod",
    "arn:aws:ecs:eu-west-1:111122223333:cluster/staging",
];
pub const TASK_ROLES: [&str; 2] =
    ["arn:aws:iam::111122223333:role/execution", "arn:aws:iam::111122223333:role/app-*"];

/// An idle stack for tests that only read it. Those that run at the same time share one, and the
/// last of them stops it.
pub async fn shared_stack() -> Arc<Stack> {
    static SHARED: Mutex<Weak<Stack>> = Mutex::const_new(Weak::new());
    let mut shared = SHARED.lock().await;
    let stack = match shared.upgrade() {
        Some(stack) => stack,
        None => Arc::new(idle_stack().await),
    };
    *shared = Arc::downgrade(&stack);
    stack
}

/// A stack for tests that run no task, and so need no simulator.
pub async fn idle_stack() -> Stack {
    stack_with(&[]).await
}

/// An idle stack with these parameters, besides or instead of the usual ones.
pub async fn stack_with(changes: &[(&str, &str)]) -> Stack {
    let (clusters, roles) = (CLUSTERS.join(","), TASK_ROLES.join(","));
    let mut parameters = BTreeMap::from([("ClusterArns", &*clusters), ("TaskRoleArns", &*roles)]);
    parameters.extend(changes.iter().copied());
    Stack::deploy(&Ministack::start(), &Build::current(), &Vec::from_iter(parameters)).await
}

/// An event in the envelope that the event bus gives it.
pub fn event(source: &str, detail_type: &str, detail: &Value) -> Value {
    json!({
        "version": "0",
        "id": "6a7e8feb-b491-4cf7-a9f1-bf3703467718",
        "source": source,
        "detail-type": detail_type,
        "account": ACCOUNT,
        "region": REGION,
        "time": "2026-01-01T12:00:00Z",
        "resources": [],
        "detail": detail,
    })
}

pub fn scheduled_event() -> Value {
    event("aws.events", "Scheduled Event", &json!({}))
}
