//! Several images in one release, and images by container name.

use gatepost::cli::sample_account::{self, CLUSTER};
use serde_json::{Value, json};

use super::{of_code, sidecar};
use crate::world::{World, assert_says, merged, verdict, wait_secs};

/// `web` runs `app` and `nginx`, and `worker` runs `job` on the app's image.
async fn world_with_nginx(image: &str) -> World {
    let world = World::new();
    world.register_web(json!({}), &[merged(sidecar("nginx", true), json!({"image": image}))]);
    wait_secs(60).await;
    world.deployment_end(&world.deploy("web:4")).await;
    world.register_job("worker", "repo/web:4");
    world.ecs("CreateService", sample_account::service("worker", "worker"));
    world
}

fn both(changes: Value) -> Value {
    of_code(merged(json!({"Services": ["web", "worker"], "Container": "app"}), changes))
}

#[tokio::test(start_paused = true)]
async fn each_image_goes_into_the_containers_of_its_repository() {
    let world = world_with_nginx("repo/nginx:1").await;
    let status = world.release(both(json!({"Image": ["repo/web:5", "repo/nginx:2"]}))).await;

    assert_eq!(verdict(&status), "SUCCEEDED");
    assert_eq!(world.images_of(&world.web_runs()), ["repo/web:5", "repo/nginx:2"]);
    assert_eq!(world.images_of(&world.sim.service_definition(CLUSTER, "worker")), ["repo/web:5"]);
    assert_eq!(
        status["Services"][0]["Images"],
        json!({"app": "repo/web:5", "nginx": "repo/nginx:2"})
    );
    assert_eq!(world.steps()[0].container("app").image, "repo/web:5");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_name_settles_which_program_of_one_repository_is_meant() {
    let world = world_with_nginx("repo/web:nginx-4").await;
    let image = json!({"Image": "repo/web:5"});
    assert_says(&world.refusal(both(image.clone())).await, &["either of two", "in Images"]);

    let status =
        world.release(both(merged(image, json!({"Images": {"nginx": "other/nginx:9"}})))).await;
    assert_eq!(verdict(&status), "SUCCEEDED");
    assert_eq!(world.images_of(&world.web_runs()), ["repo/web:5", "other/nginx:9"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_image_that_reaches_nothing_and_a_service_that_none_reaches_are_refused() {
    let world = world_with_nginx("repo/nginx:1").await;
    let both_named = json!({"app": "repo/web:6", "job": "repo/web:6"});
    for (changes, expected) in [
        (
            json!({"Images": {"ap": "repo/web:5"}}),
            "Images.ap: is not a container of web:4, worker:1; the containers are app, job, nginx",
        ),
        (json!({"Images": {"app": ""}}), "Images.app: \"\" is not an image"),
        (json!({"Image": ["repo/web:5", "repo/ngnix:2"]}), "has an image from repo/ngnix"),
        (
            json!({"Image": ["repo/web:5", "repo/web:6"]}),
            "Image[1]: is a second image from repo/web",
        ),
        (json!({"Image": ["repo/web:5", ""]}), "Image[1]: is empty"),
        (json!({"Image": "repo/web:5", "Images": both_named}), "repo/web:5 would not be used"),
        (json!({"Images": {"app": "repo/web:5"}}), "Services[1]: worker:1 would get nothing"),
    ] {
        assert_says(&world.refusal(both(changes.clone())).await, &[expected]);
        assert_says(&world.plan(both(changes)).await.unwrap_err(), &[expected]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_no_step_has_run_is_deployed_again_though_the_steps_own_is_unchanged() {
    let world = world_with_nginx("repo/nginx:latest").await;
    let same =
        json!({"Image": ["repo/web:4", "repo/nginx:latest"], "Sidecars": [], "Container": "app"});
    for _ in 0..2 {
        let pushed = world.sim.push_image("repo/nginx:latest");
        assert_eq!(verdict(&world.release(of_code(same.clone())).await), "SUCCEEDED");
        let task = world.started_by("ecs-svc/").pop().unwrap();
        assert_eq!(task.container("nginx").digest, Some(pushed));
    }
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn containers_that_have_had_one_image_are_one_program_whatever_their_tags_are_now() {
    for by_hand in [false, true] {
        let world = world_with_nginx("repo/nginx:1").await;
        wait_secs(120).await;
        let hotfix = "repo/web:hotfix-a41e77d";
        if by_hand {
            world.register_job("worker", hotfix);
            world.ecs("UpdateService", json!({"service": "worker", "taskDefinition": "worker"}));
            wait_secs(300).await;
        } else {
            world.release(of_code(json!({"Services": ["worker"], "Image": hotfix}))).await;
        }
        assert_eq!(world.images_of(&world.sim.service_definition(CLUSTER, "worker")), [hotfix]);

        assert_eq!(
            verdict(&world.release(both(json!({"Image": "repo/web:5"}))).await),
            "SUCCEEDED"
        );
        assert_eq!(
            world.images_of(&world.sim.service_definition(CLUSTER, "worker")),
            ["repo/web:5"]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn one_image_in_a_list_is_the_same_request_as_the_image_alone() {
    let world = World::new();
    let id = world.start(of_code(json!({"Image": "repo/web:5"}))).await;
    assert_eq!(world.start(of_code(json!({"Image": ["repo/web:5"]}))).await, id);
}
