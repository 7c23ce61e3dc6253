//! The example module, applied by OpenTofu with the real AWS provider.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::account::{Account, CLUSTER, COMPLAINT, definition_arn};
use crate::harness::project_file;

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn a_failed_migration_fails_the_apply_and_is_retried_and_nothing_else_runs_one() {
    let account = Account::open().await;
    let workspace = workspace();
    let tofu = async |arguments: &str| {
        let mut tofu = account.stack.ministack().command(super::large_tools().join("bin/tofu"));
        tofu.args(arguments.split(' '))
            .current_dir(&workspace)
            .env("TF_CLI_ARGS", "-no-color")
            .env("TF_CLI_CONFIG_FILE", "tofurc")
            // The provider's socket goes here, and a socket's path must be short.
            .env("TMPDIR", workspace.path())
            .env("CHECKPOINT_DISABLE", "1");
        super::run(tofu).await
    };

    tofu("plan -var task_definition=web:2").await.unwrap();
    assert_eq!(account.migrated(), [""; 0]);

    tofu("apply -auto-approve -var task_definition=web:2").await.unwrap();
    assert_eq!(account.web(), "web:2");

    // A change that fails is the hard case: the resource has been in the state.
    let apply_web_3 = "apply -auto-approve -var task_definition=web:3";
    account.migrations_fail();
    let printed = tofu(apply_web_3).await.unwrap_err();
    let unwrapped = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        unwrapped.contains("Gatepost.StepFailed") && unwrapped.contains(COMPLAINT),
        "{printed}"
    );
    assert_eq!(account.web(), "web:2");

    account.migrations_pass();
    tofu(apply_web_3).await.unwrap();
    assert_eq!(account.web(), "web:3");
    assert_eq!(tofu("output -raw task_definition").await, Ok(definition_arn("web:3")));

    tofu("plan -detailed-exitcode -var task_definition=web:3").await.unwrap();
    tofu(apply_web_3).await.unwrap();
    tofu("destroy -auto-approve -var task_definition=web:3").await.unwrap();
    assert_eq!(account.migrated(), ["web:2", "web:3", "web:3"]);
}

/// The example as a root module. The provider is named by path, so nothing is downloaded.
fn workspace() -> TempDir {
    let workspace = TempDir::new().unwrap();
    let write = |name, content: String| fs::write(workspace.path().join(name), content).unwrap();
    let variables = json!({
        "cluster": CLUSTER,
        "command": ["bin/rails", "db:migrate"],
        "settings": {"Services": ["web"]},
    });
    let provider = json!(super::large_tools().join("provider"));
    let overrides = format!("dev_overrides {{\n\"hashicorp/aws\" = {provider}\n}}");

    write("main.tf", fs::read_to_string(project_file("examples/terraform/main.tf")).unwrap());
    write("terraform.tfvars.json", variables.to_string());
    write("tofurc", format!("provider_installation {{\n{overrides}\n}}\n"));
    workspace
}
