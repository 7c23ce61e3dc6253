//! What an install makes of the stack's parameters.

use gatepost_sim::ACCOUNT;
use serde_json::json;

use super::{Account, cluster};
use crate::daemons::AGENT;
use crate::harness::{Run, container};

pub fn role(name: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT}:role/{name}")
}

fn add_service(account: &Account, name: &str, task_role: &str) {
    let definition = json!({
        "family": name,
        "taskRoleArn": task_role,
        "executionRoleArn": role("ecs/execution"),
        "containerDefinitions": [container("app", "repo/app:1", json!({}))],
    });
    account.sandbox.ecs("RegisterTaskDefinition", definition);
    account.sandbox.create_service(name, json!({}));
}

#[test]
fn roles_come_from_the_named_clusters_services_and_a_plain_upgrade_adds_none() {
    let account = Account::new();
    add_service(&account, "api", &role("app-api"));
    add_service(&account, "mail", "mailer");

    account.run("install --cluster prod --role app-* --bucket ours --yes").exits(0);
    let roles = ["app-*", "ecs/execution", "mailer"].map(role).join(",");
    assert_eq!(account.parameter("TaskRoleArns"), roles);

    add_service(&account, "admin", &role("admin"));
    account.run("install --yes").exits(0).says(&["nothing to change"]);
    let ran = account.run("install --cluster prod --remove-role mailer --yes");
    ran.exits(0).says(&["role/admin (new)", "role/mailer (removed)"]);
    assert_eq!(
        account.parameter("TaskRoleArns"),
        ["app-*", "ecs/execution", "admin"].map(role).join(",")
    );
    assert!(account.cloud.stack().template.contains("s3://ours/"));
}

#[test]
fn an_upgrade_keeps_what_is_not_named_on_a_stack_that_something_else_made() {
    let account = Account::with_stack();
    let topic = format!("arn:aws:sns:eu-west-1:{ACCOUNT}:alarms");
    account.cloud.alter(|stack| {
        stack.outputs.clear();
        stack.tags.insert("team".into(), "platform".into());
        stack.parameters.insert("AlarmTopicArn".into(), topic.clone());
        stack.parameters.insert("Architecture".into(), "arm64".into());
        // As if the template had gained it since.
        stack.parameters.remove("RelayImage");
    });

    account
        .run("install --yes")
        .exits(2)
        .complains(&["Architecture is arm64", "--architecture x86_64"]);
    account.build("arm64", "for arm");
    account.run("install --cluster preview --yes").exits(0).says(&["from gatepost 0.1.0 to"]);

    assert_eq!(account.parameter("ClusterArns"), ["prod", "preview"].map(cluster).join(","));
    assert_eq!(
        [account.parameter("AlarmTopicArn"), account.parameter("Architecture")],
        [&topic, "arm64"]
    );
    assert_eq!(account.cloud.stack().tags["team"], "platform");
    account.run("install --alarm-topic none --relay-image repo/relay:1 --yes").exits(0);
    assert_eq!(
        [account.parameter("AlarmTopicArn"), account.parameter("RelayImage")],
        ["", "repo/relay:1"]
    );
}

#[test]
fn monitoring_stays_as_it_was_set_and_a_topic_with_no_alarm_gets_a_warning() {
    let account = Account::with_stack();
    assert_eq!(account.parameter("Monitoring"), "Full");
    account.run("install --monitoring some --yes").exits(2).complains(&["Full, Alarms, None"]);

    account.run("install --monitoring alarms --yes").exits(0);
    let topic = format!("arn:aws:sns:eu-west-1:{ACCOUNT}:alarms");
    account.run(&format!("install --alarm-topic {topic} --yes")).exits(0);
    assert_eq!(account.parameter("Monitoring"), "Alarms");

    account
        .run("install --monitoring none --yes")
        .exits(0)
        .complains(&["the topic will hear nothing"]);
    assert_eq!(account.parameter("Monitoring"), "None");
}

#[test]
fn a_cluster_leaves_only_once_gatepost_has_nothing_there() {
    let account = Account::new();
    account.run("install --cluster prod --cluster preview --yes").exits(0);
    account.command("apply -").feed(AGENT).exits(0);

    let remove = "install --remove-cluster prod --yes";
    account.run(remove).exits(2).complains(&["prod cannot be removed", "Delete the daemon agent"]);
    account.command("delete -").feed(AGENT).exits(0);
    account.run(remove).exits(0);

    assert_eq!(account.parameter("ClusterArns"), cluster("preview"));
}

#[test]
fn family_prefixes_join_those_given_before_and_go_only_by_name() {
    let account = Account::with_stack();
    assert_eq!(account.parameter("FamilyPrefixes"), "");

    account.run("install --family-prefix shop-web --family-prefix agent --yes").exits(0);
    account.run("install --family-prefix shop-* --yes").exits(0).says(&["shop- (new)"]);
    account.run("install --role a --yes").exits(0);
    for (flags, complaint) in [
        ("--family-prefix *", "is not how a family's name can begin"),
        ("--family-prefix a,b", "repeat the flag"),
        ("--remove-family-prefix shop-web", "cannot be removed"),
    ] {
        account.run(&format!("install {flags} --yes")).exits(2).complains(&[complaint]);
    }
    assert_eq!(account.parameter("FamilyPrefixes"), "agent,shop-");

    let ran =
        account.run("install --remove-family-prefix agent --remove-family-prefix shop- --yes");
    ran.exits(0).complains(&["allows every family"]);
    assert_eq!(account.parameter("FamilyPrefixes"), "");
}

#[test]
fn no_upgrade_shortens_how_long_records_are_kept() {
    let account = Account::with_stack();
    assert_eq!(account.parameter("RetentionDays"), "400");
    // A stack from before the parameter kept them for 90 days.
    account.cloud.alter(|stack| drop(stack.parameters.remove("RetentionDays")));
    account.run("install --yes").exits(0);
    assert_eq!(account.parameter("RetentionDays"), "400");

    account.run("install --retention-days 3650 --yes").exits(0);
    account.run("install --role a --yes").exits(0);
    for days in [89, 3651] {
        account.run(&format!("install --retention-days {days} --yes")).exits(2);
    }
    assert_eq!(account.parameter("RetentionDays"), "3650");
}

#[test]
fn too_many_clusters_are_refused_before_any_is_read() {
    let account = Account::new();
    let flags: Vec<_> = (0..100).map(|number| format!("--cluster team-{number}")).collect();

    let ran = account.run(&format!("install {} --yes", flags.join(" ")));

    ran.exits(2).complains(&["has room for 3628", "second stack"]);
    assert!(account.is_untouched());
}
