//! Lifecycle hooks, which hold a deployment at a stage until a function or a person lets it go on.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/lambda-lifecycle-hooks.html>
//!
//! A rolling deployment runs only those of `PRE_SCALE_UP`.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Service;
use super::Stage;
use crate::ids::Id;
use crate::json::{Style, merged, object};
use crate::{Sim, Timer, World};

const DEFAULT_CALL_BACK_SECONDS: u64 = 30;

/// An invocation of a hook's function, for the test to make on ECS's behalf.
#[derive(Clone, Debug, PartialEq)]
pub struct HookCall {
    /// What to give [`Sim::answer_hook`].
    pub id: u64,
    /// The function's ARN.
    pub target_arn: String,
    /// The function's input.
    pub payload: Value,
}

/// An entry of `lifecycleHooks`.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HookSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    hook_target_arn: Option<String>,
    #[serde(default)]
    lifecycle_stages: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hook_details: Option<Value>,
    #[serde(default)]
    timeout_configuration: Timeout,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Timeout {
    #[serde(rename = "timeoutInMinutes")]
    minutes: u16,
    action: TimeoutAction,
}

impl Default for Timeout {
    fn default() -> Self {
        Self { minutes: 1440, action: TimeoutAction::Rollback }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
enum TimeoutAction {
    Rollback,
    Continue,
}

/// One hook of one deployment.
#[derive(Clone)]
pub(super) struct Hook {
    id: Id,
    stage: Stage,
    /// A pause calls no function.
    target_arn: Option<String>,
    details: Option<Value>,
    status: HookStatus,
    expires_at: Timestamp,
    on_timeout: TimeoutAction,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum HookStatus {
    InProgress,
    #[serde(skip_deserializing)]
    AwaitingAction,
    Succeeded,
    Failed,
    #[serde(skip_deserializing)]
    TimedOut,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    hook_status: HookStatus,
    call_back_delay: Option<u64>,
    hook_details: Option<Map<String, Value>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HookKey {
    service: Id,
    hook: Id,
}

/// The calls that are due, and those that have been taken but not answered.
#[derive(Default)]
pub struct HookCalls {
    pub due: Vec<HookKey>,
    taken: BTreeMap<u64, HookKey>,
    count: u64,
}

impl Hook {
    pub fn is_waiting(&self) -> bool {
        matches!(self.status, HookStatus::InProgress | HookStatus::AwaitingAction)
    }

    /// Its key, if it is the pause that has this `hookId`.
    pub fn paused(&self, service: Id, hook_id: &str) -> Option<HookKey> {
        (self.status == HookStatus::AwaitingAction && self.id.uuid() == hook_id)
            .then_some(HookKey { service, hook: self.id })
    }

    pub fn view(&self) -> Value {
        object(json!({
            "hookId": self.id.uuid(),
            "targetType": if self.target_arn.is_some() { "AWS_LAMBDA" } else { "PAUSE" },
            "targetArn": self.target_arn,
            "status": self.status,
            "expiresAt": Style::Reply.time(self.expires_at),
            "timeoutAction": self.on_timeout,
        }))
    }
}

impl Service {
    pub(super) fn is_held_by_hook(&self) -> bool {
        self.open_record().is_some_and(|record| record.hooks.iter().any(Hook::is_waiting))
    }
}

impl Sim {
    /// The hook invocations that have come due since the last take. A deployment's first is due as
    /// soon as it exists, which is before the reply to UpdateService arrives.
    pub fn take_hook_calls(&self) -> Vec<HookCall> {
        let mut world = self.world();
        let due = std::mem::take(&mut world.hook_calls.due);
        due.into_iter().filter_map(|key| world.call_hook(key)).collect()
    }

    /// Hands ECS a function's answer, or its function error. An answer that ECS no longer waits for
    /// is ignored.
    pub fn answer_hook(&self, id: u64, answer: Result<Value, String>) {
        let mut world = self.world();
        let Some(key) = world.hook_calls.taken.remove(&id) else { return };
        let answer = answer.map_err(|error| format!("the function failed with {error}")).and_then(
            |answer| {
                serde_json::from_value(answer)
                    .map_err(|error| format!("the answer is invalid ({error})"))
            },
        );
        match answer {
            Ok(answer) => world.follow_answer(key, answer),
            Err(cause) => world.end_hook(key, HookStatus::Failed, Some(&cause)),
        }
    }
}

impl World {
    /// Starts the hooks of the service's open record, side by side.
    pub(super) fn start_hooks(&mut self, service: Id, stage: Stage) {
        let specs =
            self.services[&service].configuration.lifecycle_hooks.clone().unwrap_or_default();
        for spec in specs
            .into_iter()
            .filter(|spec| spec.lifecycle_stages.iter().any(|it| json!(stage) == *it))
        {
            let is_pause = spec.hook_target_arn.is_none();
            let limit = Duration::from_mins(spec.timeout_configuration.minutes.into());
            let hook = Hook {
                id: self.ids.issue(),
                stage,
                target_arn: spec.hook_target_arn,
                details: spec.hook_details.map(|details| self.as_delivered(details)),
                status: if is_pause { HookStatus::AwaitingAction } else { HookStatus::InProgress },
                expires_at: self.clock.now + limit,
                on_timeout: spec.timeout_configuration.action,
            };
            let key = HookKey { service, hook: hook.id };
            if let Some(record) = self.service_mut(service).open_record_mut() {
                record.hooks.push(hook);
            }
            self.hook_calls.due.extend((!is_pause).then_some(key));
            self.after(limit, Timer::HookTimeout(key));
        }
    }

    fn as_delivered(&self, details: Value) -> Value {
        let text = details.as_str().filter(|_| self.options.parses_string_hook_details);
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or(details)
    }

    /// The hook, if its deployment still waits for it.
    fn waiting_hook(&mut self, key: HookKey) -> Option<&mut Hook> {
        let record = self.service_mut(key.service).open_record_mut()?;
        record.hooks.iter_mut().find(|hook| hook.id == key.hook && hook.is_waiting())
    }

    fn call_hook(&mut self, key: HookKey) -> Option<HookCall> {
        let hook = self.waiting_hook(key)?.clone();
        let execution =
            if self.options.stable_hook_execution_id { hook.id } else { self.ids.issue() };
        let service = &self.services[&key.service];
        let record = service.open_record()?;
        let payload = object(json!({
            "executionId": execution.uuid(),
            "lifecycleStage": hook.stage,
            "resourceArn": record.arn,
            "executionDetails": {
                "serviceArn": service.name.arn(),
                "targetServiceRevisionArn": record.target_arn,
                "testTrafficWeights": {},
                "productionTrafficWeights": {},
            },
            "hookDetails": hook.details,
        }));
        let calls = &mut self.hook_calls;
        calls.count += 1;
        calls.taken.insert(calls.count, key);
        Some(HookCall { id: calls.count, target_arn: hook.target_arn?, payload })
    }

    fn follow_answer(&mut self, key: HookKey, answer: Answer) {
        if answer.hook_status != HookStatus::InProgress {
            let failed = answer.hook_status == HookStatus::Failed;
            return self.end_hook(
                key,
                answer.hook_status,
                failed.then_some("the hook answered FAILED"),
            );
        }
        let Some(hook) = self.waiting_hook(key) else { return };
        if let Some(changes) = answer.hook_details {
            let kept = hook.details.take().filter(Value::is_object).unwrap_or_else(|| json!({}));
            hook.details = Some(merged(kept, changes.into()));
        }
        // At least a second, so that a test that answers each call at once still moves forward.
        let delay =
            answer.call_back_delay.unwrap_or(DEFAULT_CALL_BACK_SECONDS).clamp(1, u32::MAX.into());
        self.after(Duration::from_secs(delay), Timer::HookCall(key));
    }

    pub(super) fn end_pause(&mut self, key: HookKey, rolls_back: bool) {
        let status = if rolls_back { HookStatus::Failed } else { HookStatus::Succeeded };
        self.end_hook(key, status, rolls_back.then_some("a rollback was asked for"));
    }

    pub fn time_out_hook(&mut self, key: HookKey) {
        let rolls_back =
            self.waiting_hook(key).is_some_and(|hook| hook.on_timeout == TimeoutAction::Rollback);
        self.end_hook(key, HookStatus::TimedOut, rolls_back.then_some("the hook timed out"));
    }

    /// Lets the deployment go on, or rolls it back if there is a `failure`.
    fn end_hook(&mut self, key: HookKey, status: HookStatus, failure: Option<&str>) {
        let Some(hook) = self.waiting_hook(key) else { return };
        hook.status = status;
        match failure {
            Some(cause) => {
                self.fail_deployment(key.service, "ECS deployment lifecycle hook", cause, true);
            }
            None => self.wake_service(key.service),
        }
    }
}
