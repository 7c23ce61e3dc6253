//! Which revision a rollback gives a family that a schedule runs.

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::Fault;
use serde_json::json;

use super::{and, both_services, id, of_image, publishing, with_cron};
use crate::releases::job;
use crate::world::{World, assert_says, merged, migrate, secs, until, verdict, wait_secs};

#[tokio::test(start_paused = true)]
async fn a_revision_that_an_earlier_rollback_registered_again_is_still_the_releases() {
    let world = with_cron();
    let first = world.ship(publishing("repo/web:8")).await;
    world.ship(publishing("repo/web:9")).await;
    world.rolled_back().await;

    let status = world.ended(id(&world.roll_back(id(&first)).await.unwrap())).await;

    assert_eq!(verdict(&status), "SUCCEEDED");
    assert_eq!([world.images_of("web"), world.images_of("cron")], [["repo/web:3"], ["repo/web:1"]]);
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_somebody_registered_during_the_release_is_the_one_to_go_back_to() {
    let world = with_cron();
    let bad = world.start(publishing("repo/web:9")).await;
    world.running_step().await;
    world.register_job("cron", "repo/web:2");
    world.ended(&bad).await;

    world.rolled_back().await;

    assert_eq!(world.images_of("cron"), ["repo/web:2"]);
}

#[tokio::test(start_paused = true)]
async fn a_schedule_is_not_pinned_to_a_services_digest_while_its_tag_holds_nothing_withdrawn() {
    let world = World::new();
    world.register_job("cron", "repo/web:3");
    world.ship(json!({"TaskDefinition": "web:3"})).await;
    world.sim.push_image("repo/web:3");
    world.ship(publishing("repo/web:9")).await;

    world.rolled_back().await;

    assert_eq!(world.registered_images("cron"), ["repo/web:3"]);
}

#[tokio::test(start_paused = true)]
async fn a_services_family_does_not_go_back_to_an_image_whose_migration_failed() {
    let world = World::new();
    let good = world.ship(of_image("repo/web:7")).await;
    world.ecs("RegisterTaskDefinition", sample_account::web("repo/web:8"));
    let failed = world.release(json!({"TaskDefinition": "web", "Command": migrate(1, 5)})).await;
    assert_eq!(verdict(&failed), "StepFailed");
    world.ship(merged(of_image("repo/web:9"), json!({"Base": "Service"}))).await;

    let request =
        json!({"Action": "Rollback", "Cluster": CLUSTER, "Service": "web", "To": id(&good)});
    world.ended(id(&world.api(request).await)).await;

    assert_eq!(world.images_of("web"), ["repo/web:7"]);
}

#[tokio::test(start_paused = true)]
async fn a_family_goes_back_to_a_revision_that_was_live_though_gatepost_never_saw_it_as_the_latest()
{
    let world = World::new();
    world.ship(of_image("repo/web:7")).await;
    world.ecs("RegisterTaskDefinition", sample_account::web("repo/web:8"));
    world.move_web("web:5");
    wait_secs(300).await;
    world.ecs("RegisterTaskDefinition", sample_account::web("repo/web:9"));
    world.ship(json!({"TaskDefinition": "web:6"})).await;

    world.rolled_back().await;

    assert_eq!([world.image_in("web"), world.images_of("web").remove(0)], ["repo/web:8"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_publication_is_undone_too_though_it_comes_while_the_rollback_reads_its_family() {
    for earlier_reads in 0..4 {
        let world = with_cron();
        world.start(publishing("repo/web:9")).await;
        world.updates_reach(1).await;
        world.runner.set_down(true);
        wait_secs(200).await;
        let slow = Fault::slow_reply("DescribeTaskDefinition", secs(3));
        world.sim.inject(slow.after(earlier_reads).times(1));

        tokio::join!(world.rolled_back(), async {
            wait_secs(1).await;
            world.runner.set_down(false);
        });

        assert_eq!(world.images_of("cron:2"), ["repo/web:9"]);
        world.assert_web_and_cron_on("repo/web:1");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pipelines_revision_loses_the_withdrawn_image_though_its_service_never_got_it() {
    let world = World::new();
    world.add_worker();
    world.ecs("RegisterTaskDefinition", sample_account::web("repo/web:9"));
    world.register_job("worker", "repo/web:9");
    world.sim.inject(Fault::access_denied("UpdateService").after(1).times(1));
    let services = json!([{"Name": "worker", "TaskDefinition": "worker:2"}, "web"]);
    world.release(json!({"TaskDefinition": "web:4", "Services": services})).await;
    assert_eq!([world.runs("worker"), world.web_runs()], ["worker:2", "web:1"]);

    let request = json!({"Action": "Rollback", "Cluster": CLUSTER, "Service": "worker"});
    assert_eq!(verdict(&world.ended_rollback(request).await), "SUCCEEDED");

    assert_eq!([world.images_of("worker"), world.images_of("web")], [["repo/web:1"]; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_publication_whose_answer_was_lost_is_undone_too() {
    let world = with_cron();
    world.start(publishing("repo/web:9")).await;
    world.updates_reach(1).await;
    world.sim.inject(Fault::lost_reply("RegisterTaskDefinition"));
    until("the publication", async || (world.latest("cron") != "cron:1").then_some(())).await;
    let rollback = world.roll_back_web().await.unwrap();
    world.sim.clear_faults();

    assert_eq!(rollback["Superseded"].as_array().unwrap().len(), 1);
    assert_eq!(verdict(&world.ended(id(&rollback)).await), "SUCCEEDED");
    assert_eq!(world.images_of("cron"), ["repo/web:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_family_that_somebody_has_registered_in_keeps_their_settings_and_gets_the_old_image() {
    let variables = json!([{"name": "POOL", "value": "20"}]);
    for (theirs, expected) in [("repo/web:9", "repo/web:1"), ("repo/web:own", "repo/web:own")] {
        let world = with_cron();
        world.ship(publishing("repo/web:9")).await;
        let mut changed = job("cron", theirs);
        changed["containerDefinitions"][0]["environment"] = variables.clone();
        world.ecs("RegisterTaskDefinition", changed);

        world.rolled_back().await;

        assert_eq!(world.images_of("cron"), [expected]);
        assert_eq!(world.definition("cron")["containerDefinitions"][0]["environment"], variables);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn when_ecs_rolls_a_service_back_its_family_goes_back_too() {
    let world = World::new();
    let breaker = json!({"deploymentCircuitBreaker": {"enable": true, "rollback": true}});
    world.ecs("UpdateService", json!({"service": "web", "deploymentConfiguration": breaker}));
    world.break_services_on(4);

    let status = world.release(of_image("repo/web:crashes")).await;

    assert_eq!((verdict(&status), world.web_runs().as_str()), ("DeploymentFailed", "web:1"));
    assert_eq!(
        [world.images_of("web:4"), world.images_of("web")],
        [["repo/web:crashes"], ["repo/web:3"]]
    );
    assert_eq!(world.count("UpdateService"), 1);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_bare_family_whose_latest_is_a_rollbacks_copy_is_refused_with_both_revisions() {
    let world = World::new();
    world.register_web(json!({}), &[]);
    world.break_services_on(4);
    let pipeline = json!({"TaskDefinition": "web", "OnFailure": "Rollback", "MaxFailedTasks": 2});
    assert_eq!(verdict(&world.release(pipeline.clone()).await), "DeploymentFailed");
    wait_secs(100).await;

    let error = world.refusal(pipeline.clone()).await;

    assert_says(&error, &["web:4 for the code that was released last", "web:5 to stay on the old"]);
    world.plan(json!({"TaskDefinition": "web:5"})).await.unwrap();
    world.ship(merged(pipeline, json!({"Image": "repo/web:fix"}))).await;
    assert_eq!(world.image_in("web"), "repo/web:fix");
}

#[tokio::test(start_paused = true)]
async fn a_family_goes_back_with_its_service_past_a_release_of_that_service_alone() {
    let world = World::new();
    world.add_worker();
    let of_worker = and(of_image("repo/web:7"), json!({"Services": ["worker"]}));
    let first = world.ship(of_worker).await;
    let mut larger = sample_account::web("repo/web:new");
    larger["memory"] = "1024".into();
    let settings = json!({"Definitions": [larger], "Publish": ["web"]});
    world.ship(and(both_services(), settings)).await;
    world.ship(of_image("repo/web:9")).await;
    world.rolled_back().await;

    let status = world.ended(id(&world.roll_back(id(&first)).await.unwrap())).await;

    assert_eq!((verdict(&status), world.web_runs().as_str()), ("SUCCEEDED", "web:1"));
    assert_eq!(world.definition("web")["memory"], world.definition("web:1")["memory"]);
}
