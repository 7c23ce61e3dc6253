//! `gatepost deploy`.

use super::flags;
use super::follow_release::{Manner, follow_unless_detached};
use super::promote::Source;
use super::submission::Submission;
use crate::api::{DryRunRelease, Release, WithSpec};
use crate::cli::application::find_file;
use crate::cli::args::{Deploy, Global, ReleaseFlags};
use crate::cli::destination::Destination;
use crate::cli::failure::Outcome;
use crate::cli::files::{Kind, Reader, Spec};
use crate::cli::order::{self, Found};
use crate::cli::screen::Screen;
use crate::cli::session::Session;
use crate::cli::view;

pub fn run(global: &Global, screen: &Screen, Deploy { path, promote, flags }: &Deploy) -> Outcome {
    let order = order::find(&flags.order)?;
    let file =
        find_file(screen, path.as_ref().or(flags.app.file.as_ref()), flags.cluster.is_some());
    let source = promote.as_deref().map(Source::read).transpose()?;
    let mut reader = Reader::new(&flags.app.vars)?;
    let mut drafts = flags::drafts(screen, &mut reader, file.as_deref(), flags)?;
    let own = drafts.iter().filter_map(|draft| draft.input.get("Cluster")?.text());
    let to =
        Destination::of(own.filter(|_| flags.cluster.is_none()).chain(flags.cluster.as_deref()));
    let to = to.changing(!flags.mode.dry_run);
    let Some(source) = source else {
        let specs = flags::specs(&mut reader, drafts, flags, &[Kind::Release])?;
        return to
            .reach(global, screen, async |session| send(session, flags, &order, &specs).await);
    };
    // Which of its images count depends on what the services run.
    to.reach(global, screen, async |session| {
        source.promote(session, &reader, flags, &mut drafts).await?;
        send(session, flags, &order, &flags::specs(&mut reader, drafts, flags, &[Kind::Release])?)
            .await
    })
}

/// Runs the releases in order, and stops at the first that fails.
async fn send(
    session: &Session<'_>,
    args: &ReleaseFlags,
    Found { order, filled_in }: &Found,
    specs: &[Spec],
) -> Outcome {
    let screen = session.screen;
    session.has_filled_in(filled_in);
    // With several releases, each gets a dry run first. Otherwise a late refusal would leave the
    // file half deployed.
    if args.mode.dry_run || specs.len() > 1 {
        for spec in specs {
            let request = DryRunRelease::of(spec.value()).in_order(order.clone());
            let plan = session.ask(&request).await.map_err(|it| spec.add_origin(it))?;
            if args.mode.dry_run {
                screen.answer(&plan.json, view::plan::plan(&plan));
            }
        }
    }
    if args.mode.dry_run {
        return Ok(());
    }
    let submission = Submission::new(session, args.request_id.as_deref(), &args.author).await;
    for (number, spec) in (1..).zip(specs) {
        session.still_to_come(specs[number..].iter().map(|spec| &spec.origin));
        let options = submission.options(session, "release", number);
        let request =
            Release(WithSpec { order: order.clone(), ..WithSpec::with(spec.value(), options) });
        let release = submission.send(session, &request).await.map_err(|it| spec.add_origin(it))?;
        follow_unless_detached(session, args.mode, release, Manner::Story).await?;
    }
    Ok(())
}
