//! What inspection adds to a release of 20 services, each with an image of its own.

use gatepost::cli::sample_account::{self, CLUSTER};
use serde_json::json;

use crate::report::Report;
use crate::scene;
use crate::stack::Stack;

const SERVICES: usize = 20;

pub async fn run(report: &mut Report) {
    let (inspected, reads) = measure(report, "111122223333.dkr.ecr.eu-west-1.amazonaws.com").await;
    // The stack never calls this registry.
    let (uninspected, none) = measure(report, "127.0.0.1:5000").await;
    assert_eq!((reads.len(), none.len()), (SERVICES, 0));
    let (added, most) = (inspected - uninspected, reads.into_iter().max().unwrap());
    report.row(
        "What inspection adds to a release of 20 services",
        format!(
            "{added:.2} s, and each image is read {}",
            if most == 1 { "once" } else { "again" }
        ),
        "0.3 s, and once",
        added <= 0.3 && most == 1,
    );
}

/// The seconds until the release is accepted, and how often each image is read by its end.
async fn measure(report: &mut Report, registry: &str) -> (f64, Vec<usize>) {
    let (sim, _) = scene::account(0).await;
    let names: Vec<_> = (0..SERVICES).map(|index| format!("app-{index}")).collect();
    for name in &names {
        let mut definition = sample_account::web(&format!("{registry}/{name}:1"));
        definition["family"] = name.clone().into();
        sim.ecs("RegisterTaskDefinition", definition).unwrap();
        sim.ecs("CreateService", sample_account::service(name, &format!("{name}:1"))).unwrap();
    }
    tokio::time::sleep(std::time::Duration::from_mins(5)).await;
    let mut stack = Stack::deploy(&sim);
    stack.stop_schedule().await;
    let images: Vec<_> = names.iter().map(|name| format!("{registry}/{name}:2")).collect();
    let spec =
        json!({"Cluster": CLUSTER, "Services": names, "Image": images, "Command": ["sleep", "30"]});
    let began = sim.now();
    stack.api(json!({"Action": "Release", "Spec": spec})).await;
    let accepted_in = scene::seconds(began, sim.now());
    stack.settle().await;
    assert_eq!(sim.service_definition(CLUSTER, "app-19"), "app-19:2");
    let reads = stack.meter.take().images_read.into_values().collect();
    report.retire(stack);
    (accepted_in, reads)
}
