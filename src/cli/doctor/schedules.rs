//! Reading schedules, from EventBridge's rules and from EventBridge Scheduler.
//!
//! A family belongs to no cluster, so a schedule counts whichever cluster it runs in.

use std::collections::BTreeSet;

use aws_config::SdkConfig;
use aws_sdk_eventbridge::types::{Rule, RuleState};
use aws_sdk_scheduler::types::{ScheduleState, ScheduleSummary, Target};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::finding::{Finding, Verdict, or_ok};
use super::rules::schedules::{self as rules, Schedule, Source};
use crate::api::{ListReleases, ReleaseKind, ReleaseState, ReleaseStatus};
use crate::aws::fault::OrFault;
use crate::cli::failure::Outcome;
use crate::cli::session::Session;
use crate::model::{ClusterArn, Fault, FaultKind, some_of};

/// A hundred releases or so. A family that none of them publishes is published no longer.
const RELEASE_PAGES: usize = 5;
/// The end of the ARN of Scheduler's universal target, whose input is a RunTask request.
/// <https://docs.aws.amazon.com/scheduler/latest/UserGuide/managing-targets-universal.html>
const RUN_TASK: &str = ":aws-sdk:ecs:runTask";

/// Reads the account's schedules once, and only if some cluster has a published family.
pub struct Reader<'a> {
    sdk: &'a SdkConfig,
    read: OnceCell<[Result<Vec<Schedule>, Fault>; 2]>,
}

impl<'a> Reader<'a> {
    pub fn new(sdk: &'a SdkConfig) -> Self {
        Self { sdk, read: OnceCell::new() }
    }

    pub async fn check(&self, session: &Session<'_>, cluster: &ClusterArn) -> Vec<Finding> {
        let check = format!("{} schedules", cluster.name());
        let published = match published(session, cluster).await {
            Ok(published) => published,
            Err(failure) => return vec![Finding::new(Verdict::Unknown, &check, failure.message)],
        };
        let Some(families) = some_of(&published) else {
            return vec![Finding::ok(&check, "no recent release publishes a family")];
        };
        let read = || async { [of_rules(self.sdk).await, of_scheduler(self.sdk).await] };
        let mut wrong = Vec::new();
        for source in self.read.get_or_init(read).await {
            match source {
                Ok(all) => {
                    wrong.extend(all.iter().filter_map(|it| rules::pinned(&check, it, &published)))
                }
                Err(fault) => wrong.push(Finding::unread(&check, fault)),
            }
        }
        or_ok(&check, wrong, format!("none names a revision of {families}"))
    }
}

/// The families in the `Publish` of the cluster's recent releases.
async fn published(session: &Session<'_>, cluster: &ClusterArn) -> Outcome<BTreeSet<String>> {
    let mut request =
        ListReleases { cluster: Some(cluster.to_string()), ..ListReleases::default() };
    let mut families = BTreeSet::new();
    for _ in 0..RELEASE_PAGES {
        let page = session.ask(&request).await?.read;
        let deploys = page.releases.iter().filter(|it| it.kind == ReleaseKind::Deploy);
        families.extend(deploys.flat_map(published_by));
        request.next_token = page.next_token;
        if request.next_token.is_none() {
            break;
        }
    }
    Ok(families)
}

fn published_by(release: &ReleaseStatus) -> impl Iterator<Item = String> {
    // A release that rolls itself back also lists its services' families, which it puts back.
    let is_put_back = |family: &String| {
        release.state == ReleaseState::Failed
            && release.services.iter().any(|it| it.task_definition.family() == family)
    };
    release.families.iter().map(|family| family.name.clone()).filter(move |it| !is_put_back(it))
}

/// Only the default bus can have scheduled rules. The SDK has no paginator for these calls.
async fn of_rules(sdk: &SdkConfig) -> Result<Vec<Schedule>, Fault> {
    let client = aws_sdk_eventbridge::Client::new(sdk);
    let (mut found, mut token) = (Vec::new(), None);
    loop {
        let page = client.list_rules().set_next_token(token).send().await.or_fault("ListRules")?;
        for rule in page.rules().iter().filter(|rule| rule.schedule_expression.is_some()) {
            found.extend(unless_deleted(targets_of(&client, rule).await)?);
        }
        token = page.next_token;
        if token.is_none() {
            return Ok(found);
        }
    }
}

async fn targets_of(
    client: &aws_sdk_eventbridge::Client,
    rule: &Rule,
) -> Result<Vec<Schedule>, Fault> {
    let name = rule.name().unwrap_or_default();
    let (mut found, mut token) = (Vec::new(), None);
    loop {
        let request = client.list_targets_by_rule().rule(name).set_next_token(token);
        let page = request.send().await.or_fault("ListTargetsByRule")?;
        let tasks = page.targets().iter().filter_map(|target| target.ecs_parameters());
        found.extend(tasks.map(|task| Schedule {
            source: Source::Rule { name: name.to_owned() },
            is_enabled: rule.state != Some(RuleState::Disabled),
            definition: task.task_definition_arn().into(),
        }));
        token = page.next_token;
        if token.is_none() {
            return Ok(found);
        }
    }
}

/// Of every group.
async fn of_scheduler(sdk: &SdkConfig) -> Result<Vec<Schedule>, Fault> {
    let client = aws_sdk_scheduler::Client::new(sdk);
    let listed = client.list_schedules().into_paginator().items().send().try_collect().await;
    let mut found = Vec::new();
    for summary in listed.or_fault("ListSchedules")? {
        let target = summary.target().map(|target| target.arn.as_str()).unwrap_or_default();
        if target.split(':').nth(2) == Some("ecs") || target.ends_with(RUN_TASK) {
            found.extend(unless_deleted(schedule(&client, summary).await)?);
        }
    }
    Ok(found)
}

async fn schedule(
    client: &aws_sdk_scheduler::Client,
    summary: ScheduleSummary,
) -> Result<Option<Schedule>, Fault> {
    let (name, group) =
        (summary.name.unwrap_or_default(), summary.group_name.unwrap_or_else(|| "default".into()));
    let answer = client.get_schedule().name(&name).group_name(&group).send().await;
    let answer = answer.or_fault("GetSchedule")?;
    Ok(answer.target().and_then(definition_of).map(|definition| Schedule {
        source: Source::Scheduler { name, group },
        is_enabled: answer.state != Some(ScheduleState::Disabled),
        definition: definition.as_str().into(),
    }))
}

fn definition_of(target: &Target) -> Option<String> {
    if let Some(task) = target.ecs_parameters() {
        return Some(task.task_definition_arn.clone());
    }
    let request: Value = serde_json::from_str(target.input()?).ok()?;
    request["TaskDefinition"].as_str().map(str::to_owned)
}

/// A schedule may be deleted after it is listed, as a one-time schedule is once it has run.
fn unless_deleted<T: Default>(read: Result<T, Fault>) -> Result<T, Fault> {
    match read {
        Err(fault) if fault.kind == FaultKind::NotFound => Ok(T::default()),
        read => read,
    }
}
