//! Services that shift traffic, bake or succeed early.

use gatepost::cli::sample_account::CLUSTER;
use gatepost_sim::{Fault, Options};
use serde_json::{Value, json};

use crate::world::{World, assert_says, migrate, secs, text, until, verdict, wait_secs};

/// A world whose service `web` has these deployment settings.
fn world_with(options: Options, settings: &Value) -> World {
    let world = World::with(options, 3);
    world.ecs("UpdateService", json!({"service": "web", "deploymentConfiguration": settings}));
    world
}

fn canary() -> World {
    world_with(Options::default(), &json!({"strategy": "CANARY", "bakeTimeInMinutes": 3}))
}

impl World {
    async fn shifts(&self) {
        let is_split = async || (self.sim.traffic(CLUSTER, "web").len() == 2).then_some(());
        until("a shift of traffic", is_split).await;
    }

    async fn undo(&self, id: &str) -> Value {
        self.ended(text(&self.api(json!({"Action": "Rollback", "Id": id})).await["Id"])).await
    }

    async fn ended_within(&self, hours: u64, id: &str) -> Value {
        wait_secs(hours * 3600).await;
        self.ended(id).await
    }

    /// All of the traffic goes to `revision`, and none ever went astray.
    async fn finish_on(self, revision: &str) {
        assert_eq!(self.sim.traffic(CLUSTER, "web"), [(revision.to_owned(), 100.0)]);
        assert_eq!((self.sim.overlaps(), self.sim.outages()), (vec![], vec![]));
        self.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_during_a_shift_stops_it_at_once_and_goes_through_no_step() {
    let world = canary();
    let id = world.start(json!({})).await;
    world.shifts().await;
    let asked_at = world.sim.now();
    let rollback = world.undo(&id).await;
    assert_eq!(
        (verdict(&rollback), &rollback["Warnings"]),
        ("SUCCEEDED", &json!([])),
        "{rollback}"
    );
    assert!(world.sim.calls_to("StopServiceDeployment")[0].at < asked_at + secs(2));
    assert!(world.sim.now() < asked_at + secs(60));
    assert_eq!(world.status(&id).await["UndoneBy"], rollback["Id"]);
    world.finish_on("web:1").await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_further_than_ecs_would_go_stops_the_shift_and_goes_on_from_there() {
    let world = canary();
    let first = world.release(json!({})).await;
    world.start(json!({"TaskDefinition": "web:3"})).await;
    world.shifts().await;
    let rollback = world.undo(text(&first["Id"])).await;
    assert_eq!((verdict(&rollback), world.count("StopServiceDeployment")), ("SUCCEEDED", 1));
    assert_says(&rollback["Warnings"], &["web", "13m"]);
    world.finish_on("web:1").await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_trusts_no_read_from_before_the_shift() {
    let options = Options { read_lag: secs(200), ..Options::default() };
    let world = world_with(options, &json!({"strategy": "CANARY"}));
    wait_secs(300).await;
    let id = world.start(json!({})).await;
    world.shifts().await;
    assert_eq!(verdict(&world.undo(&id).await), "SUCCEEDED");
    world.finish_on("web:1").await;
}

#[tokio::test(start_paused = true)]
async fn a_release_waits_for_somebody_elses_shift_unless_it_supersedes() {
    for (supersedes, stops) in [(false, 0), (true, 1)] {
        let world = canary();
        world.ecs("UpdateService", json!({"service": "web", "taskDefinition": "web:3"}));
        let id = world.start(json!({"Supersede": supersedes})).await;
        if !supersedes {
            wait_secs(200).await;
            let status = world.status(&id).await;
            assert_eq!(status["WaitingFor"], "OTHER_DEPLOYMENT");
            assert_says(&status["Summary"], &["web waits for an earlier deployment"]);
        }
        assert_eq!(verdict(&world.ended(&id).await), "SUCCEEDED");
        assert_eq!(world.count("StopServiceDeployment"), stops);
        world.finish_on("web:2").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_stops_the_shift_of_one_that_has_failed() {
    let world = canary();
    let id = world.start(json!({"TaskDefinition": "web:3"})).await;
    world.shifts().await;
    world.cancel(&id).await;
    assert_eq!(verdict(&world.release(json!({})).await), "SUCCEEDED");
    assert_eq!(world.count("StopServiceDeployment"), 1);
    world.finish_on("web:2").await;
}

#[tokio::test(start_paused = true)]
async fn a_release_does_not_wait_for_a_deployment_whose_hook_waits_for_it() {
    let hook = json!({
        "hookTargetArn": "arn:aws:lambda:eu-west-1:111122223333:function:gatepost-hook",
        "lifecycleStages": ["PRE_SCALE_UP"],
        "hookDetails": {"Command": migrate(0, 30), "Lock": "hooked"},
    });
    let world = world_with(
        Options::default(),
        &json!({"strategy": "BLUE_GREEN", "lifecycleHooks": [hook]}),
    );
    let id = world.start(json!({"Lock": "db"})).await;
    world.running_step().await;
    world.ecs("UpdateService", json!({"service": "web", "taskDefinition": "web:3"}));
    let status = world.ended(&id).await;
    assert_eq!((verdict(&status), world.count("UpdateService")), ("Conflict", 0));
    assert_says(&status["Summary"], &["whose hook waits for this release"]);
    wait_secs(300).await;
    world.finish_on("web:3").await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_update_is_not_sent_again_over_the_shift_that_it_began() {
    let options = Options { read_lag: secs(200), ..Options::default() };
    let world = world_with(options, &json!({"strategy": "CANARY"}));
    wait_secs(300).await;
    world.sim.inject(Fault::lost_reply("UpdateService").times(1));
    assert_eq!(verdict(&world.release(json!({})).await), "SUCCEEDED");
    assert_eq!(world.count("UpdateService"), 1);
    world.finish_on("web:2").await;
}

#[tokio::test(start_paused = true)]
async fn a_bake_of_a_day_and_a_pause_are_neither_a_stall_nor_a_timeout() {
    let pause = json!({
        "targetType": "PAUSE",
        "lifecycleStages": ["PRE_SCALE_UP"],
        "timeoutConfiguration": {"timeoutInMinutes": 240, "action": "CONTINUE"},
    });
    let settings =
        json!({"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 23 * 60, "lifecycleHooks": [pause]});
    let world = world_with(Options::default(), &settings);
    let id = world.start(json!({})).await;
    assert_eq!(verdict(&world.ended_within(26, &id).await), "SUCCEEDED");
    world.finish_on("web:2").await;
}

#[tokio::test(start_paused = true)]
async fn an_alarm_during_the_bake_fails_the_release() {
    let alarms = json!({"alarmNames": ["errors"], "enable": true, "rollback": true});
    let world = world_with(Options::default(), &json!({"strategy": "CANARY", "alarms": alarms}));
    let id = world.start(json!({})).await;
    world.shifts().await;
    world.sim.set_alarm("errors", true);
    let status = world.ended(&id).await;
    assert_eq!(verdict(&status), "DeploymentFailed");
    assert_says(&status["Summary"], &["was rolled back to web:1"]);
    world.finish_on("web:1").await;
}

#[tokio::test(start_paused = true)]
async fn a_shift_that_gatepost_gives_up_on_is_stopped_and_not_overlapped() {
    let breaker = json!({"enable": false, "rollback": false});
    let settings = json!({"strategy": "LINEAR", "deploymentCircuitBreaker": breaker});
    let world = world_with(Options::default(), &settings);
    world.break_services_on(2);
    let status = world.release(json!({"OnFailure": "Rollback"})).await;
    assert_eq!(status["Services"][0]["State"], "ROLLED_BACK", "{status}");
    assert_eq!(world.count("StopServiceDeployment"), 1);
    world.finish_on("web:1").await;
}

#[tokio::test(start_paused = true)]
async fn an_early_success_is_deployed_and_an_after_step_still_waits_for_the_old_tasks() {
    for stays in [true, false] {
        let options = Options { early_success_stays_in_progress: stays, ..Options::default() };
        let early = json!({"enable": true, "healthyPercent": 100, "sourceServiceRevisionCleanup": "DEFERRED"});
        let world = world_with(options, &json!({"earlySuccessCriteria": early}));
        let id = world.start(json!({"After": [{"Name": "tidy", "Command": migrate(0, 5)}]})).await;
        wait_secs(300).await;
        let status = world.status(&id).await;
        assert_eq!(status["Services"][0]["State"], "DEPLOYED");
        assert_eq!((&status["WaitingFor"], world.steps().len()), (&json!("OLD_TASKS"), 1));
        assert_eq!(verdict(&world.ended(&id).await), "SUCCEEDED");
        world.finish().await;
    }
}
