//! Lifecycle hooks, and the calls that put, describe and delete them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{invalid, validate};
use crate::error::{ApiError, Reply};
use crate::json::object;
use crate::{Caller, World};

const MOST_HOOKS: usize = 50;
const DEFAULT_HEARTBEAT_SECONDS: u64 = 3600;
const LONGEST_WAIT: Duration = Duration::from_hours(48);

#[derive(Clone)]
pub struct Hook {
    pub name: String,
    pub transition: Transition,
    pub heartbeat_timeout: Duration,
    pub default_result: Verdict,
    pub metadata: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub enum Transition {
    #[serde(rename = "autoscaling:EC2_INSTANCE_LAUNCHING")]
    Launching,
    #[serde(rename = "autoscaling:EC2_INSTANCE_TERMINATING")]
    Terminating,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    Continue,
    Abandon,
}

#[derive(Deserialize)]
pub struct HookName {
    #[serde(rename = "AutoScalingGroupName")]
    pub group: String,
    #[serde(rename = "LifecycleHookName")]
    pub hook: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct PutHook {
    #[serde(flatten)]
    name: HookName,
    lifecycle_transition: Option<Transition>,
    heartbeat_timeout: Option<u64>,
    default_result: Option<Verdict>,
    notification_metadata: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct DescribeHooks {
    auto_scaling_group_name: String,
    #[serde(default)]
    lifecycle_hook_names: Vec<String>,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Continue => "CONTINUE",
            Self::Abandon => "ABANDON",
        }
    }
}

impl Hook {
    /// The longest that heartbeats can keep an instance waiting.
    pub fn global_timeout(&self) -> Duration {
        LONGEST_WAIT.min(self.heartbeat_timeout * 100)
    }

    fn view(&self, group: &str) -> Value {
        object(json!({
            "LifecycleHookName": self.name,
            "AutoScalingGroupName": group,
            "LifecycleTransition": self.transition,
            "HeartbeatTimeout": self.heartbeat_timeout.as_secs(),
            "GlobalTimeout": self.global_timeout().as_secs(),
            "DefaultResult": self.default_result.name(),
            "NotificationMetadata": self.metadata,
        }))
    }
}

impl PutHook {
    /// The hook as it will be. An update changes only the members that it names.
    fn onto(self, old: Option<&Hook>) -> Result<Hook, ApiError> {
        let name = self.name.hook;
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_/".contains(c));
        validate(plain && (1..=255).contains(&name.len()), "LifecycleHookName is not valid.")?;
        let seconds = (self.heartbeat_timeout.or(old.map(|old| old.heartbeat_timeout.as_secs())))
            .unwrap_or(DEFAULT_HEARTBEAT_SECONDS);
        validate((30..=7200).contains(&seconds), "HeartbeatTimeout must be between 30 and 7200.")?;
        let metadata = self.notification_metadata.or(old.and_then(|old| old.metadata.clone()));
        let fits =
            metadata.as_ref().is_none_or(|it| it.is_ascii() && (1..=4000).contains(&it.len()));
        validate(fits, "NotificationMetadata takes between 1 and 4000 ASCII characters.")?;
        let transition = (self.lifecycle_transition.or(old.map(|old| old.transition)))
            .ok_or_else(|| invalid("LifecycleTransition is required for a new lifecycle hook."))?;
        let default_result = self.default_result.or(old.map(|old| old.default_result));
        Ok(Hook {
            name,
            transition,
            heartbeat_timeout: Duration::from_secs(seconds),
            default_result: default_result.unwrap_or(Verdict::Abandon),
            metadata,
        })
    }
}

impl World {
    /// Instances that already wait keep the hook as it was, and a new hook does not hold them.
    pub(super) fn put_lifecycle_hook(&mut self, request: PutHook) -> Reply {
        let group = request.name.group.clone();
        let hooks = &self.scaling.group(&group)?.hooks;
        let old = hooks.get(&request.name.hook);
        if old.is_none() && hooks.len() == MOST_HOOKS {
            let message = "An Auto Scaling group can have at most 50 lifecycle hooks.";
            return Err(ApiError::new("LimitExceeded", message));
        }
        let hook = request.onto(old)?;
        self.scaling.group_mut(&group).hooks.edit(self.clock).insert(hook.name.clone(), hook);
        Ok(json!({}))
    }

    pub(super) fn describe_lifecycle_hooks(
        &self,
        request: &DescribeHooks,
        caller: Caller,
    ) -> Reply {
        let group = self.scaling.group(&request.auto_scaling_group_name)?;
        let names = &request.lifecycle_hook_names;
        validate(names.len() <= MOST_HOOKS, "LifecycleHookNames can have at most 50 items.")?;
        let hooks = (group.hooks.at(caller.sees).into_iter().flat_map(|hooks| hooks.values()))
            .filter(|hook| names.is_empty() || names.contains(&hook.name))
            .map(|hook| hook.view(&group.name));
        Ok(json!({"LifecycleHooks": hooks.collect::<Value>()}))
    }

    pub(super) fn delete_lifecycle_hook(&mut self, name: &HookName) -> Reply {
        let HookName { group, hook } = name;
        let known = self.scaling.group(group)?.hooks.contains_key(hook);
        validate(
            known,
            &format!("No Lifecycle Hook found with name '{hook}' for group '{group}'"),
        )?;
        self.scaling.group_mut(group).hooks.edit(self.clock).remove(hook);
        self.release_actions(name);
        Ok(json!({}))
    }
}
