//! `install` and `uninstall` against a strict CloudFormation and S3. `tests/stack/install.rs` has
//! them deploy the real thing.

mod failures;
mod guardrails;
mod parameters;
mod uninstall;

use std::fs;
use std::process::Command;

use gatepost_sim::{ACCOUNT, REGION};
use tempfile::TempDir;

use crate::harness::cloud::Cloud;
use crate::harness::{Proxy, Ran, Run, Staged, offline};
use crate::policies::assert_allows;
use crate::tools::project_file;

const FIRST: &str = "install --cluster prod --yes";

struct Account {
    sandbox: Staged,
    cloud: Cloud,
    distribution: TempDir,
}

impl Account {
    fn new() -> Self {
        let distribution = TempDir::new().unwrap();
        fs::copy(project_file("template.yaml"), distribution.path().join("template.yaml")).unwrap();
        let account = Self { sandbox: Staged::hurried(), cloud: Cloud::start(), distribution };
        account.build("x86_64", "one");
        account
    }

    fn with_stack() -> Self {
        let account = Self::new();
        account.run(FIRST).exits(0);
        account
    }

    fn build(&self, architecture: &str, code: &str) {
        fs::write(self.distribution.path().join(format!("functions-{architecture}.zip")), code)
            .unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.sandbox.command(line);
        for service in ["CLOUDFORMATION", "S3"] {
            command.env(format!("AWS_ENDPOINT_URL_{service}"), &self.cloud.endpoint);
        }
        if line.starts_with("install") {
            command.arg("--from").arg(self.distribution.path());
        }
        command
    }

    fn run(&self, line: &str) -> Ran {
        self.command(line).run()
    }

    fn parameter(&self, key: &str) -> String {
        self.cloud.stack().parameters[key].clone()
    }

    fn is_untouched(&self) -> bool {
        let state = self.cloud.state();
        state.stack.is_none() && state.bucket.is_none()
    }
}

fn cluster(name: &str) -> String {
    format!("arn:aws:ecs:{REGION}:{ACCOUNT}:cluster/{name}")
}

#[test]
fn nothing_is_made_without_a_yes() {
    let account = Account::new();

    let shown = [
        "Create the stack gatepost",
        ACCOUNT,
        &cluster("prod"),
        "(new, and private)",
        "DynamoDB::Table",
    ];
    account.run("install --cluster prod --dry-run --yes").exits(0).says(&shown);
    account.run("install --cluster prod").exits(2).complains(&["Go ahead?", "give --yes"]);
    account.command("install --cluster prod").feed("n\n").exits(2).says(&shown);
    account.run("install --yes").exits(2).complains(&["give --cluster"]);
    account.run("install --cluster prdo --yes").exits(2).complains(&["no cluster prdo"]);
    assert!(account.is_untouched());

    account.command("install --cluster prod").feed("Y\r\n").exits(0).says(&[
        "gatepost is CREATE_COMPLETE",
        "prod hosts: 3 hosts",
        "is installed",
        "gatepost selftest --cluster prod",
    ]);
    assert!(account.cloud.state().bucket.as_ref().unwrap().is_blocked);
}

#[test]
fn a_repeat_changes_nothing_until_the_code_is_new_and_the_policy_allows_it_all() {
    let account = Account::new();
    let proxy = Proxy::before(&account.sandbox);
    let run = |line| account.command(line).env("AWS_ENDPOINT_URL", &proxy.endpoint).run();
    run(FIRST).exits(0);

    assert_eq!(run("install --cluster prod --json").exits(0).json()["Action"], "None");
    account.build("x86_64", "two");
    run("install --dry-run").exits(0).says(&[
        "Update the stack",
        "Modify",
        "Lambda::Function: Api",
    ]);
    assert_eq!(account.cloud.stack().status, "CREATE_COMPLETE");
    assert!(account.cloud.state().change_sets.is_empty());

    let answer = run("install --yes --json").exits(0).json();
    assert_eq!(
        (&answer["Action"], &answer["Findings"][0]["Check"]),
        (&"Update".into(), &"stack".into())
    );
    assert_eq!(account.cloud.stack().status, "UPDATE_COMPLETE");
    run("uninstall --yes").exits(0);
    assert_allows("install-policy.json", &proxy, &account.cloud.state().calls);
}

#[test]
fn a_command_with_no_zip_says_how_to_get_one_and_needs_no_account_for_that() {
    offline(FIRST).run().exits(2).complains(&[
        "its Lambda code, which Cargo does not build",
        "bash .ci/dist",
        "--from",
    ]);
}

#[test]
fn the_templates_version_is_the_commands() {
    let answer = Account::new().run("install --cluster prod --dry-run --json").exits(0).json();
    assert_eq!(answer["Version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn an_install_leaves_a_grant_that_was_narrowed_or_deleted_as_it_is() {
    let account = Account::with_stack();
    let plan = "history --grant prod --service web";
    let narrow = "{Kind: Grant, Name: prod, Cluster: prod, Services: [other]}";
    account.command("apply -").feed(narrow).exits(0);
    account.run("install --yes").exits(0);
    account.run(plan).exits(2).complains(&["does not cover the service web"]);
    account.run("delete --grant-name prod").exits(0);
    account.run("install --yes").exits(0);
    account.run(plan).exits(2).complains(&["no function gatepost-api:prod"]);
}
