//! `gatepost history`.

use serde_json::{Value, json};

use crate::api::{AuditList, ListAudit, ListReleases, ReleaseList, Request};
use crate::cli::application::{Application, Named};
use crate::cli::args::{Global, History};
use crate::cli::destination::Destination;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::screen::Screen;
use crate::cli::session::Session;
use crate::cli::view::{self, Line};
use crate::ports::{Clock, SystemClock};
use crate::spec::time;

const USUAL_LIMIT: u16 = 20;

pub fn run(global: &Global, screen: &Screen, args: &History) -> Outcome {
    check_times(args)?;
    let (cluster, services) = (args.cluster.as_ref(), args.service.as_slice());
    let named = Named { cluster, services, stands_alone: args.lock.is_some() };
    let app = Application::find(screen, &args.app, named)?;
    // A gate's releases name no service, so only the whole cluster's history has them.
    let has_a_gate = app.releases().any(|(_, services)| services.is_empty());
    let request = ListReleases {
        lock: args.lock.clone(),
        cluster: app.cluster.clone(),
        service: args.service.clone(),
        services: Some(app.services.clone())
            .filter(|it| !(it.is_empty() || app.is_narrowed || has_a_gate)),
        since: args.since.clone(),
        until: args.until.clone(),
        next_token: None,
    };
    Destination::of(&app.cluster).reach(global, screen, async |it| list(it, request, args).await)
}

fn check_times(History { since, until, .. }: &History) -> Outcome {
    let (now, at) = (SystemClock.now(), |flag, why| Failure::usage(format!("{flag}: {why}")));
    let since = since.as_ref().map(|it| time::since(it, now)).transpose();
    let until = until.as_ref().map(|it| time::period(it, now)).transpose();
    match (since.map_err(|why| at("--since", why))?, until.map_err(|why| at("--until", why))?) {
        (Some(since), Some(until)) if until.end <= since => {
            Err(Failure::usage("--until is earlier than --since"))
        }
        _ => Ok(()),
    }
}

/// The newest `limit` items of a list that comes in pages.
async fn pages<R: Request, T>(
    session: &Session<'_>,
    mut filter: ListReleases,
    limit: usize,
    request: fn(ListReleases) -> R,
    key: &str,
    open: fn(R::Answer) -> Vec<T>,
) -> Outcome<(Vec<T>, Vec<Value>)> {
    let mut found = Vec::new();
    loop {
        let page = session.ask(&request(filter.clone())).await?;
        filter.next_token = page.json["NextToken"].as_str().map(str::to_owned);
        found.extend(page.into_items(key, open));
        if filter.next_token.is_none() || found.len() >= limit {
            return Ok(found.into_iter().take(limit).map(|it| (it.read, it.json)).unzip());
        }
    }
}

async fn list(session: &Session<'_>, filter: ListReleases, args: &History) -> Outcome {
    let limit =
        args.limit.or(args.since.is_none().then_some(USUAL_LIMIT)).map_or(usize::MAX, usize::from);
    let (releases, audit) = tokio::join!(
        pages(session, filter.clone(), limit, |it| it, "Releases", |it: ReleaseList| it.releases),
        pages(
            session,
            filter,
            limit,
            |filter| ListAudit { filter },
            "Audit",
            |it: AuditList| it.audit
        ),
    );
    let (releases, of_releases) = releases?;
    let (audit, of_audit) = match audit {
        Err(_) if session.stack_lacks("ListAudit") => Default::default(),
        audit => audit?,
    };
    let when = if args.since.is_some() || args.until.is_some() { " in that time" } else { "" };
    let none = match (&args.service, &args.lock) {
        (Some(service), None) => format!("The service {service} has no releases{when}."),
        (None, Some(lock)) => format!("The lock {lock} has no releases{when}."),
        _ => format!("There are no releases{when}."),
    };
    let lines = if releases.is_empty() && audit.is_empty() {
        vec![Line::new().prose(none)]
    } else {
        view::history::table(&releases, &audit, limit, SystemClock.now())
    };
    session.screen.answer(&json!({"Releases": of_releases, "Audit": of_audit}), lines);
    Ok(())
}
