//! Who did what, and finding it again.

use serde_json::{Value, json};

use super::{both_services, id, of_web};
use crate::callers::cloudformation::Resource;
use crate::daemons::daemon;
use crate::world::{World, assert_says, merged, migrate, spec, text};

fn signed(request: Value, actor: &str) -> Value {
    merged(request, json!({"Actor": actor, "Note": format!("note of {actor}")}))
}

impl World {
    /// The ids of every page.
    async fn listed(&self, filter: Value) -> Vec<Value> {
        let (mut ids, mut request) =
            (Vec::new(), merged(json!({"Action": "ListReleases"}), filter));
        loop {
            let page = self.api(request.clone()).await;
            ids.extend(page["Releases"].as_array().unwrap().iter().map(|it| it["Id"].clone()));
            if page["NextToken"].is_null() {
                return ids;
            }
            request["NextToken"] = page["NextToken"].clone();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_author_is_shown_and_is_no_part_of_the_spec() {
    let world = World::new();
    let request =
        json!({"Action": "Release", "Spec": spec(json!({"Version": "c2"})), "RequestId": "a"});
    let first = world.api(signed(request.clone(), "ci")).await;
    assert_eq!(
        [&first["Actor"], &first["Note"], &first["Version"], &first["Kind"]],
        ["ci", "note of ci", "c2", "Deploy"]
    );

    for repeat in [request.clone(), merged(request, json!({"RequestId": null}))] {
        let joined = world.api(signed(repeat, "retry")).await;
        assert_eq!([&joined["Id"], &joined["Actor"]], [&first["Id"], &first["Actor"]]);
    }
    let cancelled =
        world.api(signed(json!({"Action": "CancelRelease", "Id": first["Id"]}), "on-call")).await;
    assert_says(&cancelled["Summary"], &["cancelled by on-call (note of on-call)"]);
}

#[tokio::test(start_paused = true)]
async fn every_caller_can_name_an_author() {
    let world = World::new();
    let mut resource = Resource::new(&world, "GatepostRelease", "Release");
    let created = resource.create(&signed(spec(json!({})), "stack")).await;
    assert_eq!(world.status(id(&created["Data"])).await["Actor"], "stack");
    assert_eq!(world.api(signed(of_web("Rollback"), "on-call")).await["Actor"], "on-call");

    world.ended(id(&world.roll_back_web().await.unwrap())).await;
    world.put_hook(&signed(json!({"Command": migrate(0, 1)}), "hook"));
    let deployment = world.deploy("web:3");
    world.deployment_end(&deployment).await;
    assert_eq!(world.status(&deployment).await["Actor"], "hook");

    let put = json!({"Action": "PutDaemon", "Spec": daemon(json!({}))});
    assert_eq!(world.api(signed(put, "platform")).await["Note"], "note of platform");
    let delete = json!({"Action": "DeleteDaemon", "Cluster": "prod", "Name": "agent"});
    assert_eq!(world.api(signed(delete, "cleanup")).await["Actor"], "cleanup");
}

#[tokio::test(start_paused = true)]
async fn an_author_past_its_limits_is_refused() {
    let world = World::new();
    let keys = json!({"Actor": "a\u{1b}[2J", "Note": "n".repeat(2001)});
    let error =
        world.refused(merged(json!({"Action": "Release", "Spec": spec(json!({}))}), keys)).await;
    assert_says(&error, &["Actor:", "control characters", "Note: has 2001 bytes"]);
}

#[tokio::test(start_paused = true)]
async fn a_services_history_has_its_releases_rollbacks_and_runs_however_many_others_lie_between() {
    let world = World::new();
    world.add_worker();
    let of_both = world.ship(both_services()).await;
    let of_worker = json!({"TaskDefinition": "worker:2", "Services": ["worker"], "Steps": []});
    for _ in 0..520 {
        world.cancel(&world.start(of_worker.clone()).await).await;
        crate::world::wait_secs(2).await;
    }
    let rollback = world.rolled_back().await;
    let run = world.start_run(json!({})).await;

    let expected = [&run, &rollback, &of_both].map(|status| text(&status["Id"]));
    assert_eq!(world.listed(json!({"Service": "web"})).await, expected);
    assert_eq!(world.listed(json!({"Cluster": "prod", "Service": "worker"})).await.len(), 522);
    assert_eq!(world.listed(json!({"Cluster": "empty", "Service": "web"})).await.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn since_and_until_bound_the_history_and_a_short_id_stands_for_one_release_only() {
    let world = World::new();
    let (mut ids, mut times) = (Vec::new(), Vec::new());
    for version in ["a1", "b2", "c3"] {
        times.push(world.sim.now().to_string());
        crate::world::wait_secs(2).await;
        ids.push(world.ship(super::of_version(version)).await["Id"].take());
        crate::world::wait_secs(3600).await;
    }
    assert_eq!(world.listed(json!({"Since": "90m"})).await, ids[2..]);
    assert_eq!(world.listed(json!({"Until": times[1]})).await, ids[..1]);
    assert_eq!(world.listed(json!({"Since": times[1], "Until": "90m"})).await, ids[1..2]);
    assert_eq!(world.listed(json!({"Since": "1m", "Lock": super::LOCK})).await, [""; 0]);

    assert_eq!(world.status(&text(&ids[1])[..9]).await["Id"], ids[1]);
    let error = world.refused(super::by_id(&text(&ids[1])[..7])).await;
    assert_says(&error.message, &[text(&ids[1]), text(&ids[0])]);
}

#[tokio::test(start_paused = true)]
async fn a_commit_may_be_shortened_as_history_shows_it_and_no_other_version_may() {
    let world = World::new();
    let [first, twin] = ["3f9a1c7e", "3f9a1c70"].map(|start| format!("{start:0<40}"));
    for version in [&first, &twin, "release-10", "last1"] {
        world.ship(super::of_version(version)).await;
    }
    let to = |to: &str| crate::world::merged(super::of_web("Rollback"), json!({"To": to}));
    assert_says(&world.refused(to("3f9a1c7")).await.message, &["several releases"]);
    assert_says(&world.refused(to("release-1")).await.message, &["no successful release"]);
    world.ended_rollback(to("3f9a1c7e")).await;
    assert_eq!(world.live("web").await["Version"], first);
}
