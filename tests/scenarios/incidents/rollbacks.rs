//! What a rollback puts back, and when it refuses.

use gatepost::model::Code;
use gatepost::ports::Reply;
use gatepost_sim::Fault;
use serde_json::json;

use super::{and, both_services, by_id, id, of_web};
use crate::callers::cloudformation::Resource;
use crate::world::{World, assert_says, merged, migrate, spec, states, text, verdict, wait_secs};

#[tokio::test(start_paused = true)]
async fn every_service_and_family_of_the_release_goes_back_and_no_step_runs() {
    let world = World::new();
    world.add_worker();
    world.register_job("cron", "repo/web:1");
    world.register_job("seeder", "repo/web:1");
    let steps = json!([{"Name": "migrate"}, {"Name": "seed", "TaskDefinition": "seeder"}]);
    let bad = world
        .release(and(
            both_services(),
            json!({"Publish": ["cron"], "Steps": steps, "TaskDefinition": "web:1"}),
        ))
        .await;
    assert_eq!(verdict(&bad), "SUCCEEDED");

    let status = world.rolled_back().await;

    assert_eq!([world.runs("web"), world.runs("worker")], ["web:1", "worker:1"]);
    assert_eq!(world.images_of("web"), ["repo/web:3"], "as its latest revision was");
    for family in ["worker", "cron", "seeder"] {
        assert_eq!(world.images_of(family), ["repo/web:1"], "{family}");
    }
    assert_eq!(
        (world.steps().len(), &status["Steps"], &status["Warnings"]),
        (2, &json!([]), &json!([]))
    );
    assert_eq!((text(&status["Kind"]), &status["RollbackOf"]), ("Rollback", &bad["Id"]));
    assert_eq!(status["Services"][0]["Previous"], bad["Services"][0]["TaskDefinition"]);
    assert_says(&status["Summary"], &["web is back on web:1", "no migration was undone", "Rerun"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_says_what_would_go_back_and_changes_nothing() {
    let world = World::new();
    let bad = world.ship(json!({"TaskDefinition": "web:3"})).await;
    wait_secs(5).await;
    let before = world.local.store.items();

    let plan = world.api(merged(of_web("Rollback"), json!({"DryRun": true}))).await;

    assert_says(&plan["Summary"], &["put web back from web:3 to web:1", "undo no migration"]);
    assert_eq!(
        (&plan["RollbackOf"], &plan["Changes"][0]["To"]),
        (&bad["Id"], &json!("repo/web:1"))
    );
    assert_eq!(world.local.store.items(), before);
}

#[tokio::test(start_paused = true)]
async fn it_goes_to_the_last_deployment_that_succeeded_and_not_to_one_that_was_under_way() {
    let world = World::new();
    world.start(json!({"Steps": []})).await;
    world.updates_reach(1).await;
    world.ship(json!({"TaskDefinition": "web:3", "Supersede": true})).await;
    world.rolled_back().await;
    assert_eq!(world.web_runs(), "web:1");
}

#[tokio::test(start_paused = true)]
async fn a_stale_read_at_the_release_does_not_send_its_rollback_further_back() {
    let world = World::lagging(200);
    world.deployment_end(&world.deploy("web:2")).await;
    world.ship(json!({"TaskDefinition": "web:3"})).await;
    world.rolled_back().await;
    assert_eq!(world.web_runs(), "web:2");
}

#[tokio::test(start_paused = true)]
async fn a_stale_read_at_the_rollback_is_not_taken_for_somebody_elses_move() {
    let world = World::lagging(200);
    world.deployment_end(&world.deploy("web:2")).await;
    world.start(json!({"TaskDefinition": "web:3", "Steps": []})).await;
    world.updates_reach(1).await;
    wait_secs(2).await;
    world.rolled_back().await;
    assert_eq!(world.web_runs(), "web:2");
}

#[tokio::test(start_paused = true)]
async fn by_service_it_passes_over_releases_that_did_not_move_the_service() {
    let world = World::new();
    let bad = world.ship(json!({})).await;
    world.ship(json!({})).await;
    world.ship(json!({"ForceNewDeployment": true})).await;
    world.release(json!({"TaskDefinition": "web:3", "Command": migrate(1, 1)})).await;
    assert_eq!(world.rolled_back().await["RollbackOf"], bad["Id"]);
    assert_eq!(world.web_runs(), "web:1");
}

#[tokio::test(start_paused = true)]
async fn a_deregistered_revision_comes_back_as_a_copy() {
    let world = World::new();
    world.ship(json!({"TaskDefinition": "web:3"})).await;
    world.ecs("DeregisterTaskDefinition", json!({"taskDefinition": "web:1"}));
    wait_secs(700).await;

    let status = world.rolled_back().await;

    assert_eq!((world.web_runs(), world.latest("web")), ("web:4".into(), "web:4".into()));
    assert_eq!(world.images_of("web:4"), ["repo/web:1"]);
    assert_says(&status["Warnings"], &["web:1 has been deregistered"]);
    assert!(status["Families"][0]["LeftAlone"].is_null());
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_family_that_the_release_registered_nothing_in_is_left_alone() {
    let world = World::new();
    world.ship(json!({"TaskDefinition": "web:2"})).await;
    world.rolled_back().await;
    assert_eq!([world.web_runs(), world.latest("web")], ["web:1", "web:3"]);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_somebody_has_moved_is_refused_by_service_and_put_back_by_id() {
    let world = World::new();
    world.add_worker();
    world.register_job("worker", "repo/web:hotfix");
    let bad = world.ship(both_services()).await;
    world.ecs("UpdateService", json!({"service": "worker", "taskDefinition": "worker:2"}));

    let error = world.refused(of_web("Rollback")).await;
    assert_says(&error, &["worker has since been moved to worker:2", id(&bad)]);

    let status = world.ended(id(&world.roll_back(id(&bad)).await.unwrap())).await;
    assert_says(&status["Warnings"], &["worker has since been moved to worker:2"]);
    assert_eq!((verdict(&status), world.runs("worker").as_str()), ("SUCCEEDED", "worker:1"));
}

#[tokio::test(start_paused = true)]
async fn a_rollback_by_service_does_not_succeed_by_putting_only_the_others_back() {
    let world = World::new();
    world.add_worker();
    let bad = world.ship(both_services()).await;
    world.ecs("DeleteService", json!({"service": "web", "force": true}));

    let error = world.refused(of_web("Rollback")).await;

    assert_says(&error, &["web is no longer an active service", id(&bad)]);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_the_same_rollback_and_changes_and_ends_nothing() {
    let world = World::new();
    world.ship(json!({})).await;
    let bad = world.ship(json!({"TaskDefinition": "web:3"})).await;
    let (first, second) = tokio::join!(world.roll_back_web(), world.roll_back(id(&bad)));
    let first = world.ended(id(&first.unwrap())).await;
    assert_eq!(second.unwrap()["Id"], first["Id"]);

    let fix = world.start(json!({"Image": "repo/web:fix"})).await;
    for repeat in [world.roll_back_web().await.unwrap(), world.roll_back(id(&bad)).await.unwrap()] {
        assert_eq!([&repeat["Id"], &repeat["Summary"]], [&first["Id"], &first["Summary"]]);
        assert_says(&repeat["Warnings"], &["Nothing has changed", "To go further back"]);
    }
    assert_eq!(verdict(&world.ended(&fix).await), "SUCCEEDED");
    assert_eq!(world.image_in("web"), "repo/web:fix");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_repeat_by_service_is_no_success_once_the_bad_revision_is_there_again() {
    let world = World::new();
    let bad = world.ship(json!({})).await;
    world.rolled_back().await;
    wait_secs(20).await;
    world.deployment_end(&world.deploy("web:2")).await;
    assert_says(
        &world.refused(of_web("Rollback")).await,
        &["web has since been moved to web:2", id(&bad)],
    );
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_failed_can_be_tried_again() {
    let world = World::new();
    world.ship(json!({})).await;
    world.sim.inject(Fault::access_denied("UpdateService").times(1));
    let failed = world.ended(id(&world.roll_back_web().await.unwrap())).await;
    assert_eq!(verdict(&failed), "AccessDenied");
    assert_ne!(world.rolled_back().await["Id"], failed["Id"]);
    assert_eq!(world.web_runs(), "web:1");
}

#[tokio::test(start_paused = true)]
async fn a_second_try_deploys_again_where_the_first_was_left_failed() {
    let world = World::new();
    let breaker = json!({"deploymentCircuitBreaker": {"enable": true, "rollback": false}});
    world.ecs("UpdateService", json!({"service": "web", "deploymentConfiguration": breaker}));
    world.ship(json!({})).await;
    world.break_services_on(1);
    assert_eq!(
        verdict(&world.ended(id(&world.roll_back_web().await.unwrap())).await),
        "DeploymentFailed"
    );
    world.sim.on_launch(|_| Some(gatepost_sim::Program::forever()));
    assert_eq!(states(&world.rolled_back().await["Services"]), ["DEPLOYED"]);
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_rolled_back_is_refused_plainly() {
    let world = World::new();
    let error = world.refused(of_web("Rollback")).await;
    assert_eq!(error.code, Code::NotFound);
    assert_says(&error, &["no release has moved web in prod"]);
    assert_eq!(world.refused(by_id("r-0")).await.code, Code::NotFound);

    let failed = world.release(json!({"Command": migrate(1, 1)})).await;
    let same = world.ship(json!({"TaskDefinition": "web:1"})).await;
    let gate = world.ship(json!({"Services": [], "LaunchLike": "web"})).await;
    let run = json!({"Action": "Run", "Spec": {"Cluster": "prod", "Service": "web", "Command": migrate(0, 1)}});
    let run = world.ended(id(&world.api(run).await)).await;
    wait_secs(100).await;
    assert_eq!(world.refused(of_web("Rollback")).await.code, Code::NotFound);
    assert_says(&world.refused(by_id(id(&same))).await, &["nothing to roll back", "web:1 already"]);
    world.ship(json!({})).await;
    let rollback = world.rolled_back().await;
    wait_secs(100).await;
    for (request, why) in [
        (by_id(id(&failed)), "changed no service or family"),
        (by_id(id(&gate)), "changed no service or family"),
        (by_id(id(&run)), "is a run"),
        (by_id(id(&rollback)), "is a rollback itself"),
        (json!({"Action": "Rollback"}), "Id: is required, or else Cluster and Service"),
        (json!({"Action": "Rollback", "Service": "web"}), "Cluster: is required"),
        (merged(of_web("Rollback"), json!({"Id": "r-0"})), "Id: cannot go with"),
    ] {
        let error = world.refused(request).await;
        assert_eq!(error.code, Code::InvalidSpec);
        assert_says(&error, &[why]);
    }
}

#[tokio::test(start_paused = true)]
async fn it_warns_of_steps_that_ran_after_the_update_and_withdraws_only_their_passes() {
    let world = World::new();
    let keys = json!({"Version": "c2", "After": [{"Name": "drop-column"}]});
    world.release(keys.clone()).await;
    assert_eq!(states(&world.plan(keys.clone()).await.unwrap()["Steps"]), ["SKIPPED"; 2]);
    assert_says(&world.rolled_back().await["Warnings"], &["After steps", "drop-column"]);
    assert_eq!(states(&world.release(keys.clone()).await["Steps"]), ["SKIPPED", "PASSED"]);
    assert_eq!(states(&world.plan(keys).await.unwrap()["Steps"]), ["SKIPPED"; 2]);
}

#[tokio::test(start_paused = true)]
async fn it_takes_a_request_id_a_task_token_and_wait() {
    let world = World::new();
    world.ship(json!({})).await;
    let request = merged(
        of_web("Rollback"),
        json!({"RequestId": "undo", "TaskToken": "token", "Wait": true}),
    );
    let status = world.api(request.clone()).await;
    assert_eq!(verdict(&status), "SUCCEEDED");
    wait_secs(2).await;
    assert!(matches!(world.local.replies.received().pop(), Some((_, Reply::TaskSuccess { .. }))));

    world.ship(json!({"TaskDefinition": "web:3"})).await;
    assert_eq!(world.api(request).await["Id"], status["Id"]);
    let dry = merged(of_web("Rollback"), json!({"RequestId": "undo", "DryRun": true}));
    assert_says(&world.api(dry).await["Summary"], &["would start nothing", id(&status)]);
    let other = json!({"Action": "Release", "Spec": spec(json!({})), "RequestId": "undo"});
    assert_says(&world.try_api(other).await.unwrap_err(), &["was used with another spec"]);
    assert_eq!(world.web_runs(), "web:3");
}

#[tokio::test(start_paused = true)]
async fn the_hook_lets_it_through_with_no_step() {
    let world = World::new();
    world.ship(json!({})).await;
    world.put_hook(&json!({"Command": migrate(1, 1)}));
    world.rolled_back().await;
    assert_eq!((world.web_runs().as_str(), world.steps().len()), ("web:1", 0));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_stacks_rollback_is_of_the_same_kind_and_counts_as_done() {
    let world = World::new();
    let mut resource = Resource::new(&world, "GatepostRelease", "Release");
    let [old, new] = ["web:2", "web:3"].map(|it| spec(json!({"TaskDefinition": it, "Steps": []})));
    resource.create(&old).await;
    resource.update(&old, &new).await;
    let undone = resource.update(&new, &old).await;

    let status = world.roll_back_web().await.unwrap();

    assert_eq!((&status["Id"], text(&status["Kind"])), (&undone["Data"]["Id"], "Rollback"));
    assert_eq!(
        (text(&status["Actor"]), world.web_runs().as_str()),
        ("CloudFormation stack app", "web:2")
    );
}
