//! Amazon EC2 Auto Scaling: groups, their instances, and the lifecycle hooks that hold those up.
//!
//! A group has no scaling policy and replaces nothing that it loses. The test moves every instance,
//! unless a capacity provider's managed scaling does.

mod action;
mod describe;
mod hook;
mod member;
mod staging;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use self::action::Action;
pub use self::action::ActionRecord;
use self::hook::Hook;
use self::member::Member;
use crate::clock::History;
use crate::error::{ApiError, Reply};
use crate::ids::Id;
use crate::json::parse;
use crate::{ACCOUNT, Caller, Host, REGION, World};

/// An Auto Scaling group to add to the account.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// The ECS cluster that its instances register with.
    pub cluster: String,
    /// Its tags.
    pub tags: BTreeMap<String, String>,
    /// It has a warm pool of stopped instances, and may reuse instances on scale-in.
    pub warm_pool: bool,
    /// What each instance registers as, but for its `ec2_instance_id`.
    pub host: Host,
}

/// Nothing is ever removed, so a name, an instance id or the number of an action stays good.
#[derive(Default)]
pub struct AutoScaling {
    groups: BTreeMap<String, ScalingGroup>,
    /// By instance id.
    members: BTreeMap<String, History<Member>>,
    /// Oldest first.
    actions: Vec<Action>,
    /// The number of the action that each token stands for.
    tokens: BTreeMap<String, usize>,
}

struct ScalingGroup {
    id: Id,
    name: String,
    spec: Group,
    hooks: History<BTreeMap<String, Hook>>,
    members: BTreeSet<String>,
    created_at: Timestamp,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ScalingStep {
    Register { instance: String, boot: u32 },
    Arrive { instance: String },
    TimeOut { action: usize },
}

impl ScalingGroup {
    fn arn(&self) -> String {
        let (id, name) = (self.id.uuid(), &self.name);
        format!(
            "arn:aws:autoscaling:{REGION}:{ACCOUNT}:autoScalingGroup:{id}:autoScalingGroupName/{name}"
        )
    }
}

impl AutoScaling {
    fn group(&self, name: &str) -> Result<&ScalingGroup, ApiError> {
        let message = || format!("AutoScalingGroup name not found - no such group: {name}");
        self.groups.get(name).ok_or_else(|| invalid(message()))
    }

    fn group_mut(&mut self, name: &str) -> &mut ScalingGroup {
        self.groups.get_mut(name).expect("groups are never removed")
    }
}

impl World {
    pub fn call_autoscaling(&mut self, operation: &str, input: &Value, caller: Caller) -> Reply {
        match operation {
            "DescribeAutoScalingGroups" => self.describe_groups(&read(input)?, caller),
            "DescribeAutoScalingInstances" => self.describe_members(&read(input)?, caller),
            "DescribeWarmPool" => self.describe_warm_pool(&read(input)?, caller),

            "DescribeLifecycleHooks" => self.describe_lifecycle_hooks(&read(input)?, caller),
            "PutLifecycleHook" => self.put_lifecycle_hook(read(input)?),
            "DeleteLifecycleHook" => self.delete_lifecycle_hook(&read(input)?),

            "CompleteLifecycleAction" => self.complete_action(&read(input)?),
            "RecordLifecycleActionHeartbeat" => self.record_heartbeat(&read(input)?),

            _ => Err(ApiError::not_simulated(operation)),
        }
    }

    pub fn step_scaling(&mut self, step: ScalingStep) {
        match step {
            ScalingStep::Register { instance, boot } => self.register_member(&instance, boot),
            ScalingStep::Arrive { instance } => self.arrive(&instance),
            ScalingStep::TimeOut { action } => self.time_out_action(action),
        }
    }
}

/// Auto Scaling has one code for nearly every refusal.
fn invalid(message: impl Into<String>) -> ApiError {
    ApiError::new("ValidationError", message)
}

fn validate(rule: bool, message: &str) -> Result<(), ApiError> {
    if rule { Ok(()) } else { Err(invalid(message)) }
}

fn read<T: serde::de::DeserializeOwned>(input: &Value) -> Result<T, ApiError> {
    parse(input).map_err(|error| invalid(error.message))
}
