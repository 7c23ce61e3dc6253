//! `gatepost rollback`.

use super::follow_release::{Manner, follow_unless_detached, verdict};
use super::live;
use super::submission::Submission;
use crate::api::{DryRunRollback, Options, Rollback};
use crate::cli::application::{Application, Named};
use crate::cli::args::{self, Global};
use crate::cli::destination::Destination;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::screen::Screen;
use crate::cli::session::Session;
use crate::cli::view::{self, Line};
use crate::model::{listed, moment};

pub fn run(global: &Global, screen: &Screen, args: &args::Rollback) -> Outcome {
    let (cluster, services) = (args.cluster.as_ref(), args.service.as_slice());
    let named = Named { cluster, services, stands_alone: args.id.is_some() };
    let app = Application::find(screen, &args.app, named)?;
    let mut request = Rollback {
        id: args.id.clone(),
        cluster: None,
        service: None,
        to: args.to.clone(),
        inspected: None,
        options: Options::default(),
    };
    if args.id.is_none() {
        (request.cluster, request.service) = (Some(app.cluster()?), Some(app.first_service()?));
        let firsts: Vec<_> =
            app.releases().filter_map(|(_, names)| names.into_iter().next()).collect();
        if firsts.len() > 1 && !app.is_narrowed {
            return Err(Failure::usage(format!(
                "the file has several releases, and a rollback undoes one; give --service for each \
                 in turn: {}",
                listed(firsts)
            )));
        }
    }
    let to = Destination::of(&app.cluster).changing(!args.mode.dry_run);
    to.reach(global, screen, async |session| {
        // The application's last release may have been of only some of its services.
        if let (Some(cluster), None, [_, _, ..]) = (&request.cluster, &args.to, &app.services[..]) {
            let live = live::services(session, cluster, &app.services).await?;
            let release_of = |name: &&String| {
                live.iter().find(|it| it.live.name == **name).and_then(|it| it.last_deploy.clone())
            };
            request.service = app.services.iter().rev().max_by_key(release_of).cloned();
        }
        send(session, args, request).await
    })
}

async fn send(session: &Session<'_>, args: &args::Rollback, request: Rollback) -> Outcome {
    if args.mode.dry_run {
        let plan = session.ask(&DryRunRollback::of(request)).await?;
        session.screen.answer(&plan.json, view::plan::plan(&plan));
        return Ok(());
    }
    let submission = Submission::new(session, args.request_id.as_deref(), &args.author).await;
    let options = submission.options(session, "rollback", 1);
    let status = submission.send(session, &Rollback { options, ..request }).await?;
    let Some(at) = status.ended_at.filter(|_| !status.replayed) else {
        return follow_unless_detached(session, args.mode, status, Manner::Story).await;
    };
    // To tell that rollback's story again would look like a second step back.
    session.settle();
    let (screen, id, at) = (session.screen, &status.id, moment(at));
    let news = format!("Rollback {id} has done this already, at {at}, so no other was started.");
    screen.say([Line::new().prose(news)]);
    screen.answer(&status.json, []);
    status.warnings.iter().for_each(|warning| screen.warn(warning));
    verdict(&status, false)
}
