//! JSON as people write it, and definitions as other tools leave them.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{BINARY, DEPLOY, Folder, Ran, Run, Staged, offline};

const FLAGS: &str = "--cluster prod --service web --no-steps";

fn validate(name: &str, content: &str) -> Ran {
    Folder::with(&[(name, content)])
        .run(&format!("validate --json {FLAGS} --definition {name} --var M=256"))
}

fn with_app(fields: &str) -> String {
    format!(
        "{{\"family\": \"web\", \"containerDefinitions\": [\n\
         {{\"name\": \"app\", \"image\": \"repo/web:1\",\n{fields}\n}}]}}"
    )
}

fn app_of(ran: &Ran) -> Value {
    ran.exits(0).json()["Definitions"][0]["containerDefinitions"][0].take()
}

#[test]
fn a_comment_in_json_is_a_comment_and_in_yaml_an_error() {
    for list in [
        "[\"serve\",\n// \"--debug\",\n\"http://a/*b*/\"]",
        "[\"serve\", /* \"--debug\", */ \"http://a/*b*/\"]",
        "[\"serve\", /*\n * \"--debug\", ]\n */ \"http://a/*b*/\", // the last ]\n]",
    ] {
        let file = with_app(&format!("\"command\": {list}"));
        for file in [&file, &format!("// why\n{file} // so"), &file.replace('\n', "\r\n")] {
            assert_eq!(
                app_of(&validate("web.json", file))["command"],
                json!(["serve", "http://a/*b*/"])
            );
        }
        validate("web.yaml", &file).exits(2).complains(&["web.yaml:"]);
    }
    let commented = with_app("\"command\": [\n// \"--debug\",\n\"serve\"]");
    validate("web.yaml", &commented).exits(2).complains(&["web.yaml:4:1:", "begins with #"]);
    let in_braces = "{Cluster: prod, TaskDefinition: web, Command: [ls, /*]}";
    offline("validate -").feed(in_braces).exits(2).complains(&["put it in quotes"]);
    offline("validate -").feed(in_braces.replace("/*", "'/*'")).exits(0);
}

#[test]
fn json_takes_a_bare_variable_and_keeps_a_numbers_spelling() {
    let fields = r#""memory": ${M}, "environment": {"A": 1.10, "B": 1e3, "C": 007, "D": -0},"#;
    let app = app_of(&validate("web.json", &with_app(fields)));

    assert_eq!(app["memory"], 256);
    let values: Vec<_> =
        app["environment"].as_array().unwrap().iter().map(|it| &it["value"]).collect();
    assert_eq!(values, ["1.10", "1e3", "007", "-0"]);
}

