//! The evidence that each change leaves, and what the stack's parameters confine.

use gatepost::app::{App, Function};
use gatepost::cli::local::sdk_config;
use gatepost::cli::sample_account;
use gatepost::config::Config;
use gatepost::model::Code;
use serde_json::{Value, json};

use super::company::{company, release};
use crate::world::{SECRET, World, assert_says, merged, migrate, secs, text, wait_secs};

async fn entries(world: &World, filter: Value) -> Vec<Value> {
    let mut page = world.api(merged(json!({"Action": "ListAudit"}), filter)).await;
    serde_json::from_value(page["Audit"].take()).unwrap()
}

fn actions(entries: &[Value]) -> String {
    entries.iter().rev().map(|it| text(&it["Action"])).collect::<Vec<_>>().join(" ")
}

#[tokio::test(start_paused = true)]
async fn each_change_has_one_entry_and_one_event_with_its_grant_and_lambdas_id() {
    let world = company();
    world.sim.add_group("hosts", sample_account::group());
    world.grant(json!({"Families": ["shop-*"]})).await;
    let slow = json!({"Command": migrate(0, 900)});
    let lost = world.begin(release(&["shop-web"], "2", slow.clone())).await;
    world.sim.vanish_task(&world.running_step().await.arn);
    world.ended(&lost).await;
    let open = world.begin(release(&["shop-worker"], "3", slow)).await;
    let web = json!({"Cluster": "prod", "Service": "shop-web"});
    let daemon = json!({"Cluster": "prod", "Name": "a"});
    let fleet = json!({"Cluster": "prod", "AutoScalingGroup": "hosts"});
    let put = json!({"Spec": merged(daemon.clone(), json!({"TaskDefinition": "shop-agent"}))});
    let changes = [
        ("CancelRelease", json!({"Id": open})),
        ("ResolveStep", json!({"Id": lost, "Step": "migrate", "As": "Failed", "Reason": "r"})),
        ("Freeze", merged(web.clone(), json!({"Reason": "incident"}))),
        ("Unfreeze", web),
        ("PutDaemon", put),
        ("RestartDaemon", merged(daemon.clone(), json!({"RequestId": "once"}))),
        ("DeleteDaemon", daemon),
        ("PutFleet", json!({"Spec": fleet})),
        ("DeleteFleet", fleet),
    ];
    for (action, keys) in &changes {
        let request = merged(keys.clone(), json!({"Action": action, "Actor": "ci"}));
        // A dry run and a repeat change nothing. A second freeze would replace the first.
        drop(world.through("g", merged(request.clone(), json!({"DryRun": true}))).await);
        for _ in 0..if *action == "Freeze" { 1 } else { 2 } {
            world.through("g", request.clone()).await.unwrap();
            wait_secs(120).await;
        }
    }
    world.api(json!({"Action": "DeleteGrant", "Name": "g"})).await;
    wait_secs(2).await;

    let all = entries(&world, json!({})).await;
    let expected = changes.map(|(action, _)| action).join(" ");
    assert_eq!(actions(&all), format!("PutGrant {expected} DeleteGrant"));
    for entry in &all[1..all.len() - 1] {
        assert_eq!(
            [&entry["Grant"], &entry["LambdaRequestId"], &entry["Actor"]],
            ["g", "lambda-1", "ci"]
        );
    }
    assert_eq!(all.last().unwrap()["Granted"]["Families"], json!(["shop-*"]));
    let published = json!(world.sim.published()).to_string();
    assert!(all.iter().all(|it| published.matches(text(&it["Id"])).count() == 1), "{published}");
    let of_web = entries(&world, json!({"Cluster": "prod", "Service": "shop-web"})).await;
    assert_eq!(actions(&of_web), "ResolveStep Freeze Unfreeze");
    assert_eq!(actions(&entries(&world, json!({"Since": "1m"})).await), "DeleteGrant");
    let releases = world.api(json!({"Action": "ListReleases"})).await;
    assert_eq!(releases["Releases"].as_array().unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_runs_entry_has_its_command_and_a_releases_its_overrides() {
    let world = company();
    world.grant(json!({})).await;
    let command = json!(["psql", format!("postgres://app:{SECRET}@db/shop"), "drop-it"]);
    let spec = json!({"Cluster": "prod", "Service": "shop-web", "Command": command});
    let run = world.granted(json!({"Action": "Run", "Spec": spec})).await;
    let keys = json!({"IgnoreFreeze": true, "Rerun": true});
    let deploy = world.granted(release(&["shop-web"], "2", keys)).await;

    assert_eq!(run["Steps"][0]["Command"][2], "drop-it");
    assert_eq!([&run["Grant"], &run["LambdaRequestId"]], ["g", "lambda-1"]);
    assert_eq!(deploy["Overrides"], json!(["IgnoreFreeze", "Rerun"]));
    assert!(!json!(world.sim.published()).to_string().contains("drop-it"));
}

/// An `api` function of the same stack, with other parameters.
fn with_parameters(world: &World, more: &[(&str, &str)]) -> App {
    let prod = "arn:aws:ecs:eu-west-1:111122223333:cluster/prod";
    let base = [("GATEPOST_CLUSTERS", prod), ("GATEPOST_TABLE", "t"), ("GATEPOST_QUEUE_URL", "q")];
    let find =
        |name: &str| base.iter().chain(more).find(|it| it.0 == name).map(|it| it.1.to_owned());
    App::new(Config::read(find).unwrap(), world.local.ports(), &sdk_config(world.sim.http_client()))
}

#[tokio::test(start_paused = true)]
async fn records_are_kept_for_the_stacks_retention_days() {
    let world = company();
    let app = with_parameters(&world, &[("GATEPOST_RETENTION_DAYS", "400")]);
    let once = merged(release(&["shop-web"], "2", json!({})), json!({"RequestId": "job"}));
    let freeze = json!({"Action": "Freeze", "Lock": "db", "Reason": "r"});
    for request in [once, freeze] {
        world.local.invoke_on(&app, Function::Api, &request.to_string()).await.unwrap();
    }
    for key in ["request#job", "audit"] {
        let item = world.local.store.items().into_iter().find(|it| it.key.pk == key).unwrap();
        assert!(item.expires.unwrap() > world.sim.now() + secs(399 * 86_400), "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_family_outside_the_stacks_prefixes_is_refused_before_any_step() {
    let world = company();
    let app = with_parameters(&world, &[("GATEPOST_FAMILY_PREFIXES", "shop-,other")]);
    let send = async |it: Value| world.local.invoke_on(&app, Function::Api, &it.to_string()).await;
    let daemon = json!({"Cluster": "prod", "Name": "a", "TaskDefinition": "bank-agent"});
    for request in [
        release(&["shop-web"], "2", json!({"Publish": ["bank-cron"]})),
        release(&["shop-web", "bank-web"], "2", json!({})),
        json!({"Action": "PutDaemon", "Spec": daemon}),
    ] {
        let error = send(request).await.unwrap_err();
        assert_eq!(error.code, Code::AccessDenied);
        assert_says(&error, &["the family bank-", "FamilyPrefixes (shop-, other)"]);
    }
    send(release(&["shop-web"], "2", json!({"Publish": ["shop-cron"]}))).await.unwrap();
}
