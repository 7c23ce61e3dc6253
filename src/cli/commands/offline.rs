//! `gatepost validate` and `gatepost completions`, which need no account.

use std::path::{Path, PathBuf};

use clap_complete::Shell;

use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{self, Spec};
use crate::cli::screen::Screen;
use crate::cli::together::{self, Present};
use crate::cli::view::Line;

pub fn validate(screen: &Screen, paths: &[PathBuf]) -> Outcome {
    let mut complaints = Vec::new();
    for path in paths {
        match check(path) {
            Ok(specs) => {
                for Spec { origin, kind, mut value } in specs {
                    value["Kind"] = format!("{kind:?}").into();
                    screen
                        .answer(&value, [Line::new().prose(format!("{origin} is a valid {kind}"))]);
                }
            }
            Err(failure) => complaints.push(failure.message),
        }
    }
    if complaints.is_empty() { Ok(()) } else { Err(Failure::usage(complaints.join("\n"))) }
}

fn check(path: &Path) -> Outcome<Vec<Spec>> {
    let specs = files::check(files::read(path)?, |_, _| Ok(()))?;
    together::check(&specs, &Present::new())?;
    Ok(specs)
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::cli::grammar(), "gatepost", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
