//! `gatepost delete`.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::apply;
use super::follow_rollout::{find, follow, way_back};
use crate::api::{
    DeleteDaemon, DeleteFleet, DeleteGrant, GetCluster, ResourceState, ResourceStatus,
};
use crate::aws::ecs::Ecs;
use crate::cli::answer::Answer;
use crate::cli::args::{AuthorFlags, Delete};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{Kind, Target};
use crate::cli::grants;
use crate::cli::session::{Asking, Session};
use crate::cli::view::{self, Line};
use crate::cluster::gate;
use crate::model::Author;

pub fn targets(args: &Delete) -> Outcome<Vec<Target>> {
    if let Some(file) = &args.file {
        // Last first, since a daemon comes after those that it needs.
        return Ok(apply::targets(file, &args.vars)?.into_iter().rev().collect());
    }
    if let Some(name) = args.named_grant.clone() {
        return Ok(vec![Target { kind: Kind::Grant, cluster: String::new(), name }]);
    }
    let named = [(Kind::Daemon, &args.daemon), (Kind::Fleet, &args.fleet)].into_iter();
    let target = |(kind, name): (Kind, &Option<String>)| {
        Some(Target { kind, cluster: args.cluster.clone()?, name: name.clone()? })
    };
    Ok(named.filter_map(target).collect())
}

pub async fn run(session: &Session<'_>, args: &Delete, targets: &[Target]) -> Outcome {
    let screen = session.screen;
    // Every target is looked up first, so that a wrong cluster late in a file deletes nothing.
    let mut found = Vec::new();
    for target in targets {
        let is_a_grant = target.kind == Kind::Grant;
        found.push(if is_a_grant { None } else { find(session, target, Asking::Afresh).await? });
    }
    for (index, (target, status)) in targets.iter().zip(found).enumerate() {
        session.still_to_come(&targets[index + 1..]);
        if target.kind == Kind::Grant {
            delete_grant(session, args, target).await?;
            continue;
        }
        let Some(status) = status else {
            screen.answer(&json!({}), [Line::new().prose(format!("There is no {target}."))]);
            continue;
        };
        if args.mode.dry_run {
            let has_service = status.daemon().is_some_and(|daemon| daemon.service.is_some());
            let effect = if target.kind == Kind::Fleet {
                "and take gatepost's hooks off its group"
            } else if args.keep_tasks || has_service {
                "and leave its tasks running"
            } else {
                "and stop its tasks"
            };
            let summary = format!("would delete it, {effect}");
            let line = Line::new().prose(format!("{target}: {summary}"));
            let mut json = status.json;
            (json["DryRun"], json["Summary"]) = (true.into(), summary.into());
            screen.answer(&json, [line]);
        } else {
            delete(session, args, target).await?;
        }
    }
    if args.mode.dry_run { warn_if_none_would_be_left(session, targets).await } else { Ok(()) }
}

async fn delete_grant(session: &Session<'_>, args: &Delete, target: &Target) -> Outcome {
    let (name, dry_run) = (target.name.clone(), args.mode.dry_run);
    let author = if dry_run { Author::default() } else { session.author(&args.author).await };
    let change = grants::delete(session, DeleteGrant { name, dry_run, author }).await?;
    session.screen.answer(&change.json, [Line::new().prose(&change.summary)]);
    Ok(())
}

/// When a cluster's last daemon or fleet is deleted, the stack warns that new hosts will no longer
/// be marked ready. A dry run sends no deletion, so the command gives that warning itself.
async fn warn_if_none_would_be_left(session: &Session<'_>, targets: &[Target]) -> Outcome {
    let on_hosts = targets.iter().filter(|it| it.kind != Kind::Grant);
    for cluster in on_hosts.map(Target::cluster_name).collect::<BTreeSet<_>>() {
        let status = session.ask(&GetCluster { cluster: cluster.to_owned() }).await?;
        let daemons = status.daemons.iter().map(|it| (Kind::Daemon, &it.name));
        let fleets = status.fleets.iter().map(|it| (Kind::Fleet, &it.auto_scaling_group));
        let goes = |(kind, name): (Kind, &String)| {
            targets.iter().any(|it| (it.kind, it.cluster_name(), &it.name) == (kind, cluster, name))
        };
        let mut all = daemons.chain(fleets).peekable();
        if all.peek().is_some() && all.all(goes) {
            session.screen.warn(&gate::warning(&Ecs::new(&session.sdk), &cluster.into()).await);
        }
    }
    Ok(())
}

/// Deletes a daemon or a fleet for `uninstall` or `selftest`, and waits without showing progress.
/// The user could not tell a slow deletion from a controller that is down, so the wait has a time
/// limit.
pub async fn and_wait(session: &Session<'_>, target: &Target, keep_tasks: bool) -> Outcome {
    let author = session.author(&AuthorFlags::default()).await;
    request(session, target, keep_tasks, author).await?;
    let deadline = session.elapsed() + Duration::from_mins(20);
    while let Some(status) = find(session, target, Asking::ToFollow).await? {
        if *status.state() != ResourceState::Deleting {
            return Err(Failure::failed(format!(
                "{target} was applied again while it was being deleted"
            )));
        }
        if session.elapsed() > deadline {
            let message =
                format!("gave up waiting for {target} to be deleted: {}", status.summary());
            return Err(Failure::unknown(message)
                .with_hints([("To see why", session.command(&["doctor"]))]));
        }
        session.pause().await;
    }
    Ok(())
}

/// The answer is `None` if there is nothing left to delete.
async fn request(
    session: &Session<'_>,
    target: &Target,
    keep_tasks: bool,
    author: Author,
) -> Outcome<Answer<Option<ResourceStatus>>> {
    let (cluster, name) = (target.cluster.clone(), target.name.clone());
    Ok(if target.kind == Kind::Fleet {
        let request = DeleteFleet { cluster, auto_scaling_group: name, author };
        session.ask(&request).await?.map(|deleted| deleted.status().map(ResourceStatus::Fleet))
    } else {
        let request = DeleteDaemon { cluster, name, keep_tasks, author };
        session.ask(&request).await?.map(|deleted| deleted.status().map(ResourceStatus::Daemon))
    })
}

async fn delete(session: &Session<'_>, args: &Delete, target: &Target) -> Outcome {
    let screen = session.screen;
    screen.say([view::heading(format!("Deleting {target}"))]);
    let author = session.author(&args.author).await;
    let what = format!("The deletion of {target} may have been accepted; it is safe to repeat.");
    session.if_cut_off(what, Vec::new());
    let Answer { read, json } = request(session, target, args.keep_tasks, author).await?;
    for warning in read.iter().flat_map(ResourceStatus::warnings) {
        screen.warn(warning);
    }
    match read {
        None => screen.answer(&json, [view::event(session.elapsed(), "it has been deleted")]),
        Some(_) if args.mode.no_wait => {
            screen.answer(&json, []);
            screen.suggest(&[way_back(session, target)]);
        }
        Some(read) => follow(session, target, Answer { read, json }).await?,
    }
    Ok(())
}
