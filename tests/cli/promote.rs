//! `deploy --promote`.

use gatepost_sim::Sim;
use serde_json::{Value, json};

use crate::application::{EXAMPLE, Shop, all_on};
use crate::harness::{APP, Ran, Run, Staged, container};

const HOME: &str = "111122223333.dkr.ecr.eu-west-1.amazonaws.com";

fn of(environment: &str) -> String {
    format!("--file '{EXAMPLE}/release.yaml' --vars '{EXAMPLE}/{environment}.yaml'")
}

/// The shop, with `a1` in staging.
fn shipped() -> Shop {
    let shop = Shop(Staged::start());
    shop.0.release(&format!("deploy {} --var COMMIT=a1", of("staging")));
    shop
}

impl Shop {
    fn staging(&self) -> Value {
        self.0.run(&format!("status {} --json", of("staging"))).exits(0).json()
    }

    fn promote(&self, source: &Value, flags: &str) -> Ran {
        let line = format!("deploy {} --promote - --no-wait {flags}", of("production"));
        self.0.command(&line).feed(source.to_string())
    }
}

#[test]
fn it_releases_the_digests_that_staging_runs_whatever_their_tags_hold_by_now() {
    let shop = shipped();
    let tested = shop.0.stage(|sim| sim.image_digest("acme/shop:a1"));
    let source = shop.staging();
    shop.0.stage(|sim| sim.push_image("acme/shop:a1"));

    let sent = shop.promote(&source, "");

    sent.exits(0).complains(&["Promoting version a1 from", "shop-staging"]);
    assert_eq!(shop.0.follow(sent.id()).exits(0).json()["Version"], "a1");
    let tasks = shop.0.stage(Sim::tasks).into_iter().filter(|it| it.cluster == "shop-production");
    let apps = tasks.flat_map(|it| it.containers).filter(|it| it.image.starts_with("acme/shop:a1"));
    let digests: Vec<_> = apps.map(|it| it.digest.unwrap()).collect();
    assert_eq!(digests, vec![tested; 5], "the migration, and two tasks of each service");
}

#[test]
fn a_source_that_is_mid_release_has_drifted_or_has_two_digests_is_refused() {
    let shop = shipped();
    let refused = |parts: &[&str]| {
        shop.promote(&shop.staging(), "").exits(2).complains(parts);
        assert_eq!(shop.runs("production"), all_on("1", "info"));
    };
    let id = shop.0.send(&format!("deploy {} --var COMMIT=b2", of("staging")), "");
    refused(&["in the middle of release", &id]);
    shop.0.follow(&id).exits(0);

    let worker = "deploy --cluster shop-staging --service worker --no-steps --version b2";
    shop.0.release(&format!("{worker} --image acme/shop:c3 --lock shop-staging-database"));
    refused(&["two digests of acme/shop", "runs acme/shop:"]);

    let by_hand = json!({"cluster": "shop-staging", "service": "worker", "taskDefinition": "shop-staging-worker:1"});
    shop.0.ecs("UpdateService", by_hand);
    shop.0.skip(400);
    refused(&["worker has drifted"]);

    shop.promote(&json!({"Id": id}), "").exits(2).complains(&["status --json"]);
}

#[test]
fn a_replica_is_matched_by_name_and_trouble_in_another_application_does_not_count() {
    let image = |tag| format!("{HOME}/shop/api:{tag}");
    let sandbox = Staged::with_app(&[container("app", &image("old"), json!({}))]);
    let digest = sandbox.stage(|sim| sim.image_digest(&image("a1")));
    let service = |name: &str, image: &str, drift: Option<&str>| {
        json!({
            "Name": name, "State": "STEADY", "Desired": 1, "Running": 1, "Version": "a1",
            "Images": {"app": image}, "Digests": {"app": digest}, "Drift": drift,
        })
    };
    let source = json!({"Cluster": "staging", "Services": [
        service("api", "444455556666.dkr.ecr.us-east-1.amazonaws.com/shop/api:a1", None),
        service("blog", &format!("{HOME}/blog:7"), Some("it is on blog:9")),
    ]});

    let id = sandbox.send(&format!("{APP} --promote - --no-steps"), &source.to_string());

    sandbox.follow(&id).exits(0);
    let definition = sandbox.definition(&sandbox.runs("app"));
    assert_eq!(definition["containerDefinitions"][0]["image"], format!("{}@{digest}", image("a1")));
}
