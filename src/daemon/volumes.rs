//! The volumes that outlive daemons' tasks. They are noted apart from hosts, which they may outlive
//! too.

use std::time::Duration;

use super::observations::Observations;
use super::record::{HostRecord, daemon_of_task};
use crate::api::HostVolume;
use crate::context::Context;
use crate::model::{Fault, TaskStatus};
use crate::ports::{Query, Stored};
use crate::resource::ClusterTable;

const RETENTION: Duration = Duration::from_hours(90 * 24);

/// Stores each volume that one of the host's stopped tasks has left behind, as the API shows it.
pub async fn note(
    cx: &Context,
    table: ClusterTable<'_>,
    host: &HostRecord,
    observed: &Observations,
) -> Result<(), Fault> {
    for task in observed.tasks.values().filter(|task| task.status == TaskStatus::Stopped) {
        let kept = task.volume.as_ref().filter(|volume| volume.kept);
        let Some((daemon, id)) = daemon_of_task(task).zip(kept.and_then(|it| it.id.clone())) else {
            continue;
        };
        tracing::warn!(host = host.label(), daemon, volume = id, "a volume has outlived its task");
        let key = table.key(prefix(daemon) + &id);
        let mut note = Stored::replacing(key, HostVolume { host: host.label().to_owned(), id });
        cx.table.offer([note.put().expiring(cx.now() + RETENTION)]).await?;
    }
    Ok(())
}

pub async fn kept(
    table: ClusterTable<'_>,
    daemon: &str,
    limit: usize,
) -> Result<Vec<HostVolume>, Fault> {
    table.whole.values(&Query { limit: Some(limit), ..table.all(&prefix(daemon)) }).await
}

fn prefix(daemon: &str) -> String {
    format!("volume#{daemon}#")
}
