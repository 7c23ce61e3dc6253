//! Releases take turns, whichever locks they name.

use serde_json::json;

use super::{SHOP, app, deploy, digest_of, shop};

#[test]
fn a_freeze_by_service_stops_a_release_that_names_no_lock_until_it_is_lifted_as_advised() {
    let sandbox = shop();
    sandbox.release(&deploy("2", "--lock db -- migrate"));
    let frozen = sandbox.run("freeze --cluster prod --service app --reason 'an outage'");

    for flags in ["", "--lock db", "--lock another"] {
        let ran = sandbox.run(&deploy("3", &format!("{flags} --json -- migrate")));
        assert_eq!(ran.exits(2).says(&["an outage"]).json()["errorType"], "Gatepost.Frozen");
    }
    assert_eq!((sandbox.steps().len(), sandbox.runs("app")), (1, "app:2".into()));

    let advice = "unfreeze --cluster prod --service app";
    frozen.exits(0).says(&[advice]);
    sandbox.run(advice).exits(0);
    assert_eq!(sandbox.release(&deploy("3", "-- migrate"))["Lock"], "db");
    assert_eq!(digest_of(&sandbox.serving("app")), sandbox.digest("3"));
}

#[test]
fn two_services_that_are_released_apart_with_one_migration_and_no_lock_take_turns() {
    let sandbox = shop();
    sandbox.register("worker", &[app("1", "old")]);
    sandbox.create_service("worker", json!({}));

    let ids = ["app", "worker"].map(|service| {
        let line = format!("deploy --cluster prod --service {service} --image {SHOP}:2");
        sandbox.send(&format!("{line} -- sleep 60"), "")
    });

    for id in ids {
        sandbox.follow(&id).exits(0);
    }
    let [first, second] = &sandbox.steps()[..] else { panic!("not two steps") };
    assert!(first.container("app").ended_at.unwrap() <= second.created_at, "they overlapped");
}
