//! `gatepost rollback`.

use super::follow_release::{follow_unless_detached, verdict};
use super::submission::Submission;
use crate::api::{DryRunRollback, Options, Rollback};
use crate::cli::args;
use crate::cli::failure::Outcome;
use crate::cli::session::Session;
use crate::cli::view::{self, Line};
use crate::model::moment;

pub async fn run(session: &Session<'_>, args: &args::Rollback) -> Outcome {
    let (id, cluster, service) = (args.id.clone(), args.cluster.clone(), args.service.clone());
    let request = Rollback {
        id,
        cluster,
        service,
        to: args.to.clone(),
        inspected: None,
        options: Options::default(),
    };
    if args.mode.dry_run {
        let plan = session.ask(&DryRunRollback::of(request)).await?;
        session.screen.answer(&plan.json, view::plan::plan(&plan));
        return Ok(());
    }
    let submission = Submission::new(session, args.request_id.as_deref(), &args.author).await;
    let options = submission.options(session, "rollback", 1);
    let status = submission.send(session, &Rollback { options, ..request }).await?;
    let Some(at) = status.ended_at.filter(|_| !status.replayed) else {
        return follow_unless_detached(session, args.mode, status).await;
    };
    // To tell that rollback's story again would look like a second step back.
    session.settle();
    let (screen, id, at) = (session.screen, &status.id, moment(at));
    let news = format!("Rollback {id} has done this already, at {at}, so no other was started.");
    screen.say([Line::new().prose(news)]);
    screen.answer(&status.json, []);
    status.warnings.iter().for_each(|warning| screen.warn(warning));
    verdict(&status)
}
