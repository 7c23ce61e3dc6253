//! Spec files as people save them, and the other commands that need no account.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::harness::{Ran, Run, Sandbox, offline};

pub const CLEAN: &str = "\
Cluster: prod
TaskDefinition: web:2
Services: [web]
Command: [bin/rails, db:migrate]
Environment:
  GREETING: héllo 世界 🚀
  SCRIPT: |
    one
    two
";

fn understood(file: impl AsRef<[u8]>) -> Value {
    offline("validate - --json").feed(file).exits(0).json()
}

pub fn refused(file: impl AsRef<[u8]>) -> Ran {
    let ran = offline("validate -").feed(file);
    assert_eq!(ran.exits(2).out, "");
    ran
}

#[test]
fn a_spec_means_the_same_however_it_was_saved() {
    let expected = json!({
        "Kind": "Release",
        "Cluster": "prod",
        "TaskDefinition": "web:2",
        "Services": [{"Name": "web"}],
        "Command": ["bin/rails", "db:migrate"],
        "Environment": {"GREETING": "héllo 世界 🚀", "SCRIPT": "one\ntwo\n"},
    });
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        CLEAN.to_owned(),
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        format!("# für später\n---\n{}---\n# the end\n", CLEAN.replace("]\n", "] # why\n")),
        CLEAN.replacen('\n', " \t \n", 6),
        CLEAN.replace("TaskDefinition", "task_definition").replace("Cluster", "CLUSTER"),
        format!("kind: release\n{CLEAN}"),
        expected.to_string(),
        format!("{expected:#}").replace("  ", "\t").replace('\n', "\r\n"),
        expected.to_string().replace('🚀', r"\ud83d\ude80").replace('/', r"\/"),
    ];
    for file in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(understood(&file), expected, "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn values_keep_the_text_that_was_typed() {
    for text in [
        "1.10",
        "0123456",
        "no",
        "1e3",
        "0x1F",
        "12:30",
        "2026-01-01",
        "TRUE",
        "1_000",
        "123456789012345678901234567890",
    ] {
        let spec = understood(format!("{CLEAN}  DEBUG: {text}\nVersion: {text}\n"));
        assert_eq!([&spec["Version"], &spec["Environment"]["DEBUG"]], [text; 2]);
    }
    let json = r#"{"Cluster": "prod", "TaskDefinition": "web", "Steps": [], "Version": 1.10}"#;
    assert_eq!(understood(json)["Version"], "1.10");
}

#[test]
fn anchors_and_merges_are_followed() {
    let steps =
        "Steps:\n- &a {Name: a, Command: [x], Timeout: 90.0}\n- {Name: b, <<: *a}\n- Name: c\n";
    let spec = understood(format!("{CLEAN}{steps}"));
    assert_eq!(spec["Steps"][1], json!({"Name": "b", "Command": ["x"], "Timeout": 90}));
}

#[test]
fn what_is_wrong_or_ambiguous_is_refused_by_name() {
    for (more, complaint) in [
        ("Cluster: other", "standard input: Cluster: is given twice"),
        ("cluster: other", "Cluster: is given twice"),
        ("  GREETING: again", "Environment.GREETING: is given twice"),
        ("Kind: Release\nKind: Release", "Kind: is given twice"),
        ("Kind: Deamon", "did you mean Daemon?"),
        ("Steps: [{Name: a, Comand: [x]}]", "Steps[0].Comand: unknown key; did you mean Command?"),
        ("Lock: !Ref Database", "standard input:10:"),
        ("Lock: {{ database }}", "put it in quotes"),
        ("Lock: [a", "standard input:10:"),
        ("Lock:\u{a0}a\nVersion: b", "line 10 has a no-break space"),
        ("// why\nVersion: b", "line 10 begins with //"),
        ("Lock: &a [*a]", "inside its own anchor"),
        ("<<: {Lock: a}\n<<: {Lock: b}", "<< is given twice"),
        ("\"\\e[2J\": x", r"\u{1b}[2J: unknown key"),
    ] {
        refused(format!("{CLEAN}{more}\n")).complains(&[complaint]);
    }
    refused("# nothing\n").complains(&["holds no spec"]);
    refused("- a\n").complains(&["must be a map"]);
    refused(b"Cluster: pr\xe9d\n").complains(&["save it as UTF-8"]);
}

