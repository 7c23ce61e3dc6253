//! `GetLogs` for a service.

use gatepost::model::Code;
use gatepost_sim::Program;
use serde_json::{Value, json};

use super::{of_version, of_web};
use crate::world::{World, assert_says, merged, secs, text, wait_secs};

impl World {
    /// Every line that there is now, from where `request` has got to.
    async fn read_on(&self, request: &mut Value) -> Vec<String> {
        let mut lines = Vec::new();
        loop {
            let page = self.api(request.clone()).await;
            request["NextToken"] = page["NextToken"].clone();
            lines.extend(page["Lines"].as_array().unwrap().iter().map(|it| text(it).to_owned()));
            if page["HasMore"].is_null() {
                return lines;
            }
            wait_secs(1).await;
        }
    }

    /// The task of `web` with this index logs a line that it printed `late` seconds ago.
    fn print(&self, task: usize, line: &str, late: u64) {
        self.sim.print(&self.live_tasks("web")[task].arn, "app", line, secs(late));
    }
}

#[tokio::test(start_paused = true)]
async fn lines_are_merged_by_time_and_each_comes_once_even_if_it_is_late() {
    let (world, mut request) = (World::new(), of_web("GetLogs"));
    wait_secs(1000).await;
    world.print(0, "too old", 601);
    world.print(0, "a", 30);
    world.print(0, "c", 10);
    world.print(1, "b", 20);
    assert_eq!(world.read_on(&mut request).await, ["a", "b", "c"]);

    world.print(0, "same", 0);
    assert_eq!(world.read_on(&mut request).await, ["same"]);
    world.print(0, "same", 0);
    world.print(1, "late", 15);
    assert_eq!(world.read_on(&mut request).await, ["late", "same"]);
    wait_secs(5).await;
    assert_eq!(world.read_on(&mut request).await, [""; 0]);

    let mut all = merged(of_web("GetLogs"), json!({"Since": "15m"}));
    assert_eq!(world.read_on(&mut all).await[0], "too old");
}

#[tokio::test(start_paused = true)]
async fn tasks_that_have_crashed_are_included_and_a_step_of_the_same_family_is_not() {
    let (world, mut request) = (World::new(), of_web("GetLogs"));
    assert_eq!(world.read_on(&mut request).await, [""; 0]);
    world.sim.on_launch(|launch| {
        let crashes = launch.image.contains(":bad") && launch.command.is_empty();
        crashes.then(|| Program::exits(1, secs(2)).prints(["KeyError: DATABASE_URL"]))
    });
    world.release(of_version("bad")).await;

    let crashed = world.started_by("ecs-svc/").into_iter();
    let crashed = crashed.filter(|task| task.container("app").image.contains(":bad"));
    let count = crashed.filter(|task| task.container("app").digest.is_some()).count();
    assert!(count > 1);
    assert_eq!(world.read_on(&mut request).await, vec!["KeyError: DATABASE_URL"; count]);
}

#[tokio::test(start_paused = true)]
async fn a_flood_comes_whole_and_in_order_in_pages_that_a_function_can_answer_with() {
    let (world, mut request) = (World::new(), of_web("GetLogs"));
    let tasks = world.live_tasks("web");
    let lines: Vec<_> = (0..25_000).map(|number| format!("{number} {}", "x".repeat(300))).collect();
    for (index, lines) in lines.chunks(1000).enumerate() {
        for line in lines {
            world.sim.print(&tasks[index % 2].arn, "app", line, secs(0));
        }
        wait_secs(1).await;
    }
    assert!(world.api(request.clone()).await.to_string().len() < 6_000_000);
    assert!(world.read_on(&mut request).await == lines);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_service_container_time_or_token_is_refused_by_name() {
    let world = World::new();
    for (changes, code, part) in [
        (json!({"Service": "wbe"}), Code::NotFound, "wbe"),
        (json!({"Container": "ap"}), Code::NotFound, "there are app"),
        (json!({"Since": "lately"}), Code::InvalidSpec, "Since"),
        (json!({"NextToken": "f/123"}), Code::InvalidSpec, "NextToken"),
    ] {
        let error = world.try_api(merged(of_web("GetLogs"), changes)).await.unwrap_err();
        assert_eq!(error.code, code);
        assert_says(&error.message, &[part]);
    }
}
