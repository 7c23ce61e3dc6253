//! `terraform/grant`, and a release under its grant.

use serde_json::{Value, json};

use super::workspace::Workspace;
use crate::account::{Account, CLUSTER};
use crate::harness::{Ministack, items, text};

/// Whether a dry run of a release of `web` is allowed through an alias.
async fn may_plan(account: &Account, grant: &str) -> bool {
    let spec =
        json!({"Cluster": CLUSTER, "Services": ["web"], "TaskDefinition": "web:2", "Steps": []});
    let request = json!({"Action": "Release", "DryRun": true, "Spec": spec});
    let answer = account.stack.invoke(&format!("api:{grant}"), request).await;
    answer.map_err(|it| assert_eq!(it.error_type, "Gatepost.AccessDenied", "{it:?}")).is_ok()
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn a_grant_is_made_narrowed_renamed_and_destroyed() {
    let account = Account::open().await;
    let workspace = Workspace::new(account.stack.ministack(), &json!({"cluster": CLUSTER}));
    workspace.use_module("grant");
    let aliases = async || -> Vec<String> {
        let input = json!({"FunctionName": "gatepost-api"});
        let listed = account.stack.call("lambda", "ListAliases", input).await;
        let names = items(&listed["Aliases"]).iter().map(|it| text(&it["Name"]));
        names.filter(|name| name != "read").collect()
    };
    let grants = async || account.api(json!({"Action": "ListGrants"})).await.unwrap().to_string();

    workspace.apply("-var name=shop").await.unwrap();
    assert!(may_plan(&account, "shop").await);

    workspace.apply(r#"-var name=shop -var services=["other-*"]"#).await.unwrap();
    assert!(!may_plan(&account, "shop").await);

    // A change that fails must fail again, and not pass for one that was made.
    for _ in 0..2 {
        let printed = workspace.apply("-var name=shop -var cluster=unknown").await.unwrap_err();
        assert!(printed.contains("Gatepost."), "{printed}");
    }

    workspace.apply("-var name=store").await.unwrap();
    assert!(may_plan(&account, "store").await);
    assert!(aliases().await == ["store"] && !grants().await.contains("shop"));

    workspace.apply("-destroy -var name=store").await.unwrap();
    assert!(aliases().await.is_empty() && !grants().await.contains("store"));
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn the_examples_grant_confines_the_release_module() {
    let account = Account::open().await;
    let role = json!({"RoleName": "pipeline", "AssumeRolePolicyDocument": "{}"});
    account.stack.call("iam", "CreateRole", role).await;
    let administrator = Workspace::new(account.stack.ministack(), &json!({"role": "pipeline"}));
    administrator.use_example("examples/terraform/pipeline").await;
    administrator.apply("").await.unwrap();
    let allowed = async |name| -> Value {
        let input = json!({"RoleName": "pipeline", "PolicyName": name});
        let mut policy = account.stack.call("iam", "GetRolePolicy", input).await;
        policy["PolicyDocument"]["Statement"][0]["Resource"].take()
    };
    assert_eq!(allowed("use-the-grant").await, format!("{}:shop", account.stack.output("ApiArn")));

    let variables = json!({
        "grant": "shop",
        "cluster": CLUSTER,
        "command": ["migrate"],
        "task_definition": "web:2",
        "settings": {"Services": ["web"]},
    });
    let pipeline = Workspace::new(account.stack.ministack(), &variables);
    pipeline.use_module("release");
    pipeline.apply("").await.unwrap();
    let stack = super::release::stacks(&account).await.remove(0);
    let pattern = text(&allowed("wait-for-releases").await);
    let prefix = pattern.rsplit('/').next().unwrap().trim_end_matches('*');
    assert!(text(&stack["StackName"]).starts_with(prefix), "{stack}");

    let outside = r#"-var task_definition=agent:1 -var settings={LaunchType="EC2"}"#;
    let printed = pipeline.apply(outside).await.unwrap_err();
    assert!(printed.contains("Gatepost.AccessDenied"), "{printed}");
    let printed = pipeline.apply("-var task_definition=web:3 -var grant=read").await.unwrap_err();
    assert!(printed.contains("does not allow Release"), "{printed}");
    assert_eq!((account.web(), account.migrated()), ("web:2".into(), vec!["web:2".into()]));
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn a_plan_refuses_what_is_no_grant() {
    let variables = json!({"name": "shop", "cluster": CLUSTER});
    let workspace = Workspace::new(&Ministack::start(), &variables);
    workspace.use_module("grant");
    for (variable, why) in [
        ("name=read", "A name has"),
        ("name=42", "A name has"),
        ("name=a.b", "A name has"),
        ("cluster=prod-*", "one cluster's name"),
        ("services=[]", "at least one service"),
        (r#"services=["web?"]"#, "at least one service"),
        (r#"families=["web:2"]"#, "no revision"),
        (r#"roles=["arn:aws:iam::1:role/a"]"#, "not their ARNs"),
        (r#"locks=[""]"#, "locks' names"),
        (r#"allow=["Deploy"]"#, "one or more of"),
    ] {
        let printed = workspace.tofu(&format!("plan -var {variable}")).await.unwrap_err();
        assert!(printed.contains(why), "{variable}: {printed}");
    }
    let patterns = r#"-var families=["a-*"] -var roles=["*"] -var locks=["prod/*"]"#;
    workspace.tofu(&format!("plan {patterns}")).await.unwrap();
}
