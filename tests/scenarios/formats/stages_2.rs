//! Releases of format 2 at each stage, in queues, and of each kind.

use gatepost::cli::sample_account::CLUSTER;
use gatepost::model::Code;
use gatepost_sim::{Fault, Program};
use serde_json::{Value, json};

use super::shop::{image, later, of_shop, on_latest, on_v1, push_as_latest, release};
use super::{assert_kept_in, reopen_format};
use crate::world::{
    Events, World, assert_says, merged, migrate, secs, states, text, until, wait_secs,
};

#[test]
fn every_record_and_state_has_a_fixture() {
    let kept = |before, words, after| assert_kept_in(2, before, words, after);
    kept(r#""pk":""#, "history open frozen outbox", "\"");
    kept(r#""pk":""#, "release lock request service resource derived", "#");
    kept(r#""sk":""#, "record head rollback release requests baseline", "\"");
    kept(r#""sk":""#, "definition pass#task pass#revision pass#latest release", "#");
    let states = "Deploy Rollback Run Behind Holder Beside Alone Outside Pending Launching \
                  Retrying Running Ended Passed Skipped Failed Unknown Untouched Updating \
                  Deploying Deployed Spared Never IfDigestDiffers UnlessDigestMatches Force Keep \
                  Chosen Latest OnlyFromPrevious Apply RollBack";
    kept("\"", states, "\"");
    let flags = "check counted digests_compared force ignores_freeze image_pinned is_complete \
                 is_final is_frozen_out is_ready is_stuck only_from_previous rerun rolls_back \
                 spared stops_step unanswered";
    kept("\"", flags, "\":true");
    let objects = "abandoned author back cause contents digests freeze good identity lingering \
                   moved_tags problem progress rollback tags_in_common trouble unprepared";
    kept("\"", objects, "\":{\"");
    kept("\"", "clusters given latest_before superseded unpublished warnings", "\":[\"");
    let texts = "Actor Note failed_at gated last_good of published runs_on spec_digest \
                 stopping_since superseded_by until version";
    kept("\"", texts, "\":\"");
}

fn step(name: &str) -> Value {
    json!([{"Name": name, "Command": migrate(0, 20)}])
}

/// Leaves a release with every stage at the one that `name` says.
async fn bring_to(world: &World, name: &str) {
    let fault = match name {
        "launching" => Some(Fault::lost_reply("RunTask")),
        "retrying" => Some(Fault::placement_failure("RunTask", "RESOURCE:MEMORY")),
        "updating" => Some(Fault::lost_reply("UpdateService")),
        _ => None,
    };
    if let Some(fault) = fault {
        world.sim.inject(fault);
    }
    let keys = json!({"Checks": step("smoke"), "After": step("drop"), "OnFailure": "Rollback"});
    world.api(release("v2", merged(keys, json!({"Version": "v2"})))).await;
    let launches = async |count| {
        until("a launch", async || (world.count("RunTask") == count).then_some(())).await;
        wait_secs(2).await;
    };
    match name {
        "launching" | "retrying" | "migrating" => launches(1).await,
        "updating" => world.stores(r#""unanswered":true"#).await,
        "deploying" => world.stores(r#""running":2"#).await,
        "checking" => launches(2).await,
        "publishing" => {
            launches(2).await;
            world.sim.inject(Fault::lost_reply("RegisterTaskDefinition"));
            world.stores(r#""trouble":{"#).await;
        }
        "published" => world.stores(r#""published":"arn"#).await,
        _ => launches(3).await,
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_goes_on_from_any_stage_and_can_then_be_rolled_back() {
    let stages =
        "launching retrying migrating updating deploying checking publishing published after";
    for stage in stages.split(' ') {
        println!("{stage}");
        let lead_up = async |world: &World| bring_to(world, stage).await;
        let world = reopen_format(2, &format!("stage-{stage}"), on_v1, lead_up).await;
        world.assert_verdicts(&["SUCCEEDED"]).await;
        world.assert_shop_and_cron_on("v2");
        assert_eq!(world.steps().len(), 3);

        world.succeeds(of_shop("Rollback")).await;

        world.assert_shop_and_cron_on("v1");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_that_has_decided_whether_to_deploy_a_tag_again_ends_on_what_it_holds() {
    for (name, pushed, decision) in [("forcing", "v2", "Force"), ("keeping", "v1", "Keep")] {
        let scene = |world: &World| {
            on_latest(world);
            later(world, 10, move |sim| push_as_latest(sim, pushed));
        };
        let world = reopen_format(2, &format!("release-{name}"), scene, async |world| {
            wait_secs(20).await;
            let mut keys = json!({"Image": null, "TaskDefinition": "shop:1", "Publish": null});
            keys["Checks"] = step("smoke");
            world.api(release("latest", keys)).await;
            world.stores(&format!("\"{decision}\"")).await;
        })
        .await;
        world.assert_verdicts(&["SUCCEEDED"]).await;
        assert_eq!(world.serves("shop"), pushed);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_is_failing_is_explained_and_gone_back_from() {
    let scene = |world: &World| {
        on_v1(world);
        let bad = world.sim.image_digest(&image("v2"));
        world.sim.on_launch(move |launch| {
            (launch.digest == bad && launch.command.is_empty()).then(|| Program::exits(7, secs(1)))
        });
    };
    for (name, moment) in [("failing", r#""is_complete":true"#), ("failed", r#""failed_at":""#)] {
        let world = reopen_format(2, &format!("deployment-{name}"), scene, async |world| {
            world.api(release("v2", json!({"OnFailure": "Rollback"}))).await;
            world.stores(moment).await;
        })
        .await;
        world.assert_verdicts(&["DeploymentFailed"]).await;
        assert_says(&world.endings().await[0], &["exited with 7"]);
        wait_secs(200).await;
        world.assert_shop_and_cron_on("v1");
        assert_eq!(world.schedules("shop"), "v1");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn queued_releases_take_their_turns_and_a_repeat_gets_its_release() {
    let third = || {
        let keys = json!({"Version": "v4", "Rerun": true, "ForceNewDeployment": true});
        release("v4", keys)
    };
    let world = reopen_format(2, "release-queued", on_v1, async |world| {
        let pinned = format!("{}@{}", image("v3"), world.sim.image_digest(&image("v3")));
        world.api(release("v2", json!({}))).await;
        world.running_step().await;
        world.api(release("v3", json!({"Image": pinned}))).await;
        wait_secs(1).await;
        world.api(merged(third(), json!({"RequestId": "job-4"}))).await;
        wait_secs(1).await;
    })
    .await;
    let repeat = world.api(merged(third(), json!({"RequestId": "job-4"}))).await;
    world.assert_verdicts(&["SUCCEEDED"; 3]).await;
    assert_eq!(repeat["Id"], world.endings().await[2]["Id"]);
    world.assert_shop_and_cron_on("v4");

    world.succeeds(of_shop("Rollback")).await;

    world.assert_shop_and_cron_on("v3");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_queue_that_was_superseded_and_frozen_lets_only_the_hotfix_through() {
    let world = reopen_format(2, "release-frozen-out", on_v1, async |world| {
        world.api(release("v2", json!({}))).await;
        world.running_step().await;
        world.halt().await;
        world.api(release("v3", json!({}))).await;
        world.freeze(json!({"Lock": "prod/shop"})).await;
        wait_secs(1).await;
        world.api(release("v4", json!({"Supersede": true, "IgnoreFreeze": true}))).await;
    })
    .await;
    world.assert_verdicts(&["Superseded", "Frozen", "SUCCEEDED"]).await;
    world.assert_shop_and_cron_on("v4");
    assert_eq!(world.try_api(release("v5", json!({}))).await.unwrap_err().code, Code::Frozen);
    world.finish().await;
}

async fn on_two_locks() -> World {
    reopen_format(2, "releases-on-two-locks", on_v1, async |world| {
        world.api(release("v2", json!({"Lock": "one", "Command": migrate(0, 30)}))).await;
        wait_secs(1).await;
        world.api(release("v3", json!({"Lock": "two", "Command": migrate(0, 400)}))).await;
        world.running_step().await;
        wait_secs(5).await;
    })
    .await
}

#[tokio::test(start_paused = true)]
async fn open_releases_count_as_ahead_in_their_services_queue() {
    let world = on_two_locks().await;

    let new = world.api(release("v4", json!({"Lock": "three"}))).await;

    assert_eq!(new["State"], "QUEUED");
    assert_says(&new["Summary"], &["waiting for the service shop"]);
    let ended = world.endings().await;
    assert_eq!(ended[2]["State"], "SUCCEEDED");
    let began = world.steps()[2].created_at;
    for older in &ended[..2] {
        assert!(text(&older["EndedAt"]).parse::<jiff::Timestamp>().unwrap() <= began, "{older}");
    }
    world.assert_shop_and_cron_on("v4");
}

#[tokio::test(start_paused = true)]
async fn two_releases_of_a_service_on_different_locks_both_finish() {
    let world = on_two_locks().await;
    // The second may find that the first has moved the service from under it.
    let ended = world.endings().await;
    let live = if ended[1]["State"] == "SUCCEEDED" { "v3" } else { "v2" };
    assert_eq!(ended[0]["State"], "SUCCEEDED");
    world.assert_shop_and_cron_on(live);

    world.succeeds(release("v4", json!({"Lock": "one"}))).await;
    world.assert_shop_and_cron_on("v4");
    world.succeeds(of_shop("Rollback")).await;
    world.assert_shop_and_cron_on(live);
}

#[tokio::test(start_paused = true)]
async fn a_run_goes_on_and_holds_a_release_back_only_if_it_has_the_lock() {
    for (name, lock) in [("run-alone", None), ("run-locked", Some("prod/shop"))] {
        let world = reopen_format(2, name, on_v1, async |world| {
            let spec = json!({"Cluster": CLUSTER, "Service": "shop", "Command": migrate(0, 300)});
            world.api(json!({"Action": "Run", "Spec": merged(spec, json!({"Lock": lock}))})).await;
            world.running_step().await;
        })
        .await;
        world.api(release("v2", json!({}))).await;
        world.assert_verdicts(&["SUCCEEDED"; 2]).await;
        assert_eq!(world.endings().await[0]["Kind"], "Run");
        let [run, migration] = &world.steps()[..] else { panic!("{:#?}", world.steps()) };
        let has_waited = run.stopped_at.is_some_and(|at| at <= migration.created_at);
        assert_eq!(has_waited, lock.is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn a_hooks_release_lets_its_deployment_through() {
    let scene = |world: &World| {
        world.put_hook(&json!({"Command": migrate(0, 30)}));
        world.deploy("web:2");
    };
    let lead_up = async |world: &World| drop(world.running_step().await);
    let world = reopen_format(2, "hook-running", scene, lead_up).await;
    let listed = world.ecs("ListServiceDeployments", json!({"service": "web"}));
    let deployment = text(&listed["serviceDeployments"][0]["serviceDeploymentArn"]);
    assert_eq!(world.deployment_end(deployment).await, "SUCCESSFUL");
    assert_eq!(world.status(deployment).await["State"], "SUCCEEDED");
    assert_eq!((world.steps().len(), world.web_runs().as_str()), (1, "web:2"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_step_that_is_being_stopped_ends_its_release_and_nothing_is_deployed() {
    let scene = |world: &World| {
        on_v1(world);
        world.script_steps(Program::forever().ignores_stop());
    };
    let world = reopen_format(2, "release-stopping", scene, async |world| {
        let status = world.api(release("v2", json!({}))).await;
        world.running_step().await;
        world.cancel(text(&status["Id"])).await;
        wait_secs(5).await;
    })
    .await;
    world.assert_verdicts(&["Cancelled"]).await;
    world.assert_shop_and_cron_on("v1");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_task_that_does_not_stop_holds_the_lock_until_it_does() {
    let scene = |world: &World| {
        on_v1(world);
        world.script_steps(Program::exits(0, secs(5)).never_stops());
    };
    let world = reopen_format(2, "release-stuck", scene, async |world| {
        world.api(release("v2", json!({}))).await;
        wait_secs(2 * 3600).await;
    })
    .await;
    world.script_steps(Program::exits(0, secs(5)));
    world.api(release("v3", json!({}))).await;
    wait_secs(200).await;
    assert_eq!(world.count("RunTask"), 0);

    world.sim.exit_task(&world.steps()[0].arn, 0);

    world.assert_verdicts(&["SUCCEEDED"; 2]).await;
    world.assert_shop_and_cron_on("v3");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_blocks_until_it_is_resolved() {
    let world = reopen_format(2, "release-in-doubt", on_v1, async |world| {
        world.runner.deliver(Events::Dropped);
        world.sim.inject(Fault::server_error("RunTask"));
        let status = world.api(release("v2", json!({"Timeout": 5}))).await;
        let steps = async || world.status(text(&status["Id"])).await["Steps"].take();
        until("the doubt", async || (states(&steps().await) == ["UNKNOWN"]).then_some(())).await;
    })
    .await;
    let id = world.endings().await[0]["Id"].take();
    world.api(release("v3", json!({}))).await;
    wait_secs(200).await;
    assert_eq!(world.steps(), []);

    let how = json!({"Id": id, "Step": "migrate", "As": "Failed", "Reason": "no trace"});
    world.api(merged(json!({"Action": "ResolveStep"}), how)).await;

    world.assert_verdicts(&["TimedOut", "SUCCEEDED"]).await;
    world.assert_shop_and_cron_on("v3");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_whose_step_was_skipped_goes_on() {
    let keys = || json!({"Version": "v2", "Checks": step("smoke")});
    let world = reopen_format(2, "release-skipping", on_v1, async |world| {
        world.succeeds(release("v2", keys())).await;
        world.api(release("v2", keys())).await;
        world.stores(r#""Skipped""#).await;
    })
    .await;
    world.assert_verdicts(&["SUCCEEDED"; 2]).await;
    assert_eq!(states(&world.endings().await[1]["Steps"]), ["SKIPPED", "PASSED"]);

    world.succeeds(of_shop("Rollback")).await;

    world.assert_shop_and_cron_on("v1");
    world.finish().await;
}
