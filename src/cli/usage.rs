//! Turns clap's errors into a [`Failure`], so that they are printed like any other, and as JSON
//! under `--json`.

use clap::error::{ContextValue, ErrorKind};

use super::failure::Failure;
use crate::model::clip;
use crate::spec::before_value;

/// `None` if clap has help or the version to print.
pub fn refusal(error: &clap::Error) -> Option<Failure> {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        return None;
    }
    let mut text = error.render().to_string();
    // A stray argument is often a `NAME=value` that was meant for the environment. The value may be
    // a secret, so it is left out of the message.
    for (_, value) in error.context() {
        if let ContextValue::String(word) = value {
            text = text.replace(word, &clip(&before_value(word), 160));
        }
    }
    let lines = text.trim_start_matches("error: ").lines().filter(|line| !line.is_empty());
    Some(Failure::usage(lines.collect::<Vec<_>>().join("\n")))
}

/// For when the rest of the command line could not be read.
pub fn wants_json() -> bool {
    std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json")
}
