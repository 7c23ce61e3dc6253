use aws_sdk_cloudwatchlogs::operation::get_log_events::builders::GetLogEventsFluentBuilder;

use super::*;
use crate::ids::last_segment;

/// Launches a task that prints three lines, and prepares a call for two of them.
async fn launch(scene: &Scene) -> GetLogEventsFluentBuilder {
    let options = json!({"awslogs-group": "/ecs/web", "awslogs-stream-prefix": "ecs"});
    scene.define(json!({"logConfiguration": {"logDriver": "awslogs", "options": options}}));
    scene.app_runs(Program::exits(0, secs(2)).prints(["a", "b"]).prints_after(secs(1), ["c"]));
    let stream = format!("ecs/app/{}", last_segment(&scene.run().await));
    let logs = aws_sdk_cloudwatchlogs::Client::new(&sdk(&scene.sim));
    logs.get_log_events().log_group_name("/ecs/web").log_stream_name(stream).limit(2)
}

/// Each page's lines, joined, until a token comes back unchanged.
async fn pages(call: GetLogEventsFluentBuilder, forward: bool) -> Vec<String> {
    let (mut pages, mut token) = (Vec::new(), None);
    loop {
        let page = call
            .clone()
            .start_from_head(forward)
            .set_next_token(token.clone())
            .send()
            .await
            .unwrap();
        pages.push(page.events().iter().filter_map(|event| event.message()).collect());
        let next = if forward { page.next_forward_token } else { page.next_backward_token };
        if next == token {
            return pages;
        }
        token = next;
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_exists_only_once_its_container_has_started() {
    let scene = Scene::new();
    assert_eq!(error_code(launch(&scene).await.send().await), "ResourceNotFoundException");
}

#[tokio::test(start_paused = true)]
async fn an_empty_page_is_not_the_end_but_a_repeated_token_is() {
    let scene = Scene::new();
    let call = launch(&scene).await;
    wait(10).await;
    assert_eq!(pages(call.clone(), true).await, ["", "ab", "", "c", ""]);
    assert_eq!(pages(call, false).await, ["", "bc", "", "a", ""]);
}
