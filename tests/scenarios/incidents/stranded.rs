//! What a rollback covers and cannot put back.

use gatepost::cli::sample_account;
use gatepost::model::Code;
use gatepost_sim::Program;
use serde_json::json;

use super::{and, both_services, by_id, id, of_image, of_web, publishing};
use crate::releases::job;
use crate::world::{World, assert_says, verdict, wait_secs};

impl World {
    /// Rolls `web` back, which must work for that service and fail with `words` for the rest.
    async fn goes_back_but_for(&self, words: &[&str]) {
        let status = self.ended_rollback(of_web("Rollback")).await;
        assert_eq!((verdict(&status), self.web_runs().as_str()), ("DeploymentFailed", "web:1"));
        assert_says(&status["Error"]["Message"], words);
    }

    /// Adds the service `worker`, none of whose tasks ever starts on its first revision.
    async fn add_broken_worker(&self) {
        self.sim.on_launch(|launch| {
            (launch.family == "worker" && launch.revision == 1)
                .then(|| Program::fails_to_start("CannotStartContainerError"))
        });
        self.register_job("worker", "repo/web:1");
        // A service that is only staged would have no first deployment to get through.
        let service = sample_account::service("worker", "worker:1").to_string();
        let target = Some("AmazonEC2ContainerServiceV20141113.CreateService");
        let reply = self.sim.exchange(target, service.as_bytes()).await.unwrap();
        assert_eq!(reply.status(), 200, "{}", reply.body());
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_whose_old_image_has_been_deleted_is_named_and_the_rest_goes_back() {
    let world = World::new();
    world.register_job("worker", "repo/web:old");
    world.ecs("CreateService", sample_account::service("worker", "worker:1"));
    let images = json!({"app": "repo/web:new", "job": "repo/web:new"});
    world.ship(and(both_services(), json!({"Image": null, "Images": images}))).await;
    world.sim.delete_image("repo/web:old");

    world.goes_back_but_for(&["worker cannot go back", "repo/web:old", "no longer exists"]).await;

    assert_eq!(world.image_in("worker"), "repo/web:new");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_family_that_the_release_created_is_named_and_the_rest_goes_back() {
    let world = World::new();
    let given = json!({"Definitions": [job("cron", "repo/web")]});
    world.ship(and(publishing("repo/web:new"), given)).await;

    world.goes_back_but_for(&["the family cron was created by the release"]).await;

    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_service_with_no_earlier_good_state_is_named_and_the_rest_goes_back() {
    let world = World::new();
    world.add_broken_worker().await;
    world.ship(both_services()).await;

    world.goes_back_but_for(&["worker has no earlier deployment that succeeded"]).await;

    assert_eq!(world.image_in("worker"), "repo/web:new");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn it_is_refused_where_the_release_replaced_the_services_first_deployment() {
    let world = World::new();
    world.add_broken_worker().await;
    let first = world.ship(and(of_image("repo/web:new"), json!({"Services": ["worker"]}))).await;
    wait_secs(100).await;

    let error = world.refused(by_id(id(&first))).await;

    assert_eq!(error.code, Code::InvalidSpec);
    assert_says(&error, &["nothing can be rolled back", "worker has no earlier deployment"]);
}

#[tokio::test(start_paused = true)]
async fn it_is_refused_where_the_only_old_image_has_been_deleted() {
    let world = World::new();
    world.ship(of_image("repo/web:8")).await;
    world.ship(of_image("repo/web:9")).await;
    world.sim.delete_image("repo/web:8");
    wait_secs(100).await;

    let error = world.refused(of_web("Rollback")).await;

    assert_says(&error, &["nothing can be rolled back", "repo/web:8", "no longer exists"]);
}
