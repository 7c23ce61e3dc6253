//! The command's own inspection of images that the stack cannot inspect.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use http::Response;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::registry::{PASSWORD, Registry, USER};
use crate::harness::{APP, DEPLOY, Ran, Run, Staged, Tls, Tunnels, canned, container, offline};

const PROXY: &str = "{Cluster: prod, Name: proxy, TaskDefinition: proxy, StopSignal: SIGQUIT}";
const RELAY: [&str; 3] = ["/gatepost/gatepost-relay", "--signal", "QUIT"];

fn nginx() -> Value {
    json!({"Entrypoint": ["/entry.sh"], "Cmd": ["nginx", "-g", "daemon off;"]})
}

/// A sandbox with the family `proxy`, which runs `image`.
fn with_proxy(image: &str) -> Staged {
    let sandbox = Staged::start();
    sandbox.register("proxy", &[container("proxy", image, json!({}))]);
    sandbox
}

/// Puts the daemon, for a user with this `~/.docker/config.json`.
fn apply(sandbox: &Staged, flags: &str, docker: &Value) -> Ran {
    let home = TempDir::new().unwrap();
    std::fs::write(home.path().join("config.json"), docker.to_string()).unwrap();
    sandbox.command(&format!("apply - {flags}")).env("DOCKER_CONFIG", home.path()).feed(PROXY)
}

fn login(registry: &Registry, password: &str) -> Value {
    json!({"auths": {&registry.host: {"username": USER, "password": password}}})
}

/// The container that the daemon's tasks run.
fn copy(sandbox: &Staged) -> Value {
    sandbox.skip(10);
    sandbox.definition("proxy-gatepost")["containerDefinitions"][0].take()
}

/// What the command reports of `images` to a stack that asks about them.
fn reported(images: &[&str], variables: &[(&str, &str)]) -> Value {
    let question = json!({"Inspect": images});
    let stack = canned::lambda_with(move |request| match request["Inspected"].as_object() {
        Some(found) if found.is_empty() => Ok(question.clone()),
        _ => Err(("Frozen", "that will do")),
    });
    let mut command = offline(&format!("{DEPLOY} --dry-run -- migrate"));
    command.envs(gatepost::cli::sandbox::variables(&stack.endpoint, "gatepost"));
    command.envs(variables.iter().copied()).run().exits(2).complains(&["that will do"]);
    stack.requests.try_iter().last().unwrap()["Inspected"].take()
}

#[test]
fn a_daemon_runs_the_entry_point_and_digest_that_the_command_found() {
    let registry = Registry::open();
    let single = registry.push("proxy:single", &nginx());
    let index = registry.push_index("proxy:index", &[("amd64", nginx()), ("arm64", nginx())]);

    for (name, digest) in [("proxy:single", single), ("proxy:index", index)] {
        let sandbox = with_proxy(&registry.image(name));
        apply(&sandbox, "--dry-run", &json!({})).exits(0).says(&["would start proxy:1"]);
        apply(&sandbox, "--no-wait", &json!({})).exits(0);

        let copy = copy(&sandbox);
        let words = [&RELAY[..], &["--", "/entry.sh", "nginx", "-g", "daemon off;"]].concat();
        assert_eq!(copy["entryPoint"], json!(words));
        assert_eq!(copy["image"], format!("{}@{digest}", registry.image(name)));
    }
}

#[test]
fn a_private_image_is_read_with_dockers_login_and_is_unknown_without_it() {
    let registry = Registry::with_password();
    let digest = registry.push("proxy:1", &nginx());
    let sandbox = with_proxy(&registry.image("proxy:1"));

    apply(&sandbox, "", &json!({})).exits(2).complains(&["needs EntryPoint", "has no login"]);
    let wrong = apply(&sandbox, "--json", &login(&registry, "not-the-secret"));
    wrong.exits(2).complains(&["could not be inspected", "refused Docker's login"]);
    assert_eq!(wrong.json()["errorType"], "Gatepost.InvalidSpec");
    assert!(!format!("{wrong:?}").contains("not-the-secret"));

    apply(&sandbox, "--no-wait", &login(&registry, PASSWORD)).exits(0);
    assert!(copy(&sandbox)["image"].as_str().unwrap().ends_with(&digest));
}

