//! One release with a 120 s migration.

use gatepost::cli::sample_account::CLUSTER;

use crate::report::Report;
use crate::stack::Stack;
use crate::{baseline, scene};

pub async fn run(report: &mut Report) {
    let (sim, _) = scene::account(0).await;
    let theirs = baseline::invoke(&sim, "migrate", &scene::release(120)).await;
    assert_eq!(sim.service_definition(CLUSTER, "web"), "web:2");

    let stack = Stack::deploy(&scene::account(0).await.0);
    stack.release(scene::release(120)).await;
    stack.settle().await;
    let usage = stack.meter.take();
    report.retire(stack);

    let times = [usage.function_time.as_secs_f64(), theirs];
    report.against("Function time for a 120 s migration", times, "s", 100.0);
    report.at_once(
        "From the migration's STOPPED event to UpdateService",
        usage.upon_stop.contains("UpdateService"),
    );
    let calls = usage.ecs_calls();
    report.row("ECS calls for that release", calls.to_string(), "15", calls <= 15);
}
