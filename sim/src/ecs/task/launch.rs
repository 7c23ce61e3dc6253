//! `RunTask` and `StartTask`.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::lifecycle::MEMORY;
use crate::ecs::capacity::{LaunchSettings, LaunchType};
use crate::ecs::cluster::Cluster;
use crate::ecs::definition::Overrides;
use crate::ecs::plan::Plan;
use crate::ecs::tags::{self, Source, Tag, Tagging};
use crate::ecs::volume::VolumeOrder;
use crate::error::{ApiError, Reply, require, require_batch};
use crate::ids::Id;
use crate::json::{failure, parse};
use crate::throttle::Bucket;
use crate::{Caller, Options, Surprise, World};

const LONGEST_TOKEN_LIFE: Duration = Duration::from_hours(24);

/// The members that the two calls share.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    cluster: Option<String>,
    task_definition: String,
    overrides: Option<Value>,
    group: Option<String>,
    started_by: Option<String>,
    tags: Option<Vec<Tag>>,
    #[serde(flatten)]
    tagging: Tagging,
    #[serde(flatten)]
    settings: LaunchSettings,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunTask {
    count: Option<u32>,
    client_token: Option<String>,
    #[serde(flatten)]
    order: Order,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StartTask {
    container_instances: Vec<String>,
    #[serde(flatten)]
    order: Order,
}

#[derive(Default)]
struct Outcome {
    tasks: Vec<Id>,
    failures: Vec<Value>,
}

/// A `RunTask` that ECS remembers by its token.
///
/// <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/ECS_Idempotency.html>
pub struct ClientToken {
    input: Value,
    used_at: Timestamp,
    outcome: Outcome,
}

impl Order {
    fn check_started_by(&self, longest: usize) -> Result<(), ApiError> {
        let text = self.started_by.as_deref().unwrap_or_default();
        let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-/_".contains(c));
        let message = format!(
            "startedBy takes up to {longest} letters, digits, hyphens, slashes and underscores."
        );
        require(plain && text.len() <= longest, &message)
    }

    /// The task's group, unless it is named like those that ECS keeps for its own schedulers.
    fn group(&self, family: &str, options: &Options) -> Result<String, ApiError> {
        let Some(group) = &self.group else { return Ok(format!("family:{family}")) };
        let reserved = group.starts_with("service:")
            || (group.starts_with("daemon:") && options.refuses_daemon_group);
        require(!reserved, "Invalid namespace for group.")?;
        Ok(group.clone())
    }
}

impl World {
    pub fn run_task(&mut self, input: &Value, caller: Caller) -> Reply {
        let RunTask { count, client_token, order } = parse(input)?;
        let cluster = self.cluster(order.cluster.as_deref())?;
        let count = count.unwrap_or(1);
        require((1..=10).contains(&count), "count must be between 1 and 10.")?;
        order.check_started_by(128)?;
        if let Some(token) = &client_token
            && let Some(outcome) = self.replay(cluster, token, input)?
        {
            return Ok(self.outcome_view(outcome));
        }

        let plan = self.plan(cluster, &order, &order.settings.clone().or_default_of(cluster))?;
        if plan.on_fargate() {
            self.spend(Bucket::FargateCalls, 1, caller)?;
            self.spend(Bucket::FargateTasks, count, caller)?;
        }
        let mut outcome = Outcome::default();
        for _ in 0..count {
            self.run_one(&plan, caller, &mut outcome)?;
        }
        let reply = self.outcome_view(&outcome);
        if let Some(token) = client_token {
            let record = ClientToken { input: input.clone(), used_at: self.clock.now, outcome };
            self.client_tokens.insert((plan.cluster.clone(), token), record);
        }
        Ok(reply)
    }

    fn run_one(
        &mut self,
        plan: &Arc<Plan>,
        caller: Caller,
        outcome: &mut Outcome,
    ) -> Result<(), ApiError> {
        if let Some(reason) = caller.placement_failure {
            outcome.failures.push(json!({"reason": reason}));
            return Ok(());
        }
        match (!plan.on_fargate()).then(|| self.find_host(plan)).transpose() {
            Ok(host) => outcome.tasks.push(self.launch(plan, host)),
            Err(_) if plan.capacity.provider.is_some() => {
                outcome.tasks.push(self.launch(plan, None));
            }
            Err(no_room) => {
                let no_hosts =
                    || ApiError::invalid("No Container Instances were found in your cluster.");
                let (host, refusal) = no_room.example.ok_or_else(no_hosts)?;
                outcome.failures.push(failure(&self.hosts[&host].arn(), refusal));
            }
        }
        Ok(())
    }

    /// The first outcome of a token, or `None` if the call is to be taken as new.
    fn replay(
        &self,
        cluster: &Cluster,
        token: &str,
        input: &Value,
    ) -> Result<Option<&Outcome>, ApiError> {
        let well_formed =
            (1..=64).contains(&token.len()) && token.chars().all(|c| c.is_ascii_graphic());
        require(well_formed, "clientToken takes up to 64 ASCII characters in the range 33-126.")?;
        let known = self.client_tokens.get(&(cluster.name.clone(), token.to_owned()));
        let known = known.filter(|_| !self.surprises.contains(&Surprise::ForgetsClientTokens));
        let Some(first) = known.filter(|first| self.remembers(first)) else {
            return Ok(None);
        };
        if first.input != *input {
            let message = "The RunTask request could not be processed due to conflicts.";
            let tasks = first.outcome.tasks.iter().map(|id| self.tasks[id].arn()).collect();
            return Err(ApiError {
                resource_ids: Some(tasks),
                ..ApiError::new("ConflictException", message)
            });
        }
        let tries_again = first.outcome.tasks.is_empty() && self.options.replay_retries_placement;
        Ok((!tries_again).then_some(&first.outcome))
    }

    /// A token lives for a day, or until an hour after its last task stopped if that is sooner.
    fn remembers(&self, token: &ClientToken) -> bool {
        let now = self.clock.now;
        let stops = token.outcome.tasks.iter().map(|id| self.tasks[id].stopped_at.unwrap_or(now));
        now < (stops.max().unwrap_or(token.used_at) + MEMORY)
            .min(token.used_at + LONGEST_TOKEN_LIFE)
    }

    pub fn start_task(&mut self, request: &StartTask, caller: Caller) -> Reply {
        let StartTask { container_instances, order } = request;
        let cluster = self.cluster(order.cluster.as_deref())?;
        require_batch("containerInstances", container_instances, 10)?;
        order.check_started_by(36)?;
        let plan = self.plan(cluster, order, &order.settings)?;
        let mut outcome = Outcome::default();
        for name in container_instances {
            let host = self.host_in(&self.clusters[&plan.cluster], name).ok_or("MISSING");
            let admitted = host.and_then(|host| self.admits(host, &plan).map(|()| host.id));
            match caller.placement_failure.map_or(admitted, Err) {
                Ok(host) => outcome.tasks.push(self.launch(&plan, Some(host))),
                Err(reason) => outcome.failures.push(failure(name, reason)),
            }
        }
        Ok(self.outcome_view(&outcome))
    }

    fn plan(
        &self,
        cluster: &Cluster,
        order: &Order,
        settings: &LaunchSettings,
    ) -> Result<Arc<Plan>, ApiError> {
        let definition = self.definitions.active(&order.task_definition)?;
        let overrides = Overrides::checked(order.overrides.as_ref(), &definition.spec)?;
        let capacity = settings.check(cluster, &definition)?;
        let on_fargate = capacity.launch_type == LaunchType::Fargate;
        overrides.sizes(&definition.spec).check(on_fargate).map_err(ApiError::invalid)?;
        require(
            order.tagging.source != Some(Source::Service),
            "Only a service's tasks can have tags propagated from SERVICE.",
        )?;
        Ok(Arc::new(Plan {
            cluster: cluster.name.clone(),
            capacity,
            volume: VolumeOrder::checked(settings, &definition.spec, &self.options)?,
            needs: overrides.needs(&definition.spec),
            group: order.group(&definition.spec.family, &self.options)?,
            started_by: order.started_by.clone(),
            service: None,
            pins: None,
            has_exec: false,
            tagging: order.tagging,
            tags: tags::checked(order.tags.as_deref())?,
            overrides,
            definition,
        }))
    }

    fn outcome_view(&self, outcome: &Outcome) -> Value {
        let tasks: Value =
            outcome.tasks.iter().map(|id| self.tasks[id].replayed_view(&self.options)).collect();
        json!({"tasks": tasks, "failures": outcome.failures})
    }
}
