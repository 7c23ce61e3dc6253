//! The volumes that outlive daemons' tasks. They are noted apart from hosts, which they may outlive
//! too.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::record::{HostRecord, daemon_of_task};
use super::seen::Seen;
use super::status::MOST_LISTED;
use crate::context::Context;
use crate::model::{Fault, TaskStatus};
use crate::ports::{Query, Stored};

const RETENTION: Duration = Duration::from_hours(90 * 24);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct HostVolume {
    pub host: String,
    pub id: String,
}

/// Notes each volume that one of the host's stopped tasks has left behind.
pub async fn note(
    cx: &Context,
    ledger: Ledger<'_>,
    host: &HostRecord,
    seen: &Seen,
) -> Result<(), Fault> {
    for task in seen.tasks.values().filter(|task| task.status == TaskStatus::Stopped) {
        let kept = task.volume.as_ref().filter(|volume| volume.kept);
        let Some((daemon, id)) = daemon_of_task(task).zip(kept.and_then(|it| it.id.clone())) else {
            continue;
        };
        tracing::warn!(host = host.label(), daemon, volume = id, "a volume has outlived its task");
        let key = ledger.key(prefix(daemon) + &id);
        let mut note = Stored::replacing(key, HostVolume { host: host.label().to_owned(), id });
        cx.table.offer([note.put().expiring(cx.now() + RETENTION)]).await?;
    }
    Ok(())
}

pub async fn kept(ledger: Ledger<'_>, daemon: &str) -> Result<Vec<HostVolume>, Fault> {
    ledger.table.values(&Query { limit: Some(MOST_LISTED), ..ledger.all(&prefix(daemon)) }).await
}

fn prefix(daemon: &str) -> String {
    format!("volume#{daemon}#")
}
