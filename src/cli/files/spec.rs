//! A spec that has passed every check that can be made offline.

use std::fmt;

use serde_json::Value;

use super::gaps::Typed;
use super::kind::Kind;
use super::sources::Sources;
use crate::cli::failure::Failure;
use crate::model::name_in;

pub struct Spec {
    pub origin: String,
    pub kind: Kind,
    /// Compact JSON. As a `Value`, a file's specs would take twenty times the room.
    pub(super) json: String,
    pub(super) typed: Typed,
    pub(super) sources: Sources,
}

/// A daemon, a fleet or a grant.
pub struct Target {
    pub kind: Kind,
    pub cluster: String,
    pub name: String,
}

impl Target {
    /// The same whether the cluster was given by name or by ARN.
    pub fn cluster_name(&self) -> &str {
        name_in(&self.cluster)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)?;
        // A grant's name is the stack's, and not its cluster's.
        if self.kind == Kind::Grant { Ok(()) } else { write!(f, " in {}", self.cluster_name()) }
    }
}

impl Spec {
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).expect("it was written as JSON")
    }

    /// With each environment value as it was typed, since a variable in one may be a secret.
    pub fn value_to_show(&self) -> Value {
        let mut value = self.value();
        self.typed.restore(&mut value);
        value
    }

    pub fn target(&self) -> Option<Target> {
        let key = match self.kind {
            Kind::Release => return None,
            Kind::Daemon | Kind::Grant => "Name",
            Kind::Fleet => "AutoScalingGroup",
        };
        let value = self.value();
        let (cluster, name) = (value["Cluster"].as_str()?, value[key].as_str()?);
        Some(Target { kind: self.kind, cluster: cluster.into(), name: name.into() })
    }

    /// If the API refused this spec, puts a file or a flag before each line of the message.
    pub fn add_origin(&self, failure: Failure) -> Failure {
        self.sources.add_to(&self.origin, failure)
    }
}
