//! `gatepost restart`.

use super::follow_release::{Manner, follow_unless_detached};
use super::follow_rollout::{follow, way_back};
use super::submission::Submission;
use crate::api::{self, DryRunRestart, Options, ResourceStatus, RestartDaemon};
use crate::cli::application::{Application, Named};
use crate::cli::args::{Global, Restart};
use crate::cli::destination::Destination;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{Kind, Target};
use crate::cli::screen::Screen;
use crate::cli::session::Session;
use crate::cli::view::{self, Line};

/// The most that one release has.
const AT_ONCE: usize = 20;

pub fn run(global: &Global, screen: &Screen, args: &Restart) -> Outcome {
    let named =
        Named { cluster: args.cluster.as_ref(), services: &args.services, stands_alone: false };
    let app = Application::find(screen, &args.app, named)?;
    let cluster = app.cluster()?;
    let to = Destination::of([&cluster]).changing(!args.mode.dry_run);
    match args.daemon.clone() {
        Some(name) => to.reach(global, screen, async |it| daemon(it, args, cluster, name).await),
        None if app.services.is_empty() => Err(Failure::usage("give --service or --daemon")),
        None => {
            to.reach(global, screen, async |it| services(it, args, &cluster, &app.services).await)
        }
    }
}

async fn services(
    session: &Session<'_>,
    args: &Restart,
    cluster: &str,
    names: &[String],
) -> Outcome {
    let request = |services: &[String], options| api::Restart {
        cluster: cluster.into(),
        services: services.into(),
        inspected: None,
        options,
    };
    if args.mode.dry_run {
        for names in names.chunks(AT_ONCE) {
            let plan = session.ask(&DryRunRestart::of(request(names, Options::default()))).await?;
            session.screen.answer(&plan.json, view::plan::plan(&plan));
        }
        return Ok(());
    }
    let submission = Submission::new(session, args.request_id.as_deref(), &args.author).await;
    for (number, some) in (1..).zip(names.chunks(AT_ONCE)) {
        session.still_to_come(names.iter().skip(number * AT_ONCE));
        let request = request(some, submission.options(session, "restart", number));
        let status = submission.send(session, &request).await?;
        follow_unless_detached(session, args.mode, status, Manner::Story).await?;
    }
    Ok(())
}

async fn daemon(session: &Session<'_>, args: &Restart, cluster: String, name: String) -> Outcome {
    let screen = session.screen;
    let target = Target { kind: Kind::Daemon, cluster: cluster.clone(), name: name.clone() };
    let options = if args.mode.dry_run {
        Options::dry_run()
    } else {
        screen.say([view::heading(format!("Restarting {target}"))]);
        let submission = Submission::new(session, args.request_id.as_deref(), &args.author).await;
        submission.options(session, "restart", 1)
    };
    let status =
        session.ask(&RestartDaemon { cluster, name, host: args.host.clone(), options }).await?;
    if args.mode.dry_run {
        screen.answer(&status.json, [Line::new().prose(format!("{target}: {}", status.summary))]);
    } else if args.mode.no_wait {
        screen.answer(&status.json, []);
        screen.suggest(&[way_back(session, &target)]);
    } else {
        return follow(session, &target, status.map(ResourceStatus::Daemon)).await;
    }
    Ok(())
}
