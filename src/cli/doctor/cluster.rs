//! Reading a cluster: its hosts, capacity providers, services and Auto Scaling groups.

use std::collections::BTreeSet;

use aws_config::SdkConfig;
use aws_sdk_autoscaling::types::Filter;

use super::finding::{Finding, Verdict, or_unread};
use super::rules::cluster::{self as rules, Group, Hook};
use crate::api::ClusterStatus;
use crate::aws::ecs::Ecs;
use crate::aws::fault::OrFault;
use crate::cli::failure::Failure;
use crate::cli::session::Session;
use crate::cluster::gate::gated_among;
use crate::model::{CLUSTER_TAG, ClusterArn, Fault};

/// `status` is what gatepost itself says of the cluster.
pub async fn check(
    session: &Session<'_>,
    sdk: &SdkConfig,
    arn: &ClusterArn,
    status: Result<&ClusterStatus, &Failure>,
) -> Vec<Finding> {
    let (ecs, name) = (Ecs::new(sdk), arn.name());
    let title = |check: &str| format!("{name} {check}");
    let providers = match ecs.providers(arn).await {
        Ok(Some(providers)) => providers,
        Ok(None) => return vec![rules::no_cluster(name)],
        Err(fault) => return vec![Finding::unread(name, &fault)],
    };
    let hosts = async { ecs.hosts(arn, &ecs.list_hosts(arn, None).await?).await };
    let (check, read) = (title("hosts"), hosts.await);
    let mut findings = or_unread(&check, read.map(|it| rules::hosts(&check, &it)));
    let (check, services) = (title("services"), ecs.all_services(arn).await);
    findings.extend(match &services {
        Ok(services) => rules::services(&check, services, &session.global.stack),
        Err(fault) => vec![Finding::unread(&check, fault)],
    });
    let status = match status {
        Ok(status) => status,
        Err(failure) => {
            let check = title("locks, daemons and fleets");
            findings.push(Finding::new(Verdict::Unknown, &check, &failure.message));
            return findings;
        }
    };
    let command = |words: &[&str]| session.command(words);
    findings.extend(rules::locks(&title("locks"), status, command));
    findings.extend(rules::daemons(&title("daemons"), name, status, command));
    let (check, read) = (title("scaling"), ecs.scaling_providers(providers).await);
    let managed = read.clone().unwrap_or_default();
    findings.extend(or_unread(&check, read.map(|it| vec![rules::scaling(&check, &it, status)])));
    let gated = async { gated_among(&ecs, services?).await };
    let (check, read) = (title("host gate"), gated.await);
    findings
        .extend(or_unread(&check, read.map(|it| vec![rules::gate(&check, &it, &managed, status)])));
    let (check, read) = (title("hooks"), groups(sdk, name, status).await);
    findings.extend(or_unread(&check, read.map(|it| rules::groups(&check, arn, &it, status))));
    findings
}

/// The groups that are tagged for the cluster, and those of its fleets.
async fn groups(
    sdk: &SdkConfig,
    cluster: &str,
    status: &ClusterStatus,
) -> Result<Vec<Group>, Fault> {
    let client = aws_sdk_autoscaling::Client::new(sdk);
    let names = async |filter: Option<Filter>, name: Option<&String>| {
        let request = client.describe_auto_scaling_groups().set_filters(filter.map(|it| vec![it]));
        let request = request.set_auto_scaling_group_names(name.map(|it| vec![it.clone()]));
        let groups = request.into_paginator().items().send().try_collect().await;
        let groups = groups.or_fault("DescribeAutoScalingGroups")?.into_iter();
        Ok::<BTreeSet<_>, Fault>(groups.filter_map(|it| it.auto_scaling_group_name).collect())
    };
    let by_tag = Filter::builder().name(format!("tag:{CLUSTER_TAG}")).values(cluster).build();
    let tagged = names(Some(by_tag), None).await?;
    let mut all = tagged.clone();
    for fleet in status.fleets.iter().filter(|fleet| !tagged.contains(&fleet.auto_scaling_group)) {
        all.extend(names(None, Some(&fleet.auto_scaling_group)).await?);
    }
    let mut groups = Vec::new();
    for name in all {
        let answer = client.describe_lifecycle_hooks().auto_scaling_group_name(&name).send().await;
        let hooks = answer.or_fault("DescribeLifecycleHooks")?.lifecycle_hooks.unwrap_or_default();
        let hooks = hooks.into_iter().map(|hook| Hook {
            name: hook.lifecycle_hook_name.unwrap_or_default(),
            default_result: hook.default_result.unwrap_or_default(),
            metadata: hook.notification_metadata.unwrap_or_default(),
        });
        groups.push(Group { tagged: tagged.contains(&name), name, hooks: hooks.collect() });
    }
    Ok(groups)
}
