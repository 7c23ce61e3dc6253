//! The part of the table that holds one cluster's daemons, fleets and hosts.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::model::{ClusterArn, Fault};
use crate::ports::{Key, Query, Stored, Table};

#[derive(Clone, Copy)]
pub struct ClusterTable<'a> {
    pub whole: &'a Table,
    pub cluster: &'a ClusterArn,
}

/// Counts the changes to a cluster's resources. Every put and deletion writes it, so two at once
/// conflict, and a rule that spans daemons is checked for one request at a time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GenerationCounter {
    pub generation: u64,
}

impl<'a> ClusterTable<'a> {
    pub fn new(cx: &'a Context, cluster: &'a ClusterArn) -> Self {
        Self { whole: &cx.table, cluster }
    }

    pub fn key(self, sk: impl Into<String>) -> Key {
        Key::new(format!("cluster#{}", self.cluster), sk)
    }

    pub fn all(self, prefix: &str) -> Query {
        Query::all(self.key("").pk, prefix)
    }

    pub async fn counter(self) -> Result<Stored<GenerationCounter>, Fault> {
        self.whole.get_or_default(self.key("roster")).await
    }
}
