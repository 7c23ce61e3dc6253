//! The command against a stack of another version.

use serde_json::{Value, json};

use crate::daemons::{AGENT, FLEET};
use crate::harness::{DEPLOY, Ran, Run, Staged, canned};

/// `answer` with a field that no command knows in each of its objects, and a new word for each
/// state.
fn from_the_future(answer: &Value) -> Value {
    match answer {
        Value::Array(items) => items.iter().map(from_the_future).collect(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| match key.as_str() {
                "State" | "Code" | "Cause" | "OnLaunchTimeout" => {
                    (key.as_str(), json!("BRAND_NEW"))
                }
                _ => (key.as_str(), from_the_future(value)),
            });
            fields.chain([("Novelty", json!({"Of": [1]}))]).collect()
        }
        other => other.clone(),
    }
}

/// Runs `line` against a stack that gives `answer` to every request.
fn answered(sandbox: &Staged, answer: &Value, line: &str) -> Ran {
    sandbox.run(&format!("{line} --endpoint-url {}", canned::lambda(answer).endpoint))
}

#[test]
fn a_newer_stacks_fields_and_states_are_shown_and_never_taken_for_success() {
    let sandbox = Staged::start();
    sandbox.command("apply - --no-wait").feed(format!("{AGENT}---\n{FLEET}")).exits(0);
    let failed = sandbox.send(&format!("{DEPLOY} -- false"), "");
    sandbox.skip(120);
    sandbox.send(&format!("{DEPLOY} -- sleep 600"), "");

    for (line, follows) in [
        (format!("status {failed}").as_str(), true),
        ("status --cluster prod --daemon agent", true),
        ("status --cluster prod", false),
        ("history", false),
    ] {
        let newer = from_the_future(&sandbox.run(&format!("{line} --json")).exits(0).json());

        answered(&sandbox, &newer, line).exits(0).says(&["BRAND_NEW"]);
        let json = answered(&sandbox, &newer, &format!("{line} --json")).exits(0).json();
        let key = if line == "history" { "/Releases" } else { "" };
        assert_eq!(json.pointer(key), newer.pointer(key), "{line}");
        if follows {
            answered(&sandbox, &newer, &format!("{line} --follow"))
                .exits(1)
                .complains(&["BRAND_NEW"]);
        }
    }
}

#[test]
fn an_older_stack_is_sent_only_what_was_given_and_need_not_have_a_plans_lists() {
    let sandbox = Staged::start();
    let mut older = sandbox.plan(&format!("{DEPLOY} -- migrate"));
    older.as_object_mut().unwrap().retain(|key, _| key != "Changes" && key != "Warnings");
    let stack = canned::lambda(&older);

    let ran =
        sandbox.run(&format!("{DEPLOY} --dry-run --endpoint-url {} -- migrate", stack.endpoint));

    ran.exits(0).says(&["would run step migrate"]);
    let spec = json!({"Cluster": "prod", "Services": [{"Name": "web"}], "TaskDefinition": "web:2", "Command": ["migrate"]});
    let sent: Vec<_> = stack.requests.try_iter().collect();
    let expected = json!({"Action": "Release", "DryRun": true, "Spec": spec, "Inspected": {}, "ListProblems": true});
    assert_eq!(sent, [expected]);
}

#[test]
fn an_older_stack_is_spared_an_actor_that_nobody_gave_and_its_statuses_are_read() {
    let sandbox = Staged::start();
    let mut older = sandbox.release(&format!("{DEPLOY} -- migrate"));
    older.as_object_mut().unwrap().retain(|key, _| !["Kind", "Cluster", "Actor"].contains(&&**key));
    let first = |request: &Value| match request["Action"].as_str() {
        Some("GetVersion") => Some("Action: must be one of Release, GetRelease"),
        _ => request
            .get("Actor")
            .map(|_| "Actor: unknown key")
            .or(request.get("Inspected").map(|_| "no")),
    };
    let stack = canned::lambda_refusing(first, &older);
    let deploy = |flags: &str| {
        let line =
            format!("{DEPLOY} --no-wait {flags} --endpoint-url {} -- migrate", stack.endpoint);
        sandbox.command(&line).env("GITHUB_ACTOR", "release-bot").run()
    };

    deploy("").exits(0);
    deploy("--actor on-call").exits(2).complains(&["Actor: unknown key"]);
}

#[test]
fn inspected_is_left_out_for_a_stack_that_is_too_old_for_it_whatever_its_refusal_says() {
    let sandbox = Staged::start();
    let plan = sandbox.plan(&format!("{DEPLOY} -- migrate"));
    for (version, exit, has_key) in [("0.2.0", 0, &[true, false][..]), ("0.3.0", 2, &[true])] {
        let plan = plan.clone();
        let stack = canned::lambda_with(move |request| match request.get("Inspected") {
            _ if request["Action"] == "GetVersion" => Ok(json!({"Version": version})),
            Some(_) => Err(("InvalidSpec", "no")),
            None => Ok(plan.clone()),
        });

        let line = format!("{DEPLOY} --dry-run --endpoint-url {} -- migrate", stack.endpoint);
        sandbox.run(&line).exits(exit);

        let releases = stack.requests.try_iter().filter(|it| it["Action"] == "Release");
        assert_eq!(releases.map(|it| it.get("Inspected").is_some()).collect::<Vec<_>>(), has_key);
    }
}

#[test]
fn a_refusal_says_so_when_the_stack_is_older_and_only_then() {
    let sandbox = Staged::start();
    let deploy = |stack: &canned::Canned| {
        let flags = format!("--on-failure rollback --actor ci --endpoint-url {}", stack.endpoint);
        sandbox.run(&format!("{DEPLOY} {flags} -- migrate"))
    };
    let first = |request: &Value| match request["Action"].as_str() {
        Some("Release") => Some("OnFailure: unknown key"),
        _ => Some("Action: must be one of Release, GetRelease"),
    };
    let later = |request: &Value| request.get("Spec").and(Some("OnFailure: unknown key"));

    let stack = canned::lambda_refusing(first, &Value::Null);
    deploy(&stack).exits(2).complains(&[
        "OnFailure",
        "needs a newer stack",
        "0.1.0",
        "gatepost install",
    ]);
    let releases = stack.requests.try_iter().filter(|it| it["Action"] == "Release");
    assert_eq!(
        releases.map(|it| it["Spec"]["OnFailure"].clone()).collect::<Vec<_>>(),
        ["Rollback"; 2]
    );

    let ran = deploy(&canned::lambda_refusing(later, &json!({"Version": "10.0.0"})));
    assert!(!ran.exits(2).err.contains("newer stack"), "{}", ran.err);
}
