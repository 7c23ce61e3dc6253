//! Every file in `events/`, fed to its handler.
//!
//! The background controllers are down while a sample is handled, so its effect is its own.

use std::collections::BTreeSet;

use gatepost::app::Function;
use gatepost_sim::Host;
use serde_json::{Value, json};

use crate::callers::answers;
use crate::world::{Events, World, migrate, text, until, verdict, wait_secs};

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/events");
const ARN: &str = "arn:aws:ecs:eu-west-1:111122223333";
const RELEASE: &str = "r-1a3185c5000c0ffee";

/// Feeds a sample to the function that its name begins with. The simulator makes up its own ids, so
/// `ids` says which of the sample's stands for which.
async fn feed(world: &World, name: &str, ids: &[(&str, &str)]) -> Value {
    let sample = std::fs::read_to_string(format!("{DIRECTORY}/{name}.json")).unwrap();
    let payload = ids.iter().fold(sample, |sample, (ours, theirs)| {
        assert!(sample.contains(ours), "{name} lacks {ours}");
        sample.replace(ours, theirs)
    });
    let function: Function = name.split('-').next().unwrap().parse().unwrap();
    world.local.invoke(function, &payload).await.unwrap()
}

fn quiet_world() -> World {
    let world = World::new();
    world.runner.deliver(Events::Dropped);
    world.sim.on_launch(|launch| {
        (launch.command.first().is_some_and(|program| program == "bin/rails"))
            .then(|| gatepost_sim::Program::exits(0, crate::world::secs(5)))
    });
    world
}

