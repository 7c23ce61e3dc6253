//! Which revision an image goes into, when somebody else registers revisions too.

use gatepost::cli::sample_account;
use gatepost::model::Code;
use serde_json::{Value, json};

use super::{job, of_code, sidecar};
use crate::world::{World, assert_says, merged, migrate, verdict};

fn image(tag: &str, base: Option<&str>) -> Value {
    of_code(json!({"Image": format!("repo/web:{tag}"), "Base": base}))
}

fn database(name: &str) -> Value {
    json!({"environment": [{"name": "DB", "value": name}]})
}

impl World {
    fn database_served(&self) -> Option<String> {
        let task = self.started_by("ecs-svc/").pop().unwrap();
        task.container("app").environment.get("DB").cloned()
    }
}

#[tokio::test(start_paused = true)]
async fn a_newer_revision_with_other_settings_is_refused_until_the_service_has_them() {
    let world = World::new();
    world.register_web(database("new"), &[]);
    for (tag, base, expected) in [("5", "Service", None), ("6", "Latest", Some("new"))] {
        let refusal = world.refusal(image(tag, None)).await;
        assert_eq!(refusal.code, Code::InvalidSpec);
        assert_says(
            &refusal,
            &["web:4 (web has those of web:1)", "--base latest", "--base service"],
        );

        assert_eq!(verdict(&world.release(image(tag, Some(base))).await), "SUCCEEDED");
        assert_eq!(world.database_served().as_deref(), expected);
        assert_eq!(world.images_of(&world.web_runs()), [format!("repo/web:{tag}")]);
    }
    assert_eq!(verdict(&world.release(image("7", None)).await), "SUCCEEDED");
    assert_eq!(world.database_served().as_deref(), Some("new"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn latest_keeps_a_live_image_unless_the_owner_has_changed_it() {
    for (theirs, expected) in [("repo/proxy:1", "repo/proxy:2"), ("repo/proxy:3", "repo/proxy:3")] {
        let world = World::new();
        world.register_web(json!({}), &[sidecar("proxy", false)]);
        world
            .release(json!({"TaskDefinition": "web:4", "Images": {"proxy": "repo/proxy:2"}}))
            .await;
        let proxy = merged(sidecar("proxy", false), json!({"image": theirs}));
        world.register_web(database("new"), &[proxy]);

        for tag in ["5", "6"] {
            assert_eq!(verdict(&world.release(image(tag, Some("Latest"))).await), "SUCCEEDED");
            assert_eq!(world.images_of(&world.web_runs()), [&format!("repo/web:{tag}"), expected]);
            assert_eq!(world.database_served().as_deref(), Some("new"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_another_service_runs_or_that_is_deregistered_is_no_reason_to_refuse() {
    for is_run in [true, false] {
        let world = World::new();
        world.register_web(database("staging"), &[]);
        if is_run {
            world.ecs("CreateService", sample_account::service("staging", "web:4"));
            let staging = merged(image("5", None), json!({"Services": ["staging"]}));
            assert_eq!(verdict(&world.release(of_code(staging)).await), "SUCCEEDED");
        } else {
            world.ecs("DeregisterTaskDefinition", json!({"taskDefinition": "web:4"}));
        }
        assert_eq!(verdict(&world.release(image("5", None)).await), "SUCCEEDED");
        assert_eq!(world.database_served(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn an_image_that_waited_for_a_revision_which_then_failed_does_not_bury_it() {
    let world = World::new();
    world.register_web(database("new"), &[]);
    world.start(json!({"TaskDefinition": "web:4", "Command": migrate(1, 30)})).await;
    let status = world.release(image("5", None)).await;

    assert_eq!((verdict(&status), world.latest("web").as_str()), ("InvalidSpec", "web:4"));
    assert_says(&status["Summary"], &["--base latest"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_service_that_is_moved_by_hand_during_the_step_is_left_there_with_a_conflict() {
    let world = World::new();
    let id = world.start(image("5", None)).await;
    world.running_step().await;
    world.register_web(database("new"), &[]);
    world.move_web("web");

    assert_eq!((verdict(&world.ended(&id).await), world.count("UpdateService")), ("Conflict", 0));
    assert_eq!(world.database_served().as_deref(), Some("new"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_step_runs_from_what_the_release_gives_its_first_service() {
    let world = World::new();
    world.register_web(database("new"), &[]);
    let services = json!([{"Name": "web", "TaskDefinition": "web"}]);
    world.release(of_code(json!({"Services": services, "Image": "repo/web:5"}))).await;

    assert_eq!(world.steps()[0].container("app").environment["DB"], "new");
    assert_eq!(world.database_served().as_deref(), Some("new"));
}

#[tokio::test(start_paused = true)]
async fn a_service_of_another_family_than_a_given_task_definition_is_refused() {
    let world = World::new();
    let definitions = [job("web-prod", "repo/web:1")];
    let keys =
        json!({"TaskDefinition": "web-prod", "Definitions": definitions, "Image": "repo/web:5"});
    assert_says(&world.refusal(keys).await, &["web runs the family web, not web-prod"]);
}
