//! `RunIfChanged` skips a step only if its last run passed with the same labels, as the same task.

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{Image, Program};
use serde_json::{Value, json};

use super::of_code;
use crate::world::{World, assert_says, merged, migrate, secs, states, text, verdict};

impl World {
    /// An image whose tag has `-mN` has that many migrations, and one with `-gN` has those gems.
    pub fn with_labels(self) -> Self {
        self.sim.describe_images(|tag| {
            let label = |part: &str| {
                let name = [("m", "migrations"), ("g", "gems")]
                    .iter()
                    .find(|it| part.starts_with(it.0))?
                    .1;
                Some((name.to_owned(), format!("abcdef{}", &part[1..])))
            };
            Some(Image {
                labels: tag.split('-').skip(1).filter_map(label).collect(),
                entry_point: Vec::from_iter(tag.ends_with("-env").then(|| "env".into())),
                ..Image::default()
            })
        });
        self
    }
}

fn of(tag: &str, changes: Value) -> Value {
    let image = format!("repo/web:{tag}");
    of_code(merged(json!({"Image": image, "Version": tag, "RunIfChanged": "migrations"}), changes))
}

/// What becomes of the first step of the last of these releases. Its plan must say the same.
async fn last_of(world: &World, releases: &[Value]) -> String {
    let (last, earlier) = releases.split_last().unwrap();
    for changes in earlier {
        world.release(changes.clone()).await;
    }
    let planned = world.plan(last.clone()).await.unwrap()["Steps"][0]["State"].take();
    let (tasks, status) = (world.steps().len(), world.release(last.clone()).await);
    let state = text(&status["Steps"][0]["State"]);
    assert_eq!(verdict(&status), "SUCCEEDED");
    assert_eq!([planned == "SKIPPED", world.steps().len() == tasks], [state == "SKIPPED"; 2]);
    state.to_owned()
}

