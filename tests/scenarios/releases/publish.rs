//! `Publish`: the families that schedules name follow a release, and only a good one.

use gatepost_sim::Fault;
use serde_json::{Value, json};

use super::{job, of_code};
use crate::callers::cloudformation::Resource;
use crate::world::{World, assert_says, merged, migrate, spec, until, verdict};

fn world_with_cron() -> World {
    let world = World::new();
    world.register_job("cron", "repo/web:1");
    world
}

fn publishing(changes: Value) -> Value {
    of_code(merged(json!({"Image": "repo/web:5", "Publish": ["cron"]}), changes))
}

#[tokio::test(start_paused = true)]
async fn a_family_is_published_once_the_services_are_deployed_and_before_the_later_steps() {
    let world = world_with_cron();
    // A step that runs the family does not bring its revision forward.
    let steps = json!({"Steps": [{"Name": "migrate", "TaskDefinition": "cron"}], "After": [{"Name": "clean"}]});
    let plan = world.plan(publishing(steps.clone())).await.unwrap();
    assert_says(&plan["Summary"], &["to a new revision, then publish cron, then run step clean"]);
    assert_eq!(plan["Changes"][1]["Subject"], "cron");

    let id = world.start(publishing(steps)).await;
    until("the update", async || world.sim.calls_to("UpdateService").pop()).await;
    assert_eq!(world.latest("cron"), "cron:1");
    until("the last step", async || world.steps().get(1).cloned()).await;
    assert_eq!(
        (world.latest("cron"), world.images_of("cron")),
        ("cron:2".into(), vec!["repo/web:5".into()])
    );

    let status = world.ended(&id).await;
    assert_says(&status["Families"][0]["TaskDefinition"], &["/cron:2"]);
    assert_says(&status["Summary"], &["web is on web:4; cron:2 is published"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_step_or_deployment_publishes_nothing() {
    for (code, expected) in [(1, "StepFailed"), (0, "DeploymentFailed")] {
        let world = world_with_cron();
        world.break_services_on(4);
        let status = world.release(publishing(json!({"Command": migrate(code, 5)}))).await;
        assert_eq!((verdict(&status), world.latest("cron").as_str()), (expected, "cron:1"));
        assert!(!status["Families"].to_string().contains("/cron:"), "{status}");
        assert_says(&status["Summary"], &["cron was not published"]);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_somebody_registers_meanwhile_is_built_on_and_never_undone() {
    for (image, expected, latest) in
        [("repo/web:1", "SUCCEEDED", "repo/web:5"), ("other/app:1", "InvalidSpec", "other/app:1")]
    {
        let world = world_with_cron();
        let id = world.start(publishing(json!({}))).await;
        world.running_step().await;
        world.ecs("RegisterTaskDefinition", merged(job("cron", image), json!({"memory": "1024"})));

        assert_eq!(verdict(&world.ended(&id).await), expected);
        assert_eq!(world.images_of("cron"), [latest]);
        assert_eq!(world.definition("cron")["memory"], "1024");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_answer_or_a_repeat_makes_no_second_revision() {
    let world = world_with_cron();
    let id = world.start(publishing(json!({}))).await;
    until("the update", async || world.sim.calls_to("UpdateService").pop()).await;
    world.sim.inject(Fault::lost_reply("RegisterTaskDefinition").times(1));
    assert_eq!(verdict(&world.ended(&id).await), "SUCCEEDED");
    assert_eq!(verdict(&world.release(publishing(json!({}))).await), "SUCCEEDED");
    assert_eq!(world.latest("cron"), "cron:2");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn schedules_that_share_a_services_family_follow_it_back_to_an_old_revision() {
    let world = World::new();
    world.release(json!({"Publish": ["web"]})).await;
    assert_eq!(
        (world.web_runs(), world.images_of("web")),
        ("web:2".into(), vec!["repo/web:2".into()])
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_family_that_would_get_nothing_is_refused() {
    let world = world_with_cron();
    world.register_job("backup", "repo/backup:1");
    let steps = json!([{"Name": "dump", "TaskDefinition": "backup"}]);
    for (changes, expected) in [
        (publishing(json!({"Publish": ["backup"], "Steps": steps})), "backup:1 would get nothing"),
        (json!({"Publish": ["cron"]}), "Publish[0]: cron:1 would get nothing"),
        (publishing(json!({"Publish": ["backup"]})), "Publish[0]: backup:1 would get nothing"),
        (publishing(json!({"Publish": ["corn"]})), "Publish[0]: there is no task definition corn"),
        (publishing(json!({"Publish": ["cron:1"]})), "with no revision"),
        (publishing(json!({"Publish": ["cron", "cron"]})), "Publish[1]: is listed twice"),
    ] {
        assert_says(&world.refusal(changes).await, &[expected]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stacks_rollback_takes_its_schedules_back_unless_somebody_has_moved_them() {
    for (theirs, expected) in [(None, "repo/web:5"), (Some("repo/web:9"), "repo/web:9")] {
        let world = World::new();
        let [old, new] = ["repo/web:5", "repo/web:6"].map(|image| {
            let keys = json!({"Images": {"app": image}, "Definitions": [job("cron", image)]});
            spec(publishing(merged(
                keys,
                json!({"Image": "", "MaxFailedTasks": "2", "CaptureLogs": "true"}),
            )))
        });
        let mut resource = Resource::new(&world, "GatepostRelease", "Release");
        resource.create(&old).await;
        resource.update(&old, &new).await;
        assert_eq!(world.images_of("cron"), ["repo/web:6"]);
        theirs.inspect(|image| world.register_job("cron", image));

        assert_eq!(resource.update(&new, &old).await["Status"], "SUCCESS");
        assert_eq!(world.images_of(&world.web_runs()), ["repo/web:5"]);
        assert_eq!(world.images_of("cron"), [expected]);
        world.finish().await;
    }
}
