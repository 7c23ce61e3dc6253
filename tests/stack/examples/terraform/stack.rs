//! `terraform/stack`, alone and in the example that also releases.

use gatepost_sim::Program;
use serde_json::{Value, json};

use super::release::until_stacks_wait;
use super::workspace::Workspace;
use crate::account::{Account, Bare};
use crate::fixture::{CLUSTERS, TASK_ROLES};
use crate::harness::{ACCOUNT, Build, Stack, eventually, items};

const EXAMPLE: &str = "examples/terraform";

fn example_variables(distribution: &std::path::Path) -> Value {
    json!({
        "distribution": distribution,
        "cluster_arn": CLUSTERS[0],
        "task_role_arns": TASK_ROLES,
        "task_definition": "web:2",
    })
}

/// Applies the example, and connects ECS to the stack as soon as there is one.
async fn install(bare: Bare, workspace: &Workspace) -> Account {
    let ministack = bare.ministack.clone();
    let (_, account) = tokio::join!(async { workspace.apply("").await.unwrap() }, async {
        let is_up = async || {
            let found =
                ministack.call("cloudformation", "DescribeStacks", json!({})).await.unwrap();
            (found["Stacks"][0]["StackStatus"] == "CREATE_COMPLETE").then_some(())
        };
        eventually("the stack", is_up).await;
        bare.with_its_stack().await
    });
    assert_eq!(account.web(), "web:2");
    account
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn one_apply_installs_the_stack_and_releases_and_a_new_zip_upgrades_it() {
    let (bare, distribution) = (Bare::open().await, Build::current().as_distribution());
    let workspace = Workspace::new(&bare.ministack, &example_variables(distribution.path()));
    workspace.use_example(EXAMPLE).await;

    let account = install(bare, &workspace).await;

    workspace.tofu("plan -detailed-exitcode").await.unwrap();
    distribution.rebuild();
    let printed = workspace.apply("").await.unwrap();
    assert!(
        printed.contains("aws_cloudformation_stack.gatepost: Modifications complete"),
        "{printed}"
    );
    assert_eq!(account.gatepost("doctor").await.0, 0);
    workspace.apply("-destroy").await.unwrap();
    assert_eq!(account.migrated(), ["web:2"]);
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn a_state_of_the_released_modules_moves_to_these_and_nothing_is_released_again() {
    let (bare, distribution) = (Bare::open().await, Build::current().as_distribution());
    let workspace = Workspace::new(&bare.ministack, &example_variables(distribution.path()));
    workspace.use_example_with_released_modules(EXAMPLE).await;
    let account = install(bare, &workspace).await;

    let release_id = workspace.tofu("output -raw release_id").await.unwrap();
    assert_eq!(account.gatepost("rollback --cluster prod --service web").await.0, 0);

    // The changelog describes this plan.
    workspace.use_example(EXAMPLE).await;
    let printed = workspace.apply("").await.unwrap();

    for line in [
        "module.release.terraform_data.release will be created",
        "module.release.aws_cloudformation_stack.release will be created",
        "aws_s3_bucket_public_access_block.code will be removed from the OpenTofu state but will not",
        "2 added, 0 changed, 0 destroyed",
    ] {
        assert!(printed.contains(line), "{line}: {printed}");
    }
    assert_eq!((account.web(), account.migrated()), ("web:1".into(), vec!["web:2".into()]));
    assert_eq!(workspace.tofu("output -raw release_id").await, Ok(release_id));
    workspace.tofu("plan -detailed-exitcode").await.unwrap();
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn the_move_joins_a_release_that_the_released_module_left_running() {
    let (bare, distribution) = (Bare::open().await, Build::current().as_distribution());
    let workspace = Workspace::new(&bare.ministack, &example_variables(distribution.path()));
    workspace.use_example_with_released_modules(EXAMPLE).await;
    let account = install(bare, &workspace).await;
    // As that module sends it, when its wait is then cut off.
    account.migrations_run(Program::forever());
    let spec = json!({
        "Cluster": CLUSTERS[0],
        "TaskDefinition": "web:3",
        "Command": ["bin/rails", "db:migrate"],
        "Services": ["web"],
    });
    let running = account.api(json!({"Action": "Release", "Spec": spec})).await.unwrap();
    let migration = account.migration(1).await;

    workspace.use_example(EXAMPLE).await;
    let (applied, ()) = tokio::join!(workspace.apply("-var task_definition=web:3"), async {
        until_stacks_wait(&account, 1).await;
        account.sim.exit_task(&migration.arn, 0);
    });

    applied.unwrap();
    assert_eq!(workspace.tofu("output -raw release_id").await.unwrap(), running["Id"]);
    assert_eq!(account.web(), "web:3");
    assert_eq!(account.migrated(), ["web:2", "web:3"]);

    // The input of 0.2's last success is no longer what is live.
    account.migrations_pass();
    workspace.apply("").await.unwrap();
    assert_eq!(account.web(), "web:2");
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn a_company_gives_a_boundary_tags_a_service_role_and_limits() {
    let (bare, distribution) = (Bare::open().await, Build::current().as_distribution());
    let call = async |service, operation, input| {
        bare.ministack.call(service, operation, input).await.unwrap()
    };
    let document = json!({"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]});
    let policy = json!({"PolicyName": "boundary", "PolicyDocument": document.to_string()});
    let boundary = call("iam", "CreatePolicy", policy).await["Policy"]["Arn"].take();
    let role = format!("arn:aws:iam::{ACCOUNT}:role/cloudformation");
    let variables = json!({
        "distribution": distribution.path(),
        "cluster_arns": [CLUSTERS[0]],
        "task_role_arns": TASK_ROLES,
        "permissions_boundary": boundary,
        "service_role_arn": role,
        "tags": {"team": "platform"},
        "family_prefixes": ["web", "shop-"],
        "retention_days": 730,
    });
    let workspace = Workspace::new(&bare.ministack, &variables);
    workspace.use_module("stack");
    let printed =
        workspace.tofu("plan -var family_prefixes=[] -var retention_days=89").await.unwrap_err();
    assert!(printed.contains("at least one prefix") && printed.contains("90 to 3650"), "{printed}");

    let printed = workspace.apply("").await.unwrap();

    // ministack does not keep a stack's role.
    assert!(printed.contains(&format!("iam_role_arn  = \"{role}\"")), "{printed}");
    let stack = call("cloudformation", "DescribeStacks", json!({})).await["Stacks"][0].take();
    assert_eq!(stack["Tags"], json!([{"Key": "team", "Value": "platform"}]));
    for (key, value) in [
        ("PermissionsBoundary", boundary),
        ("FamilyPrefixes", json!("web,shop-")),
        ("RetentionDays", json!("730")),
    ] {
        let given = items(&stack["Parameters"]).iter().find(|it| it["ParameterKey"] == key);
        assert_eq!(given.map(|it| &it["ParameterValue"]), Some(&value), "{key}");
    }
    let read_arn = workspace.tofu("output -raw read_arn").await.unwrap();
    assert_eq!(read_arn, Stack::find(&bare.ministack).await.output("ReadArn"));
}
