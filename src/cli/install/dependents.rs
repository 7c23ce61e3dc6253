//! Finding what would break if the stack went, or if it let go of a cluster.
//!
//! Each function gives sentences that say what to do first. A read that fails ends the search,
//! since what could not be read may be the very thing that depends on the stack.

use std::time::Duration;

use super::parameters::{CLUSTERS, Parameters, list};
use super::stack::{CloudFormation, Stack};
use crate::api::{ClusterStatus, GetCluster, ListGrants, ListReleases};
use crate::aws;
use crate::aws::ecs::Ecs;
use crate::aws::fault::OrFault;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::session::Session;
use crate::cluster::gate::gated_among;
use crate::model::{ClusterArn, READY_ATTRIBUTE, name_in};
use crate::ports::{Clock, SystemClock};

/// No release may take longer.
const LONGEST_RELEASE: Duration = Duration::from_hours(168);

pub fn refuse_if_any(what: &str, dependents: Vec<String>) -> Outcome {
    if dependents.is_empty() {
        return Ok(());
    }
    let first = format!("{what} while something depends on the stack");
    Err(Failure::usage([vec![first], dependents].concat().join("\n")))
}

pub async fn check_clusters_may_leave(
    session: &Session<'_>,
    previous: &Parameters,
    wanted: &Parameters,
) -> Outcome {
    let mut leaving = list(previous, CLUSTERS);
    leaving.retain(|arn| !list(wanted, CLUSTERS).contains(arn));
    for cluster in leaving.into_iter().map(ClusterArn::from) {
        let (status, mut found) = in_cluster(session, &cluster).await?;
        let name = cluster.name();
        let daemons = status.daemons.iter().map(|it| format!("daemon {}", it.name));
        let fleets = status.fleets.iter().map(|it| format!("fleet {}", it.auto_scaling_group));
        found.extend(fleets.chain(daemons).map(|it| format!("Delete the {it} of {name}.")));
        found.extend(releases(session, Some(&cluster)).await?);
        refuse_if_any(&format!("the cluster {name} cannot be removed"), found)?;
    }
    Ok(())
}

/// The cluster's status, and its held locks and the services that need gatepost in order to deploy.
pub async fn in_cluster(
    session: &Session<'_>,
    cluster: &ClusterArn,
) -> Outcome<(ClusterStatus, Vec<String>)> {
    let status = session.ask(&GetCluster { cluster: cluster.to_string() }).await?.read;
    // Only locks whose holder has ended are listed here. `releases` lists the other holders.
    let locks = status.locks.iter().filter(|it| it.holder.ended_at.is_some());
    let mut found: Vec<_> = locks
        .map(|it| format!("Free the lock {}, which release {} still holds.", it.lock, it.holder.id))
        .collect();
    let (ecs, name) = (Ecs::new(&session.sdk), cluster.name());
    if ecs.providers(cluster).await?.is_none() {
        return Ok((status, found));
    }
    let services = ecs.all_services(cluster).await?;
    for service in services.iter().filter(|it| it.hooks_of(&session.global.stack).next().is_some())
    {
        found.push(format!(
            "Take gatepost's hook out of the service {} of {name}.",
            service.arn.name()
        ));
    }
    for service in gated_among(&ecs, services).await? {
        let service = service.arn.name();
        found.push(format!(
            "Take the constraint on {READY_ATTRIBUTE} out of the service {service} of {name}."
        ));
    }
    Ok((status, found))
}

/// The releases that are under way. They come from the history, because a run may hold no lock.
pub async fn releases(session: &Session<'_>, cluster: Option<&ClusterArn>) -> Outcome<Vec<String>> {
    let (mut request, mut found) = (ListReleases::default(), Vec::new());
    let horizon = SystemClock.now() - LONGEST_RELEASE;
    loop {
        let page = session.ask(&request).await?.read;
        for release in page.releases.iter().filter(|release| release.ended_at.is_none()) {
            // An older stack does not say which cluster a release is of.
            if release.cluster.is_empty()
                || cluster.is_none_or(|it| it.name() == name_in(&release.cluster))
            {
                found.push(format!("Let release {} end, or cancel it.", release.id));
            }
        }
        request.next_token = page.next_token;
        if request.next_token.is_none() || page.releases.iter().any(|it| it.accepted_at < horizon) {
            return Ok(found);
        }
    }
}

/// Other stacks, and the rules that call the API.
pub async fn outside_ecs(cloud: &CloudFormation<'_>, stack: &Stack) -> Outcome<Vec<String>> {
    let (importers, resources, rules) = tokio::try_join!(
        importers(cloud, stack),
        custom_resources(cloud),
        rules(cloud.session, stack)
    )?;
    Ok([importers, resources, rules].concat())
}

async fn importers(cloud: &CloudFormation<'_>, stack: &Stack) -> Outcome<Vec<String>> {
    let mut found = Vec::new();
    for export in &stack.exports {
        let pages = cloud.client.list_imports().export_name(export).into_paginator();
        match pages.items().send().try_collect().await.or_fault("ListImports") {
            Err(fault) if fault.detail.contains("not imported") => {}
            names => found.extend(
                names?
                    .iter()
                    .map(|it| format!("Remove the import of {export} from the stack {it}.")),
            ),
        }
    }
    Ok(found)
}

/// Other stacks' custom resources that gatepost serves. [`importers`] can miss these, since a
/// template may hard-code the function's ARN. Once the function was gone, such a resource could be
/// neither updated nor deleted.
async fn custom_resources(cloud: &CloudFormation<'_>) -> Outcome<Vec<String>> {
    let stacks = cloud.client.describe_stacks().into_paginator().items().send().try_collect();
    let mut found = Vec::new();
    for name in stacks.await.or_fault("DescribeStacks")?.iter().filter_map(|it| it.stack_name()) {
        let pages = cloud.client.list_stack_resources().stack_name(name).into_paginator();
        let resources =
            match pages.items().send().try_collect().await.or_fault("ListStackResources") {
                Err(fault) if fault.detail.contains("does not exist") => continue,
                resources => resources?,
            };
        for resource in resources {
            let is_ours =
                resource.resource_type().is_some_and(|it| it.starts_with("Custom::Gatepost"));
            if is_ours
                && resource.resource_status().is_some_and(|it| it.as_str() != "DELETE_COMPLETE")
            {
                let id = resource.logical_resource_id().unwrap_or_default();
                found.push(format!("Delete the resource {id} from the stack {name}."));
            }
        }
    }
    Ok(found)
}

/// EventBridge rules that call the API, by any name. Once the function was gone, they would fail silently.
async fn rules(session: &Session<'_>, stack: &Stack) -> Outcome<Vec<String>> {
    let Some(api) = stack.outputs.get("ApiArn") else { return Ok(Vec::new()) };
    let client = aws_sdk_eventbridge::Client::new(&aws::bounded(&session.sdk));
    // A stack that cannot answer must still be removable.
    let grants = session.client.try_once(&ListGrants {}).await.map(|it| it.read.grants);
    let aliases = grants.into_iter().flatten().map(|grant| format!("{api}:{}", grant.name));
    let mut names = std::collections::BTreeSet::new();
    for target in aliases.chain([api.clone()]) {
        let answer = Box::pin(client.list_rule_names_by_target().target_arn(target).send()).await;
        names.extend(answer.or_fault("ListRuleNamesByTarget")?.rule_names.unwrap_or_default());
    }
    Ok(names
        .iter()
        .map(|it| {
            format!("Remove gatepost's api function from the targets of the EventBridge rule {it}.")
        })
        .collect())
}
