//! Comparing a whole cluster with its records, for what no read of one host would show.

use std::collections::BTreeSet;

use crate::aws::ecs::TaskFilter;
use crate::context::Context;
use crate::daemon::Filter;
use crate::daemon::observations::Hints;
use crate::daemon::plan::service::note_service_revision;
use crate::daemon::record::{Daemon, HostRecord, Revision, Slot};
use crate::daemon::service::host_constraints;
use crate::derived::has_copy;
use crate::model::{ClusterArn, Edits, Fault, TaskArn, clip, printable};
use crate::ports::Stored;
use crate::resource::ClusterTable;

/// The hosts that have a task of `daemon` that their record does not name.
pub async fn unrecorded_tasks(
    cx: &Context,
    cluster: &ClusterArn,
    hosts: &[HostRecord],
    daemon: &Daemon,
) -> Result<Hints, Fault> {
    let mut families = BTreeSet::new();
    let revisions = [Some(&daemon.wanted), daemon.good.as_ref()].into_iter().flatten();
    let mut revisions: Vec<_> = revisions.filter(|_| daemon.service.is_none()).collect();
    revisions.dedup();
    for Revision { definition, edits, .. } in revisions {
        families.insert(edits.family(definition));
        // Once it has been deregistered, it runs from a copy.
        if edits.is_empty() && has_copy(cx, definition, edits).await? {
            families.insert(Edits::derived_family(definition));
        }
    }
    let filters = match &daemon.service {
        Some(service) => vec![TaskFilter::Service(service.arn.name())],
        None => families.iter().map(|family| TaskFilter::Family(family)).collect(),
    };
    let mut listed = BTreeSet::<TaskArn>::new();
    for filter in filters {
        listed.extend(cx.ecs.list_tasks(cluster, filter, false).await?);
    }
    // Of every daemon, since others may share the family.
    for host in hosts {
        for occupant in host.slots.values().filter_map(Slot::occupant) {
            listed.remove(&occupant.task);
        }
    }
    let mut hints = Hints::default();
    for task in cx.ecs.tasks(cluster, &Vec::from_iter(listed)).await? {
        if let Some(host) = task.host.clone().filter(|_| daemon.revision_of(&task).is_some()) {
            hints.reread(host);
            hints.add_task(task);
        }
    }
    Ok(hints)
}

/// The hosts of which ECS says otherwise than their record, as to whether they fit `filter`.
pub async fn changed_matches(
    cx: &Context,
    cluster: &ClusterArn,
    hosts: &[HostRecord],
    filter: &Filter,
) -> Result<Hints, Fault> {
    let on_record = |host: &HostRecord| host.fits.get(&filter.id).copied();
    // Listing the hosts that match shows the same changes as listing those that do not, so the
    // shorter list is asked for.
    let side = 2 * hosts.iter().filter(|host| on_record(host) == Some(true)).count() <= hosts.len();
    let listed = BTreeSet::from_iter(cx.ecs.list_hosts(cluster, Some(&filter.query(side))).await?);
    let mut hints = Hints::default();
    for host in hosts {
        if on_record(host).is_some_and(|fits| (fits == side) != listed.contains(&host.arn)) {
            hints.reread(host.arn.clone()).refit = true;
        }
    }
    Ok(hints)
}

/// Keeps a daemon in step with its service, which changes without a word to gatepost.
pub async fn refresh_service(
    cx: &Context,
    table: ClusterTable<'_>,
    mut stored: Stored<Daemon>,
) -> Result<(), Fault> {
    let before = stored.value.clone();
    let daemon = &mut stored.value;
    let Some(backing) = &mut daemon.service else { return Ok(()) };
    if let Some(service) = cx.ecs.services(table.cluster, &[backing.arn.as_str()]).await?.pop() {
        let obstacle = service.news.as_ref().filter(|news| news.contains("unable to"));
        backing.obstacle = obstacle.map(|news| clip(&printable(news), 400));
        let current = service.definition.as_ref().unwrap_or(&before.wanted.definition);
        if let Some(definition) = cx.ecs.definition(current.as_str()).await? {
            let constraints = host_constraints(&daemon.name, &service);
            daemon.filter = Filter::all_of(
                daemon.r#where.iter().chain(&definition.constraints).chain(&constraints),
            );
            note_service_revision(daemon, Revision::plain(&definition), cx.now());
        }
    } else {
        backing.obstacle = Some("the service is no longer active".into());
    }
    if *daemon != before {
        // After a conflict, the next sweep does this.
        cx.table.offer([stored.put()]).await?;
    }
    Ok(())
}
