//! The application of `examples/application`, as it stands before its first release here.

use gatepost_sim::{ApiError, Sim};
use serde_json::{Value, json};

use crate::cli::files::{Text, Variables};
use crate::cli::sample_account;
use crate::model::{Document, Edits, Images, OneOrSeveral};
use crate::spec;

pub const CLUSTERS: [&str; 2] = ["shop-staging", "shop-production"];

const VARIABLES: [&str; 2] = [
    include_str!("../../../examples/application/staging.yaml"),
    include_str!("../../../examples/application/production.yaml"),
];
const DEFINITIONS: [&str; 3] = [
    include_str!("../../../examples/application/web.yaml"),
    include_str!("../../../examples/application/worker.yaml"),
    include_str!("../../../examples/application/report.yaml"),
];

pub fn set_up(sim: &Sim) -> Result<(), ApiError> {
    for (cluster, variables) in CLUSTERS.into_iter().zip(VARIABLES) {
        sim.ecs("CreateCluster", json!({"clusterName": cluster}))?;
        for definition in definitions(variables).expect("the example is valid") {
            sim.ecs("RegisterTaskDefinition", definition)?;
        }
        for name in ["web", "worker"] {
            let mut service = sample_account::service(name, &format!("{cluster}-{name}"));
            (service["cluster"], service["enableExecuteCommand"]) = (cluster.into(), true.into());
            sim.ecs("CreateService", service)?;
        }
    }
    Ok(())
}

fn definitions(variables: &str) -> Result<Vec<Value>, String> {
    let text = |content: &str| Text { name: String::new(), content: content.into() };
    let variables = Variables::parse(&text(variables))?;
    let by_repository = OneOrSeveral(vec!["acme/shop:1".into(), "acme/shop-nginx:1".into()]);
    let images = Edits::of_images(Images { by_repository, ..Images::default() });
    let read = |file| {
        let mut input = text(file).documents()?.remove(0);
        variables.apply(&mut input)?;
        let document: Document = spec::read(&input).map_err(|problems| problems.to_string())?;
        Ok(images.applied_to(&document).json().clone())
    };
    DEFINITIONS.into_iter().map(read).collect()
}
