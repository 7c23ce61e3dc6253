//! `gatepost deploy`.

use super::flags;
use super::follow_release::follow_unless_detached;
use super::submission::Submission;
use crate::api::{DryRunRelease, Release, WithSpec};
use crate::cli::args::{Deploy, ReleaseFlags};
use crate::cli::failure::Outcome;
use crate::cli::files::{self, Kind, Spec, Variables};
use crate::cli::session::Session;
use crate::cli::view;

pub fn specs(Deploy { file, flags }: &Deploy) -> Outcome<Vec<Spec>> {
    let variables = Variables::read(&flags.vars)?;
    let drafts = match file {
        Some(file) => files::read(file, &variables)?,
        None => vec![flags::draft(flags)?],
    };
    files::check(drafts, &variables, &[Kind::Release], |spec| flags::apply(flags, spec))
}

/// Runs the releases in order, and stops at the first that fails.
pub async fn run(session: &Session<'_>, args: &ReleaseFlags, specs: &[Spec]) -> Outcome {
    let screen = session.screen;
    // With several releases, each gets a dry run first. Otherwise a late refusal would leave the
    // file half deployed.
    if args.mode.dry_run || specs.len() > 1 {
        for spec in specs {
            let request = DryRunRelease::of(spec.value.clone());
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
        let request = Release(WithSpec::with(spec.value.clone(), options));
        let release = submission.send(session, &request).await.map_err(|it| spec.add_origin(it))?;
        follow_unless_detached(session, args.mode, release).await?;
    }
    Ok(())
}
