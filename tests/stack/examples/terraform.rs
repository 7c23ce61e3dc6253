//! The modules and their example, applied by OpenTofu with the real AWS provider.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::account::{Account, Bare, CLUSTER, COMPLAINT, container, definition_arn, repository};
use crate::fixture::{CLUSTERS, TASK_ROLES};
use crate::harness::{ACCOUNT, Build, Ministack, eventually, project_file};

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn a_failed_migration_fails_the_apply_and_is_retried_and_nothing_else_runs_one() {
    let account = Account::open().await;
    let workspace = workspace(&json!({"Services": ["web"]}));
    let tofu = async |arguments| tofu(account.stack.ministack(), &workspace, arguments).await;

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

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn an_apply_releases_definitions_and_publishes_a_family_only_after_the_migration() {
    let account = Account::open().await;
    let definition = |family: &str| {
        let mut app = container("app", &repository());
        app["environment"] = json!([{"name": "POOL", "value": "10"}]);
        json!({"family": family, "containerDefinitions": [app]})
    };
    let image = format!("{}:9f2c", repository());
    let workspace = workspace(&json!({
        "Definitions": [definition("web"), definition("report")],
        "Image": [image],
        "Services": ["web"],
        "MaxFailedTasks": 3,
        "CaptureLogs": true,
        "Publish": ["report"],
    }));
    let apply = "apply -auto-approve -var task_definition=web";
    let describe =
        |name| account.sim.ecs("DescribeTaskDefinition", json!({"taskDefinition": name}));

    account.migrations_fail();
    let printed = tofu(account.stack.ministack(), &workspace, apply).await.unwrap_err();
    assert!(printed.contains("Gatepost.StepFailed"), "{printed}");
    assert_eq!(account.web(), "web:1");
    assert!(describe("web:4").is_err() && describe("report").is_err());

    account.migrations_pass();
    tofu(account.stack.ministack(), &workspace, apply).await.unwrap();
    assert_eq!(account.web(), "web:4");
    for name in ["web:4", "report:1"] {
        let app = &describe(name).unwrap()["taskDefinition"]["containerDefinitions"][0];
        assert_eq!(app["image"], format!("{image}@{}", account.sim.image_digest(&image)), "{name}");
        assert_eq!(app["environment"], json!([{"name": "POOL", "value": "10"}]), "{name}");
    }
    let output = tofu(account.stack.ministack(), &workspace, "output -raw task_definition").await;
    assert_eq!(output, Ok(definition_arn("web:4")));
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn one_apply_installs_the_stack_and_releases_and_a_new_zip_upgrades_it() {
    let (bare, distribution) = (Bare::open().await, Build::current().as_distribution());
    let ministack = bare.ministack.clone();
    let variables = json!({
        "distribution": distribution.path(),
        "cluster_arn": CLUSTERS[0],
        "task_role_arns": TASK_ROLES,
        "task_definition": "web:2",
    });
    let example = fs::read_to_string(project_file("examples/terraform/main.tf")).unwrap();
    let root = example.replace("../..", env!("CARGO_MANIFEST_DIR"))
        + "provider \"aws\" { s3_use_path_style = true }\n";
    let workspace = workspace_of(&root, &variables);
    let tofu = async |arguments| tofu(&ministack, &workspace, arguments).await;
    tofu("get").await.unwrap();

    let (_, account) = tokio::join!(async { tofu("apply -auto-approve").await.unwrap() }, async {
        let is_up = async || {
            let found =
                ministack.call("cloudformation", "DescribeStacks", json!({})).await.unwrap();
            (found["Stacks"][0]["StackStatus"] == "CREATE_COMPLETE").then_some(())
        };
        eventually("the stack", is_up).await;
        bare.with_its_stack().await
    });

    assert_eq!(account.web(), "web:2");
    tofu("plan -detailed-exitcode").await.unwrap();

    distribution.rebuild();
    let printed = tofu("apply -auto-approve").await.unwrap();
    assert!(
        printed.contains("aws_cloudformation_stack.gatepost: Modifications complete"),
        "{printed}"
    );
    assert_eq!(account.gatepost("doctor").await.0, 0);
    tofu("destroy -auto-approve").await.unwrap();
    assert_eq!(account.migrated(), ["web:2"]);
}

async fn tofu(
    ministack: &Ministack,
    workspace: &TempDir,
    arguments: &str,
) -> Result<String, String> {
    let mut tofu = ministack.command(super::large_tools().join("bin/tofu"));
    tofu.args(arguments.split(' '))
        .current_dir(workspace)
        .env("TF_CLI_ARGS", "-no-color")
        .env("TF_CLI_CONFIG_FILE", "tofurc")
        // The provider's socket goes here, and a socket's path must be short.
        .env("TMPDIR", workspace.path())
        .env("HTTP_PROXY", proxy_to(ministack))
        .env("CHECKPOINT_DISABLE", "1");
    super::run(tofu).await
}

/// For a bucket's tags, the provider puts the account's id in front of the endpoint's host, which
/// makes a name that does not exist. This proxy takes such a request to ministack all the same.
fn proxy_to(ministack: &Ministack) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let address = ministack.endpoint().trim_start_matches("http://").to_owned();
    std::thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            // The provider only reads tags, so a request ends with its head.
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let head = head.join("\r\n").replacen(&format!("http://{ACCOUNT}.{address}"), "", 1);
            let mut server = TcpStream::connect(&address).unwrap();
            write!(server, "{head}\r\nConnection: close\r\n\r\n").unwrap();
            std::io::copy(&mut server, &mut &client).unwrap();
        }
    });
    url
}

/// The release module as a root module.
fn workspace(settings: &Value) -> TempDir {
    let variables = json!({
        "cluster": CLUSTER,
        "command": ["bin/rails", "db:migrate"],
        "settings": settings,
    });
    workspace_of(
        &fs::read_to_string(project_file("terraform/release/main.tf")).unwrap(),
        &variables,
    )
}

/// The provider is named by path, so nothing is downloaded.
fn workspace_of(root: &str, variables: &Value) -> TempDir {
    let workspace = TempDir::new().unwrap();
    let write = |name, content: String| fs::write(workspace.path().join(name), content).unwrap();
    let provider = json!(super::large_tools().join("provider"));
    let overrides = format!("dev_overrides {{\n\"hashicorp/aws\" = {provider}\n}}");

    write("main.tf", root.into());
    write("terraform.tfvars.json", variables.to_string());
    write("tofurc", format!("provider_installation {{\n{overrides}\n}}\n"));
    workspace
}
