//! The released command and stack, each with the other of this checkout. `.ci/try-dist` builds
//! them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use gatepost::config::variable;
use serde_json::{Value, json};

use crate::account::{Account, repository};
use crate::harness::Build;
use crate::install::DEPLOY;

const AGENT: &str =
    "{Cluster: prod, Name: agent, TaskDefinition: 'agent:1', Rollout: {MinReady: 0s}}";

fn released(path: &str) -> PathBuf {
    PathBuf::from(variable("GATEPOST_RELEASED").expect("run this test with `bash .ci/try-dist`"))
        .join(path)
}

pub fn released_build() -> Build {
    Build {
        template: released("source/template.yaml"),
        bootstrap: released("target/debug/bootstrap"),
    }
}

pub fn released_command() -> PathBuf {
    released("target/debug/gatepost")
}

/// All that both versions have.
async fn work_a_day(account: &Account, command: PathBuf) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, AGENT).unwrap();
    let (file, image) = (file.path().display(), repository());
    for line in [
        &format!("deploy --cluster prod --service web --image {image}:9f2c --dry-run -- migrate"),
        &format!("{DEPLOY} -- migrate"),
        "history",
        &format!("apply {file}"),
        "status --cluster prod",
        "doctor",
        &format!("delete {file}"),
    ] {
        let (code, said) = account.stack.ministack().run(&command, line).await;
        assert_eq!(code, 0, "{line}: {said}");
    }
    assert_eq!(account.web(), "web:2");
    let rollback = "rollback --cluster prod --service web";
    let (code, said) = account.stack.ministack().run(&command, rollback).await;
    assert_eq!((code, account.web().as_str()), (0, "web:1"), "{said}");
}

#[tokio::test]
#[ignore = "needs the released version: run `bash .ci/try-dist`"]
async fn the_released_command_works_with_this_stack() {
    work_a_day(&Account::open().await, released_command()).await;
}

#[tokio::test]
#[ignore = "needs the released version: run `bash .ci/try-dist`"]
async fn this_command_works_with_the_released_stack_and_says_what_needs_a_newer_one() {
    let account = Account::with(&released_build()).await;
    for line in [
        "deploy --cluster prod --service web --image repo/web:9 --base service -- migrate",
        "rollback --cluster prod --service web --to v1",
    ] {
        let (code, said) = account.gatepost(line).await;
        assert!(
            code == 2 && said.contains("a newer stack: the stack is version 0.2.0"),
            "{line}: {said}"
        );
    }
    assert_eq!((account.migrated().len(), account.web().as_str()), (0, "web:1"));

    work_a_day(&account, env!("CARGO_BIN_EXE_gatepost").into()).await;
}

/// Other callers than the command have nothing but this refusal to go by.
#[tokio::test]
#[ignore = "needs the released version: run `bash .ci/try-dist`"]
async fn the_released_stack_refuses_every_key_that_is_newer_than_itself() {
    let account = Account::with(&released_build()).await;
    let keys_of = async |command: PathBuf| {
        let (_, schema) = account.stack.ministack().run(command, "schema").await;
        let mut keys = BTreeSet::new();
        gather_keys("", &serde_json::from_str(&schema).unwrap(), &mut keys);
        keys
    };
    let new =
        &keys_of(env!("CARGO_BIN_EXE_gatepost").into()).await - &keys_of(released_command()).await;
    assert!(new.iter().any(|(_, key)| key == "Base"), "{new:?}");

    for key in new.iter().map(|(_, key)| key.as_str()) {
        let release = json!({"Cluster": "prod", "TaskDefinition": "web:2", "Command": ["migrate"], key: "true"});
        let step = json!({"Cluster": "prod", "TaskDefinition": "web:2", "Steps": [{"Name": "a", key: "true"}]});
        let daemon =
            json!({"Cluster": "prod", "Name": "agent", "TaskDefinition": "agent:1", key: "true"});
        for (action, spec) in [("Release", release), ("Release", step), ("PutDaemon", daemon)] {
            let refusal = account.api(json!({"Action": action, "Spec": spec})).await.unwrap_err();
            assert!(refusal.error_message.contains(&format!("{key}: unknown key")), "{refusal:?}");
        }
    }
    assert_eq!(account.migrated(), [""; 0]);
}

/// Each key with its place, since two objects may have keys of one name. A spec's own keys begin with
/// a capital, and those of a task definition in it do not.
fn gather_keys(place: &str, schema: &Value, keys: &mut BTreeSet<(String, String)>) {
    let own = schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
    let own = own.filter(|key| key.starts_with(char::is_uppercase));
    keys.extend(own.map(|key| (place.to_owned(), key.clone())));
    match schema {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, it)| gather_keys(&format!("{place}/{name}"), it, keys));
        }
        Value::Array(items) => items.iter().for_each(|it| gather_keys(place, it, keys)),
        _ => {}
    }
}
