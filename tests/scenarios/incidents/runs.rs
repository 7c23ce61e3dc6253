//! One-off tasks on what a service runs now.

use gatepost::model::Code;
use serde_json::{Value, json};

use super::{LOCK, id};
use crate::releases::as_typed;
use crate::world::{World, assert_says, merged, migrate, states, text, verdict, wait_secs};

fn request(changes: Value) -> Value {
    let spec = json!({"Cluster": "prod", "Service": "web", "Command": migrate(0, 30)});
    json!({"Action": "Run", "Spec": merged(spec, changes)})
}

impl World {
    pub(super) async fn start_run(&self, changes: Value) -> Value {
        self.api(request(changes)).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_has_the_services_revision_and_network_and_changes_nothing_else() {
    let world = World::new();
    for (changes, expected) in [
        (json!({}), "SUCCEEDED"),
        (json!({"Service": null, "Services": ["web"]}), "SUCCEEDED"),
        (json!({"Command": migrate(3, 1)}), "StepFailed"),
    ] {
        let status = world.ended(id(&world.start_run(changes).await)).await;
        assert_eq!(
            (verdict(&status), text(&status["Kind"]), text(&status["Lock"])),
            (expected, "Run", "")
        );
        assert_eq!((&status["Services"], &status["Warnings"]), (&json!([]), &json!([])));
        wait_secs(30).await;
        let mut logs = Value::Null;
        while logs["Lines"][0].is_null() {
            let token = logs["NextToken"].take();
            let request = json!({"Action": "GetLogs", "Id": status["Id"], "NextToken": token});
            logs = world.api(request).await;
            assert_ne!(logs["NextToken"], token, "{logs}");
        }
        assert_eq!([&logs["Step"], &logs["Lines"][0]], ["run", "migrating"]);
    }
    assert!(world.steps().iter().all(|task| world.images_of(&task.definition) == ["repo/web:1"]));
    assert_eq!((world.count("UpdateService"), world.latest("web").as_str()), (0, "web:3"));
    let items = world.local.store.items();
    assert_eq!(
        items.iter().find(|item| item.key.sk == "head" || item.key.sk.starts_with("pass#")),
        None
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn each_request_runs_unless_it_has_a_known_request_id() {
    let world = World::new();
    world.register_web(json!({"image": "repo/web@sha256:44"}), &[]);
    let keys = json!({"TaskDefinition": "web:4", "Lock": LOCK, "Steps": [{"Name": "migrate"}]});
    let release =
        || world.release(merged(keys.clone(), json!({"Services": [], "LaunchLike": "web"})));
    let named = merged(request(keys.clone()), json!({"RequestId": "once"}));

    let runs = [
        world.start_run(keys.clone()).await,
        world.api(named.clone()).await,
        world.api(named).await,
    ];
    assert_eq!((runs[0]["Id"] == runs[1]["Id"], runs[1]["Id"] == runs[2]["Id"]), (false, true));
    assert_eq!(states(&release().await["Steps"]), ["PASSED"], "a run records no pass");
    assert_eq!(
        states(&world.ended(id(&world.start_run(keys.clone()).await)).await["Steps"]),
        ["PASSED"]
    );
    assert_eq!(states(&release().await["Steps"]), ["SKIPPED"], "and withdraws none");
    assert_eq!(world.steps().len(), 4);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn it_waits_for_a_lock_only_if_it_is_given_one_and_then_runs_what_has_been_deployed() {
    let world = World::new();
    world.start(json!({"Command": migrate(0, 300)})).await;
    let (free, locked) =
        (world.start_run(json!({})).await, world.start_run(json!({"Lock": LOCK})).await);
    assert_eq!((verdict(&free), verdict(&locked)), ("RUNNING", "QUEUED"));
    world.ended(id(&locked)).await;
    let ran = |run| world.started_by(&format!("gatepost/release/{}", id(run))).remove(0).definition;
    assert_eq!(
        [&free, &locked].map(|run| world.images_of(&ran(run))),
        [["repo/web:1"], ["repo/web:2"]]
    );
}

#[tokio::test(start_paused = true)]
async fn during_a_deployment_it_has_the_code_that_is_serving() {
    let world = World::new();
    world.put_hook(&json!({"Command": migrate(0, 300)}));
    world.deploy("web:2");
    let status = world.start_run(json!({})).await;
    assert!(text(&status["TaskDefinition"]).ends_with("web:1"));
    assert_says(&status["Warnings"], &["web is being deployed"]);
}

#[tokio::test(start_paused = true)]
async fn it_runs_from_a_copy_of_a_revision_that_has_been_deregistered() {
    let world = World::new();
    world.ecs("DeregisterTaskDefinition", json!({"taskDefinition": "web:1"}));
    wait_secs(700).await;
    assert_eq!(verdict(&world.ended(id(&world.start_run(json!({})).await)).await), "SUCCEEDED");
    assert_eq!(
        (as_typed(&world.steps()[0].container("app").image), world.latest("web").as_str()),
        ("repo/web:1", "web:3")
    );
}

#[tokio::test(start_paused = true)]
async fn one_with_no_lock_is_stopped_by_a_cancel_and_blocks_nothing_when_it_is_lost() {
    let world = World::new();
    let run = world.start_run(json!({"Command": migrate(0, 900)})).await;
    world.running_step().await;
    world.cancel(id(&run)).await;
    wait_secs(60).await;
    assert_eq!(world.steps()[0].stop_code, Some("UserInitiated"));

    let run = world.start_run(json!({})).await;
    world.sim.vanish_task(&world.running_step().await.arn);
    let status = world.ended(id(&run)).await;
    assert_eq!(verdict(&status), "OutcomeUnknown");
    assert!(!text(&status["Error"]["Message"]).contains("lock"), "{status}");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_spec_that_would_deploy_or_names_no_one_service_is_refused() {
    let world = World::new();
    for (changes, why) in [
        (json!({"Image": "repo/web:2"}), "Image: unknown key"),
        (json!({"Service": null}), "Service: is required, or else TaskDefinition"),
        (json!({"Services": ["worker"]}), "a run is on one service"),
        (json!({"Command": null}), "Command: is required"),
        (json!({"Steps": []}), "Steps: may not be empty"),
    ] {
        assert_says(&world.refused(request(changes)).await, &[why]);
    }
    let error = world.refused(request(json!({"Service": "wbe"}))).await;
    assert_eq!(
        (error.code, error.message.as_str()),
        (Code::NotFound, "Service: there is no active service wbe in prod")
    );
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_runs_out_invites_a_retry_only_if_that_would_join() {
    for (request_id, code) in [(None, Code::OutcomeUnknown), (Some("once"), Code::Unavailable)] {
        let world = World::new();
        let options = json!({"Wait": true, "RequestId": request_id});
        let slow = merged(request(json!({"Command": migrate(0, 1200)})), options);
        assert_eq!(world.try_api(slow).await.unwrap_err().code, code);
    }
}
