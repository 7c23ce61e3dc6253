//! `install` and `uninstall`, with the real template and binary. `tests/cli/install` has the cases
//! that ministack is too forgiving for.

use std::path::Path;

use gatepost_sim::Program;
use serde_json::{Value, json};

use crate::account::{Account, Bare};
use crate::harness::{Build, CloudFormation, Stack};

const GATEPOST: &str = env!("CARGO_BIN_EXE_gatepost");
pub const DEPLOY: &str = "deploy --cluster prod --service web --task-definition web:2";

/// Has `command` install the stack in an account that has none, and release through it.
pub async fn install_and_release(command: &Path, flags: &str) -> Account {
    let bare = Bare::open().await;
    let (code, said) =
        bare.ministack.run(command, &format!("install --cluster prod --yes {flags}")).await;
    assert!(code == 0 && said.contains("queue: the controller reads it"), "{said}");
    let account = bare.with_its_stack().await;

    let (code, said) =
        account.stack.ministack().run(command, &format!("{DEPLOY} -- migrate")).await;

    assert_eq!(
        (code, account.web(), account.migrated()),
        (0, "web:2".into(), vec!["web:2".into()]),
        "{said}"
    );
    account
}

/// Has `upgrade` run while a migration that `deployer` asked for does, and gives what it printed.
pub async fn upgrade_amid_a_release(
    account: &Account,
    deployer: &Path,
    upgrade: impl Future<Output = (i32, String)>,
) -> String {
    account.migrations_run(Program::forever());
    let code_of_controller = async || {
        let input = json!({"FunctionName": "gatepost-controller"});
        account.stack.call("lambda", "GetFunctionConfiguration", input).await["CodeSha256"].take()
    };
    let (old_code, line) = (code_of_controller().await, format!("{DEPLOY} -- migrate"));

    let ((code, said), upgrade) =
        tokio::join!(account.stack.ministack().run(deployer, &line), async {
            let migration = account.migration(account.migrations().len()).await;
            let (code, said) = upgrade.await;
            assert_eq!(code, 0, "{said}");
            assert_ne!(code_of_controller().await, old_code);
            assert_eq!(account.web(), "web:1");
            account.sim.exit_task(&migration.arn, 0);
            said
        });

    assert_eq!((code, account.web().as_str()), (0, "web:2"), "{said}");
    assert_eq!(account.migrated().iter().filter(|it| *it == "web:2").count(), 1);
    assert_eq!(account.stack.dead_letters().await, [""; 0]);
    upgrade
}

#[tokio::test]
async fn a_stack_is_installed_and_used_and_goes_only_once_nothing_depends_on_it() {
    let distribution = Build::current().as_distribution();
    let from = format!("--from '{}'", distribution.path().display());
    let account = install_and_release(GATEPOST.as_ref(), &from).await;
    let (code, said) = account.gatepost(&format!("install {from}")).await;
    assert!(code == 0 && said.contains("nothing to change"), "{said}");
    let grant = account.api(json!({"Action": "ListGrants"})).await.unwrap()["Grants"][1].take();
    assert_eq!((&grant["Name"], &grant["Families"]), (&json!("prod"), &json!(["prod-*"])));
    assert_eq!(account.gatepost("status --cluster prod --grant prod").await.0, 0);

    let rule = json!({"Type": "AWS::Events::Rule", "Properties": {
        "Name": "on-push",
        "EventPattern": {"source": ["aws.ecr"]},
        "Targets": [{"Id": "gatepost", "Arn": {"Fn::Join": [":", [{"Fn::ImportValue": "gatepost-ApiArn"}, "prod"]]}}],
    }});
    let daemon = json!({"Type": "Custom::GatepostDaemon", "Properties": {
        "ServiceToken": account.stack.output("ServiceToken"),
        "Cluster": "prod",
        "Name": "agent",
        "TaskDefinition": "agent:1",
        "Rollout": {"MinReady": "0s"},
    }});
    let template = json!({"Resources": {"Rule": rule, "Agent": daemon}}).to_string();
    let app = CloudFormation::create(account.stack.ministack(), "app", template, &[]).await;
    let (code, said) = account.gatepost("uninstall --yes").await;
    assert_eq!(code, 2, "{said}");
    for dependent in
        ["import of gatepost-ApiArn from the stack app", "Agent from the stack app", "rule on-push"]
    {
        assert!(said.contains(dependent), "{said}");
    }

    assert_eq!(app.delete().await, "DELETE_COMPLETE");
    let (code, said) = account.gatepost("uninstall --yes").await;
    let table = account.stack.resource("Table");
    assert!(code == 0 && said.contains(&format!("Keep the table {table}")), "{said}");
    assert_eq!(
        account.stack.call("lambda", "ListFunctions", json!({})).await["Functions"],
        json!([])
    );
    assert_ne!(
        account.stack.call("dynamodb", "Scan", json!({"TableName": table})).await["Count"],
        Value::from(0)
    );
}

#[tokio::test]
async fn each_level_of_monitoring_has_its_own_resources_and_tells_the_functions() {
    let (bare, distribution) = (Bare::open().await, Build::current().as_distribution());
    let install =
        format!("install --cluster prod --yes --from '{}'", distribution.path().display());
    for (level, alarms, dashboards) in [("None", 0, 0), ("Full", 4, 1), ("Alarms", 4, 0)] {
        let line = format!("{install} --monitoring {level}");
        let (code, said) = bare.ministack.run(GATEPOST, &line).await;
        assert_eq!(code, 0, "{said}");

        let stack = Stack::find(&bare.ministack).await;
        let count = |kind| stack.resources_of(kind).count();
        let counts = ["AWS::CloudWatch::Alarm", "AWS::CloudWatch::Dashboard"].map(count);
        assert_eq!(counts, [alarms, dashboards], "{level}");
        let input = json!({"FunctionName": "gatepost-controller"});
        let controller = stack.call("lambda", "GetFunctionConfiguration", input).await;
        assert_eq!(controller["Environment"]["Variables"]["GATEPOST_MONITORING"], level);
    }
}

#[tokio::test]
async fn a_stack_that_sam_deployed_is_upgraded_amid_a_release_and_keeps_its_parameters() {
    let (account, distribution) = (Account::open().await, Build::current().as_distribution());
    distribution.rebuild();
    let line = format!("install --yes --from '{}'", distribution.path().display());

    let said = upgrade_amid_a_release(&account, GATEPOST.as_ref(), account.gatepost(&line)).await;

    assert!(said.contains("role/execution\n") && !said.contains("(removed)"), "{said}");
}
