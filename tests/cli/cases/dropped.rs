//! Nothing that was asked for is dropped.

use serde_json::{Value, json};

use super::{SHOP, app, deploy, digest_of, image, shop};
use crate::harness::{Run, Staged, container, with};

fn release(changes: Value) -> Value {
    with(json!({"Services": ["app"], "Image": image("2"), "Command": ["migrate"]}), changes)
}

fn definition(family: &str, db: &str) -> Value {
    json!({"family": family, "containerDefinitions": [app("1", db)]})
}

impl Staged {
    fn commands(&self) -> Vec<String> {
        self.steps().iter().map(|task| task.command.join(" ")).collect()
    }
}

#[test]
fn a_command_beside_steps_that_have_their_own_is_refused_and_runs_as_advised() {
    let (sandbox, seed) = (shop(), json!({"Name": "seed", "Command": ["seed"]}));
    sandbox.refuses(
        &release(json!({"Steps": [seed]})),
        &["Command: would not run", "{Name: migrate}"],
    );
    sandbox.takes(&release(json!({"Steps": [{"Name": "migrate"}, seed]})));
    assert_eq!(sandbox.commands(), ["migrate", "seed"]);
}

#[test]
fn the_settings_of_steps_are_refused_where_there_is_none() {
    let sandbox = shop();
    let keys = [
        ("Command", json!(["a"])),
        ("Environment", json!({"A": "1"})),
        ("Cpu", json!(256)),
        ("Memory", json!(512)),
    ];
    for (key, value) in keys {
        let spec = with(release(json!({"Steps": [], "Command": null})), json!({key: value}));
        sandbox.refuses(&spec, &[&format!("{key}: is only for steps")]);
    }
}

#[test]
fn a_definition_that_nothing_uses_is_refused_and_is_published_as_advised() {
    let sandbox = shop();
    let spec = release(json!({"Definitions": [definition("cron", "new")]}));
    sandbox.refuses(&spec, &["Definitions[0]", "family cron", "run app", "--publish cron"]);
    sandbox.takes(&with(spec, json!({"Publish": ["cron"]})));
    sandbox.assert_all_on("2");
}

#[test]
fn an_image_with_no_tag_or_a_name_that_no_registry_takes_is_refused() {
    let sandbox = shop();
    sandbox.refuses(&release(json!({"Image": SHOP})), &["has no tag", &image("latest")]);
    sandbox.refuses(
        &release(json!({"Image": image("feature/x")})),
        &["not a name that a registry takes"],
    );
    let untagged = with(
        definition("app", "old"),
        json!({"containerDefinitions": [container("app", SHOP, json!({}))]}),
    );
    let spec = release(json!({"Image": null, "Definitions": [untagged]}));
    sandbox.refuses(&spec, &["containerDefinitions[0].image", "--image app="]);
    sandbox.takes(&with(spec, json!({"Images": {"app": image("latest")}})));
}

#[test]
fn a_step_that_would_run_an_older_build_of_the_same_code_is_refused() {
    let sandbox = shop();
    sandbox.register("jobs", &[container("job", &image("1"), json!({}))]);
    let steps = json!([{"Name": "migrate", "TaskDefinition": "jobs"}]);
    let spec = release(json!({"Image": null, "Images": {"app": image("2")}, "Steps": steps}));
    sandbox.refuses(&spec, &[&format!("--image job={}", image("2"))]);
    sandbox.takes(&with(spec, json!({"Images": {"app": image("2"), "job": image("2")}})));
}

#[test]
fn a_steps_variable_that_a_secret_would_hide_is_refused() {
    let secrets = json!({"secrets": [{"name": "URL", "valueFrom": "/shop/url"}]});
    let sandbox = Staged::with_app(&[with(app("1", "old"), secrets)]);
    sandbox.refuses(
        &release(json!({"Environment": {"URL": "other"}})),
        &["Environment", "secret of app:1"],
    );
}

