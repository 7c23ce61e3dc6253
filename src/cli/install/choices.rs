//! From an install's flags, and the clusters that they name, to the stack's parameters.

use super::account::Account;
use super::distribution::Distribution;
use super::parameters::{
    self, ARCHITECTURE, Edit, FAMILIES, MONITORING, NO_ROLE, Named, Parameters, RELAY, ROLES, list,
};
use super::{limits, roles};
use crate::aws::ecs::Ecs;
use crate::cli::args::Install;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::session::Session;
use crate::model::{ClusterArn, Code, quoted};

const BOUNDARY: &str = "PermissionsBoundary";

/// Only the clusters that are named are searched for roles, so that a plain upgrade never gives the
/// stack more rights.
pub async fn parameters(
    session: &Session<'_>,
    account: &Account,
    args: &Install,
    distribution: &Distribution,
    previous: &Parameters,
) -> Outcome<Parameters> {
    let mut named = named(args, account)?;
    let mut defaults = distribution.defaults.clone();
    if !distribution.has_zip("x86_64") && distribution.has_zip("arm64") {
        defaults.insert(ARCHITECTURE.into(), "arm64".into());
    }
    let no_role = account.role(NO_ROLE)?;
    let resolve = |named: &Named| {
        parameters::wanted(&defaults, previous, named, &no_role)
            .and_then(|wanted| limits::check(&session.global.stack, &wanted).map(|()| wanted))
            .map_err(Failure::usage)
    };
    // Lists that are too long already are refused before the search, which takes many calls.
    resolve(&named)?;
    let ecs = Ecs::new(&session.sdk);
    for cluster in named.clusters.added.iter().map(|arn| ClusterArn::from(arn.as_str())) {
        if ecs.providers(&cluster).await?.is_none() {
            let (name, Account { id, region, .. }) = (cluster.name(), account);
            let message = format!("there is no cluster {name} in the account {id} in {region}");
            return Err(Failure::refused(Code::NotFound, message));
        }
        for role in roles::in_use(&ecs, &cluster).await? {
            match account.role(&role) {
                Ok(arn) => named.roles.added.push(arn),
                Err(_) => session.screen.warn(&format!("the role {role} cannot go in {ROLES}")),
            }
        }
    }
    let wanted = resolve(&named)?;
    if list(&wanted, ROLES) == [&no_role] {
        session.screen.warn(&format!(
            "no service has a role, so {ROLES} holds only the placeholder {NO_ROLE}; before a task \
             needs a role, install again with --role"
        ));
    }
    if list(&wanted, FAMILIES).is_empty() && !list(previous, FAMILIES).is_empty() {
        session.screen.warn(&format!("{FAMILIES} is now empty, which allows every family"));
    }
    let is = |key, test: fn(&String) -> bool| wanted.get(key).is_some_and(test);
    if is(MONITORING, |it| it == "None") && is("AlarmTopicArn", |it| !it.is_empty()) {
        session
            .screen
            .warn("Monitoring is None, so there is no alarm, and the topic will hear nothing");
    }
    Ok(wanted)
}

fn named(args: &Install, account: &Account) -> Outcome<Named> {
    let mut others = Parameters::new();
    for (key, flag) in [
        ("AlarmTopicArn", &args.alarm_topic),
        (RELAY, &args.relay_image),
        (BOUNDARY, &args.permissions_boundary),
        (ARCHITECTURE, &args.architecture),
    ] {
        if let Some(value) = flag.as_deref().map(str::trim) {
            others.insert(
                key.into(),
                if value.eq_ignore_ascii_case("none") { "" } else { value }.into(),
            );
        }
    }
    others.extend(args.monitoring.map(|level| (MONITORING.into(), level.to_string())));
    others.extend(args.retention_days.map(|days| ("RetentionDays".into(), days.to_string())));
    if let Some(boundary) = others.get_mut(BOUNDARY).filter(|it| !it.is_empty()) {
        *boundary = account.policy(boundary)?;
    }
    if let Some(topic) = others.get("AlarmTopicArn").filter(|it| !it.is_empty()) {
        account.check_topic(topic)?;
    }
    Ok(Named {
        clusters: edit(&args.clusters, &args.removed_clusters, |it| account.cluster(it))?,
        roles: edit(&args.roles, &args.removed_roles, |it| account.role(it))?,
        families: edit(&args.family_prefixes, &args.removed_family_prefixes, starred_prefix)?,
        others,
    })
}

/// It may be typed with a `*` at its end, as a role is.
fn starred_prefix(given: &str) -> Outcome<String> {
    let prefix = given.trim().trim_end_matches('*');
    if prefix.is_empty() || !prefix.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Err(Failure::usage(format!(
            "{} is not how a family's name can begin; for several prefixes, repeat the flag",
            quoted(given)
        )));
    }
    Ok(format!("{prefix}*"))
}

fn edit(
    added: &[String],
    removed: &[String],
    item_of: impl Fn(&str) -> Outcome<String>,
) -> Outcome<Edit> {
    let items = |names: &[String]| names.iter().map(|it| item_of(it)).collect::<Outcome<Vec<_>>>();
    let edit = Edit { added: items(added)?, removed: items(removed)? };
    match edit.added.iter().find(|item| edit.removed.contains(item)) {
        Some(item) => Err(Failure::usage(format!("{item} is both added and removed"))),
        None => Ok(edit),
    }
}
