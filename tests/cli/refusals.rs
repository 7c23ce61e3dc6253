//! How the command refuses: plainly, cheaply, and with no secret in what it says.

use std::process::Stdio;

use crate::files::{CLEAN, refused};
use crate::harness::{BINARY, DEPLOY, Run, Sandbox, WHERE, offline};

#[test]
fn a_slip_that_moves_a_secret_does_not_show_it() {
    let start = "Cluster: prod\nTaskDefinition: web:2\nCommand: [x]\n";
    for (slip, complaint) in [
        ("Environment: {DATABASE_URL:postgres://u:hunter2@h/db}", "Environment (entry 1): has no"),
        ("Environment: {PASSWORD: abc,hunter2}", "Environment (entry 2, after PASSWORD): has no"),
        ("Environment: {PASSWORD: abc,HUNTER2}", "Environment (entry 2, after PASSWORD): has no"),
        ("Environment: {A: a,hunter2,hunter2}", "Environment (entry 3): has no"),
        ("Environment: {PASSWORD hunter2}", "Environment (entry 1): has no"),
        ("Environment: {PASSWORD:hunter2: [a]}", "Environment (entry 1): must be one value"),
        ("Environment:\n  PASSWORD:hunter2", "Environment: must be a map"),
        ("Environment: [PASSWORD=hunter2]", "Environment[0]: must be {Name, Value}"),
        ("Tags: {token: abc,hunter2}", "Tags (entry 2, after token): has no"),
        ("Steps: [{Name: a, Environment: A=b,hunter2}]", "Steps[0] (entry 3): unknown key"),
        ("Steps: [{Name: a, Environment:A=hunter2}]", "Environment:…: unknown key"),
        ("Steps: [{Name: a, Environment:A=b,hunter2}]", "Steps[0] (entry 3): unknown key"),
        ("Steps: [{Name: a, Command: x --password a,hunter2}]", "(entry 3): unknown key"),
        ("PASSWORD=hunter2: x", "PASSWORD=…: unknown key"),
        ("Timeout: 5m\n  PASSWORD=hunter2", "Timeout: must be whole seconds"),
        ("Rerun: true\n  PASSWORD:hunter2", "Rerun: must be true or false"),
        ("LaunchType: EC2\n  PASSWORD hunter2", "LaunchType: "),
        ("Image: https://u:hunter2@host/web?a", "is not an image"),
    ] {
        let ran = refused(format!("{start}{slip}\n"));
        assert!(!ran.complains(&[complaint]).err.to_lowercase().contains("hunter2"), "{}", ran.err);
    }
    for line in [
        "deploy --env PASSWORD=hunter2",
        "deploy --env=PASSWORD=hunter2",
        "deploy a.yaml PASSWORD=hunter2",
        "deploy PASSWORD=hunter2 -- x",
        "PASSWORD=hunter2 deploy",
        "status r-1 --endpoint-url ftp://u:hunter2@host",
    ] {
        let ran = offline(line).run();
        assert!(!ran.exits(2).err.contains("hunter2"), "{}", ran.err);
    }
}

