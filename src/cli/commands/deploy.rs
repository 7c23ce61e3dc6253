//! `gatepost deploy`.

use super::flags;
use super::follow_release::{follow, ways_back};
use crate::api::{DryRunRelease, Release, WithSpec};
use crate::cli::args::{Deploy, ReleaseFlags};
use crate::cli::failure::Outcome;
use crate::cli::files::{self, Kind, Spec, Variables};
use crate::cli::session::{Session, shell};
use crate::cli::view;

pub fn specs(Deploy { file, flags }: &Deploy) -> Outcome<Vec<Spec>> {
    let variables = Variables::read(&flags.vars)?;
    let drafts = match file {
        Some(file) => files::read(file, &variables)?,
        None => vec![flags::draft(flags)?],
    };
    files::check(drafts, &variables, |kind, spec| {
        if kind != Kind::Release {
            return Err("put it with gatepost apply");
        }
        flags::apply(flags, spec)
    })
}

/// Runs the releases in order, as far as the first that fails.
pub async fn run(session: &Session<'_>, args: &ReleaseFlags, specs: &[Spec]) -> Outcome {
    let screen = session.screen;
    // A later release that the account would refuse must not leave the file half done.
    if args.mode.dry_run || specs.len() > 1 {
        for spec in specs {
            let request = DryRunRelease::of(spec.value.clone());
            let plan = session.ask(&request).await.map_err(|it| spec.blame(it))?;
            if args.mode.dry_run {
                screen.answer(&plan.json, view::plan::plan(&plan));
            }
        }
    }
    if args.mode.dry_run {
        return Ok(());
    }
    // With an id, a request whose answer was lost can be sent again and start nothing more.
    let id = args.request_id.clone().unwrap_or_else(|| format!("cli-{:016x}", fastrand::u64(..)));
    for (number, spec) in (1..).zip(specs) {
        session.still_to_come(specs[number..].iter().map(|spec| &spec.origin));
        let own_id = if number == 1 { id.clone() } else { format!("{id}/{number}") };
        let hint = ("To join it, repeat this command with", shell(["--request-id", &id]));
        session.if_cut_off("The release may have been accepted.".into(), vec![hint]);
        let request =
            Release(WithSpec { request_id: Some(own_id), ..WithSpec::new(spec.value.clone()) });
        let release = session.ask(&request).await.map_err(|it| spec.blame(it))?;
        // A known request id can give a release that has ended, whose outcome is then the answer.
        if args.mode.no_wait && release.ended_at.is_none() {
            screen.answer(&release.json, [view::release::title(&release)]);
            release.warnings.iter().for_each(|warning| screen.warn(warning));
            screen.suggest(&ways_back(session, release.id.as_str()));
        } else {
            follow(session, release).await?;
        }
    }
    Ok(())
}
