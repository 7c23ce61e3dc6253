//! Service deployments: ECS's record of each attempt to move a service to a new revision.
//!
//! They are not the `deployments` of DescribeServices. A record has an ARN, outlasts its
//! deployment, and covers that deployment's rollback too.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Stage;
use super::hook::Hook;
use super::{Configuration, Revision, Service};
use crate::World;
use crate::ids::{Id, arn};

#[derive(Clone)]
pub(super) struct Record {
    pub id: Id,
    pub arn: String,
    pub target: Arc<Revision>,
    pub target_arn: String,
    pub sources: Vec<Arc<Revision>>,
    pub configuration: Configuration,
    pub status: RecordStatus,
    pub reason: Option<String>,
    pub hooks: Vec<Hook>,
    pub stage: Stage,
    /// When the stage may end.
    pub stays_until: Timestamp,
    /// Of production traffic, for the new revision.
    pub percent: f64,
    pub rollback: Option<Rollback>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone)]
pub(super) struct Rollback {
    pub to: Arc<Revision>,
    pub started_at: Timestamp,
}

/// The statuses that end in `REQUESTED`, and `PENDING`, can be asked for but are passed in no time.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum RecordStatus {
    Pending,
    InProgress,
    Successful,
    StopRequested,
    Stopped,
    RollbackRequested,
    RollbackInProgress,
    RollbackSuccessful,
    RollbackFailed,
}

impl Record {
    pub fn is_open(&self) -> bool {
        matches!(self.status, RecordStatus::InProgress | RecordStatus::RollbackInProgress)
    }
}

impl Service {
    /// The record of the deployment or rollback that is under way.
    pub(super) fn open_record(&self) -> Option<&Record> {
        self.records.last().filter(|record| record.is_open())
    }

    pub(super) fn open_record_mut(&mut self) -> Option<&mut Record> {
        self.records.last_mut().filter(|record| record.is_open())
    }

    pub(super) fn is_rolling_back(&self) -> bool {
        self.open_record().is_some_and(|record| record.rollback.is_some())
    }

    /// Each revision came with one record, which holds its ARN.
    pub(super) fn revision_arn(&self, revision: &Arc<Revision>) -> Option<&str> {
        let record = self.records.iter().find(|record| Arc::ptr_eq(&record.target, revision))?;
        Some(&record.target_arn)
    }
}

impl World {
    /// Opens a record for the primary deployment, and stops any that it replaces.
    pub(super) fn add_record(&mut self, id: Id) {
        self.update_record(
            id,
            RecordStatus::Stopped,
            Some("Replaced by a newer service deployment."),
        );
        let (record_id, now) = (self.ids.issue(), self.clock.now);
        let service = self.service_mut(id);
        let path = service.name.path();
        service.records.push(Record {
            id: record_id,
            arn: arn("service-deployment", format_args!("{path}/{record_id}")),
            target: Arc::clone(&service.primary.revision),
            target_arn: arn("service-revision", format_args!("{path}/{}", record_id.digits())),
            sources: service.outgoing.iter().map(|old| Arc::clone(&old.revision)).collect(),
            configuration: service.configuration.clone(),
            status: RecordStatus::InProgress,
            reason: None,
            hooks: Vec::new(),
            stage: Stage::PreScaleUp,
            stays_until: now,
            percent: 0.0,
            rollback: None,
            created_at: now,
            updated_at: now,
        });
    }

    /// Moves the open record on, if there is one. Hooks that have not answered are given up.
    pub(super) fn update_record(&mut self, id: Id, status: RecordStatus, reason: Option<&str>) {
        let now = self.clock.now;
        let service = self.service_mut(id);
        let primary = Arc::clone(&service.primary.revision);
        let Some(record) = service.open_record_mut() else { return };
        record.status = status;
        record.reason = reason.map(str::to_owned).or(record.reason.take());
        record.updated_at = now;
        record.hooks.retain(|hook| !hook.is_waiting());
        if status == RecordStatus::RollbackInProgress {
            record.stage = Stage::ScaleUp;
            record.rollback = Some(Rollback { to: primary, started_at: now });
        }
    }
}