#[tokio::test(start_paused = true)]
async fn new_code_with_the_same_label_deploys_with_no_task_and_no_copy() {
    let world = World::new().with_labels();
    let first = world.release(of("a1-m1", json!({}))).await;
    let registered = world.count("RegisterTaskDefinition");

    let second = world.release(of("b2-m1", json!({}))).await;

    assert_eq!((verdict(&second), states(&second["Steps"])), ("SUCCEEDED", vec!["SKIPPED"]));
    assert_says(&second["Steps"][0]["Reason"], &["labels", text(&first["Id"])]);
    assert_eq!(world.images_of(&world.web_runs()), ["repo/web:b2-m1"]);
    assert_eq!((world.steps().len(), world.count("RegisterTaskDefinition")), (1, registered + 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn only_the_last_run_counts() {
    let plain = |tag| of(tag, json!({}));
    let tenant = |tag, name: &str| of(tag, json!({"Environment": {"TENANT": name}}));
    let both = |tag| of(tag, json!({"RunIfChanged": ["migrations", "gems"]}));
    let stamped =
        |tag| of(tag, json!({"Environment": {"SHA": tag}, "SetEnvironment": {"DD": tag}}));
    let set = |tag, value: &str| of(tag, json!({"SetEnvironment": {"DB": value}}));
    let unlabelled = of("b2-m2", json!({"RunIfChanged": null}));
    for (rule, releases, expected) in [
        ("a new migration", vec![plain("a1-m1"), plain("b2-m2")], "PASSED"),
        ("after a skip", vec![plain("a1-m1"), plain("b2-m1"), plain("c3-m1")], "SKIPPED"),
        ("a revert", vec![plain("a1-m1"), plain("b2-m2"), plain("c3-m1")], "PASSED"),
        ("a run with no key", vec![plain("a1-m1"), unlabelled, plain("c3-m1")], "PASSED"),
        ("a run with no label", vec![plain("a1-m1"), plain("b2"), plain("c3-m1")], "PASSED"),
        ("no label, twice", vec![plain("a1"), plain("b2")], "PASSED"),
        ("too few digits", vec![plain("a1-m"), plain("b2-m")], "PASSED"),
        ("two labels", vec![both("a1-m1-g1"), both("b2-m1-g1")], "SKIPPED"),
        ("the second differs", vec![both("a1-m1-g1"), both("b2-m1-g2")], "PASSED"),
        ("the second is missing", vec![both("a1-m1"), both("b2-m1")], "PASSED"),
        ("a label is added", vec![plain("a1-m1-g1"), both("b2-m1-g1")], "PASSED"),
        ("another entry point", vec![plain("a1-m1"), plain("b2-m1-env")], "PASSED"),
        ("Rerun", vec![plain("a1-m1"), of("b2-m1", json!({"Rerun": true}))], "PASSED"),
        ("another lock", vec![plain("a1-m1"), of("b2-m1", json!({"Lock": "b"}))], "PASSED"),
        ("variables that hold the Version", vec![stamped("a1-m1"), stamped("b2-m1")], "SKIPPED"),
        ("another variable", vec![set("a1-m1", "a"), set("b2-m1", "b")], "PASSED"),
        ("and back", vec![set("a1-m1", "a"), set("b2-m1", "b"), set("c3-m1", "a")], "PASSED"),
        ("another tenant", vec![tenant("a1-m1", "a"), tenant("b2-m1", "b")], "PASSED"),
        (
            "tenants that take turns",
            vec![tenant("a1-m1", "a"), tenant("a1-m1", "b"), tenant("b2-m1", "a")],
            "SKIPPED",
        ),
        (
            "a revert of a variable and a migration",
            vec![tenant("a1-m1", "a"), tenant("b2-m2", "b"), tenant("c3-m1", "a")],
            "PASSED",
        ),
        (
            "another command in between",
            vec![plain("a1-m1"), of("b2-m1", json!({"Command": migrate(0, 1)})), plain("c3-m1")],
            "PASSED",
        ),
    ] {
        assert_eq!(last_of(&World::new().with_labels(), &releases).await, expected, "{rule}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_failed_is_no_pass_and_a_failed_rerun_leaves_none_for_its_later_steps() {
    let world = World::new().with_labels();
    let two = |tag, rerun| {
        of(tag, json!({"Steps": [{"Name": "migrate"}, {"Name": "seed"}], "Rerun": rerun}))
    };
    world.release(two("a1-m1", false)).await;
    world.script_steps(Program::exits(1, secs(5)));
    assert_eq!(states(&world.release(two("a1-m1", true)).await["Steps"])[0], "FAILED");
    world.script_steps(Program::exits(0, secs(5)));

    assert_eq!(states(&world.release(two("a1-m1", false)).await["Steps"]), ["PASSED", "PASSED"]);
    assert_eq!(states(&world.release(two("b2-m1", false)).await["Steps"]), ["SKIPPED", "SKIPPED"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_that_queued_goes_by_what_passed_ahead_of_it() {
    let world = World::new().with_labels();
    world.release(of("a1-m1", json!({}))).await;
    let mut ids = Vec::new();
    for tag in ["b2-m2", "c3-m2", "d4-m1"] {
        ids.push(world.start(of(tag, json!({}))).await);
    }
    for (id, expected) in ids.iter().zip(["PASSED", "SKIPPED", "PASSED"]) {
        assert_eq!(states(&world.ended(id).await["Steps"]), [expected]);
    }
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn whatever_else_could_choose_the_database_or_hold_migrations_counts() {
    let efs = |id: &str| json!([{"name": "db", "efsVolumeConfiguration": {"fileSystemId": id}}]);
    let with = |app: Value, other: Value, volumes: Value| {
        let mut definition = sample_account::web("repo/web:1");
        let app = merged(definition["containerDefinitions"][0].take(), app);
        let others =
            other.is_object().then(|| merged(json!({"name": "other", "essential": false}), other));
        definition["containerDefinitions"] = [app].into_iter().chain(others).collect();
        merged(definition, json!({"volumes": volumes}))
    };
    let lender = |tag: &str| {
        let app = json!({"volumesFrom": [{"sourceContainer": "other"}]});
        with(app, json!({"image": format!("repo/sql:{tag}")}), Value::Null)
    };
    let init = || {
        let app = json!({"dependsOn": [{"containerName": "other", "condition": "START"}]});
        with(app, json!({"image": "repo/web:1"}), Value::Null)
    };
    let volume = |id| with(json!({}), Value::Null, efs(id));
    for (rule, definitions, expected) in [
        ("the same volume", [volume("fs-1"), volume("fs-1")], "SKIPPED"),
        ("another volume", [volume("fs-1"), volume("fs-2")], "PASSED"),
        ("the same lender", [lender("1"), lender("1")], "SKIPPED"),
        ("a lender with no label", [lender("1"), lender("2")], "PASSED"),
        ("a lender with the same label", [lender("1-m1"), lender("2-m1")], "SKIPPED"),
        ("a lender with another", [lender("1-m1"), lender("2-m2")], "PASSED"),
        ("an init container of the same image", [init(), init()], "SKIPPED"),
    ] {
        let keys =
            |(tag, definition)| of(tag, json!({"Definitions": [definition], "Container": "app"}));
        let releases: Vec<_> = ["a1-m1", "b2-m1"].into_iter().zip(definitions).map(keys).collect();
        assert_eq!(last_of(&World::new().with_labels(), &releases).await, expected, "{rule}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_default_reaches_after_steps_but_no_check_and_a_rollback_withdraws_their_passes() {
    let world = World::new().with_labels();
    let keys = |tag| of(tag, json!({"Checks": [{"Name": "smoke"}], "After": [{"Name": "tidy"}]}));
    let first = world.release(keys("a1-m1")).await;
    let second = world.release(keys("b2-m1")).await;
    assert_eq!(states(&second["Steps"]), ["SKIPPED", "PASSED", "SKIPPED"]);

    let rollback = world.api(json!({"Action": "Rollback", "Id": first["Id"]})).await;
    assert_eq!(verdict(&world.ended(text(&rollback["Id"])).await), "SUCCEEDED");

    let third = world.release(keys("c3-m1")).await;
    assert_eq!(states(&third["Steps"]), ["SKIPPED", "PASSED", "PASSED"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_plan_says_why_the_key_can_have_no_effect() {
    let world = World::new().with_labels();
    world.sim.deny_repository("repo/secret");
    let secret = json!({"Image": null, "Images": {"app": "repo/secret:b2-m1"}});
    for (keys, why) in [
        (of("a1", json!({})), "has no label"),
        (of("a1-m", json!({})), "seven or more hexadecimal digits"),
        (of("b2-m1", secret), "could not be inspected"),
    ] {
        let warnings = world.plan(keys).await.unwrap()["Warnings"].take();
        assert_says(&warnings, &["RunIfChanged cannot skip the step migrate", why]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_key_is_refused_where_it_could_skip_nothing() {
    let world = World::new();
    let own = json!([{"Name": "own", "RunIfChanged": "migrations"}]);
    for (keys, why) in [
        (json!({"Checks": own}), "Checks[0].RunIfChanged: cannot be used in a check"),
        (json!({"Steps": [], "Checks": [{"Name": "smoke"}], "RunIfChanged": "a"}), "no effect"),
        (json!({"Steps": own, "RunIfChanged": "gems"}), "no effect"),
        (json!({"RunIfChanged": "migrations=9f2c41d"}), "the name of an image's label"),
        (json!({"RunIfChanged": "migrations,gems"}), "give a list"),
    ] {
        assert_says(&world.refusal(keys).await, &[why]);
    }
    for keys in [json!({"RunIfChanged": "migrations"}), json!({"Steps": own})] {
        let spec = merged(json!({"Cluster": CLUSTER, "Service": "web", "Command": ["true"]}), keys);
        let refusal = world.try_api(json!({"Action": "Run", "Spec": spec})).await.unwrap_err();
        assert_says(&refusal, &["RunIfChanged: cannot be used in a run"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_lets_a_deployment_with_the_same_label_through() {
    let world = World::new().with_labels();
    world.put_hook(&json!({"Command": migrate(0, 30), "RunIfChanged": "migrations"}));
    for (tag, tasks) in [("a1-m1", 1), ("b2-m1", 1), ("c3-m2", 2)] {
        world.register_web(json!({"image": format!("repo/web:{tag}")}), &[]);
        assert_eq!(world.deployment_end(&world.deploy("web")).await, "SUCCESSFUL");
        assert_eq!(world.steps().len(), tasks, "{tag}");
    }
    world.finish().await;
}
