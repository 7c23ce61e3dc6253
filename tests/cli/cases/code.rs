//! Code is known by its digest, and an image's own settings count. The sandbox pushes over `latest`
//! just before each release, as a CI system would.

use std::time::Duration;

use gatepost_sim::{Image, Program, Sim};
use serde_json::json;

use super::{SHOP, app, deploy, digest_of, error_code, image, shop, shop_on};
use crate::harness::{APP, Run, Staged, container, with};

#[test]
fn a_tag_that_is_pushed_again_under_the_same_version_is_migrated_and_deployed() {
    let sandbox = shop_on("latest");

    let pushed = [(); 2].map(|()| {
        sandbox.release(&deploy("latest", "--version prod -- migrate"));
        sandbox.digest("latest")
    });

    assert_ne!(pushed[0], pushed[1]);
    assert_eq!(sandbox.steps().iter().map(digest_of).collect::<Vec<_>>(), pushed);
    assert_eq!(digest_of(&sandbox.serving("app")), pushed[1]);
}

#[test]
fn a_version_whose_tag_has_not_moved_is_migrated_and_deployed_only_once() {
    let sandbox = shop();
    let pushed = sandbox.stage(|sim| sim.push_image(&image("1")));
    let line = deploy("1", "--version c2 -- migrate");
    sandbox.release(&line);
    let deployed = sandbox.serving("app");
    assert_eq!(digest_of(&deployed), pushed);

    assert_eq!(sandbox.release(&line)["Steps"][0]["State"], "SKIPPED");

    assert_eq!((sandbox.steps().len(), sandbox.serving("app").arn), (1, deployed.arn));
}

#[test]
fn the_same_words_after_a_push_are_another_release_and_each_keeps_its_digest() {
    let sandbox = shop_on("latest");
    let send = || (sandbox.send(&deploy("latest", "-- sleep 30"), ""), sandbox.digest("latest"));
    let (first, old) = send();
    sandbox.skip_until_a_step_sleeps();

    let (second, new) = send();

    assert!(first != second && old != new);
    assert_eq!(sandbox.follow(&first).exits(0).json()["Services"][0]["Digests"]["app"], old);
    sandbox.follow(&second).exits(0);
    assert_eq!(digest_of(&sandbox.serving("app")), new);
    assert_eq!(sandbox.steps().iter().map(digest_of).collect::<Vec<_>>(), [old, new]);
}

#[test]
fn an_image_that_does_not_exist_is_refused_in_a_dry_run_too_until_it_is_pushed() {
    let sandbox = shop();
    let digest = sandbox.digest("2");
    sandbox.stage(|sim| sim.delete_image(&image("2")));

    for flags in ["--dry-run -- migrate", "-- migrate"] {
        sandbox.run(&deploy("2", flags)).exits(2).complains(&[&image("2"), "does not exist"]);
    }
    assert_eq!((sandbox.steps(), sandbox.runs("app")), (vec![], "app:1".into()));

    sandbox.stage(|sim| sim.tag_image(&image("2"), &digest));
    sandbox.release(&deploy("2", "-- migrate"));
    assert_eq!(digest_of(&sandbox.serving("app")), digest);
}

#[test]
fn the_whole_command_runs_behind_the_images_own_shell_entry_point() {
    let sandbox = shop();
    let shell = Image { entry_point: vec!["sh".into(), "-c".into()], ..Image::default() };
    sandbox.stage(|sim| sim.describe_image(&image("2"), shell));

    sandbox.release(&deploy("2", "-- python migrate.py"));

    assert_eq!(sandbox.steps()[0].container("app").words, ["python", "migrate.py"]);
}

#[test]
fn an_entry_point_that_would_start_the_server_is_refused_though_it_has_a_dollar_one() {
    let script = "IP=$(hostname -i | awk '{print $1}'); exec serve";
    let sandbox =
        Staged::with_app(&[with(app("1", "old"), json!({"entryPoint": ["sh", "-c", script]}))]);

    sandbox.run(&deploy("2", "-- migrate")).exits(2).complains(&["EntryPoint"]);
    assert_eq!(sandbox.steps(), []);

    sandbox.outcome(&deploy("2", "- -- migrate"), "EntryPoint: [env]").exits(0);
    assert_eq!(sandbox.steps()[0].container("app").words, ["migrate"]);
}

#[test]
fn a_daemons_stop_signal_needs_no_entry_point() {
    let sandbox = Staged::start();
    sandbox.register("proxy", &[container("proxy", &image("1"), json!({}))]);
    let daemon = "{Cluster: prod, Name: proxy, TaskDefinition: proxy, StopSignal: SIGQUIT}";

    sandbox.command("apply - --no-wait").feed(daemon).exits(0);
    sandbox.skip(400);

    sandbox.run("status --cluster prod --daemon proxy").exits(0).says(&["ready on 3 of 3 hosts"]);
    let task = sandbox.stage(Sim::tasks).pop().unwrap();
    let proxy = &sandbox.definition(&task.definition)["containerDefinitions"][0];
    assert!(proxy["entryPoint"].as_array().unwrap().contains(&json!("QUIT")), "{proxy}");
    assert_eq!(task.container("proxy").words.last().unwrap(), "serve");
}

#[test]
fn services_that_have_shared_an_image_are_one_program_after_one_gets_a_hotfix() {
    let sandbox = shop();
    sandbox.register("worker", &[app("1", "old")]);
    sandbox.create_service("worker", json!({}));
    sandbox.release(&deploy("hotfix-a41e77d", "--no-steps"));

    sandbox.release(&format!("{APP} --service worker --image {SHOP}:2 -- migrate"));

    for service in ["app", "worker"] {
        assert_eq!(digest_of(&sandbox.serving(service)), sandbox.digest("2"));
    }
}

#[test]
fn a_step_whose_init_container_fails_on_a_host_was_never_launched() {
    let waits = json!({"dependsOn": [{"containerName": "config", "condition": "SUCCESS"}]});
    let config = container("config", &format!("{SHOP}-config:1"), json!({"essential": false}));
    let sandbox = Staged::with_app(&[with(app("1", "old"), waits), config]);
    let fails = || Program::exits(1, Duration::from_secs(1));
    sandbox.stage(|sim| sim.on_launch(move |it| (it.container == "config").then(fails)));

    let ran = sandbox.outcome(&deploy("2", "-- migrate"), "");

    assert_eq!(error_code(ran.exits(1).complains(&["config"])), "LaunchFailed");
    let step = sandbox.steps().remove(0);
    assert_eq!((step.container("app").started_at, step.exit_codes["app"]), (None, 143));
    assert_eq!(sandbox.runs("app"), "app:1");
}
