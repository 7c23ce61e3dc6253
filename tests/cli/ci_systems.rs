//! The GitHub Action and the GitLab example, run as their runners would run them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use gatepost::cli::grammar;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Folder, Ran, Run, Staged, with};
use crate::tools::project_file;

struct Step {
    ran: Ran,
    outputs: BTreeMap<String, String>,
    summary: String,
}

fn yaml(path: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(project_file(path)).unwrap()).unwrap()
}

/// `given` is the step's `with`, beside a cluster and a service.
fn use_action(sandbox: &Staged, given: Value) -> Step {
    let (action, workspace) = (yaml("action.yml"), TempDir::new().unwrap());
    let defaults = action["inputs"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, it)| (name, it["default"].clone()));
    let inputs =
        with(with(defaults.collect(), json!({"cluster": "prod", "service": "web"})), given);
    let script = action["runs"]["steps"][0]["run"].as_str().unwrap();
    assert!(!script.contains("${{"));
    let mut shell = sandbox.program(action["runs"]["steps"][0]["shell"].as_str().unwrap());
    shell.args(["-e", "-c", script]).current_dir(&workspace);
    shell.env("GATEPOST_INPUTS", inputs.to_string()).env("GITHUB_ACTION_PATH", project_file(""));
    let ran = shell.env("GITHUB_OUTPUT", "output").env("GITHUB_STEP_SUMMARY", "summary").run();

    let read = |name| fs::read_to_string(workspace.path().join(name)).unwrap_or_default();
    let (written, mut outputs) = (read("output"), BTreeMap::new());
    let mut lines = written.lines();
    while let Some((name, end)) = lines.next().map(|line| line.split_once("<<").unwrap()) {
        let value: Vec<_> = lines.by_ref().take_while(|line| *line != end).collect();
        outputs.insert(name.to_owned(), value.join("\n"));
    }
    assert!(outputs.is_empty() || outputs.keys().eq(action["outputs"].as_object().unwrap().keys()));
    assert!(!workspace.path().join("injected").exists());
    Step { ran, outputs, summary: read("summary") }
}

fn step_commands(sandbox: &Staged) -> Vec<Vec<String>> {
    let tasks = sandbox.stage(gatepost_sim::Sim::tasks).into_iter();
    tasks
        .filter(|task| task.definition.starts_with("web-gatepost") || task.command == ["false"])
        .map(|task| task.command)
        .collect()
}

#[test]
fn the_action_has_an_input_for_each_flag_of_deploy_and_passes_it_on_as_its_kind() {
    let root = grammar();
    let flags = root.find_subcommand("deploy").unwrap().get_arguments();
    let script = fs::read_to_string(project_file("action/deploy.py")).unwrap();
    let set = |name: &str| {
        script.split_once(&format!("{name} = {{")).unwrap().1.split('}').next().unwrap()
    };
    let mut names = BTreeSet::from(["gatepost", "grant", "region", "stack", "working-directory"]);
    // The input `file` stands for FILE and for `--file`, which mean the same.
    for flag in flags.filter(|flag| flag.get_id() != "path") {
        names.insert(flag.get_long().unwrap_or(flag.get_id().as_str()));
        if let Some(name) = flag.get_long().map(|it| format!("\"{it}\"")) {
            assert_eq!(
                set("LISTS").contains(&name),
                matches!(flag.get_action(), clap::ArgAction::Append),
                "{name}"
            );
            assert_eq!(
                set("SWITCHES").contains(&name),
                !flag.get_action().takes_values(),
                "{name}"
            );
        }
    }

    let action = yaml("action.yml");
    assert_eq!(names, action["inputs"].as_object().unwrap().keys().map(String::as_str).collect());
}

#[test]
fn the_actions_outputs_are_those_of_a_gate_that_failed_beside_one_that_passed() {
    let gate = |name: &str| json!({"LaunchLike": "web", "Lock": name, "Command": [name]});
    let folder = Folder::with(&[("gates.json", &format!("{}{}", gate("false"), gate("true")))]);
    let file = folder.path().join("gates.json");
    let inputs =
        json!({"file": file, "service": null, "task-definition": "web:2", "parallel": "2"});

    let step = use_action(&Staged::hurried(), inputs);

    step.ran.exits(1);
    assert_eq!([&step.outputs["state"], &step.outputs["error-code"]], ["FAILED", "StepFailed"]);
}

#[test]
fn the_action_releases_and_every_input_stays_text() {
    let sandbox = Staged::hurried();
    let note = "--rerun $(touch injected) \"; touch injected";
    let command = "migrate '$(touch injected)' $HOME \\\n  'a b; c'\n";

    let step = use_action(
        &sandbox,
        json!({"image": "\r\n repo/web:9f\r\n", "note": note, "command": command, "rerun": ""}),
    );

    step.ran.exits(0);
    assert_eq!(step_commands(&sandbox), [["migrate", "$(touch injected)", "$HOME", "a b; c"]]);
    let status: Value = serde_json::from_str(&step.outputs["status"]).unwrap();
    assert_eq!([&status["Note"], &status["Id"]], [note, &step.outputs["id"]]);
    assert_eq!([&step.outputs["state"], &step.outputs["error-code"]], ["SUCCEEDED", ""]);
    assert!(step.outputs["task-definition"].ends_with(&sandbox.runs("web")));
    assert!(
        step.summary.starts_with("### Plan\n\n```text\n") && step.summary.contains("repo/web:9f")
    );
}

