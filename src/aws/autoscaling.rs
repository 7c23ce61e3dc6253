//! Amazon EC2 Auto Scaling: groups, lifecycle hooks, and the instances that they hold.

use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_autoscaling::config::Builder;
use aws_sdk_autoscaling::{Client, types as sdk};

use super::fault::OrFault;
use crate::model::{
    Action, CLUSTER_TAG, Fault, FaultKind, Group, Hook, HookResult, HookSettings, InstanceId,
    Member, Observed,
};

#[derive(Clone)]
pub struct AutoScaling(Client);

impl AutoScaling {
    pub fn new(sdk: &SdkConfig) -> Self {
        let config = Builder::from(&super::bounded(sdk)).retry_partition(super::own_retry_budget());
        Self(Client::from_conf(config.build()))
    }

    pub async fn group(&self, name: &str) -> Observed<Group> {
        let request = self.0.describe_auto_scaling_groups().auto_scaling_group_names(name);
        let answer = request.send().await.or_fault("DescribeAutoScalingGroups")?;
        Ok(answer.auto_scaling_groups().first().map(|group| {
            let tag = group.tags().iter().find(|tag| tag.key() == Some(CLUSTER_TAG));
            Group {
                cluster: tag.and_then(|tag| tag.value.clone()),
                has_warm_pool: group.warm_pool_configuration.is_some(),
                members: members(name, group.instances()),
            }
        }))
    }

    /// A group, with the instances of its warm pool among its members.
    pub async fn whole_group(&self, name: &str) -> Observed<Group> {
        let Some(mut group) = self.group(name).await? else { return Ok(None) };
        if group.has_warm_pool {
            let request = self.0.describe_warm_pool().auto_scaling_group_name(name);
            let warm = request.into_paginator().items().send().try_collect().await;
            group.members.extend(members(name, &warm.or_fault("DescribeWarmPool")?));
        }
        Ok(Some(group))
    }

    /// Those of `instances` that are in any group.
    pub async fn find(&self, instances: &[&InstanceId]) -> Result<Vec<Member>, Fault> {
        let mut members = Vec::new();
        for instances in instances.chunks(50) {
            let ids = instances.iter().map(ToString::to_string).collect();
            let request = self.0.describe_auto_scaling_instances().set_instance_ids(Some(ids));
            let found = request.into_paginator().items().send().try_collect().await;
            members.extend(found.or_fault("DescribeAutoScalingInstances")?.into_iter().filter_map(
                |found| {
                    Some(Member {
                        instance: InstanceId::parse(found.instance_id()?)?,
                        group: found.auto_scaling_group_name?,
                        state: found.lifecycle_state?,
                    })
                },
            ));
        }
        Ok(members)
    }

    /// Those of our hooks that a group has, as we would have put them.
    pub async fn hooks(&self, group: &str) -> Result<Vec<HookSettings>, Fault> {
        let request = self.0.describe_lifecycle_hooks().auto_scaling_group_name(group);
        let answer = request.send().await.or_fault("DescribeLifecycleHooks")?;
        let settings = Hook::BOTH.into_iter().filter_map(|hook| {
            let found = answer.lifecycle_hooks().iter().find(|found| {
                (found.lifecycle_hook_name(), found.lifecycle_transition(), found.default_result())
                    == (Some(hook.name()), Some(transition(hook)), Some("CONTINUE"))
            })?;
            let timeout = Duration::from_secs(found.heartbeat_timeout?.unsigned_abs().into());
            Some(HookSettings { hook, cluster: found.notification_metadata()?.into(), timeout })
        });
        Ok(settings.collect())
    }

    pub async fn put_hook(&self, group: &str, settings: &HookSettings) -> Result<(), Fault> {
        let request = self
            .0
            .put_lifecycle_hook()
            .auto_scaling_group_name(group)
            .lifecycle_hook_name(settings.hook.name())
            .lifecycle_transition(transition(settings.hook))
            .set_heartbeat_timeout(settings.timeout.as_secs().try_into().ok())
            // So that an outage of gatepost kills no host.
            .default_result("CONTINUE")
            .notification_metadata(settings.cluster.as_str());
        request.send().await.or_fault("PutLifecycleHook").map(drop)
    }

    /// Abandons each launch that the hook still holds.
    pub async fn delete_hook(&self, group: &str, hook: Hook) -> Result<(), Fault> {
        let request = self.0.delete_lifecycle_hook().auto_scaling_group_name(group);
        let answer = request.lifecycle_hook_name(hook.name()).send().await;
        existed(answer.or_fault("DeleteLifecycleHook")).map(drop)
    }

    /// Says whether the action is under way. Unlike a read or an event, this is never stale.
    pub async fn heartbeat(&self, action: &Action) -> Result<bool, Fault> {
        let request = self
            .0
            .record_lifecycle_action_heartbeat()
            .auto_scaling_group_name(&action.group)
            .lifecycle_hook_name(action.hook.name())
            .instance_id(action.instance.as_str())
            .set_lifecycle_action_token(action.token.clone());
        existed(request.send().await.or_fault("RecordLifecycleActionHeartbeat"))
    }

    /// Says whether the action was still under way.
    pub async fn complete(&self, action: &Action, result: HookResult) -> Result<bool, Fault> {
        let request = self
            .0
            .complete_lifecycle_action()
            .auto_scaling_group_name(&action.group)
            .lifecycle_hook_name(action.hook.name())
            .instance_id(action.instance.as_str())
            .set_lifecycle_action_token(action.token.clone())
            .lifecycle_action_result(match result {
                HookResult::Continue => "CONTINUE",
                HookResult::Abandon => "ABANDON",
            });
        existed(request.send().await.or_fault("CompleteLifecycleAction"))
    }
}

/// Auto Scaling has one code for every refusal, so only the text tells that something is absent.
fn existed<T>(answer: Result<T, Fault>) -> Result<bool, Fault> {
    const ABSENT: [&str; 3] =
        ["No active Lifecycle Action found", "No Lifecycle Hook found", "not found"];
    match answer {
        Ok(_) => Ok(true),
        Err(fault)
            if fault.kind == FaultKind::Rejected
                && ABSENT.iter().any(|text| fault.detail.contains(text)) =>
        {
            Ok(false)
        }
        Err(fault) => Err(fault),
    }
}

fn transition(hook: Hook) -> &'static str {
    match hook {
        Hook::Launch => "autoscaling:EC2_INSTANCE_LAUNCHING",
        Hook::Terminate => "autoscaling:EC2_INSTANCE_TERMINATING",
    }
}

fn members(group: &str, instances: &[sdk::Instance]) -> Vec<Member> {
    let member = |found: &sdk::Instance| {
        let instance = InstanceId::parse(found.instance_id()?)?;
        Some(Member {
            instance,
            group: group.to_owned(),
            state: found.lifecycle_state()?.to_string(),
        })
    };
    instances.iter().filter_map(member).collect()
}
