//! One scale-in, of a host whose app needs 120 s more.

use gatepost::cli::sample_account::CLUSTER;
use serde_json::json;

use crate::baseline;
use crate::report::Report;
use crate::scene::{self, GROUP};
use crate::stack::Stack;

const HOSTS: usize = 10;

pub async fn run(report: &mut Report) {
    let theirs = baseline().await;

    let (sim, instances) = scene::account(HOSTS).await;
    let stack = Stack::steady(&sim).await;
    stack.drain(&instances[0]).await;
    let usage = stack.meter.take();
    report.retire(stack);

    let times = [usage.function_time.as_secs_f64(), theirs];
    report.against("Function time for a 120 s drain", times, "s", 100.0);
    report.at_once(
        "From the last daemon's STOPPED event to completing the hook",
        usage.upon_stop.contains("CompleteLifecycleAction"),
    );
}

async fn baseline() -> f64 {
    let (sim, instances) = scene::account(HOSTS).await;
    let hook = json!({
        "AutoScalingGroupName": GROUP,
        "LifecycleHookName": "drain",
        "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
        "NotificationMetadata": CLUSTER,
    });
    sim.autoscaling("PutLifecycleHook", hook).unwrap();
    scene::start_app(&sim, &instances[0], 120);
    sim.terminate_instance(&instances[0]);
    let event = sim.take_events().into_iter().rfind(|event| event["source"] == "aws.autoscaling");
    baseline::invoke(&sim, "drain", &event.unwrap()).await
}
