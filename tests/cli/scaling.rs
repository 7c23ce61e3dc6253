//! A cluster under managed scaling, from its first daemon to its last.

use gatepost_sim::{Sim, TaskRecord};
use serde_json::json;

use crate::harness::{Run, Staged};

const GROUP: &str = "elastic-hosts";
const SPEC: &str = include_str!("../../examples/specs/daemon-service.yaml");

/// An app that fills a host, and waits for `gatepost.ready`.
fn serve_app(sim: &Sim, count: usize) {
    let container = json!({"name": "app", "image": "repo/search:1", "memory": 6000});
    let definition = json!({"family": "search", "containerDefinitions": [container]});
    sim.ecs("RegisterTaskDefinition", definition).unwrap();
    let service = json!({
        "cluster": "elastic",
        "serviceName": "search",
        "taskDefinition": "search",
        "desiredCount": count,
        "placementConstraints": [{"type": "memberOf", "expression": "attribute:gatepost.ready == true"}],
    });
    sim.ecs("CreateService", service).unwrap();
}

fn tasks_of(sandbox: &Staged, definition: &str) -> Vec<TaskRecord> {
    let tasks = sandbox.stage(Sim::tasks).into_iter();
    tasks.filter(|task| task.definition.starts_with(definition)).collect()
}

#[test]
fn it_grows_takes_a_bad_revision_and_a_good_one_and_shrinks_and_no_app_starts_too_early() {
    let sandbox = Staged::hurried();
    let apply =
        |revision: &str| sandbox.command("apply -").feed(SPEC.replace("log-agent:1", revision));
    let size = || sandbox.stage(|sim| sim.instances(GROUP).len());
    apply("log-agent:1").exits(0).says(&["STEADY: ready on 2 of 2 hosts"]);

    sandbox.stage(|sim| serve_app(sim, 4));
    sandbox.skip(300);
    assert_eq!(size(), 4);
    let hosts = sandbox.run("hosts --cluster elastic");
    assert_eq!(
        hosts.exits(0).out.matches("READY       logs    READY  log-agent:1").count(),
        4,
        "{}",
        hosts.out
    );
    sandbox
        .run("doctor --cluster elastic")
        .exits(0)
        .says(&["warning  elastic host gate", "unable to grow for search"]);

    let bad = apply("log-agent:2");
    bad.exits(1).says(&["log-agent:2 is on trial on i-", "this image crashes as it starts"]);
    bad.complains(&["logs in elastic is ROLLED_BACK", "log-agent:2 failed on i-"]);
    let canaries = tasks_of(&sandbox, "log-agent:2");
    assert!(canaries.iter().all(|task| task.host == canaries[0].host), "{canaries:#?}");
    sandbox
        .run("logs --cluster elastic --daemon logs")
        .exits(0)
        .says(&["this image crashes as it starts"]);

    apply("log-agent:3").exits(0).says(&[
        "on trial",
        "log-agent:3 is on",
        "STEADY: ready on 4 of 4 hosts",
    ]);
    assert_eq!(sandbox.stage(|sim| sim.service_definition("elastic", "log-agent")), "log-agent:3");

    let fewer = json!({"cluster": "elastic", "service": "search", "desiredCount": 0});
    sandbox.stage(|sim| sim.ecs("UpdateService", fewer).unwrap());
    sandbox.skip(1300);
    assert_eq!(size(), 2);
    sandbox.run("status --cluster elastic").exits(0).says(&[
        "with 2 hosts",
        "STEADY",
        "ready on 2 of 2",
    ]);

    let (apps, agents) = (tasks_of(&sandbox, "search"), tasks_of(&sandbox, "log-agent"));
    assert_eq!(apps.iter().filter(|app| app.started_at.is_some()).count(), 4);
    for app in apps {
        let first = agents.iter().find(|agent| agent.host == app.host).unwrap();
        assert!(first.healthy_at.unwrap() < app.started_at.unwrap(), "{first:#?}\n{app:#?}");
    }

    let warning =
        ["warning: with no daemon or fleet left in elastic", "constraint is removed: search"];
    sandbox.command("delete - --dry-run").feed(SPEC).exits(0).complains(&warning);
    sandbox.command("delete -").feed(SPEC).exits(0).complains(&warning);
    sandbox.run("doctor --cluster elastic").exits(1).says(&["no new host gets gatepost.ready"]);
}
