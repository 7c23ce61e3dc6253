//! `gatepost restart`.

use super::follow_rollout::{follow, way_back};
use super::submission::Submission;
use crate::api::{Options, ResourceStatus, RestartDaemon};
use crate::cli::args::Restart;
use crate::cli::failure::Outcome;
use crate::cli::files::{Kind, Target};
use crate::cli::session::Session;
use crate::cli::view::{self, Line};

pub async fn run(session: &Session<'_>, args: &Restart) -> Outcome {
    let screen = session.screen;
    let (cluster, name) = (args.cluster.clone(), args.daemon.clone());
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
