//! `gatepost exec`, with a stand-in for the Session Manager plugin.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Folder, Ran, Run, Staged, Tls, container};

const PLUGIN: &str = "session-manager-plugin";
const STAND_IN: &str = include_str!("stand_in_plugin.py");

/// Runs `line` where the plugin has `version`.
fn with_plugin(sandbox: &Staged, version: &str, line: &str) -> Ran {
    run_with_plugin(&mut sandbox.command(line), version)
}

fn run_with_plugin(command: &mut Command, version: &str) -> Ran {
    let folder = Folder::with(&[(PLUGIN, STAND_IN)]);
    fs::set_permissions(folder.path().join(PLUGIN), fs::Permissions::from_mode(0o755)).unwrap();
    let path =
        format!("{}:{}", folder.path().display(), gatepost::config::variable("PATH").unwrap());
    command.envs([("PATH", &*path), ("PLUGIN_VERSION", version)]).feed("whoami\n")
}

fn opened(sandbox: &Staged) -> Vec<Value> {
    sandbox.stage(|sim| sim.calls_to("ExecuteCommand")).into_iter().map(|it| it.request).collect()
}

#[test]
fn the_plugin_gets_the_session_and_the_terminal_and_a_new_one_gets_no_token_in_its_arguments() {
    let sandbox = Staged::start();
    sandbox.skip(120);
    for (version, is_hidden) in [("1.2.694.0", true), ("1.2.497.0", false)] {
        let ran = with_plugin(&sandbox, version, "exec --cluster prod --service web");

        let seen = ran.exits(0).complains(&["Account 111122223333", "Opening app"]).json();
        let request = opened(&sandbox).pop().unwrap();
        assert_eq!([&request["command"], &request["container"]], ["/bin/sh", "app"]);
        let task = request["task"].as_str().unwrap().rsplit('/').next().unwrap();
        assert!(seen["Target"].as_str().unwrap().starts_with(&format!("ecs:prod_{task}_")));
        assert_eq!([&seen["Region"], &seen["Typed"]], ["eu-west-1", "whoami\n"]);
        assert_eq!(seen["TokenValue"], format!("token-of-{}", seen["SessionId"].as_str().unwrap()));
        assert_eq!(!seen["Arguments"].to_string().contains("token-of-"), is_hidden);
        assert!(!ran.err.contains("token-of-"));
    }
}

#[test]
fn the_plugin_trusts_the_bundle_too_and_without_it_the_failure_says_why() {
    let sandbox = Staged::start();
    sandbox.skip(120);
    let tls = Tls::before(sandbox.endpoint());
    let mut exec = sandbox.command("exec --cluster prod --service web");
    exec.env("AWS_ENDPOINT_URL", &tls.endpoint);

    run_with_plugin(&mut exec, "1.2.694.0").exits(3).complains(&["UnknownIssuer"]);
    let seen =
        run_with_plugin(exec.env("AWS_CA_BUNDLE", tls.bundle()), "1.2.694.0").exits(0).json();

    assert_eq!(seen["Trusted"], tls.bundle().to_str().unwrap());
}

#[test]
fn the_file_names_the_service_and_the_container_and_each_word_stays_one() {
    let sandbox = Staged::start();
    sandbox.skip(120);
    let folder = crate::application::EXAMPLE;
    let exec = format!("exec --file '{folder}/release.yaml' --vars '{folder}/staging.yaml'");

    with_plugin(&sandbox, "1.2.694.0", &format!("{exec} -- echo 'a b' '$HOME;'")).exits(0);
    with_plugin(&sandbox, "1.2.694.0", &format!("{exec} --service worker")).exits(0);

    let requests = opened(&sandbox);
    assert_eq!([&requests[0]["container"], &requests[1]["container"]], ["app", "worker"]);
    let words = shlex::split(requests[0]["command"].as_str().unwrap()).unwrap();
    assert_eq!(words, ["echo", "a b", "$HOME;"]);
}

#[test]
fn each_missing_prerequisite_is_named_and_no_session_is_opened() {
    let sandbox = Staged::with_app(&[container("app", "repo/app:1", json!({}))]);
    let exec = |flags| with_plugin(&sandbox, "1.2.694.0", &format!("exec --cluster prod {flags}"));

    sandbox.run("exec --cluster prod --service web").exits(2).complains(&[PLUGIN, "install"]);
    exec("--service wbe").exits(2).complains(&["no active service wbe"]);
    exec("--service web --container ap").exits(2).complains(&["--container", "app"]);
    exec("--service app").exits(2).complains(&["--enable-execute-command", "gatepost restart"]);
    let update =
        |changes| crate::harness::with(json!({"cluster": "prod", "service": "app"}), changes);
    sandbox.ecs("UpdateService", update(json!({"enableExecuteCommand": true})));
    exec("--service app").exits(2).complains(&["started before", "gatepost restart"]);
    sandbox.ecs("UpdateService", update(json!({"desiredCount": 0})));
    sandbox.skip(120);
    exec("--service app").exits(2).complains(&["no running task", "gatepost logs"]);
    assert_eq!(opened(&sandbox), [Value::Null; 0]);
}
