//! Where a cluster's daemons and hosts are kept.

use serde::{Deserialize, Serialize};

use super::record::Daemon;
use super::slot::HostRecord;
use crate::model::{ClusterArn, Fault, HostArn};
use crate::ports::{Key, Query, Stored, Table};

/// Changes with every put and delete, so that rules across daemons are checked one request at a time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Roster {
    pub generation: u64,
}

#[derive(Clone, Copy)]
pub struct Ledger<'a> {
    pub table: &'a Table,
    pub cluster: &'a ClusterArn,
}

impl Ledger<'_> {
    pub fn key(self, sk: impl Into<String>) -> Key {
        Key::new(format!("cluster#{}", self.cluster), sk)
    }

    pub fn daemon_key(self, name: &str) -> Key {
        self.key(format!("daemon#{name}"))
    }

    pub fn host_key(self, host: &HostArn) -> Key {
        self.key(format!("host#{}", host.name()))
    }

    pub async fn roster(self) -> Result<Stored<Roster>, Fault> {
        self.table.get_or_default(self.key("roster")).await
    }

    pub async fn daemons(self) -> Result<Vec<Stored<Daemon>>, Fault> {
        self.table.query(&Query::all(self.key("").pk, "daemon#")).await
    }

    pub async fn all_hosts(self) -> Result<Vec<HostRecord>, Fault> {
        let hosts = self.table.query(&Query::all(self.key("").pk, "host#")).await?;
        Ok(hosts.into_iter().map(|stored| stored.value).collect())
    }

    /// A record for each host, blank if it has none. One that cannot be read is left out.
    pub async fn hosts(self, arns: &[HostArn]) -> Result<Vec<Stored<HostRecord>>, Fault> {
        let keys: Vec<Key> = arns.iter().map(|arn| self.host_key(arn)).collect();
        let found = self.table.get_each(&keys).await?;
        let records =
            found.into_iter().zip(arns).filter_map(|(found, arn)| {
                let found = found
                    .inspect_err(|fault| tracing::error!(%fault, "a host is left untouched"))
                    .ok()?;
                Some(found.unwrap_or_else(|| {
                    Stored::new(self.host_key(arn), HostRecord::new(arn.clone()))
                }))
            });
        Ok(records.collect())
    }
}
