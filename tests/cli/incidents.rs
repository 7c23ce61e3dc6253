//! The commands for a bad day.

use serde_json::json;

use crate::harness::{DEPLOY, Run, Sandbox, Staged, offline};

const WEB: &str = "--cluster prod --service web";

#[test]
fn a_rollback_says_what_it_would_do_what_it_did_and_what_it_left() {
    let sandbox = Staged::hurried();
    let deployed = sandbox.run(&format!("{DEPLOY} -- migrate"));
    let bad = deployed.exits(0).id();

    let plan = sandbox.run(&format!("rollback {WEB} --dry-run"));
    plan.exits(0).says(&["web:1", "repo/web:2", "repo/web:1"]);
    assert_eq!(sandbox.runs("web"), "web:2");

    let done = sandbox.run(&format!("rollback {WEB}"));
    done.exits(0).says(&[bad, "web:1", "o migration was undone"]);
    assert_eq!((sandbox.runs("web").as_str(), sandbox.steps().len()), ("web:1", 1));

    let again = sandbox.run(&format!("rollback {bad}"));
    again.exits(0).says(&["has done this already"]).complains(&["To go further back"]);
    assert!(!again.out.contains("Succeeded"), "{}", again.out);
    assert_eq!(again.id(), done.id());
}

#[test]
fn what_cannot_be_rolled_back_exits_with_2_and_leaves_no_trace() {
    let sandbox = Sandbox::start();
    for (line, why) in [
        ("rollback r-0", "r-0"),
        ("rollback --cluster prod --service web", "no release has moved web in prod"),
        ("rollback --cluster prod --service nobody", "nothing to roll back"),
        ("rollback --service web", "--cluster"),
        ("rollback", "give --cluster or --file"),
    ] {
        sandbox.run(line).exits(2).complains(&[why]);
    }
    assert_eq!(sandbox.run("history --json").json()["Releases"], json!([]));
}

#[test]
fn a_failed_check_rolls_back_and_exits_with_1() {
    let sandbox = Staged::hurried();
    let spec = "{Cluster: prod, Services: [web], TaskDefinition: 'web:2', Steps: [], \
                Checks: [{Name: smoke, Command: ['false']}]}";

    let ran = sandbox.command("deploy - --on-failure rollback").feed(spec);

    ran.exits(1).complains(&["check smoke exited with 1", "web:1"]);
    assert_eq!(sandbox.runs("web"), "web:1");
}

#[test]
fn a_run_prints_only_its_tasks_output_and_exits_with_1_if_that_fails() {
    let sandbox = Staged::hurried();

    let ran = sandbox.run(&format!("run {WEB} -- echo hello"));
    assert_eq!(ran.exits(0).out, "hello\n");
    sandbox.run(&format!("run {WEB} -- false")).exits(1).complains(&["exited with 1"]);
    assert_eq!(sandbox.run(&format!("run {WEB} --json -- true")).exits(0).json()["Kind"], "Run");
    sandbox.run(&format!("run {WEB} --dry-run -- true")).exits(0).says(&["web:1"]);
    offline(&format!("run {WEB}")).run().exits(2);

    assert_eq!((sandbox.runs("web").as_str(), sandbox.steps().len()), ("web:1", 3));
}

#[test]
fn a_freeze_names_what_it_ends_and_leaves_and_refuses_a_deploy_with_2() {
    let sandbox = Staged::start();
    let running = sandbox.send(&format!("{DEPLOY} -- sleep 200"), "");
    let queued = sandbox.send(&format!("{DEPLOY} -- true"), "");

    let frozen = sandbox.run(&format!("freeze {WEB} --reason 'an outage' --for 2h"));

    frozen.exits(0).says(&[
        "web, with the lock prod/web, is frozen until",
        &queued,
        "ended",
        &running,
        "under way",
    ]);
    assert!(format!("{}{}", frozen.out, frozen.err).contains(&format!("cancel {running}")));
    sandbox.run("status --cluster prod").exits(0).says(&["Frozen", "prod/web", "an outage"]);
    sandbox.run(&format!("{DEPLOY} -- true")).exits(2).complains(&["an outage", "--ignore-freeze"]);
    sandbox.release(&format!("{DEPLOY} --ignore-freeze -- true"));
    sandbox.run(&format!("unfreeze {WEB}")).exits(0).says(&["no longer frozen"]);
    sandbox.release(&format!("{DEPLOY} -- true"));
}

#[test]
fn the_actor_is_the_flag_or_else_the_ci_systems_user_or_else_the_aws_identity() {
    let sandbox = Sandbox::start();
    let actor = |flags: &str, variables: &[(&str, &str)]| {
        let mut command = sandbox.command(&format!("run {WEB} --no-wait --json {flags} -- true"));
        command.envs(variables.iter().copied()).run().exits(0).json()["Actor"].take()
    };
    let github = ("GITHUB_ACTOR", "release-bot");

    assert_eq!(actor("--actor on-call", &[github]), "on-call");
    assert_eq!(actor("", &[github, ("GATEPOST_ACTOR", "nightly")]), "nightly");
    assert_eq!(actor("", &[github]), "release-bot");
    assert_eq!(actor("", &[("GITHUB_ACTOR", "")]), "arn:aws:iam::111122223333:user/sandbox");
}

#[test]
fn history_shows_who_what_and_when_for_one_service_and_keeps_their_words_as_text() {
    let sandbox = Staged::start();
    sandbox.register("app", &[crate::harness::container("app", "repo/app:1", json!({}))]);
    sandbox.create_service("app", json!({}));
    let other =
        sandbox.send("deploy --cluster prod --service app --task-definition app:1 -- true", "");
    let flags = "--image repo/web:9f2c --version v7 --actor ci --note 'fix\u{1b}[2J it'";
    sandbox.release(&format!("deploy {WEB} {flags} -- true"));

    let history = sandbox.run(&format!("history {WEB}"));

    history.exits(0);
    for part in ["ci", "v7", "repo/web:9f2c", "fix", "Deploy"] {
        assert!(history.out.to_lowercase().contains(&part.to_lowercase()), "{}", history.out);
    }
    assert!(!history.out.contains(&other) && !history.out.contains('\u{1b}'), "{}", history.out);
}
