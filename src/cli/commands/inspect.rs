//! `gatepost status`, `gatepost hosts` and `gatepost history`.

use serde_json::json;

use super::follow_release::{self, way_to_resolve};
use super::follow_rollout;
use crate::api::{
    GetCluster, GetDaemon, GetRelease, ListHosts, ListReleases, ReleaseStatus, ResourceStatus,
};
use crate::cli::answer::Answer;
use crate::cli::args::{History, Hosts, Status};
use crate::cli::failure::Outcome;
use crate::cli::files::{Kind, Target};
use crate::cli::session::Session;
use crate::cli::view::{self, Line};
use crate::ports::{Clock, SystemClock};

pub async fn status(session: &Session<'_>, args: &Status) -> Outcome {
    match (&args.id, &args.cluster, &args.daemon) {
        (Some(id), ..) => release(session, id, args.follow).await,
        (None, Some(cluster), Some(name)) => {
            let target =
                Target { kind: Kind::Daemon, cluster: cluster.clone(), name: name.clone() };
            daemon(session, &target, args.follow).await
        }
        (None, Some(name), None) => cluster(session, name).await,
        (None, None, _) => unreachable!("the grammar requires one of them"),
    }
}

async fn release(session: &Session<'_>, id: &str, follow: bool) -> Outcome {
    let asked = session.ask(&GetRelease { id: id.to_owned() }).await;
    let status = asked.map_err(|failure| {
        let misread = failure.is_not_found() && !id.starts_with("r-") && !id.starts_with("arn:");
        let hint = || ("If that is a cluster", session.command(&["status", "--cluster", id]));
        failure.with_hints(misread.then(hint))
    })?;
    if follow {
        return follow_release::follow(session, status).await;
    }
    report(session, &status);
    Ok(())
}

pub(super) fn report(session: &Session, status: &Answer<ReleaseStatus>) {
    session.screen.answer(&status.json, view::release::report(status, SystemClock.now()));
    session.screen.suggest(way_to_resolve(session, status).as_slice());
}

async fn daemon(session: &Session<'_>, target: &Target, follow: bool) -> Outcome {
    let request = GetDaemon { cluster: target.cluster.clone(), name: target.name.clone() };
    let status = session.ask(&request).await?.map(ResourceStatus::Daemon);
    if follow {
        session.screen.say([view::heading(format!("Following {target}"))]);
        return follow_rollout::follow(session, target, status).await;
    }
    let rows = view::rollout::rows(std::slice::from_ref(&status.read), SystemClock.now());
    session.screen.answer(&status.json, rows.into_iter().chain(view::rollout::log_tail(&status)));
    Ok(())
}

async fn cluster(session: &Session<'_>, name: &str) -> Outcome {
    let status = session.ask(&GetCluster { cluster: name.to_owned() }).await?;
    session.screen.answer(&status.json, view::cluster::report(name, &status, SystemClock.now()));
    let blocked = status.locks.iter().filter_map(|lock| way_to_resolve(session, &lock.holder));
    session.screen.suggest(&blocked.collect::<Vec<_>>());
    Ok(())
}

pub async fn hosts(session: &Session<'_>, args: &Hosts) -> Outcome {
    let mut request =
        ListHosts { cluster: args.cluster.clone(), host: args.host.clone(), next_token: None };
    let mut found = Vec::new();
    loop {
        let page = session.ask(&request).await?;
        request.next_token.clone_from(&page.next_token);
        found.extend(page.into_items("Hosts", |page| page.hosts));
        if request.next_token.is_none() {
            break;
        }
    }
    found.sort_by(|a, b| a.host.cmp(&b.host));
    let (hosts, json): (Vec<_>, Vec<_>) = found.into_iter().map(|it| (it.read, it.json)).unzip();
    let none = "There are no hosts on record. gatepost keeps track of them only in a cluster that \
                has a daemon or a fleet.";
    let lines =
        if hosts.is_empty() { vec![Line::new().prose(none)] } else { view::hosts::table(&hosts) };
    session.screen.answer(&json!({"Hosts": json}), lines);
    Ok(())
}

pub async fn history(session: &Session<'_>, args: &History) -> Outcome {
    let (mut found, mut token) = (Vec::new(), None);
    loop {
        let (lock, cluster, service) =
            (args.lock.clone(), args.cluster.clone(), args.service.clone());
        let page =
            session.ask(&ListReleases { lock, cluster, service, next_token: token.take() }).await?;
        token.clone_from(&page.next_token);
        found.extend(page.into_items("Releases", |page| page.releases));
        if token.is_none() || found.len() >= args.limit.into() {
            break;
        }
    }
    found.truncate(args.limit.into());
    let (releases, json): (Vec<_>, Vec<_>) = found.into_iter().map(|it| (it.read, it.json)).unzip();
    let none = match (&args.service, &args.lock) {
        (Some(service), None) => format!("The service {service} has no releases."),
        (None, Some(lock)) => format!("The lock {lock} has no releases."),
        _ => "There are no releases.".into(),
    };
    let lines = match &releases[..] {
        [] => vec![Line::new().prose(none)],
        _ => view::history::table(&releases, SystemClock.now()),
    };
    session.screen.answer(&json!({"Releases": json}), lines);
    Ok(())
}