#[test]
fn what_is_not_json_is_refused_by_its_line_and_not_by_its_text() {
    for (fields, complaint) in [
        (r#""user": s3cret"#, "web.json:3:"),
        ("\"command\": [\"a\"\n\"s3cret\"]", "web.json:4:"),
        (r#""user": "s3cret" /* open"#, "this is not JSON"),
        (r#""user": "{{ must_env "USER" }}""#, "as ${NAME}"),
        (r#""memory": {{ must_env `M` }}"#, "memory: {{ must_env … }} is another tool's"),
        (r#""user": "a", "user": "s3cret""#, "user: is given twice"),
    ] {
        let ran = validate("web.json", &with_app(fields));
        assert!(!ran.exits(2).complains(&[complaint]).err.contains("s3cret"), "{ran:?}");
    }
}

#[test]
fn a_json_file_may_hold_several_specs() {
    let spec = r#"{"Cluster": "prod", "TaskDefinition": "web", "Command": ["a"]}"#;
    for between in ["\n", "\n---\n", " // and\n"] {
        offline("validate -").feed([spec; 2].join(between)).exits(0).says(&["(spec 2) is a valid"]);
    }
}

#[test]
fn the_blanks_that_the_console_leaves_are_removed_but_an_empty_variable_stays() {
    let blanks = json!({
        "repositoryCredentials": {"credentialsParameter": ""},
        "logConfiguration": {"logDriver": "", "options": {"KeyName": ""}, "secretOptions": [{"name": "", "valueFrom": ""}]},
        "links": [""], "entryPoint": [""], "user": "", "healthCheck": {"command": [""]},
        "mountPoints": [{"sourceVolume": "", "containerPath": ""}], "firelensConfiguration": {},
        "secrets": [{"name": "", "valueFrom": ""}, {"name": "KEY", "valueFrom": "/key"}],
        "environment": [{"name": "", "value": ""}, {"name": "EMPTY", "value": ""}],
    });
    let file = with_app(&blanks.to_string()[1..blanks.to_string().len() - 1]);

    let expected = json!({
        "name": "app", "image": "repo/web:1",
        "secrets": [{"name": "KEY", "valueFrom": "/key"}],
        "environment": [{"name": "EMPTY", "value": ""}],
    });
    assert_eq!(app_of(&validate("web.json", &file)), expected);
    let half = with_app(r#""secrets": [{"name": "KEY", "valueFrom": ""}]"#);
    validate("web.json", &half).exits(2).complains(&["secrets[0].valueFrom: is required"]);
}

#[test]
fn terraforms_list_of_containers_is_refused_with_the_way_to_wrap_it() {
    let list = r#"[{"name": "app", "image": "repo/web:1", "memory": ${M}}]"#;
    let wrapper = r#"{"family": "NAME", "containerDefinitions": [...]}"#;

    validate("web.json", list).exits(2).complains(&["web.json: is a list", wrapper]);
    validate("web.json", &wrapper.replace("[...]", list)).exits(0);
}

#[test]
fn a_secret_needs_a_name_of_its_own() {
    let secret = r#"{"name": "KEY", "valueFrom": "/key"}"#;
    for (fields, complaint) in [
        (
            format!(r#""secrets": [{secret}, {secret}]"#),
            "secrets[1].name: \"KEY\" is another secret's",
        ),
        (
            format!(r#""secrets": [{secret}], "environment": {{"KEY": ""}}"#),
            "secrets[0].name: \"KEY\" is in environment",
        ),
    ] {
        validate("web.json", &with_app(&fields)).exits(2).complains(&["web.json: ", complaint]);
    }
}

#[test]
fn a_gpu_that_is_shared_needs_no_value() {
    let gpu = |rest| with_app(&format!(r#""resourceRequirements": [{{"type": "GPU"{rest}}}]"#));
    let shared = gpu(r#", "sharingStrategy": {"nvidiaMps": {"memory": ${M}}}"#);

    let app = app_of(&validate("web.json", &shared));

    let expected = json!([{"type": "GPU", "sharingStrategy": {"nvidiaMps": {"memory": 256}}}]);
    assert_eq!(app["resourceRequirements"], expected);
    validate("web.json", &gpu("")).exits(2).complains(&["value: is required, or else sharing"]);
}

#[test]
fn a_hundred_specs_of_twenty_large_definitions_are_refused_within_a_little_memory() {
    let variables: Vec<_> =
        (0..2000).map(|n| json!({"name": format!("V{n}"), "value": "1"})).collect();
    let app = with_app(&format!("\"environment\": {}", json!(variables)));
    let names: Vec<_> = (0..20).map(|n| format!("web{n}.json")).collect();
    let contents: Vec<_> =
        (0..20).map(|n| app.replace("\"web\"", &format!("\"web{n}\""))).collect();
    let files: Vec<_> = names.iter().zip(&contents).map(|(name, it)| (&**name, &**it)).collect();
    let spec =
        format!("---\n{{Cluster: prod, Services: web, Steps: [], Definitions: {names:?}}}\n");
    let folder = Folder::with(&files);

    // The limit is 128 MiB of heap.
    let mut limited = std::process::Command::new("sh");
    limited
        .args(["-c", "ulimit -d 131072; exec \"$0\" validate -", BINARY])
        .current_dir(folder.path());
    limited.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

    let ran = limited.feed(spec.repeat(100));
    ran.exits(2).complains(&["limit of 16 MiB; put the specs in several files"]);
    assert_eq!(ran.err.lines().count(), 1);
}

#[test]
fn a_note_or_an_actor_that_is_too_long_is_refused_alike_by_every_way_of_asking() {
    let sandbox = Staged::start();
    let release = format!("{DEPLOY} --no-steps --no-wait");
    for (flag, limit) in [("--note", 2000), ("--actor", 512)] {
        let lines = [
            release.replace("deploy", "validate"),
            format!("{release} --dry-run"),
            release.clone(),
        ];
        let run = |line: &str, size| sandbox.run(&format!("{line} {flag} {}", "x".repeat(size)));
        for line in lines {
            run(&line, limit + 1).exits(2).complains(&[flag, &format!("the limit is {limit}")]);
            run(&line, limit).exits(0);
        }
        run("rollback --cluster prod --service web --dry-run", limit + 1)
            .exits(2)
            .complains(&[flag]);
    }
}

#[test]
fn the_stacks_refusal_of_a_definition_names_that_file() {
    let sandbox = Staged::start();
    // With a request id the command leaves this rule to the stack.
    let secret = r#"{"name": "KEY", "valueFrom": "/key"}"#;
    let folder =
        Folder::with(&[("web.json", &with_app(&format!(r#""secrets": [{secret}, {secret}]"#)))]);
    let line = format!("deploy --json {FLAGS} --definition web.json --request-id job-1");

    let refusal = sandbox.command(&line).current_dir(folder.path()).run().exits(2).json();

    let message = "web.json: containerDefinitions[0].secrets[1].name: \"KEY\" is another secret's \
                   name too; keep one of them";
    assert_eq!(refusal, json!({"errorType": "Gatepost.InvalidSpec", "errorMessage": message}));
}
