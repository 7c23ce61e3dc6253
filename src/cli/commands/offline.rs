//! `gatepost validate` and `gatepost completions`, which need no account.

use clap_complete::Shell;

use super::flags;
use crate::cli::application::find_file;
use crate::cli::args::Validate;
use crate::cli::daemon_rules::{self, Present};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{Kind, Reader, Spec};
use crate::cli::order;
use crate::cli::screen::Screen;
use crate::cli::view::Line;

pub fn validate(screen: &Screen, Validate { files, show_values, flags }: &Validate) -> Outcome {
    order::find(&flags.order)?;
    let mut reader = Reader::new(&flags.app.vars)?;
    let is_named = !files.is_empty() || flags.cluster.is_some();
    let found = find_file(screen, flags.app.file.as_ref(), is_named);
    let files: Vec<_> = files.iter().chain(&found).collect();
    let mut check = |file| -> Outcome<Vec<Spec>> {
        let kinds = [Kind::Release, Kind::Daemon, Kind::Fleet, Kind::Grant];
        let drafts = flags::drafts(screen, &mut reader, file, flags)?;
        let specs = flags::specs(&mut reader, drafts, flags, &kinds)?;
        daemon_rules::check(&specs, &Present::new())?;
        Ok(specs)
    };
    let mut complaints = Vec::new();
    for file in files.iter().map(|it| Some(it.as_path())).chain(files.is_empty().then_some(None)) {
        match check(file) {
            Ok(specs) => specs.iter().for_each(|spec| approve(screen, spec, *show_values)),
            Err(failure) => complaints.push(failure.message),
        }
    }
    if complaints.is_empty() { Ok(()) } else { Err(Failure::usage(complaints.join("\n"))) }
}

fn approve(screen: &Screen, spec @ Spec { origin, kind, .. }: &Spec, show_values: bool) {
    let mut value = if show_values { spec.value() } else { spec.value_to_show() };
    value["Kind"] = format!("{kind:?}").into();
    let subject = if origin.is_empty() { "This" } else { origin };
    screen.answer(&value, [Line::new().prose(format!("{subject} is a valid {kind}"))]);
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::cli::grammar(), "gatepost", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
