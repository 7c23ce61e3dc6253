//! Reading releases back.

use gatepost::model::Code;
use gatepost_sim::Program;
use serde_json::{Value, json};

use crate::world::{World, secs, text, wait_secs};

#[tokio::test(start_paused = true)]
async fn releases_are_listed_newest_first_in_pages_and_by_lock() {
    let world = World::new();
    let mut ids = Vec::new();
    for n in 0..45 {
        ids.insert(
            0,
            world
                .start(json!({
                    "Steps": [],
                    "Services": null,
                    "Version": n,
                    "Lock": format!("db-{}", n % 3),
                }))
                .await,
        );
        wait_secs(1).await;
    }
    let list = async |lock: Value| {
        let (mut found, mut token) = (Vec::new(), Value::Null);
        loop {
            let page = world
                .api(json!({"Action": "ListReleases", "Lock": lock, "NextToken": token}))
                .await;
            found.extend(
                page["Releases"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|status| text(&status["Id"]).to_owned()),
            );
            token = page["NextToken"].clone();
            if token.is_null() {
                return found;
            }
        }
    };
    assert_eq!(list(Value::Null).await, ids);
    assert_eq!(list(json!("db-2")).await, ids.iter().step_by(3).cloned().collect::<Vec<_>>());
    assert_eq!(list(json!("db")).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_steps_output_can_be_followed_with_no_line_lost_or_repeated() {
    let world = World::new();
    world.script_steps(
        Program::exits(0, secs(60)).prints(["one", "two"]).prints_after(secs(30), ["three"]),
    );
    let id = world.start(json!({})).await;
    let (mut lines, mut token) = (Vec::new(), Value::Null);
    for _ in 0..40 {
        let page = world.api(json!({"Action": "GetLogs", "Id": id, "NextToken": token})).await;
        assert_eq!(page["Step"], "migrate");
        lines.extend(page["Lines"].as_array().unwrap().clone());
        token = page["NextToken"].clone();
        wait_secs(3).await;
    }
    assert_eq!(lines, ["one", "two", "three"]);
    let error =
        world.try_api(json!({"Action": "GetLogs", "Id": id, "Step": "seed"})).await.unwrap_err();
    assert_eq!(error.code, Code::NotFound);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_release_is_not_found() {
    let world = World::new();
    for (action, id) in
        [("GetRelease", "r-0"), ("CancelRelease", "r-0"), ("GetLogs", "arn:aws:ecs:x")]
    {
        assert_eq!(
            world.try_api(json!({"Action": action, "Id": id})).await.unwrap_err().code,
            Code::NotFound
        );
    }
}
