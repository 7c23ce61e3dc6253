//! What counts as a pass, and what a failure says.

use gatepost_sim::{Fault, Options, Program};
use serde_json::json;

use super::sidecar;
use crate::world::{Events, World, assert_says, migrate, secs, states, text, verdict, wait_secs};

#[tokio::test(start_paused = true)]
async fn a_passed_migration_moves_the_service() {
    let world = World::new();
    let status = world.release(json!({"Environment": {"DRY": "no"}})).await;

    assert_eq!(status["State"], "SUCCEEDED");
    assert_eq!(status["Lock"], "prod/web");
    assert_eq!(status["Summary"], "step migrate passed; web is on web:2");
    assert_eq!(
        (states(&status["Steps"]), states(&status["Services"])),
        (vec!["PASSED"], vec!["DEPLOYED"])
    );
    let ([step], [update]) = (&world.steps()[..], &world.sim.calls_to("UpdateService")[..]) else {
        panic!()
    };
    assert_eq!(status["Steps"][0]["TaskArn"], step.arn);
    assert!(step.exited_at().unwrap() <= update.at && update.at < step.stopped_at.unwrap());
    assert_eq!(
        world.sim.calls_to("RunTask")[0].request["overrides"],
        json!({
            "containerOverrides": [{
                "name": "app",
                "command": migrate(0, 30),
                "environment": [{"name": "DRY", "value": "no"}],
            }],
        })
    );
    assert_eq!(world.web_runs(), "web:2");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_migration_keeps_the_old_revision_and_shows_its_log() {
    let world = World::new();
    let status = world.release(json!({"Command": migrate(1, 30)})).await;

    assert_eq!((text(&status["State"]), verdict(&status)), ("FAILED", "StepFailed"));
    assert_eq!(status["Summary"], "step migrate exited with 1; web stays on web:1");
    assert_eq!(status["Error"]["LogTail"], json!(["migrating", "exiting with 1"]));
    assert_eq!(
        (&status["Steps"][0]["ExitCode"], states(&status["Services"])),
        (&json!(1), vec!["UNTOUCHED"])
    );
    assert_says(
        &status["Error"]["Message"],
        &[&world.steps()[0].arn, "EssentialContainerExited", "/ecs/prod", "release again"],
    );
    assert_eq!(world.count("UpdateService"), 0);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_task_that_never_started_fails_with_its_stop_reason_with_or_without_a_stop_code() {
    let reason = "ResourceInitializationError: unable to pull secrets";
    for program in
        [Program::fails_to_start(reason), Program::fails_to_start(reason).without_stop_code()]
    {
        let world = World::new();
        world.script_steps(program);
        let status = world.release(json!({})).await;

        assert_eq!(verdict(&status), "LaunchFailed");
        assert_says(&status["Error"]["Message"], &[reason, &world.steps()[0].arn, "/ecs/prod"]);
        assert_eq!((world.count("RunTask"), world.count("UpdateService")), (1, 0));
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_exit_with_no_code_or_no_stop_code_is_no_pass() {
    let exits = || Program::exits(0, secs(10));
    for program in [exits().without_exit_code(), exits().without_stop_code()] {
        let world = World::new();
        world.script_steps(program);
        assert_eq!(verdict(&world.release(json!({})).await), "StepInterrupted");
        assert_eq!(world.count("UpdateService"), 0);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_from_outside_is_no_pass_even_with_exit_0() {
    let world = World::new();
    world.script_steps(Program::forever().on_stop(0, secs(1)));
    let id = world.start(json!({})).await;
    world.ecs("StopTask", json!({"task": world.running_step().await.arn, "reason": "by hand"}));
    let status = world.ended(&id).await;

    assert_eq!((verdict(&status), &status["Steps"][0]["ExitCode"]), ("StepInterrupted", &json!(0)));
    assert_says(&status["Error"]["Message"], &["UserInitiated", "by hand", "partly done"]);
    assert_eq!(world.count("UpdateService"), 0);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_sidecar_that_exits_0_does_not_hide_a_failure_in_either_order() {
    let world = World::new();
    world.register_web(json!({}), &[sidecar("logs", false)]);
    for _ in 0..6 {
        let status =
            world.release(json!({"TaskDefinition": "web:4", "Command": migrate(1, 5)})).await;
        assert_eq!(verdict(&status), "StepFailed");
    }
    let described = world.sim.calls_to("DescribeTasks");
    for name in ["app", "logs"] {
        assert!(
            described
                .iter()
                .any(|call| call.reply.as_ref().unwrap()["tasks"][0]["containers"][0]["name"]
                    == name)
        );
    }
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn sidecars_that_end_with_137_143_or_no_code_do_not_fail_a_pass() {
    let world = World::new();
    world.register_web(
        json!({}),
        &[sidecar("killed", false), sidecar("termed", false), sidecar("mute", false)],
    );
    world.sim.on_launch(|launch| match launch.container.as_str() {
        "killed" => Some(Program::forever().ignores_stop()),
        "termed" => Some(Program::forever().on_stop(143, secs(1))),
        "mute" => Some(Program::forever().without_exit_code()),
        _ => None,
    });
    assert_eq!(verdict(&world.release(json!({"TaskDefinition": "web:4"})).await), "SUCCEEDED");
    assert_eq!(world.steps()[0].exit_codes.values().collect::<Vec<_>>(), [&0, &137, &143]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_essential_sidecar_cannot_cut_a_migration_short() {
    let world = World::new();
    world.register_web(json!({}), &[sidecar("proxy", true)]);
    // Stopped by the sidecar's end, it would exit 0 with its work undone.
    world.script_steps(Program::exits(1, secs(60)).on_stop(0, secs(1)));
    world.sim.on_launch(|launch| (launch.container == "proxy").then(|| Program::exits(0, secs(5))));

    let status = world.release(json!({"TaskDefinition": "web:4", "Container": "app"})).await;
    assert_eq!(verdict(&status), "StepFailed");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_task_too_fast_to_be_seen_running_passes_by_polling_alone() {
    let world = World::with(Options { deleted_after: Some(secs(1)), ..Options::default() }, 0);
    world.runner.deliver(Events::Dropped);
    assert_eq!(verdict(&world.release(json!({"Command": migrate(0, 0)})).await), "SUCCEEDED");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn reads_that_lag_by_minutes_change_no_verdict() {
    for events in [Events::Once, Events::DoubledAndShuffled, Events::Dropped] {
        let world = World::lagging(200);
        world.runner.deliver(events);
        assert_eq!(verdict(&world.release(json!({})).await), "SUCCEEDED", "{events:?}");
        assert_eq!((world.count("RunTask"), world.count("UpdateService")), (1, 1));
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_outcome_that_ecs_has_forgotten_is_taken_from_its_event() {
    let world = World::new();
    let id = world.start(json!({})).await;
    world.running_step().await;
    world.runner.set_down(true);
    wait_secs(2 * 3600).await;
    world.runner.set_down(false);

    assert_eq!(verdict(&world.ended(&id).await), "SUCCEEDED");
    assert_eq!(world.count("RunTask"), 1);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_log_tail_is_short_plain_text() {
    let world = World::new();
    let mut lines: Vec<String> = (0..100).map(|number| format!("line {number}")).collect();
    lines.extend(["\u{1b}[1;31mred\u{1b}[0m \u{1b}[2J\u{7}".into(), "é".repeat(1000)]);
    world.script_steps(Program::exits(1, secs(5)).prints(lines));
    let status = world.release(json!({})).await;

    let tail = status["Error"]["LogTail"].as_array().unwrap();
    assert_eq!((tail.len(), text(&tail[0])), (30, "line 72"));
    assert_eq!(tail[28], "red \\u{1b}[2J\\u{7}");
    assert!(text(&tail[29]).len() <= 400);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn logs_that_cannot_be_read_are_located_instead() {
    let world = World::new();
    let router = json!({
        "name": "router",
        "image": "fluent-bit",
        "firelensConfiguration": {"type": "fluentbit"},
    });
    world.register_web(
        json!({"logConfiguration": {"logDriver": "awsfirelens", "options": {"Name": "datadog"}}}),
        &[router],
    );
    let status = world.release(json!({"TaskDefinition": "web:4", "Command": migrate(1, 5)})).await;
    assert_says(
        &status["Error"]["Message"],
        &["Its logs went to FireLens, with the output datadog"],
    );

    world.sim.inject(Fault::access_denied("GetLogEvents"));
    let status = world.release(json!({"Command": migrate(1, 5)})).await;
    assert_eq!(verdict(&status), "StepFailed");
    assert_says(&status["Error"]["Message"], &["/ecs/prod", "AccessDenied"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn steps_run_in_order_and_the_first_failure_ends_the_rest() {
    let world = World::new();
    let steps = json!([
        {"Name": "schema", "Environment": {"B": "own"}, "Cpu": 512, "Memory": 1024},
        {"Name": "data", "Command": migrate(3, 5), "TaskDefinition": "web:3"},
        {"Name": "cache"},
    ]);
    let status =
        world.release(json!({"Steps": steps, "Environment": {"A": "shared", "B": "shared"}})).await;

    assert_eq!(states(&status["Steps"]), ["PASSED", "FAILED", "PENDING"]);
    assert_says(
        &status["Error"]["Message"],
        &["step data exited with 3; step schema passed; web stays on web:1", "is not undone"],
    );
    assert_eq!(world.step_images(), ["repo/web:2", "repo/web:3"]);
    let overrides = &world.sim.calls_to("RunTask")[0].request["overrides"];
    assert_eq!((text(&overrides["cpu"]), text(&overrides["memory"])), ("512", "1024"));
    assert_eq!(
        overrides["containerOverrides"][0]["environment"],
        json!([{"name": "A", "value": "shared"}, {"name": "B", "value": "own"}])
    );
    world.finish().await;
}
