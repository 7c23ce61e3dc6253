//! Checks on a file's daemons as a set: the limit for each cluster, and cycles in `Needs`. A dry
//! run looks at one daemon at a time, so it would miss both.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::failure::{Failure, Outcome};
use super::files::{Kind, Spec};
use crate::daemon::{MAX_DAEMONS, cycle_through};

/// The names of the daemons that each cluster has already, by the cluster's name.
pub type Present = BTreeMap<String, BTreeSet<String>>;

pub fn check<'a>(specs: impl IntoIterator<Item = &'a Spec>, present: &Present) -> Outcome {
    let daemons = specs.into_iter().filter(|spec| spec.kind == Kind::Daemon);
    let daemons: Vec<_> = daemons.map(|spec| (spec, spec.value())).collect();
    let mut names = present.clone();
    let mut needs = BTreeMap::<String, BTreeMap<&str, Vec<&str>>>::new();
    for (spec, value) in &daemons {
        let (Some(target), Some(name)) = (spec.target(), value["Name"].as_str()) else {
            continue;
        };
        let (origin, cluster) = (&spec.origin, target.cluster_name());
        let names = names.entry(cluster.to_owned()).or_default();
        names.insert(name.to_owned());
        if names.len() > MAX_DAEMONS {
            return Err(Failure::usage(format!(
                "{origin}: Name: {cluster} would have {} daemons, and the limit is {MAX_DAEMONS}",
                names.len()
            )));
        }
        let needs = needs.entry(cluster.to_owned()).or_default();
        let own = value["Needs"].as_array().into_iter().flatten();
        needs.insert(name, own.filter_map(Value::as_str).collect());
        if let Some(cycle) = cycle_through(name, |it| needs.get(it).cloned().unwrap_or_default()) {
            return Err(Failure::usage(format!("{origin}: Needs: {cycle}")));
        }
    }
    Ok(())
}
