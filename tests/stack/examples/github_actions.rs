//! The script of the example workflow, run as GitHub's runner would run it.

use gatepost_sim::Fault;
use serde_json::Value;
use tempfile::TempDir;

use crate::account::{Account, COMPLAINT, repository};
use crate::harness::{items, read_yaml, text};

const EXAMPLE: &str = "examples/github-actions.yaml";

#[test]
fn no_expression_is_interpolated_into_the_script() {
    assert!(!script().contains("${{"));
}

#[tokio::test]
#[ignore = "needs the AWS CLI and jq: run `bash .ci/examples`"]
async fn the_job_fails_with_its_migration_and_a_rerun_outlasts_a_passing_fault() {
    let account = Account::open().await;

    account.add_grant().await;
    account.migrations_fail();
    let printed = run_job(&account, 1).await.unwrap_err();
    assert!(printed.contains(COMPLAINT), "{printed}");
    assert_eq!(account.web(), "web:1");

    account.migrations_pass();
    // Enough to use up the SDK's retries, so that the function fails with `Unavailable` once.
    account.sim.inject(Fault::server_error("DescribeServices").times(3));
    let printed = run_job(&account, 2).await.unwrap();
    assert!(printed.contains("DescribeServices failed"), "{printed}");
    assert_eq!(account.web(), "web:4");
    assert_eq!(account.migrated(), ["web:9f2c", "web:9f2c"]);
}

fn script() -> String {
    let workflow = read_yaml(EXAMPLE);
    let steps = items(&workflow["jobs"]["release"]["steps"]);
    let scripts: Vec<&Value> = steps.iter().filter_map(|step| step.get("run")).collect();
    let [script] = scripts[..] else { panic!("the job should have one script") };
    text(script)
}

async fn run_job(account: &Account, attempt: u32) -> Result<String, String> {
    let workspace = TempDir::new().unwrap();
    let mut bash = account.stack.ministack().command("bash");
    bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", &script()])
        .current_dir(&workspace)
        .env("PATH", format!("{}/bin:/usr/bin:/bin", super::large_tools().display()))
        .env("IMAGE", format!("{}:9f2c", repository()))
        .env("REQUEST_ID", format!("acme/web/1/{attempt}"));
    super::run(bash).await
}
