//! A release builds on the settings that were meant.

use serde_json::json;

use super::{SHOP, app, db_of, deploy, digest_of, shop};
use crate::harness::APP;

#[test]
fn a_step_has_the_settings_that_the_release_gives_its_service() {
    let sandbox = shop();
    sandbox.register("app", &[app("1", "new")]);
    let file = "{Cluster: prod, Services: [{Name: app, TaskDefinition: app}]}";

    sandbox.outcome(&format!("deploy - --image {SHOP}:2 -- migrate"), file).exits(0);

    for task in [sandbox.steps().remove(0), sandbox.serving("app")] {
        assert_eq!((db_of(&task), digest_of(&task)), ("new", sandbox.digest("2")));
    }
}

#[test]
fn an_owners_newer_settings_are_refused_until_base_says_and_are_never_buried() {
    let sandbox = shop();
    sandbox.register("app", &[app("1", "new")]);
    let is_refused = |tag| {
        let ran = sandbox.run(&deploy(tag, "-- migrate"));
        ran.exits(2).complains(&["app:2", "app:1", "--base latest", "--base service"]);
    };
    let gives = |tag, flags, db| {
        sandbox.release(&deploy(tag, &format!("{flags} -- migrate")));
        for task in [sandbox.steps().pop().unwrap(), sandbox.serving("app")] {
            assert_eq!((db_of(&task), digest_of(&task)), (db, sandbox.digest(tag)));
        }
    };

    is_refused("2");
    assert_eq!(sandbox.steps(), []);
    gives("2", "--base service", "old");
    is_refused("3");
    gives("3", "--base latest", "new");
    gives("4", "", "new");
}

#[test]
fn a_definition_of_another_family_than_the_services_is_refused_until_the_service_names_it() {
    let sandbox = shop();
    let definition = json!({"family": "shop-prod", "containerDefinitions": [app("2", "new")]});
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shop-prod.json");
    std::fs::write(&path, definition.to_string()).unwrap();
    let rest = format!("--definition '{}' --task-definition shop-prod -- migrate", path.display());
    let advice = "{Name: app, TaskDefinition: shop-prod}";

    sandbox.run(&format!("{APP} {rest}")).exits(2).complains(&[advice]);
    assert_eq!(sandbox.steps(), []);

    let file = format!("{{Cluster: prod, Services: [{advice}]}}");
    sandbox.outcome(&format!("deploy - {rest}"), &file).exits(0);
    assert_eq!(sandbox.runs("app"), "shop-prod:1");
    for task in [sandbox.steps().remove(0), sandbox.serving("app")] {
        assert_eq!((db_of(&task), digest_of(&task)), ("new", sandbox.digest("2")));
    }
}

#[test]
fn a_retry_that_would_deploy_a_rollbacks_copy_is_refused_and_either_revision_can_be_named() {
    let sandbox = shop();
    sandbox.register("app", &[app("2-crash", "old")]);
    let line = |name| format!("{APP} --task-definition {name} --on-failure rollback -- migrate");
    sandbox.outcome(&line("app"), "").exits(1);
    assert_eq!(sandbox.scheduled("app"), sandbox.digest("1"));

    sandbox.run(&line("app")).exits(2).complains(&["app:2", "app:3", "--image"]);
    assert_eq!(sandbox.steps().len(), 1);

    sandbox.outcome(&line("app:2"), "").exits(1).complains(&["DeploymentFailed"]);
    sandbox.release(&line("app:3"));
    assert_eq!(digest_of(&sandbox.serving("app")), sandbox.digest("1"));
}
