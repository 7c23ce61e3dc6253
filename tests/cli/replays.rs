//! What the command sends and shows about bases, moments, replays and unknown images.

use serde_json::{Value, json};

use crate::harness::canned::{self, Canned};
use crate::harness::{DEPLOY, Ran, Staged, with};

fn against(sandbox: &Staged, stack: &Canned, line: &str) -> Ran {
    sandbox.run(&format!("--endpoint-url {} {line}", stack.endpoint))
}

fn deploy(flags: &str) -> String {
    format!("{DEPLOY} --actor ci {flags} -- migrate")
}

#[test]
fn base_is_sent_in_its_proper_spelling_and_no_other_word_is() {
    let sandbox = Staged::start();
    let stack = canned::lambda(&sandbox.plan(&deploy("")));
    let line = "deploy --cluster prod --service web --image repo/web:9 --no-steps --dry-run --base";

    for (typed, sent) in [("latest", "Latest"), ("SERVICE", "Service")] {
        against(&sandbox, &stack, &format!("{line} {typed}")).exits(0);
        assert_eq!(stack.requests.try_recv().unwrap()["Spec"]["Base"], sent);
    }
    against(&sandbox, &stack, &format!("{line} newest")).exits(2).complains(&["--base", "Latest"]);
    assert_eq!(stack.requests.try_iter().count(), 0);
}

#[test]
fn a_rollback_to_a_version_needs_a_service() {
    let sandbox = Staged::start();
    let stack = canned::lambda(&sandbox.plan(&deploy("")));

    against(&sandbox, &stack, "rollback --cluster prod --service web --to 1.4 --dry-run").exits(0);
    against(&sandbox, &stack, "rollback r-1 --to 1.4").exits(2).complains(&["--to"]);

    let request = json!({"Action": "Rollback", "Cluster": "prod", "Service": "web", "To": "1.4", "DryRun": true, "Inspected": {}});
    assert_eq!(stack.requests.try_iter().collect::<Vec<_>>(), [request]);
}

#[test]
fn a_plan_lists_the_unknown_images_and_why() {
    let sandbox = Staged::start();
    let unknown = json!({"UnknownImages": {"repo/web:2": "its registry is down\u{1b}[2J"}});
    let stack = canned::lambda(&with(sandbox.plan(&deploy("")), unknown));

    against(&sandbox, &stack, &deploy("--dry-run"))
        .exits(0)
        .says(&["Unknown images", "repo/web:2, since its registry is down\\u{1b}[2J"]);
}

#[test]
fn a_status_says_what_undid_or_replaced_its_release_and_that_is_no_failure() {
    let sandbox = Staged::start();
    let mut status = sandbox.release(&deploy(""));
    status["Services"][0]["Digests"] = json!({"app": "sha256:0123456789abcdef"});

    for (key, words, in_brief) in [
        ("UndoneBy", "undone by r-9", &["  undone; repo/web:2"]),
        ("ReplacedBy", "replaced by r-9", &["  repo/web:2"]),
    ] {
        let status = with(status.clone(), json!({key: "r-9"}));
        let stack = canned::lambda(&status);
        against(&sandbox, &stack, "status r-1")
            .exits(0)
            .says(&[words, "app=repo/web:2 (sha256:0123456789ab)"]);
        against(&sandbox, &stack, "status r-1 --follow").exits(0).says(&[words]);
        let stack = canned::lambda(&json!({"Releases": [status]}));
        against(&sandbox, &stack, "history").exits(0).says(in_brief);
    }
}

#[test]
fn a_replay_says_so_and_fails_only_if_its_release_was_undone() {
    let sandbox = Staged::start();
    let replay = with(sandbox.release(&deploy("")), json!({"Replayed": true}));
    let repeat = |changes: Value, flags: &str| {
        let stack = canned::lambda(&with(replay.clone(), changes));
        against(&sandbox, &stack, &deploy(&format!("--request-id job-1 {flags}")))
    };

    repeat(json!({}), "").exits(0).says(&["is a replay", "Succeeded"]);
    repeat(json!({"ReplacedBy": "r-9"}), "").exits(0).says(&["is a replay", "replaced by r-9"]);
    for flags in ["", "--no-wait", "--json"] {
        let ran = repeat(json!({"UndoneBy": "r-9"}), flags);
        ran.exits(1).complains(&["was undone by r-9", "--request-id"]);
        assert!(!ran.out.contains("Succeeded in"), "{}", ran.out);
    }
}

#[test]
fn a_replay_is_remembered_while_its_release_is_followed() {
    let sandbox = Staged::start();
    let ended = with(sandbox.release(&deploy("")), json!({"UndoneBy": "r-9"}));
    let open = json!({"Replayed": true, "State": "DEPLOYING", "EndedAt": null, "UndoneBy": null});
    let first = with(ended.clone(), open);
    let stack = canned::lambda_with(move |request| {
        Ok(if request["Action"] == "Release" { first.clone() } else { ended.clone() })
    });

    let ran = against(&sandbox, &stack, &deploy("--request-id job-1 --json"));

    assert_eq!(ran.exits(1).complains(&["was undone by r-9"]).json()["Replayed"], true);
}

#[test]
fn the_commands_own_resend_is_no_replay() {
    let sandbox = Staged::start();
    let stack = canned::lambda(&with(sandbox.release(&deploy("")), json!({"Replayed": true})));

    let ran = against(&sandbox, &stack, &deploy("--json"));

    assert_eq!(ran.exits(0).json().get("Replayed"), None);
    assert!(!ran.err.contains("replay"), "{}", ran.err);
}

#[test]
fn a_conflict_exits_with_2_as_a_refusal_and_with_1_as_the_end_of_accepted_work() {
    let sandbox = Staged::start();
    let error = json!({"Code": "Conflict", "Message": "web was moved.", "LogTail": []});
    let failed = with(sandbox.release(&deploy("")), json!({"State": "FAILED", "Error": error}));
    let refusing = canned::lambda_with(|_| Err(("Conflict", "web was moved")));

    against(&sandbox, &refusing, &deploy("")).exits(2).complains(&["web was moved"]);
    against(&sandbox, &canned::lambda(&failed), &deploy("")).exits(1).complains(&["Conflict"]);
}
