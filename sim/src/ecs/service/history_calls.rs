//! The calls about service deployments and service revisions.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Stage;
use super::history::{Record, RecordStatus};
use super::hook::Hook;
use super::{Controller, Revision, Service};
use crate::error::{ApiError, Reply, require, require_batch};
use crate::ids::arn;
use crate::json::{Style, found_or_missing, merged, object};
use crate::page::Paging;
use crate::{Caller, Options, World};

const DEFAULT_PAGE: usize = 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListDeployments {
    cluster: Option<String>,
    service: String,
    #[serde(default)]
    status: Vec<RecordStatus>,
    #[serde(default)]
    created_at: Period,
    #[serde(flatten)]
    paging: Paging,
}

/// In seconds since the epoch.
#[derive(Default, Deserialize)]
struct Period {
    before: Option<f64>,
    after: Option<f64>,
}

impl Period {
    fn contains(&self, at: Timestamp) -> bool {
        let at = at.as_duration().as_secs_f64();
        self.before.is_none_or(|before| at < before) && self.after.is_none_or(|after| at > after)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DescribeDeployments {
    service_deployment_arns: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DescribeRevisions {
    service_revision_arns: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StopDeployment {
    service_deployment_arn: String,
    stop_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContinueDeployment {
    service_deployment_arn: String,
    hook_id: String,
    action: Option<String>,
}

impl World {
    pub fn list_deployments(&self, request: &ListDeployments, caller: Caller) -> Reply {
        let id = self.service_id(request.cluster.as_deref(), &request.service)?;
        let service = &self.services[&id];
        let seen = service.at(caller.sees).filter(|seen| seen.controller == Controller::Ecs);
        let after = request.paging.after()?;
        let mut records: Vec<_> = seen.into_iter().flat_map(|seen| &seen.records).collect();
        if !self.options.lists_oldest_deployment_first {
            records.reverse();
        }
        let briefs = (records.into_iter())
            .skip_while(|record| after.is_some_and(|after| record.id != after))
            .skip(usize::from(after.is_some()))
            .filter(|record| request.status.is_empty() || request.status.contains(&record.status))
            .filter(|record| request.created_at.contains(record.created_at))
            .map(|record| {
                let target = json!({"targetServiceRevisionArn": record.target_arn});
                (record.id, object(merged(outline(service, record), target)))
            });
        let cap = self.options.page_size.min(request.paging.max_results.unwrap_or(DEFAULT_PAGE));
        let (page, token) = request.paging.cut(cap, briefs)?;
        Ok(object(json!({"serviceDeployments": page, "nextToken": token})))
    }

    pub fn describe_deployments(&self, request: &DescribeDeployments, caller: Caller) -> Reply {
        require_batch("serviceDeploymentArns", &request.service_deployment_arns, 20)?;
        Ok(found_or_missing("serviceDeployments", &request.service_deployment_arns, |arn| {
            let (service, record) = self.find_record(arn, caller.sees, |record| &record.arn)?;
            Some(self.record_view(service, record, caller.sees))
        }))
    }

    pub fn describe_revisions(&self, request: &DescribeRevisions, caller: Caller) -> Reply {
        require_batch("serviceRevisionArns", &request.service_revision_arns, 20)?;
        Ok(found_or_missing("serviceRevisions", &request.service_revision_arns, |arn| {
            let (service, record) =
                self.find_record(arn, caller.sees, |record| &record.target_arn)?;
            Some(revision_view(service, record, caller.sees, &self.options))
        }))
    }

    pub fn stop_deployment(&mut self, request: &StopDeployment) -> Reply {
        let arn = &request.service_deployment_arn;
        let rolls_back = request.stop_type.as_deref().is_none_or(|kind| kind == "ROLLBACK");
        require(rolls_back, "The only valid stopType is ROLLBACK.")?;
        let unknown = || {
            ApiError::new(
                "ServiceDeploymentNotFoundException",
                "The service deployment was not found.",
            )
        };
        let (service, record) =
            self.find_record(arn, self.clock.now, |record| &record.arn).ok_or_else(unknown)?;
        if !record.is_open() {
            return Err(ApiError::new(
                "ConflictException",
                "The service deployment has already ended.",
            ));
        }
        if !service.is_rolling_back() {
            self.fail_deployment(
                service.name.id,
                "Service deployment stopped",
                "requested by the user",
                true,
            );
        }
        Ok(json!({"serviceDeploymentArn": arn}))
    }

    pub fn continue_deployment(&mut self, request: &ContinueDeployment) -> Reply {
        let arn = &request.service_deployment_arn;
        let found = self.find_record(arn, self.clock.now, |record| &record.arn);
        let key = found.and_then(|(service, record)| {
            record.hooks.iter().find_map(|hook| hook.paused(service.name.id, &request.hook_id))
        });
        let key = key.ok_or_else(|| ApiError::invalid("No such hook awaits an action."))?;
        self.end_pause(key, request.action.as_deref() == Some("ROLLBACK"));
        Ok(json!({"serviceDeploymentArn": arn}))
    }

    /// Finds a record by one of its two ARNs, both of which end `/cluster/service/id`.
    fn find_record(
        &self,
        arn: &str,
        moment: Timestamp,
        key: fn(&Record) -> &str,
    ) -> Option<(&Service, &Record)> {
        let mut path = arn.split('/').skip(1);
        let id = self.service_id(Some(path.next()?), path.next()?).ok()?;
        let service = self.services[&id].at(moment)?;
        Some((service, service.records.iter().find(|record| key(record) == arn)?))
    }

    fn record_view(&self, service: &Service, record: &Record, moment: Timestamp) -> Value {
        let tasks = self.tasks_of(service, moment);
        let summary = |revision: &Arc<Revision>| service.weighed_summary_of(revision, &tasks);
        // A rolling deployment has its hooks at its first stage, and is past that once they have answered.
        let stage = match (record.stage, record.hooks.iter().any(Hook::is_waiting)) {
            (Stage::PreScaleUp, false) => Stage::ScaleUp,
            (Stage::ScaleUp, true) => Stage::PreScaleUp,
            (stage, _) => stage,
        };
        let rollback = record.rollback.as_ref().map(|rollback| {
            json!({
                "reason": record.reason,
                "startedAt": Style::Reply.time(rollback.started_at),
                "serviceRevisionArn": service.revision_arn(&rollback.to),
            })
        });
        let stopped = record.status == RecordStatus::Stopped;
        let details = json!({
            "targetServiceRevision": summary(&record.target),
            "sourceServiceRevisions": record.sources.iter().map(summary).collect::<Value>(),
            "deploymentConfiguration": object(json!(record.configuration)),
            "lifecycleStage": record.is_open().then_some(stage),
            "lifecycleHookDetails": record.hooks.iter().map(Hook::view).collect::<Value>(),
            "rollback": rollback,
            "updatedAt": Style::Reply.time(record.updated_at),
            "stoppedAt": Style::Reply.time(stopped.then_some(record.updated_at)),
        });
        object(merged(outline(service, record), details))
    }
}

/// The members that a list and a description share.
fn outline(service: &Service, record: &Record) -> Value {
    json!({
        "serviceDeploymentArn": record.arn,
        "serviceArn": service.name.arn(),
        "clusterArn": arn("cluster", &service.name.cluster),
        "status": record.status,
        "statusReason": record.reason,
        "createdAt": Style::Reply.time(record.created_at),
        "startedAt": Style::Reply.time(record.created_at),
        "finishedAt": Style::Reply.time((!record.is_open()).then_some(record.updated_at)),
    })
}

fn revision_view(
    service: &Service,
    record: &Record,
    moment: Timestamp,
    options: &Options,
) -> Value {
    let own = json!({
        "serviceRevisionArn": record.target_arn,
        "serviceArn": service.name.arn(),
        "clusterArn": arn("cluster", &service.name.cluster),
        "loadBalancers": record.target.routes.load_balancers(),
        "overrides": service.processor.as_ref().map(|it| json!({"runtimePlatform": {"cpuArchitecture": it}})),
    "containerImages": record.target.images_view(moment, options),
        "createdAt": Style::Reply.time(record.created_at),
    });
    object(merged(record.target.launch_view(), own))
}
