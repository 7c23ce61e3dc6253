//! What a grant allows and refuses, one rule at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use gatepost::app::Function;
use gatepost::cli::sample_account;
use gatepost::model::{Code, Fault, Via};
use gatepost::ports::{Commit, Item, Key, Ports, Query, Store, Write};
use serde_json::{Value, json};

use super::company::{company, definition, network, release, role};
use crate::world::{assert_says, merged, migrate, text, verdict, wait_secs};

fn shop(changes: Value) -> Value {
    release(&["shop-web"], "2", changes)
}

fn run(changes: Value) -> Value {
    let spec = json!({"Cluster": "prod", "Service": "shop-web", "Command": migrate(0, 5)});
    json!({"Action": "Run", "Spec": merged(spec, changes)})
}

fn rollback() -> Value {
    json!({"Action": "Rollback", "Cluster": "prod", "Service": "shop-web"})
}

fn put_daemon(family: &str) -> Value {
    let spec = json!({"Cluster": "prod", "Name": "a", "TaskDefinition": family});
    json!({"Action": "PutDaemon", "Spec": spec})
}

fn on_daemon(action: &str) -> Value {
    json!({"Action": action, "Cluster": "prod", "Name": "a"})
}

#[tokio::test(start_paused = true)]
async fn a_refusal_names_the_key_that_would_allow_it_and_that_key_does() {
    let world = company();
    let with_role = merged(definition("shop-web"), json!({"taskRoleArn": role("extra")}));
    let cron = json!({"Families": ["shop-cron"], "Roles": [role("shop-cron-*")]});
    for (request, key, mended) in [
        (shop(json!({"Services": ["bank-web"]})), "Services", json!({"Services": ["*-web"]})),
        (shop(json!({"Publish": ["shop-cron"]})), "Families", cron),
        (shop(json!({"Lock": "db"})), "Locks", json!({"Locks": ["db"]})),
        (shop(json!({"Definitions": [with_role]})), "Roles", json!({"Roles": ["extra"]})),
        (
            run(json!({"NetworkConfiguration": network("bank")})),
            "Services",
            json!({"Services": null}),
        ),
        (shop(json!({"Cluster": "empty"})), "Cluster", json!({"Cluster": "empty"})),
    ] {
        world.grant(json!({})).await;
        assert_says(&world.denial(request.clone()).await, &[key]);
        assert_says(&world.denial(merged(request.clone(), json!({"DryRun": true}))).await, &[key]);
        world.grant(mended).await;
        assert_eq!(verdict(&world.granted(request).await), "SUCCEEDED");
    }
    world.grant(json!({"Allow": ["Release"]})).await;
    assert_says(&world.denial(shop(json!({"IgnoreFreeze": true}))).await, &["Freeze to its Allow"]);
}

#[tokio::test(start_paused = true)]
async fn what_any_of_its_services_has_needs_no_key() {
    let world = company();
    world.succeed(release(&["shop-worker"], "2", json!({"Lock": "remembered"}))).await;
    let hook = json!({
        "hookTargetArn": "arn:aws:lambda:eu-west-1:111122223333:function:gatepost-hook",
        "roleArn": role("hook"),
        "lifecycleStages": ["PRE_SCALE_UP"],
        "hookDetails": {"Command": migrate(0, 1), "Lock": "hooked"},
    });
    let hooked =
        json!({"service": "shop-worker", "deploymentConfiguration": {"lifecycleHooks": [hook]}});
    world.ecs("UpdateService", hooked);
    world.grant(json!({})).await;
    for changes in [
        json!({"Lock": "remembered"}),
        json!({"Lock": "hooked"}),
        json!({"Lock": "prod/shop-worker"}),
        json!({"TaskDefinition": "shop-worker"}),
        json!({"Service": null, "TaskDefinition": "shop-web", "LaunchType": "FARGATE", "NetworkConfiguration": network("shop")}),
    ] {
        assert_eq!(verdict(&world.granted(run(changes)).await), "SUCCEEDED");
    }
}

