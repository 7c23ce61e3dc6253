//! `terraform/release`.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use gatepost_sim::Program;
use serde_json::{Value, json};

use super::workspace::Workspace;
use crate::account::{Account, CLUSTER, COMPLAINT, container, definition_arn, repository};
use crate::harness::{eventually, items, text};

const WEB_2: &str = "-var task_definition=web:2";
const WEB_3: &str = "-var task_definition=web:3";

fn workspace(account: &Account, settings: &Value) -> Workspace {
    let variables = json!({
        "cluster": CLUSTER,
        "command": ["bin/rails", "db:migrate"],
        "settings": settings,
    });
    let workspace = Workspace::new(account.stack.ministack(), &variables);
    workspace.use_module("release");
    workspace
}

/// The module's stacks that have not been deleted.
pub async fn stacks(account: &Account) -> Vec<Value> {
    let all = account.stack.call("cloudformation", "DescribeStacks", json!({})).await;
    let is_the_modules = |it: &&Value| text(&it["StackName"]).starts_with("gatepost-release-");
    items(&all["Stacks"]).iter().filter(is_the_modules).cloned().collect()
}

/// Waits until `count` of those stacks have had their release accepted.
pub async fn until_stacks_wait(account: &Account, count: usize) {
    let are_waiting = async || {
        let mut waiting = 0;
        for stack in stacks(account).await {
            let input = json!({"StackName": stack["StackId"]});
            let events = account.stack.call("cloudformation", "DescribeStackEvents", input).await;
            let is_wait = |it: &Value| it["LogicalResourceId"] == "Wait";
            waiting += usize::from(items(&events["StackEvents"]).iter().any(is_wait));
        }
        (waiting == count).then_some(())
    };
    eventually("the stacks to wait", are_waiting).await;
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn a_failed_migration_fails_the_apply_and_is_retried_and_nothing_else_runs_one() {
    let account = Account::open().await;
    let workspace = workspace(&account, &json!({"Services": ["web"]}));

    workspace.tofu(&format!("plan {WEB_2}")).await.unwrap();
    assert_eq!(account.migrated(), [""; 0]);

    workspace.apply(WEB_2).await.unwrap();
    assert_eq!(account.web(), "web:2");

    // A change that fails is the hard case: the resource has been in the state.
    account.migrations_fail();
    let printed = workspace.apply(WEB_3).await.unwrap_err();
    assert!(printed.contains("Gatepost.StepFailed") && printed.contains(COMPLAINT), "{printed}");
    assert_eq!(account.web(), "web:2");

    account.migrations_pass();
    workspace.apply(WEB_3).await.unwrap();
    assert_eq!(account.web(), "web:3");
    assert_eq!(workspace.tofu("output -raw task_definition").await, Ok(definition_arn("web:3")));

    workspace
        .write("provider.tf", "provider \"aws\" {\ndefault_tags { tags = { team = \"a\" } }\n}");
    workspace.tofu(&format!("plan -detailed-exitcode {WEB_3} -var grant=shop")).await.unwrap();
    workspace.apply(WEB_3).await.unwrap();
    workspace.apply(&format!("-destroy {WEB_3}")).await.unwrap();
    assert_eq!(account.migrated(), ["web:2", "web:3", "web:3"]);
    assert_eq!((account.web().as_str(), stacks(&account).await.len()), ("web:3", 0));
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn an_apply_releases_definitions_and_publishes_a_family_only_after_the_migration() {
    let account = Account::open().await;
    // More than a parameter holds, with what CloudFormation would resolve or spoil.
    let value = "{{resolve:ssm:pool}} é ".repeat(200) + "hunter2";
    let environment = json!([{"name": "POOL", "value": value}]);
    let definition = |family: &str| {
        let mut app = container("app", &repository());
        app["environment"] = environment.clone();
        json!({"family": family, "containerDefinitions": [app]})
    };
    let image = format!("{}:9f2c", repository());
    let settings = json!({
        "Definitions": [definition("web"), definition("report")],
        "Image": [image],
        "Services": ["web"],
        "MaxFailedTasks": 3,
        "CaptureLogs": true,
        "Publish": ["report"],
    });
    let workspace = workspace(&account, &settings);
    let describe =
        |name| account.sim.ecs("DescribeTaskDefinition", json!({"taskDefinition": name}));

    account.migrations_fail();
    let printed = workspace.apply("-var task_definition=web").await.unwrap_err();
    assert!(printed.contains("Gatepost.StepFailed"), "{printed}");
    assert_eq!(account.web(), "web:1");
    assert!(describe("web:4").is_err() && describe("report").is_err());

    account.migrations_pass();
    workspace.apply("-var task_definition=web").await.unwrap();
    assert_eq!(account.web(), "web:4");
    for name in ["web:4", "report:1"] {
        let app = &describe(name).unwrap()["taskDefinition"]["containerDefinitions"][0];
        assert_eq!(app["image"], format!("{image}@{}", account.sim.image_digest(&image)), "{name}");
        assert_eq!(app["environment"], environment, "{name}");
    }
    assert_eq!(workspace.tofu("output -raw task_definition").await, Ok(definition_arn("web:4")));

    let stack = stacks(&account).await.remove(0);
    let parameters = items(&stack["Parameters"]);
    let shown = parameters.iter().filter(|it| it["ParameterValue"] != "****");
    assert_eq!(shown.map(|it| text(&it["ParameterKey"])).collect::<Vec<_>>(), ["StartBy"]);
    assert!(parameters.len() > 2);
    let input = json!({"StackName": stack["StackId"]});
    let template = account.stack.call("cloudformation", "GetTemplate", input).await.to_string();
    assert!(template.contains("NoEcho") && template.len() < 2000, "{template}");
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn a_killed_apply_leaves_its_release_running_and_the_next_one_joins_it() {
    let account = Account::open().await;
    let workspace = workspace(&account, &json!({"Services": ["web"]}));
    account.migrations_run(Program::forever());
    let mut command = workspace.command(&format!("apply -auto-approve {WEB_2}"));
    let mut first = command.process_group(0).stdout(Stdio::null()).spawn().unwrap();
    let migration = account.migration(0).await;
    // The provider is in the group too.
    let group = format!("kill -KILL -{}", first.id());
    assert!(Command::new("sh").args(["-c", &group]).status().unwrap().success());
    first.wait().unwrap();

    let (second, ()) = tokio::join!(workspace.apply(WEB_2), async {
        until_stacks_wait(&account, 2).await;
        account.sim.exit_task(&migration.arn, 0);
    });

    second.unwrap();
    assert_eq!((account.web(), account.migrated()), ("web:2".into(), vec!["web:2".into()]));
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn a_change_that_was_recorded_and_not_released_is_no_success() {
    let account = Account::open().await;
    let workspace = workspace(&account, &json!({"Services": ["web"]}));
    workspace.apply(WEB_2).await.unwrap();
    workspace.apply(&format!("{WEB_3} -target terraform_data.release")).await.unwrap();

    let printed = workspace.apply(WEB_3).await.unwrap_err();

    assert!(printed.contains("Apply with -replace"), "{printed}");
    workspace.apply(&format!("{WEB_3} -replace aws_lambda_invocation.release")).await.unwrap();
    assert_eq!(account.web(), "web:3");
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn a_refused_release_fails_the_apply_and_is_destroyed_without_gatepost() {
    let account = Account::open().await;
    let workspace = workspace(&account, &json!({"Services": ["wbe"]}));
    // A sensitive value must not keep the module from cutting the release into pieces.
    workspace.write("override.tf", "variable \"settings\" { sensitive = true }");
    let printed = workspace.apply(WEB_2).await.unwrap_err();
    assert!(printed.contains("Gatepost.") && printed.contains("wbe"), "{printed}");

    account.stack.call("lambda", "DeleteFunction", json!({"FunctionName": "gatepost-api"})).await;
    workspace.tofu(&format!("destroy -auto-approve {WEB_2}")).await.unwrap();

    assert_eq!((stacks(&account).await.len(), account.migrated().len()), (0, 0));
}
