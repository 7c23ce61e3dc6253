//! `gatepost deploy`.

use std::num::NonZeroUsize;

use futures_util::stream::{self, StreamExt};

use super::flags;
use super::follow_release::{Manner, follow_unless_detached};
use super::gates::{self, CALLS_AT_ONCE, Gate};
use super::promote::Source;
use super::submission::Submission;
use crate::api::DryRunRelease;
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
    let most = args.parallel.map_or(1, NonZeroUsize::get);
    // For each spec, its gate if that may run beside others.
    let mut gates = Vec::new();
    // With several releases, each gets a dry run first. Otherwise a late refusal would leave the
    // file half deployed.
    if args.mode.dry_run || specs.len() > 1 {
        let plans = stream::iter(specs).map(|spec| async move {
            let request = DryRunRelease::of(spec.value()).in_order(order.clone());
            (spec, session.ask(&request).await.map_err(|it| spec.add_origin(it)))
        });
        let mut plans = plans.buffered(most.min(CALLS_AT_ONCE));
        while let Some((spec, plan)) = plans.next().await {
            let plan = plan?;
            if args.mode.dry_run {
                screen.answer(&plan.json, view::plan::plan(&plan));
            }
            gates.push(Gate::new(gates.len() + 1, spec, &plan).filter(|_| most > 1));
        }
    }
    if args.mode.dry_run {
        return Ok(());
    }
    let submission = Submission::new(session, args.request_id.as_deref(), &args.author).await;
    let submission = submission.in_order(order.clone());
    let mut done = 0;
    while let Some(spec) = specs.get(done) {
        let together: Vec<_> = gates.iter_mut().skip(done).map_while(Option::take).collect();
        done += together.len().max(1);
        session.still_to_come(specs[done..].iter().map(|spec| &spec.origin));
        if together.len() > 1 {
            gates::run(session, &submission, together, most).await?;
        } else {
            let release = submission.release(session, spec, done).await?;
            follow_unless_detached(session, args.mode, release, Manner::Story).await?;
        }
    }
    Ok(())
}
