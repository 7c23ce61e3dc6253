//! `gatepost deploy`.

use super::flags;
use super::follow_release::follow_unless_detached;
use super::submission::Submission;
use crate::api::{DryRunRelease, Release, WithSpec};
use crate::cli::args::{Deploy, ReleaseFlags};
use crate::cli::failure::Outcome;
use crate::cli::files::{Kind, Reader, Spec};
use crate::cli::order::Found;
use crate::cli::screen::Screen;
use crate::cli::session::Session;
use crate::cli::view;

pub fn specs(screen: &Screen, Deploy { file, flags }: &Deploy) -> Outcome<Vec<Spec>> {
    flags::specs(screen, &mut Reader::new(&flags.vars)?, file.as_deref(), flags, &[Kind::Release])
}

/// Runs the releases in order, and stops at the first that fails.
pub async fn run(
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
        follow_unless_detached(session, args.mode, release).await?;
    }
    Ok(())
}
