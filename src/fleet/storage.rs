//! The keys under which fleets and holds are stored, and reading them back.

use super::record::{Fleet, Hold};
use crate::model::{Fault, Hook, InstanceId};
use crate::ports::{Key, Stored};
use crate::resource::ClusterTable;

pub fn fleet_key(table: ClusterTable, group: &str) -> Key {
    table.key(format!("fleet#{group}"))
}

pub fn hold_key(table: ClusterTable, instance: &InstanceId, hook: Hook) -> Key {
    table.key(format!("hold#{instance}#{hook:?}"))
}

pub async fn read_fleets(table: ClusterTable<'_>) -> Result<Vec<Stored<Fleet>>, Fault> {
    table.whole.query(&table.all("fleet#")).await
}

pub async fn read_holds(table: ClusterTable<'_>, group: &str) -> Result<Vec<Stored<Hold>>, Fault> {
    let mut holds = table.whole.query::<Hold>(&table.all("hold#")).await?;
    holds.retain(|hold| hold.value.action.group == group);
    Ok(holds)
}