#[test]
fn a_syntax_error_does_not_repeat_a_secret() {
    for value in ["\"hunter2", "*hunter2", "!hunter2 x", "!a!hunter2 x", "a: hunter2", "@hunter2"] {
        let ran = refused(format!("{CLEAN}  PASSWORD: {value}\n"));
        assert!(!ran.err.contains("hunter2"), "{}", ran.err);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let chain = |count, item: fn(usize) -> String| {
        (1..count).fold("a0: &a0 [x]\n".to_owned(), |mut text, n| {
            writeln!(text, "a{n}: &a{n} [{}]", item(n - 1)).unwrap();
            text
        })
    };
    for (file, complaint) in [
        (format!("{CLEAN}#{}", "x".repeat(2 << 20)), "limit of 2 MiB"),
        (format!("{CLEAN}  BIG: {}", "x".repeat(70_000)), "the limit is 64 KiB"),
        (format!("a: {}{}", "[".repeat(40), "]".repeat(40)), "limit of 32 levels"),
        ("[".repeat(500_000), "limit"),
        ("- ".repeat(200_000), "limit of 32 levels"),
        (chain(5000, |n| format!("*a{n}")), "limit of 32 levels"),
        (chain(20, |n| format!("*a{n},").repeat(9)), "aliases stand for more than"),
        ("---\na: b\n".repeat(101), "the limit is 100"),
    ] {
        refused(file).complains(&[complaint]);
    }
    offline("validate /dev/zero").run().exits(2).complains(&["limit of 2 MiB"]);
}

#[test]
fn each_specs_kind_is_told_from_its_keys_and_every_problem_is_reported() {
    let daemon = "Cluster: prod\nName: agent\nTaskDefinition: agent\n";
    let fleet = "Cluster: prod\nAutoScalingGroup: hosts\n";
    let ran = offline("validate -").feed(format!("{CLEAN}---\n{daemon}---\n{fleet}"));
    ran.exits(0).says(&["1) is a valid release", "2) is a valid daemon", "3) is a valid fleet"]);

    let ran = refused(format!("Cluster: prod\nDrainTimeout: soon\n---\n{daemon}---\n{daemon}"));
    ran.complains(&["(spec 1): DrainTimeout", "(spec 1): AutoScalingGroup: is required"]);
    ran.complains(&["(spec 3): daemon agent in prod is also defined in standard input (spec 2)"]);
    let nameless = daemon.replace("Name: agent\n", "");
    refused(&nameless).complains(&["not a valid release (a daemon would have a Name)"]);
    offline("apply -")
        .feed(&nameless)
        .exits(2)
        .complains(&["is a release (a daemon would have a Name"]);
    offline("deploy - --service web")
        .feed(fleet)
        .exits(2)
        .complains(&["is a fleet; use gatepost apply"]);
    offline("validate a.yaml b.yaml").run().exits(2).complains(&["a.yaml:", "b.yaml:"]);
}

#[test]
fn the_schema_has_each_kind_in_standard_keywords() {
    let ran = offline("schema").run();
    let schema = ran.exits(0).json();

    let kinds = schema["anyOf"].as_array().unwrap();
    let names: Vec<_> = kinds.iter().map(|kind| &kind["properties"]["Kind"]["const"]).collect();
    assert_eq!(names, ["Release", "Daemon", "Fleet", "Grant"]);
    assert!(kinds.iter().all(|kind| kind["additionalProperties"] == false));
    assert_eq!(kinds[0]["properties"]["Services"]["items"]["type"], json!(["object", "string"]));
    assert!(!ran.out.contains("\"x-"));
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        offline(&format!("completions {shell}"))
            .run()
            .exits(0)
            .says(&["deploy", "task-definition"]);
    }
}

#[test]
fn output_that_cannot_be_written_is_no_success() {
    let full = std::fs::File::create("/dev/full").unwrap();
    offline("schema").stdout(full).run().exits(3).complains(&["could not be written"]);
}

#[test]
fn a_command_that_no_step_runs_and_a_variable_in_a_label_are_refused_with_or_without_a_stack() {
    let sandbox = Sandbox::start();
    let spec = "{Cluster: prod, TaskDefinition: 'web:2', Services: [web], Command: [migrate], ";
    for (more, refusal) in [
        ("Steps: [{Name: seed, Command: [seed]}]", Some("standard input: Command: would not run")),
        ("Steps: [{Name: migrate}, {Name: seed, Command: [seed]}]", None),
        ("Steps: []", Some("standard input: Command: is only for steps")),
        ("Lock: 'shop-${EVN}'", Some("standard input: Lock: ${EVN} has no value")),
        ("Lock: 'shop-$${EVN}'", Some("standard input: Lock: holds a ${")),
    ] {
        for line in ["validate -", "deploy - --dry-run", "deploy - --dry-run --request-id new"] {
            let ran = sandbox.command(line).feed(format!("{spec}{more}}}"));
            ran.exits(if refusal.is_some() { 2 } else { 0 }).complains(refusal.as_slice());
        }
    }
}