#[test]
fn a_hint_is_given_only_for_a_word_that_is_close() {
    for (more, hint) in [
        ("Approval: true", None),
        ("Region: eu-west-1", None),
        ("X: 1", None),
        ("LaunchType: lambda", None),
        ("Kind: Job", None),
        ("Service: web", Some("Services")),
        ("Definition: web", Some("Definitions")),
        ("Timeouts: 5", Some("Timeout")),
        ("Constraints: []", Some("PlacementConstraints")),
        ("ClusterName: prod", Some("Cluster")),
        ("Verison: 1", Some("Version")),
    ] {
        let ran = refused(format!("{CLEAN}{more}\n"));
        let given = ran.err.split_once("did you mean ").map(|(_, rest)| rest.trim_end());
        assert_eq!(given.and_then(|word| word.strip_suffix('?')), hint, "{}", ran.err);
    }
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused_by_its_name() {
    let ran = offline("validate --cluster prod --service web --no-steps --sidecar pooler").run();
    ran.exits(2).complains(&["error: --sidecar or --no-sidecars would have no effect"]);
}

#[test]
fn with_json_a_local_refusal_is_json_too() {
    for (line, input, code, said) in [
        ("deploy - --json", "Cluster: prod\nComand: [x]", "InvalidSpec", "Comand: unknown key"),
        ("deploy --cluster prod --json", "", "InvalidSpec", "put the command to run"),
        ("--json deploy --cluster '' -- x", "", "InvalidSpec", "it is empty"),
        ("apply - --json", "a: [", "InvalidSpec", "standard input:"),
        ("delete nothing.yaml --json", "", "InvalidSpec", "cannot be read"),
        ("validate - --json", "", "InvalidSpec", "holds no spec"),
        ("logs --json", "", "InvalidSpec", "give --cluster or --file"),
        ("cancel --json", "", "InvalidSpec", "required"),
        ("history --json", "", "InvalidSpec", "no AWS Region"),
        (
            "history --json --region eu-west-1 --endpoint-url http://127.0.0.1:1",
            "",
            "AccessDenied",
            "credentials",
        ),
    ] {
        let ran = offline(line).feed(input);
        let refusal = ran.exits(2).complains(&[said]).json();
        assert_eq!(refusal["errorType"], format!("Gatepost.{code}"), "{line}");
        assert!(refusal["errorMessage"].as_str().unwrap().contains(said), "{refusal}");
    }
    assert_eq!(offline("deploy --nonsense -- --json").run().exits(2).out, "");
    offline("deploy --json --help").run().exits(0).says(&["Usage"]);
}

#[test]
fn a_file_that_is_costly_to_read_is_refused_within_a_little_memory() {
    let nested = |items: usize| {
        let anchors: Vec<_> = (0..30).map(|n| format!("&a{n} [")).collect();
        format!("X: {}{}{}\n", anchors.concat(), "a,".repeat(items), "]".repeat(30))
    };
    let aliases: Vec<_> = (0..30).map(|n| format!("*a{n}")).collect();
    let keys: Vec<_> = (0..1100).map(|n| format!("k{n}: 1\n")).collect();
    for (file, complaint) in [
        (nested(480_000), "the limit is 64 KiB"),
        (nested(30_000), "the limit is 64 KiB"),
        (format!("{}Y: [{}]", nested(30_000), aliases.join(",")), "aliases stand for more than"),
        (format!("---\n{}", nested(4500)).repeat(100), "(spec 100): X: unknown key"),
        (format!("---\n{}", keys.concat()).repeat(100), "(spec 100): k0: unknown key"),
    ] {
        // The limit is 64 MiB of heap.
        let mut limited = std::process::Command::new("sh");
        limited.args(["-c", "ulimit -d 65536; exec \"$0\" validate -", BINARY]);
        limited.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        limited.feed(file).exits(2).complains(&[complaint]);
    }
}

#[test]
fn a_full_queue_is_a_plain_refusal() {
    let sandbox = Sandbox::start();
    let release = |n| {
        format!(
            "---\n{{Cluster: prod, LaunchLike: web, TaskDefinition: web, Command: [sleep, {n}]}}\n"
        )
    };
    let file: String = (1000..1100).map(release).collect();
    sandbox.command("deploy - --no-wait").feed(file).exits(0);
    sandbox.command("deploy - --no-wait").feed(release(2000)).exits(0);

    let ran = sandbox.run(&format!("{DEPLOY} --json -- migrate"));

    assert_eq!(ran.exits(2).json()["errorType"], "Gatepost.QueueFull");
    let said = ran.err.strip_prefix(WHERE).unwrap().trim_start();
    assert!(said.starts_with("error: 100 releases wait") && said.lines().count() == 1, "{ran:?}");
}