#[test]
fn a_release_of_a_hooked_service_has_the_hooks_command_or_says_that_it_runs_no_step() {
    for details in [json!({"Command": ["migrate"]}), json!(r#"{"Command": ["migrate"]}"#)] {
        let sandbox = shop();
        let hook = json!({
            "hookTargetArn": "arn:aws:lambda:eu-west-1:111122223333:function:gatepost-hook",
            "lifecycleStages": ["PRE_SCALE_UP"],
            "hookDetails": details,
        });
        let settings = json!({"lifecycleHooks": [hook]});
        let update =
            json!({"cluster": "prod", "service": "app", "deploymentConfiguration": settings});
        sandbox.ecs("UpdateService", update);
        sandbox.refuses(&release(json!({"Command": ["seed"]})), &["hook", "migrate", "--no-steps"]);
        sandbox.release(&deploy("2", "-- migrate"));
        sandbox.release(&deploy("3", "--no-steps"));
        assert_eq!(sandbox.commands(), ["migrate"]);
    }
}

#[test]
fn one_service_of_a_file_is_released_with_the_steps_and_the_lock_of_the_whole() {
    let sandbox = Staged::with_app(&[
        app("1", "main"),
        container("proxy", "repo/proxy:1", json!({"essential": false})),
    ]);
    sandbox.register("worker", &[app("1", "replica")]);
    sandbox.register("cron", &[app("1", "main")]);
    sandbox.create_service("worker", json!({}));
    let file = release(json!({
        "Cluster": "prod",
        "Services": ["app", "worker"],
        "Image": [image("2"), "repo/proxy:2"],
        "Publish": ["cron"],
        "After": [{"Name": "tidy", "Command": ["tidy"]}],
    }));
    let status = sandbox.outcome("deploy - --service worker", &file.to_string()).exits(0).json();
    let told = status["Warnings"][0].as_str().unwrap();
    for left in ["the service app", "After step tidy", "publishing cron", "the image repo/proxy:2"]
    {
        assert!(told.contains(left), "{told}");
    }
    let [step] = &sandbox.steps()[..] else { panic!("not one step") };
    assert_eq!(
        (super::db_of(step), digest_of(step), &status["Lock"]),
        ("main", sandbox.digest("2"), &json!("prod/app"))
    );
    assert_eq!(digest_of(&sandbox.serving("worker")), sandbox.digest("2"));
    sandbox.assert_all_on("1");
    assert_eq!(sandbox.scheduled("app"), sandbox.digest("1"));
}

#[test]
fn no_steps_leaves_out_a_definition_that_only_the_steps_needed() {
    let sandbox = shop();
    let steps = json!([{"Name": "migrate", "TaskDefinition": "jobs"}]);
    let definitions = [definition("app", "new"), definition("jobs", "new")];
    let file = release(json!({"Cluster": "prod", "Definitions": definitions, "Steps": steps}));
    sandbox.outcome("deploy - --no-steps", &file.to_string()).exits(0);
    assert_eq!((sandbox.commands().len(), super::db_of(&sandbox.serving("app"))), (0, "new"));
}

#[test]
fn a_later_run_of_a_workflow_is_not_undone_by_an_earlier_one() {
    let sandbox = shop();
    let run = |number: &str, flags: &str| {
        let mut command =
            sandbox.command(&deploy(number, &format!("--no-wait --json {flags} -- migrate")));
        command.envs([
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_REPOSITORY", "acme/shop"),
            ("GITHUB_WORKFLOW", "deploy"),
            ("GITHUB_REF", "refs/heads/main"),
            ("GITHUB_RUN_NUMBER", number),
        ]);
        command.run()
    };
    sandbox.follow(run("102", "").exits(0).id()).exits(0);
    assert_eq!(run("101", "").exits(2).json()["errorType"], "Gatepost.Outdated");
    sandbox.follow(run("101", "--allow-older").exits(0).id()).exits(0);
    assert_eq!(digest_of(&sandbox.serving("app")), sandbox.digest("101"));
}