#[tokio::test(start_paused = true)]
async fn a_step_gets_no_host_snapshot_or_privilege_and_no_unused_definition_is_registered() {
    let world = company();
    world.grant(json!({"Families": ["shop-*"], "Roles": ["shop-*"]})).await;
    let on_hosts = merged(sample_account::agent("repo/code:1"), json!({"family": "shop-new"}));
    let mut privileged = on_hosts.clone();
    privileged["containerDefinitions"][0]["privileged"] = true.into();
    let volumes = json!({"volumes": [{"name": "data", "configuredAtLaunch": true}]});
    world.ecs("RegisterTaskDefinition", merged(definition("shop-data"), volumes));
    let ebs = json!({"RoleArn": role("shop-ebs"), "SnapshotId": "snap-1"});
    let restored = json!({"TaskDefinition": "shop-data", "Volumes": [{"Name": "data", "ManagedEBSVolume": ebs}]});
    let gate = |given| release(&[], "2", json!({"Definitions": [given], "LaunchType": "EC2"}));
    let unused = json!({"Definitions": [privileged], "LeftOutDefinitions": ["shop-new"]});
    for (request, said) in [
        (run(json!({"LaunchType": "EC2"})), "a task on a host"),
        (run(restored), "the volume data"),
        (gate(&on_hosts), "a host's own network"),
        (gate(&privileged), "a privileged container"),
        (shop(unused), "a privileged container"),
    ] {
        assert_says(&world.denial(request).await, &[said]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_reaches_nothing_outside_and_does_not_name_it() {
    for (changes, key) in [
        (json!({"Services": ["shop-web", "bank-web"]}), "Services"),
        (json!({"Publish": ["bank-cron"]}), "Families"),
    ] {
        let world = company();
        world.grant(json!({})).await;
        let id = world.succeed(shop(changes)).await;
        for request in [rollback(), json!({"Action": "Rollback", "Id": id})] {
            let refusal = world.denial(request).await.message;
            assert!(refusal.contains(key) && !refusal.contains("bank"), "{refusal}");
        }
        let listed = world.through("g", json!({"Action": "ListReleases"})).await.unwrap();
        assert_eq!(listed["Releases"], json!([]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_does_not_bring_back_a_role_that_was_taken_away() {
    let world = company();
    let weaker = merged(definition("shop-web"), json!({"taskRoleArn": role("weaker")}));
    world.succeed(shop(json!({"Definitions": [weaker]}))).await;
    wait_secs(300).await;
    world.grant(json!({})).await;
    assert_says(&world.denial(rollback()).await, &["a role", "Roles"]);
    world.grant(json!({"Roles": ["shop-web-role"]})).await;
    assert_eq!(verdict(&world.granted(rollback()).await), "SUCCEEDED");
}

#[tokio::test(start_paused = true)]
async fn neither_supersede_nor_a_rollback_ends_another_applications_release() {
    let world = company();
    world.succeed(shop(json!({"Lock": "shared"}))).await;
    world.grant(json!({})).await;
    let slow = json!({"Lock": "shared", "Command": migrate(0, 300)});
    let theirs = world.begin(release(&["bank-web"], "2", slow)).await;
    for request in [release(&["shop-web"], "3", json!({"Supersede": true})), rollback()] {
        assert_says(&world.denial(request).await, &[&theirs, "Services"]);
    }
    assert_eq!(verdict(&world.granted(release(&["shop-web"], "3", json!({}))).await), "SUCCEEDED");
    assert_eq!(verdict(&world.status(&theirs).await), "SUCCEEDED");
}

#[tokio::test(start_paused = true)]
async fn a_queued_release_is_judged_again_at_its_turn() {
    let world = company();
    world.grant(json!({})).await;
    world.begin(shop(json!({"Command": migrate(0, 300)}))).await;
    let queued = world.through("g", release(&["shop-web"], "3", json!({}))).await.unwrap();
    world.api(json!({"Action": "DeleteGrant", "Name": "g"})).await;

    assert_eq!(verdict(&world.ended(text(&queued["Id"])).await), "AccessDenied");
    assert_eq!(world.steps().len(), 1);
    assert_says(&world.denial(json!({"Action": "GetVersion"})).await, &["there is no grant g"]);
    assert_eq!(world.api(json!({"Action": "ListGrants"})).await["Deleted"], json!(["g"]));
}

#[tokio::test(start_paused = true)]
async fn a_request_id_belongs_to_its_grant() {
    let world = company();
    world.grant(json!({})).await;
    let once = |request| merged(request, json!({"RequestId": "job"}));
    let plain = world.succeed(once(release(&["bank-web"], "2", json!({})))).await;
    let own = world.granted(once(run(json!({})))).await;
    let again = world.through("g", once(run(json!({})))).await.unwrap();

    assert_ne!(own["Id"], plain);
    assert_eq!((&again["Id"], &again["Replayed"]), (&own["Id"], &json!(true)));
}

#[tokio::test(start_paused = true)]
async fn read_plans_and_sees_everything_but_logs_and_changes_nothing() {
    let world = company();
    let failed = world.begin(shop(json!({"Command": migrate(1, 5)}))).await;
    assert_eq!(world.ended(&failed).await["Error"]["LogTail"][0], "migrating");
    let read = async |request| world.through("read", request).await;

    let status = read(json!({"Action": "GetRelease", "Id": failed})).await.unwrap();
    assert_eq!(status["Error"]["LogTail"], json!([]));
    let wide = shop(json!({"Publish": ["bank-cron"], "Lock": "new", "IgnoreFreeze": true}));
    assert_eq!(read(merged(wide.clone(), json!({"DryRun": true}))).await.unwrap()["Lock"], "new");
    for request in [wide.clone(), json!({"Action": "GetLogs", "Id": failed})] {
        assert_eq!(read(request).await.unwrap_err().code, Code::AccessDenied);
    }
    // The key is looked at before the request is read, and both must take it alike.
    let twice = format!(r#"{{"dry_run": true, "DryRun": false, {}"#, &wide.to_string()[1..]);
    let via = Via { grant: Some("read".into()), ..Via::default() };
    world.local.invoke_via(&world.local.handler, Function::Api, &twice, via).await.unwrap_err();
    wait_secs(120).await;
    assert_eq!(world.steps().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_caller_gets_no_log_tail_that_its_grant_does_not_allow() {
    let world = company();
    world.sim.on_launch(|launch| {
        let crash =
            gatepost_sim::Program::exits(1, crate::world::secs(1)).prints(["private".to_owned()]);
        (launch.family == "shop-agent").then_some(crash)
    });
    let spec = json!({"Cluster": "prod", "Name": "a", "TaskDefinition": "shop-agent"});
    for (allow, token, is_shown) in
        [(json!(["Daemons"]), "one", false), (json!(["Daemons", "Run"]), "two", true)]
    {
        world.grant(json!({"Families": ["shop-*"], "Allow": allow})).await;
        let put = json!({"Action": "PutDaemon", "Spec": spec, "TaskToken": token, "Wait": true});
        let error = world.through("g", put).await.unwrap_err();
        wait_secs(60).await;
        let answer = format!("{:?}", world.local.replies.received().pop().unwrap().1);
        assert!(answer.starts_with("TaskFailure"), "{answer}");
        assert_eq!([answer, error.for_caller()].map(|it| it.contains("private")), [is_shown; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn terraform_renames_and_destroys_a_grant() {
    let world = company();
    let put = |name| json!({"Action": "PutGrant", "Spec": {"Name": name, "Cluster": "prod"}});
    for (name, tf, expected) in [
        ("a", json!({"action": "create"}), "read a"),
        ("b", json!({"action": "update", "prev_input": put("a")}), "read b"),
        ("b", json!({"action": "update", "prev_input": put("b")}), "read b"),
        ("b", json!({"action": "delete", "prev_input": put("b")}), "read"),
    ] {
        world.api(merged(put(name), json!({"tf": tf}))).await;
        let listed = world.api(json!({"Action": "ListGrants"})).await;
        let names: Vec<_> =
            listed["Grants"].as_array().unwrap().iter().map(|it| text(&it["Name"])).collect();
        assert_eq!(names.join(" "), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn another_applications_daemon_is_not_planned_put_restarted_or_deleted() {
    let world = company();
    world.grant(json!({"Families": ["shop-*"]})).await;
    world.api(put_daemon("bank-agent")).await;
    let plan = merged(put_daemon("shop-agent"), json!({"DryRun": true}));
    for request in
        [plan, put_daemon("shop-agent"), on_daemon("RestartDaemon"), on_daemon("DeleteDaemon")]
    {
        assert!(!world.denial(request).await.message.contains("bank"));
    }
}

struct Counted(Arc<dyn Store>, AtomicUsize);

#[async_trait]
impl Store for Counted {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Item>, Fault> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.get(keys).await
    }

    async fn query(&self, query: &Query) -> Result<Vec<Item>, Fault> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.query(query).await
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Commit, Fault> {
        self.0.commit(writes).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_grant_costs_a_request_one_read_of_the_table() {
    let mut reads = Vec::new();
    for grant in [None, Some("g".to_owned())] {
        let world = company();
        world.grant(json!({"Families": ["shop-*"], "Roles": ["shop-*"]})).await;
        let both = ["shop-web", "shop-worker"];
        world.api(put_daemon("shop-agent")).await;
        let id = world
            .succeed(release(&both, "2", json!({"Lock": "db", "Publish": ["shop-cron"]})))
            .await;
        let store = Arc::new(Counted(world.local.ports().store, AtomicUsize::new(0)));
        let ports = Ports { store: store.clone(), ..world.local.ports() };
        let app = world.local.app(ports, world.sim.http_client());
        let mut counts = Vec::new();
        for request in [
            release(&both, "3", json!({"Publish": ["shop-cron"], "Lock": "db", "Supersede": true})),
            rollback(),
            run(json!({"Lock": "db"})),
            json!({"Action": "Restart", "Cluster": "prod", "Services": both}),
            json!({"Action": "GetRelease", "Id": id}),
            json!({"Action": "GetLogs", "Id": id}),
            json!({"Action": "ListReleases", "Cluster": "prod"}),
            json!({"Action": "ListServices", "Cluster": "prod", "Services": both}),
            json!({"Action": "Freeze", "Cluster": "prod", "Service": "shop-web", "Reason": "r"}),
            json!({"Action": "GetCluster", "Cluster": "prod"}),
            json!({"Action": "ListAudit"}),
            json!({"Action": "Unfreeze", "Cluster": "prod", "Service": "shop-web"}),
            put_daemon("shop-agent"),
            on_daemon("RestartDaemon"),
            on_daemon("DeleteDaemon"),
        ] {
            let via = Via { grant: grant.clone(), ..Via::default() };
            world.local.invoke_via(&app, Function::Api, &request.to_string(), via).await.unwrap();
            counts.push(store.1.swap(0, Ordering::Relaxed) - usize::from(grant.is_some()));
            wait_secs(300).await;
        }
        reads.push(counts);
    }
    assert_eq!(reads[0], reads[1]);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_gives_away_no_other_cluster_and_no_other_releases_id() {
    let world = company();
    world.grant(json!({})).await;
    let elsewhere = json!({"Cluster": "arn:aws:ecs:eu-west-1:999922223333:cluster/prod"});
    assert!(!world.denial(shop(elsewhere)).await.message.contains("empty"));
    let mut ids = Vec::new();
    for service in ["bank-web", "bank-worker"] {
        ids.push(world.begin(release(&[service], "2", json!({}))).await);
        for action in ["GetRelease", "CancelRelease", "Rollback"] {
            let error = world.through("g", json!({"Action": action, "Id": ids[0][..7]})).await;
            let told = error.unwrap_err().message;
            assert!(ids.iter().all(|id| !told.contains(id)), "{told}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_gate_finds_its_role_without_reading_what_the_other_services_run() {
    let world = company();
    world.grant(json!({"Services": null})).await;
    world.ecs("RegisterTaskDefinition", definition("shop-web"));
    world.sim.clear_calls();
    let gate = json!({"Service": null, "TaskDefinition": "shop-web:2", "LaunchType": "FARGATE"});
    let gate = merged(gate, json!({"NetworkConfiguration": network("shop")}));
    world.through("g", merged(run(gate), json!({"DryRun": true}))).await.unwrap();
    let reads = world.sim.calls_to("DescribeTaskDefinition");
    assert!(reads.iter().all(|it| text(&it.request["taskDefinition"]).contains("shop-web")));
}