#[test]
fn every_sample_has_a_test() {
    let source = include_str!("samples.rs");
    let files = std::fs::read_dir(DIRECTORY).unwrap().map(|entry| entry.unwrap().path());
    let names: BTreeSet<String> =
        files.map(|path| path.file_stem().unwrap().to_str().unwrap().into()).collect();
    assert!(names.len() > 10);
    assert_eq!(
        names.iter().filter(|name| !source.contains(&format!("\"{name}\""))).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[tokio::test(start_paused = true)]
async fn the_samples_of_a_release_take_it_from_request_to_success() {
    let world = quiet_world();
    world.runner.set_down(true);
    let id = text(&feed(&world, "api-release", &[]).await["Id"]).to_owned();
    let release = [(RELEASE, id.as_str())];

    assert_eq!(
        feed(&world, "controller-queue-batch", &release).await,
        json!({"batchItemFailures": []})
    );
    let task = until("the step's end", async || {
        world.steps().pop().filter(|task| task.stopped_at.is_some())
    })
    .await;
    let sample_task = format!("{ARN}:task/prod/0a1b2c3d4e5f60718293a4b5c6d7e8f9");
    feed(&world, "controller-step-stopped", &[release[0], (&sample_task, &task.arn)]).await;
    assert_eq!(world.web_runs(), "web:2");

    wait_secs(200).await;
    assert_eq!(verdict(&feed(&world, "api-get-release", &release).await), "DEPLOYING");
    feed(&world, "controller-deployment-completed", &[]).await;
    assert_eq!(verdict(&world.status(&id).await), "SUCCEEDED");
    assert_eq!(feed(&world, "api-get-logs", &release).await["Step"], "migrate");
    assert_eq!(feed(&world, "api-list-releases", &[]).await["Releases"][0]["Id"], id);
    assert_eq!(feed(&world, "api-get-version", &[]).await["Version"], env!("CARGO_PKG_VERSION"));
}

#[tokio::test(start_paused = true)]
async fn the_samples_of_an_operator_cancel_and_resolve() {
    let world = quiet_world();
    let id = world.start(json!({"Command": migrate(0, 900)})).await;
    world.sim.vanish_task(&world.running_step().await.arn);
    assert_eq!(verdict(&feed(&world, "api-cancel-release", &[(RELEASE, &id)]).await), "Cancelled");
    wait_secs(600).await;
    assert_eq!(
        feed(&world, "api-resolve-step", &[(RELEASE, &id)]).await["Steps"][0]["State"],
        "PASSED"
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn the_samples_of_a_bad_day_freeze_roll_back_and_run() {
    let world = quiet_world();
    world.release(json!({})).await;
    assert_eq!(feed(&world, "api-freeze", &[]).await["Freeze"]["Lock"], "prod/web");
    for sample in ["api-rollback", "api-restart", "api-run"] {
        let status = world.ended(text(&feed(&world, sample, &[]).await["Id"])).await;
        assert_eq!((verdict(&status), world.web_runs().as_str()), ("SUCCEEDED", "web:1"));
    }
    assert_eq!(
        feed(&world, "api-list-services", &[]).await["Services"][0]["Images"]["app"],
        "repo/web:1"
    );
    feed(&world, "api-unfreeze", &[]).await;
    assert_eq!(verdict(&world.release(json!({})).await), "SUCCEEDED");
}

#[tokio::test(start_paused = true)]
async fn the_samples_of_each_caller_get_their_answer() {
    let world = quiet_world();
    assert_eq!(verdict(&feed(&world, "api-release-terraform", &[]).await), "SUCCEEDED");
    feed(&world, "api-release-step-functions", &[]).await;
    feed(&world, "cloudformation-release-create", &[]).await;
    wait_secs(600).await;
    let answers = format!("{:?}", answers(&world.local.replies));
    crate::world::assert_says(&answers, &["TaskSuccess", r#"\"Status\":\"SUCCESS\""#]);
    assert_eq!(world.steps().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_sample_of_a_hook_starts_a_release() {
    let world = quiet_world();
    world.ecs("UpdateService", json!({"service": "web", "taskDefinition": "web:2"}));
    let deployment =
        &world.ecs("ListServiceDeployments", json!({"service": "web"}))["serviceDeployments"][0];
    let samples = ["service-deployment/prod/web/AbC123", "service-revision/prod/web/42"]
        .map(|path| format!("{ARN}:{path}"));
    let ids = [
        (&*samples[0], text(&deployment["serviceDeploymentArn"])),
        (&*samples[1], text(&deployment["targetServiceRevisionArn"])),
    ];

    assert_eq!(feed(&world, "hook-pre-scale-up", &ids).await["hookStatus"], "IN_PROGRESS");
    assert_eq!(world.running_step().await.container("app").image, "repo/web:2");
}

#[tokio::test(start_paused = true)]
async fn the_samples_of_a_daemon_cover_a_cluster_a_new_host_and_a_death() {
    let world = quiet_world();
    world.runner.set_down(true);
    assert_eq!(feed(&world, "api-put-daemon", &[]).await["State"], "ROLLING_OUT");
    feed(&world, "controller-sweep", &[]).await;
    assert!(world.hosts.iter().all(|host| world.alive(host).len() == 1));

    let host = world.sim.add_host("prod", Host::default());
    let sample_host = format!("{ARN}:container-instance/prod/9f8e7d6c5b4a39281706f5e4d3c2b1a0");
    feed(&world, "controller-host-joined", &[(&sample_host, &host)]).await;
    let task = world.history(&host).remove(0);
    world.sim.exit_task(&task.arn, 137);
    wait_secs(10).await;
    let sample_task = format!("{ARN}:task/prod/1b2c3d4e5f60718293a4b5c6d7e8f90a");
    feed(&world, "controller-daemon-stopped", &[(&sample_host, &host), (&sample_task, &task.arn)])
        .await;
    assert_eq!(world.history(&host).len(), 2);

    assert_eq!(feed(&world, "api-get-daemon", &[]).await["Desired"], 4);
    assert_eq!(feed(&world, "api-delete-daemon", &[]).await["State"], "DELETING");
}

#[tokio::test(start_paused = true)]
async fn the_samples_of_a_fleet_take_a_host_from_its_launch_to_its_end() {
    const INSTANCE: &str = "i-0abc1234def567890";
    const TOKEN: &str = "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee";
    let world = quiet_world();
    world.add_group();
    feed(&world, "cloudformation-daemon-create", &[]).await;
    assert_eq!(feed(&world, "api-put-fleet", &[]).await["State"], "STEADY");
    wait_secs(100).await;
    assert!(world.hosts.iter().all(|host| world.is_marked(host)));
    world.runner.set_down(true);
    // Taken before the bus drops it.
    let token = || {
        text(
            &world
                .local
                .events()
                .iter()
                .find(|event| event["source"] == "aws.autoscaling")
                .unwrap()["detail"]["LifecycleActionToken"],
        )
        .to_owned()
    };

    let instance = world.sim.launch_instance(crate::daemons::GROUP, None);
    feed(&world, "controller-instance-launch", &[(INSTANCE, &instance), (TOKEN, &token())]).await;
    assert_eq!(feed(&world, "api-get-cluster", &[]).await["UnreadyHosts"][0]["Host"], instance);

    let instance = world.sim.launch_instance(crate::daemons::GROUP, Some(crate::world::secs(1)));
    wait_secs(2).await;
    world.sim.terminate_instance(&instance);
    feed(&world, "controller-instance-terminate", &[(INSTANCE, &instance), (TOKEN, &token())])
        .await;
    assert_eq!(world.sim.host_status(&world.host_of(&instance)), "DRAINING");

    feed(&world, "controller-spot-warning", &[(INSTANCE, &world.sim.instance_id(&world.hosts[0]))])
        .await;
    assert_eq!(world.sim.host_status(&world.hosts[0]), "DRAINING");
    assert_eq!(feed(&world, "api-delete-fleet", &[]).await["State"], "DELETING");
}

#[tokio::test(start_paused = true)]
async fn the_samples_for_a_daemons_hosts() {
    let world = quiet_world();
    world.roll_out(json!({})).await;
    assert_eq!(feed(&world, "api-list-hosts", &[]).await["Hosts"].as_array().unwrap().len(), 3);
    assert_eq!(feed(&world, "api-restart-daemon", &[]).await["State"], "ROLLING_OUT");
}

#[tokio::test(start_paused = true)]
async fn the_samples_of_a_grant_make_it_and_delete_it_and_the_audit_has_both() {
    let world = quiet_world();
    feed(&world, "api-put-grant", &[]).await;
    assert_eq!(feed(&world, "api-list-grants", &[]).await["Grants"][1]["Services"], json!(["web"]));
    wait_secs(1).await;
    feed(&world, "api-delete-grant", &[]).await;
    let audit = feed(&world, "api-list-audit", &[]).await["Audit"].take();
    assert_eq!([&audit[0]["Action"], &audit[1]["Action"]], ["DeleteGrant", "PutGrant"]);
}
