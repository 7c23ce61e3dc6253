//! What a grant allows. Pure.

use super::holdings::Holdings;
use super::thing::Thing;
use crate::api::Action;
use crate::model::Permission::{Daemons, Freeze, Read, Release, Rollback, Run};
use crate::model::{
    Code, Error, Grant, Permission, PublicIp, Volume, Vpc, account_in, matches_any, name_in,
};

/// Any one of an action's permissions allows it. An action that is not here is denied.
const ACTIONS: [(Action, &[Permission]); 22] = [
    (Action::GetVersion, &Permission::ALL),
    (Action::ListReleases, &[Read]),
    (Action::ListAudit, &[Read]),
    (Action::ListServices, &[Read]),
    (Action::ListHosts, &[Read]),
    // Whoever may start work may follow it.
    (Action::GetRelease, &[Read, Release, Rollback, Run]),
    (Action::GetDaemon, &[Read, Daemons]),
    (Action::GetCluster, &[Read, Daemons]),
    (Action::GetLogs, &[Run, Release]),
    (Action::Release, &[Release]),
    (Action::Restart, &[Release]),
    (Action::CancelRelease, &[Release]),
    (Action::ResolveStep, &[Release]),
    (Action::Rollback, &[Rollback]),
    (Action::Run, &[Run]),
    (Action::Freeze, &[Freeze]),
    (Action::Unfreeze, &[Freeze]),
    (Action::PutDaemon, &[Daemons]),
    (Action::RestartDaemon, &[Daemons]),
    (Action::DeleteDaemon, &[Daemons]),
    (Action::PutFleet, &[Daemons]),
    (Action::DeleteFleet, &[Daemons]),
];

/// Those that change nothing when they are given `DryRun`. Any other refuses that key.
const WITH_DRY_RUN: [Action; 9] = [
    Action::Release,
    Action::Restart,
    Action::Rollback,
    Action::Run,
    Action::Freeze,
    Action::Unfreeze,
    Action::PutDaemon,
    Action::RestartDaemon,
    Action::PutFleet,
];

/// Whether `action` may be asked for at all. With no grant, everything may.
pub fn permit(grant: Option<&Grant>, action: Action, is_dry_run: bool) -> Result<(), Error> {
    let Some(grant) = grant else { return Ok(()) };
    let Some((_, permissions)) = ACTIONS.iter().find(|(known, _)| *known == action) else {
        let why = format!("no grant can Allow {action:?}; call the function by its plain name");
        return Err(Error::new(Code::AccessDenied, why));
    };
    let is_a_plan = is_dry_run && WITH_DRY_RUN.contains(&action) && grant.allows(Read);
    if is_a_plan || permissions.iter().any(|it| grant.allows(*it)) {
        return Ok(());
    }
    let names: Vec<_> = permissions.iter().map(ToString::to_string).collect();
    Err(lacks(grant, &names.join(" or "), &format!("{action:?}")))
}

/// `what` is an action or a key that needs `permission`.
pub fn require(grant: &Grant, permission: Permission, what: &str) -> Result<(), Error> {
    if grant.allows(permission) { Ok(()) } else { Err(lacks(grant, &permission.to_string(), what)) }
}

fn lacks(grant: &Grant, permission: &str, what: &str) -> Error {
    let advice = if grant.is_read() {
        format!("use one that has {permission} in its Allow")
    } else {
        format!("add {permission} to its Allow")
    };
    let why = format!("the grant {} does not allow {what}; {advice}", grant.name);
    Error::new(Code::AccessDenied, why)
}

/// The first of `things` that `grant` does not cover. Locks come last, since it may take reads of
/// the table to learn more of them.
pub fn first_outside<'a>(grant: &Grant, held: &Holdings, things: &'a [Thing]) -> Option<&'a Thing> {
    let outside = things.iter().filter(|thing| !covers(grant, held, thing));
    outside.min_by_key(|thing| matches!(thing, Thing::Lock(_)))
}

fn covers(grant: &Grant, held: &Holdings, thing: &Thing) -> bool {
    let has_family = |name: &str| {
        matches_any(&grant.families, name) || held.revisions.iter().any(|it| it.family() == name)
    };
    let mut placements = held.placements.iter();
    match thing {
        // It can carry nothing out, and a plan must be able to show any change.
        _ if grant.is_read() => true,
        Thing::Cluster(name) => *name == grant.cluster,
        Thing::Service(name) => grant.has_service(name),
        Thing::EveryService => grant.has_every_service(),
        Thing::Hosts => grant.has_every_service() || grant.allows(Daemons),
        Thing::Family(name) => has_family(name),
        Thing::Role(role) => has_role(grant, held, role),
        Thing::Lock(lock) => {
            let default_of = lock.strip_prefix(&grant.cluster).and_then(|it| it.strip_prefix('/'));
            matches_any(&grant.locks, lock)
                || held.locks.contains(lock)
                || default_of.is_some_and(has_family)
        }
        Thing::Network(wanted) => placements.any(|own| match (wanted, &own.network) {
            (Some(wanted), Some(own)) => is_within(wanted, &own.awsvpc_configuration),
            (wanted, own) => wanted.is_none() && own.is_none(),
        }),
        Thing::PlaceOnHost => placements.any(|own| !own.is_fargate()),
        Thing::Volume(wanted) => {
            placements.filter_map(|own| own.volume.as_ref()).any(|own| is_like(wanted, own))
        }
        Thing::Power { family, power } => {
            held.powers.get(family).is_some_and(|powers| powers.contains(power))
                || held.file_systems.contains(power)
        }
    }
}

/// A name alone means the role of that name in the stack's account, whatever its path.
fn has_role(grant: &Grant, held: &Holdings, role: &str) -> bool {
    let is_an_arn = |it: &str| it.starts_with("arn:");
    let name = |it: &'_ str| -> Option<String> {
        account_in(it).is_none_or(|of| of == held.account).then(|| name_in(it).to_owned())
    };
    let (arns, names): (Vec<_>, Vec<_>) = grant.roles.iter().cloned().partition(|it| is_an_arn(it));
    let is_it = |own: &String| {
        own == role || (is_an_arn(own) != is_an_arn(role) && name(own) == name(role))
    };
    matches_any(&arns, role)
        || name(role).is_some_and(|name| matches_any(&names, &name))
        || held.roles.iter().any(is_it)
}

/// A task with no security group gets its VPC's default one.
/// <https://docs.aws.amazon.com/AmazonECS/latest/APIReference/API_AwsVpcConfiguration.html>
fn is_within(wanted: &Vpc, own: &Vpc) -> bool {
    let is_public = |vpc: &Vpc| vpc.assign_public_ip == Some(PublicIp::Enabled);
    wanted.subnets.iter().all(|it| own.subnets.contains(it))
        && wanted.security_groups.iter().all(|it| own.security_groups.contains(it))
        && wanted.security_groups.is_empty() == own.security_groups.is_empty()
        && (is_public(own) || !is_public(wanted))
}

/// Its size and speed reach nothing.
fn is_like(Volume { ebs: wanted, .. }: &Volume, Volume { ebs: own, .. }: &Volume) -> bool {
    (&wanted.role_arn, &wanted.snapshot_id, &wanted.kms_key_id)
        == (&own.role_arn, &own.snapshot_id, &own.kms_key_id)
}
