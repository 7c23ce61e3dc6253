//! `terraform/grant`, and a release under its grant.
//!
//! ministack does not tell a function by which alias it was invoked. So what a grant confines is
//! tested in `tests/scenarios`.

use serde_json::{Value, json};

use super::workspace::Workspace;
use crate::account::{Account, CLUSTER};
use crate::harness::{Ministack, items, text};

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
    let grants = async || -> Value {
        let listed = account.api(json!({"Action": "ListGrants"})).await.unwrap();
        let own = items(&listed["Grants"]).iter().filter(|it| it["Name"] != "read");
        own.map(|it| json!([it["Name"], it["Services"]])).collect()
    };

    workspace.apply("-var name=shop").await.unwrap();
    assert_eq!(grants().await, json!([["shop", ["*"]]]));

    workspace.apply(r#"-var name=shop -var services=["shop-*"]"#).await.unwrap();
    assert_eq!(grants().await, json!([["shop", ["shop-*"]]]));

    // A change that fails must fail again, and not pass for one that was made.
    for _ in 0..2 {
        let printed = workspace.apply("-var name=shop -var cluster=unknown").await.unwrap_err();
        assert!(printed.contains("Gatepost."), "{printed}");
    }

    workspace.apply("-var name=store").await.unwrap();
    assert_eq!(grants().await, json!([["store", ["*"]]]));
    assert_eq!(aliases().await, ["store"]);

    workspace.apply("-destroy -var name=store").await.unwrap();
    assert_eq!((grants().await, aliases().await.len()), (json!([]), 0));
}

#[tokio::test]
#[ignore = "needs OpenTofu and its AWS provider: run `bash .ci/examples`"]
async fn the_release_module_calls_what_the_examples_policies_allow() {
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

    let input = json!({"StackName": stack["StackId"]});
    let template = account.stack.call("cloudformation", "GetTemplate", input).await.to_string();
    let count = |text| template.matches(text).count();
    assert_eq!((count("ServiceToken"), count(":function:gatepost-api:shop")), (2, 2), "{template}");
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
