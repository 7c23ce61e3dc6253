//! `gatepost schema --api`, against real requests and answers and an independent validator.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::time::Duration;

use gatepost::app::Function;
use gatepost::cli::sandbox;
use serde_json::{Value, json};

use crate::harness::{Run, container, offline};
use crate::tools::install;

/// An image that the stack does not inspect.
const ELSEWHERE: &str = "127.0.0.1:5000/proxy:1";

/// Prints a list of errors for each document.
const VALIDATE: &str = "import json, sys, jsonschema
for schema, document in json.load(sys.stdin):
    jsonschema.Draft7Validator.check_schema(schema)
    print(json.dumps([error.message for error in jsonschema.Draft7Validator(schema).iter_errors(document)]))";

/// What is wrong with each document, by the schema beside it.
fn errors(pairs: &[(&Value, Value)]) -> Vec<String> {
    let mut python = Command::new(install("ministack").join("python"));
    python.args(["-c", VALIDATE]).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped());
    python.feed(json!(pairs).to_string()).exits(0).out.lines().map(str::to_owned).collect()
}

/// A request for each action, with the answer that it gets in the sandbox.
async fn exchanges() -> Vec<(Value, Value)> {
    let local = sandbox::stage();
    tokio::spawn(local.clone().run());
    let mut exchanges = Vec::new();
    let mut send = async |request: Value| {
        let answer = local.invoke(Function::Api, &request.to_string()).await.unwrap();
        exchanges.push((request, answer.clone()));
        answer
    };
    let agent = json!({"Cluster": "prod", "Name": "agent", "TaskDefinition": "agent:1"});
    let fleet = json!({"Cluster": "prod", "AutoScalingGroup": "prod-hosts"});
    let release = json!({"Cluster": "prod", "Services": ["web"], "Image": "repo/web:9", "Command": ["sleep", "900"]});
    for (action, spec) in [("PutDaemon", agent), ("PutFleet", fleet), ("Release", release.clone())]
    {
        send(json!({"Action": action, "Spec": spec, "DryRun": true})).await;
        send(json!({"Action": action, "Spec": spec, "RequestId": action})).await;
    }
    let proxy = json!({"family": "proxy", "containerDefinitions": [container("proxy", ELSEWHERE, json!({}))]});
    local.sim.ecs("RegisterTaskDefinition", proxy).unwrap();
    let proxy =
        json!({"Cluster": "prod", "Name": "proxy", "TaskDefinition": "proxy", "Command": ["a"]});
    let digest = format!("sha256:{}", "0".repeat(64));
    let known =
        json!({"Known": {"Digest": digest, "Builds": [{"Digest": digest, "EntryPoint": ["env"]}]}});
    let all = json!({ELSEWHERE: known, "b": "Missing", "c": {"Unknown": "it is down"}});
    for (inspected, asks) in [(json!({}), true), (all, false)] {
        let put =
            json!({"Action": "PutDaemon", "Spec": proxy, "DryRun": true, "Inspected": inspected});
        assert_eq!(send(put).await.get("Inspect").is_some(), asks);
    }
    let id = send(json!({"Action": "Release", "Spec": release})).await["Id"].take();
    tokio::time::sleep(Duration::from_mins(1)).await;
    let task = local.sim.tasks().into_iter().find(|task| task.command == ["sleep", "900"]);
    send(json!({"Action": "GetLogs", "Id": id})).await;
    local.sim.vanish_task(&task.unwrap().arn);
    tokio::time::sleep(Duration::from_mins(10)).await;
    let delete_fleet =
        json!({"Action": "DeleteFleet", "Cluster": "prod", "AutoScalingGroup": "prod-hosts"});
    for request in [
        json!({"Action": "GetCluster", "Cluster": "prod"}),
        json!({"Action": "GetRelease", "Id": id}),
        json!({"Action": "ResolveStep", "Id": id, "Step": "migrate", "As": "Failed", "Reason": "-"}),
        json!({"Action": "CancelRelease", "Id": id}),
        json!({"Action": "ListReleases"}),
        json!({"Action": "GetVersion"}),
        json!({"Action": "GetDaemon", "Cluster": "prod", "Name": "agent"}),
        json!({"Action": "ListHosts", "Cluster": "prod"}),
        json!({"Action": "GetLogs", "Cluster": "prod", "Name": "agent"}),
        json!({"Action": "RestartDaemon", "Cluster": "prod", "Name": "agent", "Note": "-"}),
        json!({"Action": "DeleteDaemon", "Cluster": "prod", "Name": "agent", "KeepTasks": true}),
        json!({"Action": "DeleteDaemon", "Cluster": "prod", "Name": "nobody"}),
        delete_fleet,
    ] {
        send(request).await;
    }
    let release =
        json!({"Cluster": "prod", "Services": ["web"], "Image": "repo/web:9", "Steps": []});
    send(json!({"Action": "Release", "Spec": release, "Wait": true, "Actor": "ci"})).await;
    let run = json!({"Cluster": "prod", "Service": "web", "Command": ["true"]});
    for mut request in [
        json!({"Action": "Freeze", "Lock": "prod/web", "Reason": "-", "For": "1h"}),
        json!({"Action": "Rollback", "Cluster": "prod", "Service": "web", "Note": "-"}),
        json!({"Action": "Run", "Spec": run}),
        json!({"Action": "Restart", "Cluster": "prod", "Services": ["web"]}),
        json!({"Action": "Unfreeze", "Cluster": "prod", "Service": "web"}),
    ] {
        for dry_run in [true, false] {
            request["DryRun"] = dry_run.into();
            send(request.clone()).await;
        }
        send(json!({"Action": "GetCluster", "Cluster": "prod"})).await;
        send(json!({"Action": "ListServices", "Cluster": "prod"})).await;
    }
    send(json!({"Action": "GetLogs", "Cluster": "prod", "Service": "web"})).await;
    send(json!({"Action": "PutGrant", "Spec": {"Name": "team", "Cluster": "prod"}})).await;
    send(json!({"Action": "ListGrants"})).await;
    for _ in 0..2 {
        send(json!({"Action": "DeleteGrant", "Name": "team"})).await;
    }
    send(json!({"Action": "ListAudit"})).await;
    exchanges
}

#[tokio::test(start_paused = true)]
async fn every_action_has_a_schema_that_its_requests_and_answers_fit() {
    let schema = offline("schema --api").run().exits(0).json();
    let (definitions, mut used) = (schema["definitions"].as_object().unwrap(), BTreeSet::new());
    let mut pairs = Vec::new();
    for (request, answer) in exchanges().await {
        let action = request["Action"].as_str().unwrap().to_owned();
        for (name, document) in [(action.clone() + "Request", request), (action + "Answer", answer)]
        {
            pairs.push((&definitions[&name], document));
            used.insert(name);
        }
    }

    assert_eq!(used, definitions.keys().cloned().collect());
    assert_eq!(errors(&pairs), vec!["[]"; pairs.len()]);
    let wrong = [
        (&definitions["GetReleaseRequest"], json!({"Action": "GetRelease"})),
        (
            &definitions["ReleaseRequest"],
            json!({"Action": "Release", "Spec": {"Cluster": "a", "Typo": 1}}),
        ),
        (&definitions["GetReleaseAnswer"], json!({"Id": "r-1"})),
        (&definitions["DeleteDaemonAnswer"], json!({"Name": "agent"})),
    ];
    assert_eq!(errors(&wrong).iter().filter(|errors| *errors != "[]").count(), wrong.len());
}
