//! Keeping daemons within a grant.

use super::record::{Daemon, Revision};
use super::spec::DaemonSpec;
use super::storage::read_daemons;
use crate::api::Audited;
use crate::context::Context;
use crate::grant::{Guard, Thing};
use crate::model::{ClusterArn, Definition, Error, Fault, family_in, name_in};
use crate::resource::ClusterTable;

/// What a daemon is made of, as its entries in the audit say it.
pub(super) fn about(cluster: &ClusterArn, daemon: &Daemon) -> Audited {
    let mut families: Vec<_> =
        daemon.revisions().map(|it| it.definition.family().to_owned()).collect();
    families.sort();
    families.dedup();
    Audited {
        cluster: Some(cluster.name().to_owned()),
        name: Some(daemon.name.clone()),
        services: daemon.service.iter().map(|it| it.arn.name().to_owned()).collect(),
        families,
        ..Audited::default()
    }
}

fn reach_of(daemon: &Daemon) -> Vec<Thing> {
    let service = daemon.service.iter().map(|it| Thing::Service(it.arn.name().to_owned()));
    let families = daemon.revisions().map(|it| Thing::Family(it.definition.family().to_owned()));
    service.chain(families).collect()
}

/// For a daemon that is there already, and that a request would show or change.
pub async fn require(cx: &Context, daemon: &Daemon) -> Result<(), Error> {
    let mut guard = Guard::new(cx);
    let outside = guard.first_outside(&reach_of(daemon)).await?;
    guard.refuse(outside, Some(&format!("the daemon {} has", daemon.name)))
}

/// Those of a cluster's daemons that the request may see.
pub async fn read_shown(cx: &Context, table: ClusterTable<'_>) -> Result<Vec<Daemon>, Fault> {
    let (mut guard, mut shown) = (Guard::new(cx), Vec::new());
    for daemon in read_daemons(table).await? {
        if guard.covers(&reach_of(&daemon.value)).await? {
            shown.push(daemon.value);
        }
    }
    Ok(shown)
}

/// What `spec` names, so that no refusal tells of what is outside the grant.
pub(super) fn named_in(spec: &DaemonSpec) -> Vec<Thing> {
    let family = |it: &String| Thing::Family(family_in(it).to_owned());
    let service = spec.service.iter().map(|it| Thing::Service(name_in(it).to_owned()));
    service.chain(spec.task_definition.iter().map(family)).collect()
}

/// For a daemon that is about to be put: all that its tasks would have. `definition` is the one that
/// its wanted revision and its canary are made from.
pub(super) async fn admit(
    guard: &mut Guard<'_>,
    cx: &Context,
    daemon: &Daemon,
    definition: &Definition,
) -> Result<(), Error> {
    let is_only_watched = daemon.service.is_some() && daemon.canary().is_none();
    let run = [&daemon.wanted].into_iter().chain(daemon.canary()).filter(|_| !is_only_watched);
    let run: Vec<_> = run.collect();
    cx.check_families(run.iter().map(|it| it.definition.family()))?;
    if cx.confining_grant().is_none() {
        return Ok(());
    }
    let mut things = reach_of(daemon);
    for Revision { placement, .. } in run {
        things.extend(Thing::in_definition(definition));
        // A daemon is on every host by its nature, and an empty volume holds nobody's data.
        for thing in Thing::in_placement(placement) {
            things.extend(match thing {
                Thing::Network(None) | Thing::PlaceOnHost => None,
                Thing::Volume(it) if it.ebs.snapshot_id.is_none() => {
                    Some(Thing::Role(it.ebs.role_arn))
                }
                other => Some(other),
            });
        }
    }
    guard.require(&things).await
}
