//! Listings that must come out right however ECS pages and orders them.

use std::time::Duration;

use gatepost_sim::{Options, Sim};
use serde_json::json;

use super::Ecs;
use crate::cli::local::sdk_config;
use crate::model::{ClusterArn, DefinitionArn};

/// With `web:1` to `web:5`, and `web-gatepost:1`.
fn account(mut options: Options) -> (Sim, Ecs) {
    options.page_size = 2;
    let sim = Sim::with_options(jiff::Timestamp::UNIX_EPOCH, options);
    for (revision, family) in (1..).zip(["web", "web", "web", "web", "web", "web-gatepost"]) {
        let app = json!({"name": "app", "image": format!("web:{revision}"), "memory": 64});
        let definition = json!({"family": family, "containerDefinitions": [app]});
        sim.ecs("RegisterTaskDefinition", definition).unwrap();
    }
    let ecs = Ecs::new(&sdk_config(sim.http_client()));
    (sim, ecs)
}

#[tokio::test(start_paused = true)]
async fn a_familys_active_revisions_come_newest_first() {
    let (sim, ecs) = account(Options::default());
    sim.ecs("DeregisterTaskDefinition", json!({"taskDefinition": "web:4"})).unwrap();
    for (most, expected) in [(3, &[5, 3, 2][..]), (9, &[5, 3, 2, 1])] {
        let found = ecs.active_revisions("web", most).await.unwrap();
        assert_eq!(found.iter().filter_map(DefinitionArn::revision).collect::<Vec<_>>(), expected);
    }
    let oldest = ecs.definition("web:1").await.unwrap().unwrap();
    assert_eq!(oldest.registered_at, Some(jiff::Timestamp::UNIX_EPOCH));
    assert!(oldest.registered_by.unwrap().ends_with("/terraform"));
}

#[tokio::test(start_paused = true)]
async fn the_latest_deployments_are_found_on_whichever_page_they_are() {
    for lists_oldest_deployment_first in [false, true] {
        let (sim, ecs) = account(Options { lists_oldest_deployment_first, ..Options::default() });
        sim.ecs("CreateCluster", json!({"clusterName": "prod"})).unwrap();
        sim.add_host("prod", gatepost_sim::Host::default());
        for revision in 1..=5 {
            let change = json!({
                "cluster": "prod",
                "service": "web",
                "serviceName": "web",
                "taskDefinition": format!("web:{revision}"),
                "desiredCount": 1,
            });
            sim.ecs(if revision == 1 { "CreateService" } else { "UpdateService" }, change).unwrap();
            tokio::time::sleep(Duration::from_mins(5)).await;
        }
        let cluster = ClusterArn::from("arn:aws:ecs:eu-west-1:111122223333:cluster/prod");
        let past = ecs.past_deployments(&cluster, &cluster.service("web").unwrap(), None, 3).await;
        let images: Vec<_> = past.unwrap().iter().map(|it| it.images["app"].clone()).collect();
        assert_eq!(images, ["web:5", "web:4", "web:3"]);
    }
}
