//! Lifecycle actions: one hook holding one instance, until it is told a result or times out.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::hook::{Hook, HookName, Transition, Verdict};
use super::member::Move;
use super::{ScalingStep, invalid};
use crate::error::{ApiError, Reply};
use crate::json::object;
use crate::{Sim, Timer, World};

/// One hook's hold on one instance, as it is now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActionRecord {
    /// The EC2 instance id.
    pub instance: String,
    /// The name of the hook.
    pub hook: String,
    /// When the instance began to wait.
    pub began_at: Timestamp,
    /// When this hook stopped holding it.
    pub ended_at: Option<Timestamp>,
    /// `CONTINUE` or `ABANDON`. An action ends with neither if it is overtaken: by another hook's
    /// `ABANDON`, by a termination or by a Spot reclaim.
    pub result: Option<&'static str>,
    /// The result is the hook's default, because time ran out.
    pub timed_out: bool,
}

pub struct Action {
    record: ActionRecord,
    group: String,
    /// As it was when the action began.
    hook: Hook,
    expires_at: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ActionName {
    #[serde(flatten)]
    hook: HookName,
    lifecycle_action_token: Option<String>,
    instance_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CompleteAction {
    #[serde(flatten)]
    action: ActionName,
    lifecycle_action_result: Verdict,
}

impl Action {
    fn is_active_under(&self, name: &HookName) -> bool {
        self.record.ended_at.is_none() && self.group == name.group && self.hook.name == name.hook
    }
}

impl Sim {
    /// Every lifecycle action there has ever been, oldest first.
    pub fn lifecycle_actions(&self) -> Vec<ActionRecord> {
        self.world().scaling.actions.iter().map(|action| action.record.clone()).collect()
    }
}

impl World {
    /// Starts all of the group's hooks for this move, side by side.
    pub(super) fn begin_actions(&mut self, instance: &str, way: Move) {
        let group = self.scaling.members[instance].group.clone();
        let hooks = self.scaling.groups[&group].hooks.values();
        let hooks: Vec<_> = hooks.filter(|it| it.transition == way.transition()).cloned().collect();
        for hook in hooks {
            let (number, now) = (self.scaling.actions.len(), self.clock.now);
            let record = ActionRecord {
                instance: instance.to_owned(),
                hook: hook.name.clone(),
                began_at: now,
                ended_at: None,
                result: None,
                timed_out: false,
            };
            self.scaling.actions.push(Action {
                record,
                group: group.clone(),
                hook,
                expires_at: now,
            });
            self.member_mut(instance).waits_for.push(number);
            self.restart_timeout(number);
            self.announce_action(number, way);
        }
    }

    /// Issues the action's token, which only its event reveals.
    fn announce_action(&mut self, number: usize, way: Move) {
        let token = self.ids.issue().uuid();
        let Action { record, group, hook, .. } = &self.scaling.actions[number];
        let routed = self.options.lifecycle_events_have_origin;
        let detail = object(json!({
            "LifecycleActionToken": token,
            "AutoScalingGroupName": group,
            "LifecycleHookName": hook.name,
            "EC2InstanceId": record.instance,
            "LifecycleTransition": hook.transition,
            "NotificationMetadata": hook.metadata,
            "Origin": routed.then_some(way.from),
            "Destination": routed.then_some(way.to),
        }));
        let kind = match hook.transition {
            Transition::Launching => "EC2 Instance-launch Lifecycle Action",
            Transition::Terminating => "EC2 Instance-terminate Lifecycle Action",
        };
        let resource = self.scaling.groups[group].arn();
        self.scaling.tokens.insert(token, number);
        self.emit_other("aws.autoscaling", kind, resource, detail);
    }

    pub(super) fn complete_action(&mut self, request: &CompleteAction) -> Reply {
        let number = self.active_action(&request.action)?;
        self.decide_action(number, request.lifecycle_action_result);
        Ok(json!({}))
    }

    pub(super) fn record_heartbeat(&mut self, name: &ActionName) -> Reply {
        let number = self.active_action(name)?;
        self.restart_timeout(number);
        Ok(json!({}))
    }

    fn active_action(&self, name: &ActionName) -> Result<usize, ApiError> {
        let scaling = &self.scaling;
        scaling.group(&name.hook.group)?;
        let (candidates, key) = match (&name.lifecycle_action_token, &name.instance_id) {
            (Some(token), _) => {
                (scaling.tokens.get(token).map(std::slice::from_ref), format!("token {token}"))
            }
            (None, Some(id)) => {
                (scaling.members.get(id).map(|it| &it.waits_for[..]), format!("instance ID {id}"))
            }
            (None, None) => {
                return Err(invalid("Specify a LifecycleActionToken or an InstanceId."));
            }
        };
        let found = candidates.unwrap_or_default().iter().copied().find(|number| {
            let action = &scaling.actions[*number];
            action.is_active_under(&name.hook)
                && name.instance_id.as_ref().is_none_or(|id| *id == action.record.instance)
        });
        found.ok_or_else(|| invalid(format!("No active Lifecycle Action found with {key}")))
    }

    fn restart_timeout(&mut self, number: usize) {
        let (now, action) = (self.clock.now, &mut self.scaling.actions[number]);
        let cap = action.record.began_at + action.hook.global_timeout();
        action.expires_at = cap.min(now + action.hook.heartbeat_timeout);
        let left = action.expires_at.duration_since(now).unsigned_abs();
        self.after(left, Timer::Scaling(ScalingStep::TimeOut { action: number }));
    }

    pub(super) fn time_out_action(&mut self, number: usize) {
        let action = &mut self.scaling.actions[number];
        if action.record.ended_at.is_none() && action.expires_at <= self.clock.now {
            action.record.timed_out = true;
            let verdict = action.hook.default_result;
            self.decide_action(number, verdict);
        }
    }

    /// Ends the actions of a hook that has been deleted, whatever its default result was.
    pub(super) fn release_actions(&mut self, hook: &HookName) {
        for number in 0..self.scaling.actions.len() {
            let action = &self.scaling.actions[number];
            if action.is_active_under(hook) {
                let verdict = match action.hook.transition {
                    Transition::Launching => Verdict::Abandon,
                    Transition::Terminating => Verdict::Continue,
                };
                self.decide_action(number, verdict);
            }
        }
    }

    fn decide_action(&mut self, number: usize, verdict: Verdict) {
        let record = &mut self.scaling.actions[number].record;
        (record.ended_at, record.result) = (Some(self.clock.now), Some(verdict.name()));
        let instance = record.instance.clone();
        self.member_mut(&instance).waits_for.retain(|other| *other != number);
        self.follow_verdict(&instance, verdict);
    }

    /// Ends all of an instance's actions without a result.
    pub(super) fn cut_actions_short(&mut self, instance: &str) {
        for number in std::mem::take(&mut self.member_mut(instance).waits_for) {
            self.scaling.actions[number].record.ended_at = Some(self.clock.now);
        }
    }
}