#[test]
fn a_failed_or_refused_release_fails_the_step_and_still_has_outputs() {
    let sandbox = Staged::hurried();
    let release = |more| {
        use_action(
            &sandbox,
            with(json!({"task-definition": "web:2", "command": "[\"false\"]"}), more),
        )
    };

    let failed = release(json!({}));
    failed.ran.exits(1).complains(&["false fails"]);
    assert_eq!([&failed.outputs["state"], &failed.outputs["error-code"]], ["FAILED", "StepFailed"]);

    release(json!({"dry-run": "True"})).ran.exits(0);
    sandbox.run("freeze --lock prod/web --reason '```![x](y)'").exits(0);
    let frozen = release(json!({}));
    frozen.ran.exits(2);
    assert_eq!(frozen.outputs["error-code"], "Frozen");
    assert!(frozen.summary.contains("````text\n"), "{}", frozen.summary);
    assert_eq!(step_commands(&sandbox).len(), 1);
}

#[test]
fn an_input_that_would_release_something_else_starts_nothing() {
    let sandbox = Staged::start();
    for (given, complaint) in [
        (json!({"image": ""}), "image is empty"),
        (json!({"dry-run": "yes"}), "must be true or false"),
        (json!({"command": "migrate&&seed"}), "with no shell"),
        (json!({"command": "migrate\nseed"}), "with no shell"),
        (json!({"command": "migrate 'a"}), "cannot be read"),
        (json!({"on_failure": "rollback"}), "--on-failure"),
    ] {
        let inputs = with(json!({"image": "repo/web:9", "command": "migrate"}), given);
        use_action(&sandbox, inputs).ran.exits(2).complains(&[complaint]);
    }
    sandbox.run("history").exits(0).says(&["no releases"]);
}

#[test]
fn the_gitlab_jobs_plan_and_release_and_a_retry_runs_no_second_migration() {
    let (sandbox, example, workspace) =
        (Staged::hurried(), yaml("examples/gitlab-ci.yaml"), TempDir::new().unwrap());
    let job = |name: &str| {
        // The first line installs the command, which is on PATH already.
        let lines = example[".gatepost"]["before_script"].as_array().unwrap()[1..].iter();
        let lines = lines.chain(example[name]["script"].as_array().unwrap());
        let script: Vec<_> = lines.map(|line| line.as_str().unwrap()).collect();
        let mut shell = sandbox.program("sh");
        shell
            .args(["-ec", &script.join("\n")])
            .current_dir(&workspace)
            .env("GATEPOST_GRANT", example[name]["variables"]["GATEPOST_GRANT"].as_str().unwrap())
            .env("TMPDIR", workspace.path());
        shell
            .envs([("IMAGE", "repo/web:9f2c"), ("CI_COMMIT_SHA", "9f2c"), ("CI_JOB_URL", "job/1")])
            .run()
    };

    job("plan").exits(0).says(&["would run step migrate"]);
    job("release").exits(0);
    job("release").exits(0);

    assert_eq!(step_commands(&sandbox), [["bin/rails", "db:migrate"]]);
    assert!(
        fs::read_to_string(workspace.path().join("release.json")).unwrap().contains("SUCCEEDED")
    );
}

#[test]
fn each_job_of_the_environments_workflow_works_under_its_own_grant_and_no_other() {
    let (sandbox, workspace) = (Staged::hurried(), TempDir::new().unwrap());
    for file in fs::read_dir(project_file("examples/application")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), workspace.path().join(file.file_name())).unwrap();
    }
    sandbox.command("apply grants.yaml").current_dir(&workspace).run().exits(0);
    let jobs = yaml("examples/github-environments.yaml")["jobs"].take();
    let run = |job: &str, as_job: &str| {
        let scripts =
            jobs[job]["steps"].as_array().unwrap().iter().filter_map(|it| it["run"].as_str());
        let script: Vec<_> = scripts.filter(|it| it.starts_with("gatepost ")).collect();
        let mut shell = sandbox.program("sh");
        shell.args(["-ec", &script.join("\n")]).current_dir(&workspace).env("COMMIT", "9f2c");
        shell.env("GATEPOST_GRANT", jobs[as_job]["env"]["GATEPOST_GRANT"].as_str().unwrap()).run()
    };

    run("plan", "plan").exits(0).says(&["would run step migrate", "shop-production-report"]);
    run("staging", "plan").exits(2).complains(&["does not allow Release"]);
    run("staging", "staging").exits(0);
    run("production", "staging").exits(2).complains(&["does not cover the cluster"]);
    run("production", "production").exits(0).says(&["shop-production-web:2"]);
}
