//! 200 releases at once, each of a service of its own, under ECS's rate limits.

use futures_util::future::join_all;
use gatepost::cli::sample_account::{self, CLUSTER};
use serde_json::{Value, json};

use crate::report::Report;
use crate::scene;
use crate::stack::Stack;

const RELEASES: usize = 200;
const MIGRATION_SECONDS: u64 = 30;

/// RegisterTaskDefinition's limit, which binds every release: its burst, and its calls a second.
const BURST: usize = 20;
const A_SECOND: f64 = 1.0;

pub async fn run(report: &mut Report) {
    // One registration is the step's copy of the definition, which names the digest.
    let revision = |name: &str| json!({"TaskDefinition": format!("{name}:2")});
    measure(report, "of a registered revision", 1, revision).await;

    // The other is the service's revision.
    measure(report, "of a new image", 2, |_| json!({"Image": "repo/web:9f2c"})).await;
}

async fn measure(report: &mut Report, kind: &str, registrations: usize, code: fn(&str) -> Value) {
    let stack = stack_with_services(1).await;
    let alone = stack.release(spec(0, code)).await;
    let (updated_at, finished_at) = scene::last_deployment(&stack.sim, "web-0");
    let deployment = finished_at.unwrap() - updated_at;
    assert_eq!(stack.meter.take().ecs["RegisterTaskDefinition"], registrations);
    report.retire(stack);
    // The last registration can come no sooner than this, and the rest of a release must follow it.
    let queueing = (RELEASES * registrations - BURST) as f64 / A_SECOND;
    let allowed = queueing + if registrations == 1 { alone } else { deployment };

    let stack = stack_with_services(RELEASES).await;
    let taken = join_all((0..RELEASES).map(|index| stack.release(spec(index, code)))).await;
    let last = taken.into_iter().fold(0.0, f64::max);
    report.retire(stack);
    report.row(
        &format!("200 releases at once, each {kind}: until the last has succeeded"),
        format!("{last:.0} s, where RegisterTaskDefinition's limit allows {allowed:.0} s"),
        "60 s more",
        last <= allowed + 60.0,
    );
}

async fn stack_with_services(count: usize) -> Stack {
    let (sim, _) = scene::account(0).await;
    for name in (0..count).map(|index| format!("web-{index}")) {
        for image in ["repo/web:1", "repo/web:2"] {
            let mut definition = sample_account::web(image);
            definition["family"] = name.clone().into();
            sim.ecs("RegisterTaskDefinition", definition).unwrap();
        }
        sim.ecs("CreateService", sample_account::service(&name, &format!("{name}:1"))).unwrap();
    }
    tokio::time::sleep(std::time::Duration::from_mins(5)).await;
    Stack::deploy(&sim)
}

fn spec(index: usize, code: fn(&str) -> Value) -> Value {
    let name = format!("web-{index}");
    let mut spec = code(&name);
    (spec["Cluster"], spec["Services"]) = (json!(CLUSTER), json!([name]));
    // With no lock named, releases of one image and command would take turns.
    spec["Lock"] = json!(name);
    spec["Command"] = json!(["sleep", MIGRATION_SECONDS.to_string()]);
    spec
}
