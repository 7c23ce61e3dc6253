//! What a grant adds to a request, in a cluster of 200 services.

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost::model::Code;
use serde_json::json;

use crate::report::Report;
use crate::scene;
use crate::stack::Stack;

const SERVICES: usize = 200;
const REGISTRY: &str = "111122223333.dkr.ecr.eu-west-1.amazonaws.com";

pub async fn run(report: &mut Report) {
    let (sim, _) = scene::account(0).await;
    let names: Vec<_> = (0..SERVICES).map(|index| format!("app-{index}")).collect();
    let definition = |name: &str, role: &str| {
        let mut definition = sample_account::web(&format!("{REGISTRY}/app:1"));
        definition["family"] = name.into();
        definition["taskRoleArn"] = format!("arn:aws:iam::111122223333:role/{role}").into();
        definition
    };
    for name in &names {
        sim.ecs("RegisterTaskDefinition", definition(name, name)).unwrap();
        sim.ecs("CreateService", sample_account::service(name, name)).unwrap();
    }
    tokio::time::sleep(std::time::Duration::from_mins(5)).await;
    let mut stack = Stack::deploy(&sim);
    stack.api(json!({"Action": "PutGrant", "Spec": {"Name": "g", "Cluster": CLUSTER}})).await;
    stack.stop_schedule().await;

    let image = format!("{REGISTRY}/app:2");
    let spec = json!({"Cluster": CLUSTER, "Services": names[..20], "Image": image, "Command": ["sleep", "1"]});
    let plan = json!({"Action": "Release", "DryRun": true, "Spec": spec});
    let mut used = Vec::new();
    for grant in [None, Some("g")] {
        tokio::time::sleep(std::time::Duration::from_mins(1)).await;
        stack.meter.take();
        stack.through(grant, plan.clone()).await.unwrap();
        used.push(stack.meter.take());
    }
    let added = used[1].function_time.saturating_sub(used[0].function_time).as_secs_f64();
    let (reads, calls) =
        (used[1].other_calls - used[0].other_calls, used[1].ecs_calls() - used[0].ecs_calls());
    report.row(
        "What a grant adds to a plan of 20 services: time, and calls to the table and to ECS",
        format!("{added:.2} s, {reads} and {calls}"),
        "0.1 s, 1 and 0",
        added <= 0.1 && reads <= 1 && calls == 0,
    );

    let mut outside = plan;
    outside["Spec"]["Definitions"] = json!([definition("app-0", "nobodys")]);
    assert_eq!(stack.through(Some("g"), outside).await.unwrap_err().code, Code::AccessDenied);
    let seconds = stack.meter.take().function_time.as_secs_f64();
    report.row(
        "A grant's refusal of a role that none of its 200 services has",
        format!("{seconds:.1} s"),
        "15 s",
        seconds <= 15.0,
    );
    report.retire(stack);
}