#[test]
fn a_credential_helper_is_asked_and_what_it_prints_on_failure_goes_nowhere() {
    use std::os::unix::fs::PermissionsExt;
    let (registry, home) = (Registry::with_password(), TempDir::new().unwrap());
    let (digest, image) = (registry.push("proxy:1", &nginx()), registry.image("proxy:1"));
    let (helper, folder) =
        (home.path().join("docker-credential-own"), home.path().to_str().unwrap());
    std::fs::write(home.path().join("config.json"), r#"{"credsStore": "own"}"#).unwrap();
    let keys = json!({"Username": USER, "Secret": PASSWORD});
    std::fs::write(&helper, format!("#!/bin/sh\nread -r host\necho '{keys}'\nexit $CODE")).unwrap();
    std::fs::set_permissions(&helper, std::fs::Permissions::from_mode(0o755)).unwrap();
    let with =
        |code| reported(&[&image], &[("DOCKER_CONFIG", folder), ("PATH", folder), ("CODE", code)]);

    assert_eq!(with("0")[&image]["Known"]["Digest"], digest);
    let failed = with("1");
    assert!(failed[&image]["Unknown"].is_string() && !failed.to_string().contains(PASSWORD));
}

#[test]
fn a_tag_or_a_repository_that_the_registry_lacks_is_refused_in_a_dry_run_too() {
    let registry = Registry::with_password();
    registry.push("proxy:1", &nginx());

    for (name, flags) in [("proxy:2", "--json"), ("other:1", "--json --dry-run")] {
        let sandbox = with_proxy(&registry.image(name));
        let ran = apply(&sandbox, flags, &login(&registry, PASSWORD));
        ran.exits(2).complains(&[name, "its registry does not have"]);
        assert_eq!(ran.json()["errorType"], "Gatepost.NotFound");
    }
}

#[test]
fn registries_that_are_down_or_silent_are_given_ten_seconds_between_them() {
    let failing =
        canned::serve(|_, _| Response::builder().status(503).body(String::new()).unwrap());
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    // A port that is bound, and not listened on, refuses connections and stays ours.
    let down = tokio::net::TcpSocket::new_v4().unwrap();
    down.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let hosts = [silent.local_addr(), down.local_addr()].map(|it| it.unwrap().to_string());
    let images = [&hosts[0], &hosts[1], &failing["http://".len()..]].map(|it| format!("{it}/a:1"));
    let began = Instant::now();

    let found = reported(&images.each_ref().map(String::as_str), &[]);

    assert!((Duration::from_secs(9)..Duration::from_secs(19)).contains(&began.elapsed()));
    for (image, why) in images.iter().zip(["did not answer", "could not be reached", "503"]) {
        assert!(found[image]["Unknown"].as_str().unwrap().contains(why), "{found}");
    }
}

/// A registry that has no image, and wants a token. `status` answers each request for one.
fn with_tokens(status: impl Fn() -> u16 + Send + 'static) -> String {
    let endpoint = canned::serve(move |head, _| {
        let host = head.headers["host"].to_str().unwrap();
        let challenge = format!(r#"Bearer realm="http://{host}/token",service="tests""#);
        let (status, body) = match head.uri.path() {
            "/v2/" => (401, json!({})),
            "/token" => (status(), json!({"token": "good"})),
            _ => (404, json!({"errors": [{"code": "MANIFEST_UNKNOWN"}]})),
        };
        let response = Response::builder().status(status).header("www-authenticate", challenge);
        response.body(body.to_string()).unwrap()
    });
    format!("{}/a:1", &endpoint["http://".len()..])
}

#[test]
fn only_a_404_after_a_good_token_means_missing() {
    let (granting, denying) = (with_tokens(|| 200), with_tokens(|| 401));
    let no_registry =
        canned::serve(|_, _| Response::builder().status(404).body("?".into()).unwrap());
    let no_registry = format!("{}/a:1", &no_registry["http://".len()..]);

    let found = reported(&[&granting, &denying, &no_registry], &[]);

    assert_eq!(found[&granting], "Missing");
    assert!([denying, no_registry].iter().all(|it| found[it]["Unknown"].is_string()), "{found}");
}

#[test]
fn a_brief_outage_is_waited_out() {
    let requests = AtomicUsize::new(0);
    let endpoint = canned::serve(move |_, _| {
        let status = if requests.fetch_add(1, Ordering::Relaxed) < 6 { 503 } else { 404 };
        let body = json!({"errors": [{"code": "NAME_UNKNOWN"}]}).to_string();
        Response::builder().status(status).body(body).unwrap()
    });
    let image = format!("{}/a:1", &endpoint["http://".len()..]);

    assert_eq!(reported(&[&image], &[])[&image], "Missing");
}

#[test]
fn any_registry_but_one_on_loopback_is_called_over_tls_and_through_the_users_proxy() {
    let (note, tunnels) = std::sync::mpsc::channel();
    let proxy = canned::serve(move |head, _| {
        note.send(format!("{} {}", head.method, head.uri)).unwrap();
        Response::builder().status(403).body(String::new()).unwrap()
    });
    let images = ["registry.invalid/web:1", "127.0.0.1.invalid:5000/web:1", "Not an image"];

    let found = reported(&images, &[("HTTPS_PROXY", &proxy), ("HTTP_PROXY", &proxy)]);

    assert!(images.iter().all(|image| found[image]["Unknown"].is_string()), "{found}");
    let mut tunnels: Vec<_> = tunnels.try_iter().collect();
    tunnels.sort();
    assert_eq!(tunnels, ["CONNECT 127.0.0.1.invalid:5000", "CONNECT registry.invalid:443"]);
}

#[test]
fn a_registry_is_trusted_on_the_word_of_the_bundle_or_of_the_system() {
    const IMAGE: &str = "registry.invalid/web:1";
    let empty = canned::serve(|_, _| {
        let errors = json!({"errors": [{"code": "MANIFEST_UNKNOWN", "message": ""}]});
        Response::builder().status(404).body(errors.to_string()).unwrap()
    });
    let [tls, other] = [(); 2].map(|()| Tls::before(&empty));
    let proxy = format!("http://{}", Tunnels::to(&tls, 200).address);
    let [ours, theirs] = [&tls, &other].map(|it| it.bundle().display().to_string());
    let found = |bundle: &str, system: &str| {
        let variables =
            [("HTTPS_PROXY", &*proxy), ("AWS_CA_BUNDLE", bundle), ("SSL_CERT_FILE", system)];
        reported(&[IMAGE], &variables)[IMAGE].take()
    };

    assert_eq!([found(&ours, &theirs), found(&theirs, &ours)], ["Missing"; 2]);
    let untrusted = found(&theirs, &theirs);
    assert!(untrusted["Unknown"].as_str().unwrap().contains("UnknownIssuer"), "{untrusted}");
}

#[test]
fn the_tests_own_proxy_turns_every_other_registry_away() {
    let found = reported(&["registry.invalid/web:1"], &[]);
    assert!(found.to_string().contains("tunnel"), "{found}");
}

#[test]
fn a_stack_that_never_stops_asking_is_given_up_on() {
    let (sandbox, round) = (Staged::start(), AtomicUsize::new(0));
    let stack = canned::lambda_with(move |_| {
        Ok(json!({"Inspect": [format!("No image {}", round.fetch_add(1, Ordering::Relaxed))]}))
    });

    let ran = sandbox.run(&format!("{DEPLOY} --dry-run --endpoint-url {} -- a", stack.endpoint));

    ran.exits(2).complains(&["keeps asking", "nothing was started"]);
    assert_eq!(stack.requests.try_iter().count(), 5);
}

/// A sandbox whose service `app` runs `shop:1` of `registry`.
fn with_shop(registry: &Registry, config: &Value) -> Staged {
    let (sandbox, image) = (Staged::start(), registry.image("shop:1"));
    let digest = registry.push("shop:1", config);
    // The simulated hosts do not pull, so they are told what they would have got.
    sandbox.stage(|sim| sim.tag_image(&image, &digest));
    sandbox.register("app", &[container("app", &image, json!({}))]);
    sandbox.create_service("app", json!({}));
    sandbox
}

#[test]
fn a_release_registers_the_digest_that_the_command_found_and_refuses_a_missing_image() {
    let registry = Registry::open();
    let sandbox = with_shop(&registry, &json!({}));
    let digest = registry.push("shop:2", &json!({"Cmd": ["serve"]}));
    let deploy = |name, flags| format!("{APP} --image {} {flags} -- migrate", registry.image(name));

    sandbox.run(&deploy("shop:3", "--dry-run")).exits(2).complains(&["shop:3"]);
    let status = sandbox.release(&deploy("shop:2", ""));

    let image = &sandbox.definition(&sandbox.runs("app"))["containerDefinitions"][0]["image"];
    assert_eq!(*image, format!("{}@{digest}", registry.image("shop:2")));
    assert_eq!(status["Services"][0]["Digests"], json!({"app": digest}));
}

#[test]
fn a_rollback_is_refused_if_the_command_finds_the_old_image_gone() {
    let (registry, sandbox) = (Registry::open(), Staged::start());
    let (old, digest) = (registry.image("shop:1"), registry.push("elsewhere:1", &json!({})));
    sandbox.stage(|sim| sim.tag_image(&old, &digest));
    sandbox.register("app", &[container("app", &old, json!({}))]);
    sandbox.create_service("app", json!({}));
    registry.push("shop:2", &json!({"Cmd": ["serve"]}));
    sandbox.release(&format!("{APP} --image {} -- migrate", registry.image("shop:2")));

    let rollback = "rollback --cluster prod --service app";
    sandbox.run(rollback).exits(2).complains(&["shop:1", "no longer exists"]);
    assert_eq!(sandbox.runs("app"), "app:2");

    assert_eq!(registry.push("shop:1", &json!({})), digest);
    sandbox.release(rollback);
    assert_eq!(sandbox.runs("app"), "app:1");
}

#[test]
fn a_release_of_an_image_that_the_command_may_not_read_plans_it_as_unknown() {
    let registry = Registry::with_password();
    let sandbox = with_shop(&registry, &json!({}));
    let image = registry.image("shop:1");

    let plan = sandbox.plan(&format!("{APP} --image {image} -- migrate"));

    assert!(plan["UnknownImages"][&image].as_str().unwrap().contains("has no login"), "{plan}");
}

#[test]
fn a_run_gives_its_whole_command_to_the_shell_that_the_command_found() {
    let registry = Registry::open();
    let sandbox = with_shop(&registry, &json!({"Entrypoint": ["sh", "-c"]}));

    sandbox.run("run --cluster prod --service app --no-wait -- python report.py").exits(0);
    sandbox.skip(10);

    assert_eq!(sandbox.steps()[0].command, ["python report.py"]);
}
