//! Reading a message as a trigger: what to look at, and what the message says of it.

mod detail;

use std::time::Duration;

use aws_lambda_events::eventbridge::EventBridgeEvent;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::malformed;
use crate::context::Context;
use crate::model::{ClusterArn, Error, HoldHint, Host, InstanceId, ServiceArn, Task, quoted};
use crate::ports::Wake;
use detail::{ActionDetail, HostDetail, TaskDetail, instance};

const SPOT_NOTICE: Duration = Duration::from_mins(2);

#[derive(Debug)]
pub enum Trigger {
    Wake(Wake),
    Task(Box<Task>),
    Host(ClusterArn, Host),
    /// A deployment of each of these services has ended.
    Deployment(Vec<ServiceArn>),
    Hold(ClusterArn, HoldHint),
    /// An instance, which may be nobody's host, and when Spot takes it.
    Spot(InstanceId, Timestamp),
    Tick,
}

impl Trigger {
    pub fn read(message: &Value, cx: &Context) -> Result<Self, Error> {
        let trigger = match Wake::decode(message) {
            Some(wake) => Self::Wake(wake?),
            None => Self::from_event(&parse("the event", message)?, cx.now())?,
        };
        if let Some(cluster) = trigger.cluster() {
            cx.config.cluster(cluster.as_str())?;
        }
        Ok(trigger)
    }

    fn from_event(event: &EventBridgeEvent, now: Timestamp) -> Result<Self, Error> {
        let (kind, detail) = (event.detail_type.as_str(), &event.detail);
        Ok(match (event.source.as_str(), kind) {
            ("aws.events", "Scheduled Event") => Self::Tick,
            ("aws.ecs", "ECS Task State Change") => {
                Self::Task(Box::new(parse::<TaskDetail>(kind, detail)?.into()))
            }
            ("aws.ecs", "ECS Container Instance State Change") => {
                let detail: HostDetail = parse(kind, detail)?;
                Self::Host(detail.cluster_arn.clone(), detail.into())
            }
            ("aws.ecs", "ECS Deployment State Change") => {
                let ended = detail["eventName"] != "SERVICE_DEPLOYMENT_IN_PROGRESS";
                let services = event.resources.iter().flatten().filter(|_| ended);
                Self::Deployment(services.map(|arn| arn.as_str().into()).collect())
            }
            (
                "aws.autoscaling",
                "EC2 Instance-launch Lifecycle Action" | "EC2 Instance-terminate Lifecycle Action",
            ) => parse::<ActionDetail>(kind, detail)?.try_into()?,
            ("aws.ec2", "EC2 Spot Instance Interruption Warning") => {
                let sent =
                    event.time.and_then(|time| Timestamp::from_second(time.timestamp()).ok());
                let instance = instance(detail["instance-id"].as_str().unwrap_or_default())?;
                Self::Spot(instance, sent.unwrap_or(now).min(now) + SPOT_NOTICE)
            }
            (source, _) => {
                let (kind, source) = (quoted(kind), quoted(source));
                return Err(Error::invalid(format!(
                    "the controller takes no {kind} event from {source}; to start a release from a \
                     rule, target the api function with an input transformer"
                )));
            }
        })
    }

    fn cluster(&self) -> Option<&ClusterArn> {
        match self {
            Self::Task(task) => Some(&task.cluster),
            Self::Host(cluster, _)
            | Self::Hold(cluster, _)
            | Self::Wake(
                Wake::Hosts { cluster, .. }
                | Wake::Backlog(cluster)
                | Wake::Review(cluster)
                | Wake::Sweep { cluster, .. },
            ) => Some(cluster),
            Self::Wake(Wake::Release(_) | Wake::Spot(_) | Wake::Outbox)
            | Self::Deployment(_)
            | Self::Spot(..)
            | Self::Tick => None,
        }
    }
}

fn parse<T: DeserializeOwned>(what: &str, value: &Value) -> Result<T, Error> {
    T::deserialize(value).map_err(|error| malformed(what, &error))
}
