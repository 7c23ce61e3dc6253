//! The calls that describe groups, their instances and their warm pools.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::member::{Member, Place};
use super::{ScalingGroup, invalid, validate};
use crate::error::{ApiError, Reply};
use crate::json::{Style, merged, object};
use crate::{Caller, World, ZONE, ecs};

const DEFAULT_PAGE: usize = 50;
const TOKEN_PREFIX: &str = "after:";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct DescribeGroups {
    #[serde(default)]
    auto_scaling_group_names: BTreeSet<String>,
    #[serde(default)]
    filters: Vec<TagFilter>,
    include_instances: Option<bool>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct DescribeMembers {
    #[serde(default)]
    instance_ids: BTreeSet<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct DescribeWarmPool {
    auto_scaling_group_name: String,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TagFilter {
    name: String,
    #[serde(default)]
    values: Vec<String>,
}

impl TagFilter {
    fn check(&self) -> Result<(), ApiError> {
        let name = self.name.as_str();
        let known = matches!(name, "tag-key" | "tag-value") || name.starts_with("tag:");
        known.then_some(()).ok_or_else(|| invalid(format!("Filter type {name} is not correct.")))
    }

    fn passes(&self, group: &ScalingGroup) -> bool {
        group.spec.tags.iter().any(|(key, value)| match self.name.strip_prefix("tag:") {
            Some(wanted) => key == wanted && self.values.contains(value),
            None if self.name == "tag-key" => self.values.contains(key),
            None => self.values.contains(value),
        })
    }
}

/// A token holds the name of the last item served.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Paging {
    max_records: Option<usize>,
    next_token: Option<String>,
}

impl Paging {
    fn asked(&self) -> usize {
        self.max_records.unwrap_or(DEFAULT_PAGE)
    }
}

impl World {
    /// One page of `items`, which come in order of name, and the next token.
    fn page<'a, T>(
        &self,
        paging: &Paging,
        longest: usize,
        items: impl Iterator<Item = (&'a String, T)>,
    ) -> Result<(Vec<T>, Option<String>), ApiError> {
        let message = format!("MaxRecords must be between 1 and {longest}.");
        validate((1..=longest).contains(&paging.asked()), &message)?;
        let foreign = || ApiError::new("InvalidNextToken", "The NextToken value is not valid.");
        let token = paging.next_token.as_deref().unwrap_or(TOKEN_PREFIX);
        let after = token.strip_prefix(TOKEN_PREFIX).ok_or_else(foreign)?;
        let mut rest = items.skip_while(|(name, _)| name.as_str() <= after);
        let size = paging.asked().min(self.options.page_size);
        let (names, page): (Vec<_>, Vec<_>) = rest.by_ref().take(size).unzip();
        Ok((page, rest.next().and(names.last()).map(|name| format!("{TOKEN_PREFIX}{name}"))))
    }

    /// A name that matches no group is left out without a word.
    pub(super) fn describe_groups(&self, request: &DescribeGroups, caller: Caller) -> Reply {
        let DescribeGroups { auto_scaling_group_names: names, filters, paging, .. } = request;
        validate(names.len() <= paging.asked(), "More group names were given than MaxRecords.")?;
        filters.iter().try_for_each(TagFilter::check)?;
        let groups = (self.scaling.groups.iter())
            .filter(|(name, _)| names.is_empty() || names.contains(*name))
            .filter(|(_, group)| filters.iter().all(|filter| filter.passes(group)));
        let (page, token) = self.page(paging, 100, groups)?;
        let with_instances = request.include_instances.unwrap_or(true);
        let groups = page.iter().map(|group| self.group_view(group, with_instances, caller.sees));
        Ok(object(json!({"AutoScalingGroups": groups.collect::<Value>(), "NextToken": token})))
    }

    /// Unlike a group's own list, this one has the instances in warm pools too.
    pub(super) fn describe_members(&self, request: &DescribeMembers, caller: Caller) -> Reply {
        let ids = &request.instance_ids;
        validate(
            ids.len() <= 50,
            "The number of instance ids that may be passed in is limited to 50",
        )?;
        let members = (self.scaling.members.iter())
            .filter(|(id, _)| ids.is_empty() || ids.contains(*id))
            .filter_map(|(id, member)| Some((id, member.at(caller.sees)?)))
            .filter(|(_, member)| member.state.listed_in() != Place::Ec2);
        let (page, token) = self.page(&request.paging, 50, members)?;
        let members = page.iter().map(|member| {
            // This call alone spells health in capitals.
            let own = json!({"AutoScalingGroupName": member.group, "HealthStatus": "HEALTHY"});
            merged(self.member_view(member), own)
        });
        Ok(object(json!({"AutoScalingInstances": members.collect::<Value>(), "NextToken": token})))
    }

    pub(super) fn describe_warm_pool(&self, request: &DescribeWarmPool, caller: Caller) -> Reply {
        let group = self.scaling.group(&request.auto_scaling_group_name)?;
        let warm = self.members_in(group, Place::WarmPool, caller.sees);
        let (page, token) = self.page(&request.paging, 50, warm.map(|it| (&it.id, it)))?;
        Ok(object(json!({
            "WarmPoolConfiguration": group.warm_pool_view(),
            "Instances": page.iter().map(|member| self.member_view(member)).collect::<Value>(),
            "NextToken": token,
        })))
    }

    fn members_in<'a>(
        &'a self,
        group: &'a ScalingGroup,
        place: Place,
        moment: Timestamp,
    ) -> impl Iterator<Item = &'a Member> {
        (group.members.iter())
            .filter_map(move |id| self.scaling.members[id].at(moment))
            .filter(move |member| member.state.listed_in() == place)
    }

    fn group_view(&self, group: &ScalingGroup, with_instances: bool, moment: Timestamp) -> Value {
        let members = || self.members_in(group, Place::Group, moment);
        let staying = members().filter(|member| member.state.destination() == Place::Group);
        let warm = self.members_in(group, Place::WarmPool, moment);
        let tags = group.spec.tags.iter().map(|(key, value)| {
            json!({
                "ResourceId": group.name,
                "ResourceType": "auto-scaling-group",
                "Key": key,
                "Value": value,
                "PropagateAtLaunch": false,
            })
        });
        let mut view = object(json!({
            "AutoScalingGroupName": group.name,
            "AutoScalingGroupARN": group.arn(),
            "MinSize": 0,
            "MaxSize": group.members.len(),
            "DesiredCapacity": staying.count(),
            "DefaultCooldown": 300,
            "AvailabilityZones": [ZONE],
            "HealthCheckType": "EC2",
            "CreatedTime": Style::Event.time(group.created_at),
            "Tags": tags.collect::<Value>(),
            "WarmPoolConfiguration": group.warm_pool_view(),
            "WarmPoolSize": group.spec.warm_pool.then(|| warm.count()),
        }));
        if with_instances {
            view["Instances"] = members().map(|member| self.member_view(member)).collect();
        }
        view
    }

    fn member_view(&self, member: &Member) -> Value {
        let attributes = &self.scaling.groups[&member.group].spec.host.attributes;
        let instance_type = attributes.get("ecs.instance-type").map(String::as_str);
        json!({
            "InstanceId": member.id,
            "InstanceType": instance_type.unwrap_or(ecs::DEFAULT_INSTANCE_TYPE),
            "AvailabilityZone": ZONE,
            "LifecycleState": member.state.name(),
            "HealthStatus": "Healthy",
            "ProtectedFromScaleIn": false,
        })
    }
}

impl ScalingGroup {
    fn warm_pool_view(&self) -> Option<Value> {
        self.spec.warm_pool.then(|| {
            json!({
                "MinSize": 0,
                "PoolState": "Stopped",
                "InstanceReusePolicy": {"ReuseOnScaleIn": true},
            })
        })
    }
}
