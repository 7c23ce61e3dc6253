//! `gatepost status`.

use super::follow_release::{self, Manner, way_to_resolve};
use super::{follow_rollout, live};
use crate::api::{GetCluster, GetDaemon, GetRelease, ListServices, ReleaseStatus, ResourceStatus};
use crate::cli::answer::Answer;
use crate::cli::application::{Application, Named};
use crate::cli::args::{Global, Status};
use crate::cli::destination::Destination;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{Kind, Target};
use crate::cli::screen::Screen;
use crate::cli::session::Session;
use crate::cli::view::{self, cluster::Extent};
use crate::ports::{Clock, SystemClock};

pub fn run(global: &Global, screen: &Screen, args: &Status) -> Outcome {
    let (cluster, services) = (args.cluster.as_ref(), &args.services);
    let named = Named { cluster, services, stands_alone: args.id.is_some() };
    let app = Application::find(screen, &args.app, named)?;
    let to = Destination::of(&app.cluster);
    if let Some(id) = &args.id {
        return to.reach(global, screen, async |session| release(session, id, args.follow).await);
    }
    let cluster = app.cluster()?;
    if let Some(name) = args.daemon.clone() {
        let target = Target { kind: Kind::Daemon, cluster, name };
        return to.reach(global, screen, async |it| daemon(it, &target, args.follow).await);
    } else if args.follow {
        return Err(Failure::usage("--follow needs a release's id, or --daemon"));
    }
    let (extent, families) = if app.is_narrowed {
        (Extent::Services, Some(Vec::new()))
    } else if app.services.is_empty() {
        (Extent::Cluster, None)
    } else {
        let families: Outcome<Vec<_>> = app.releases().map(|(it, _)| it.texts("Publish")).collect();
        (Extent::Application, Some(families?.concat()))
    };
    let services = Some(app.services).filter(|names| !names.is_empty());
    let request = ListServices { cluster, services, families, next_token: None };
    to.reach(global, screen, async |session| what_is_live(session, request, extent).await)
}

async fn release(session: &Session<'_>, id: &str, follow: bool) -> Outcome {
    let asked = session.ask(&GetRelease { id: id.to_owned() }).await;
    let status = asked.map_err(|failure| {
        let misread = failure.is_not_found() && !id.starts_with("r-") && !id.starts_with("arn:");
        let hint = || ("If that is a cluster", session.command(&["status", "--cluster", id]));
        failure.with_hints(misread.then(hint))
    })?;
    if follow {
        return follow_release::follow(session, status, Manner::Story).await;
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

async fn what_is_live(session: &Session<'_>, request: ListServices, extent: Extent) -> Outcome {
    let of_cluster = GetCluster { cluster: request.cluster.clone() };
    let (cluster, live) = tokio::join!(session.ask(&of_cluster), live::read(session, request));
    let mut cluster = cluster?;
    let live = match live {
        Err(_) if extent == Extent::Cluster && session.stack_lacks("ListServices") => {
            session
                .screen
                .warn("this stack is too old to list services; upgrade it with gatepost install");
            None
        }
        live => Some(live?),
    };
    for (key, list) in live.iter().filter_map(|live| live.json.as_object()).flatten() {
        cluster.json[key] = list.clone();
    }
    let lines = view::cluster::report(&cluster, live.as_deref(), extent, SystemClock.now());
    session.screen.answer(&cluster.json, lines);
    let blocked = cluster.locks.iter().filter_map(|lock| way_to_resolve(session, &lock.holder));
    session.screen.suggest(&blocked.collect::<Vec<_>>());
    Ok(())
}
