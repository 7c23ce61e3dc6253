//! Reading the command line. clap's errors become a [`Failure`], so that they are printed like any
//! other, and as JSON under `--json`.

use clap::FromArgMatches;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::args::{self, Cli};
use super::failure::{Failure, Outcome};
use crate::model::clip;
use crate::spec::before_value;

/// Reads the command line. It exits if clap has help or the version to print.
pub fn parse() -> Outcome<Cli> {
    let wants_brief_help = is_given("-h") || std::env::args_os().len() == 1;
    let grammar = if wants_brief_help { args::brief() } else { args::full() };
    let parsed = grammar.try_get_matches().and_then(|it| Cli::from_arg_matches(&it));
    parsed.map_err(|error| match error.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => error.exit(),
        _ if !error.use_stderr() => error.exit(),
        _ => refusal(error),
    })
}

fn refusal(mut error: clap::Error) -> Failure {
    // clap's usage line lists the flags that were typed, and any that it has guessed at. Its tip, to
    // put an unknown flag after `--`, would run that flag as a migration.
    error.remove(ContextKind::Usage);
    error.remove(ContextKind::Suggested);
    let [typed, similar] = [ContextKind::InvalidArg, ContextKind::SuggestedArg]
        .map(|kind| error.get(kind).map(ToString::to_string).unwrap_or_default());
    let is_close = strsim::damerau_levenshtein(&typed, &similar) <= 2
        || similar.starts_with(&typed)
        || typed.starts_with(&similar);
    if !is_close {
        error.remove(ContextKind::SuggestedArg);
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
    Failure::usage(lines.collect::<Vec<_>>().join("\n"))
}

/// For when the rest of the command line has not been read.
pub fn is_given(flag: &str) -> bool {
    std::env::args_os().take_while(|word| word != "--").any(|word| word == flag)
}
