//! How help is laid out. `--help` has everything, and `-h` has what fits a screen.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};

use super::Cli;

/// Every command, under the job that it is for.
const GROUPS: [(&str, &[&str]); 6] = [
    ("Ship", &["deploy", "rollback", "validate"]),
    ("See what is going on", &["status", "history", "logs"]),
    ("Step in", &["run", "exec", "restart", "freeze", "unfreeze", "cancel", "resolve"]),
    ("Run daemons", &["apply", "delete", "hosts"]),
    ("Set up", &["install", "doctor", "selftest", "uninstall", "schema", "completions"]),
    ("Try it without AWS", &["demo", "sandbox"]),
];

/// The flags that `-h` leaves to `--help`.
const RARE: &str = "actor allow-downgrade allow-older architecture base bucket build capture-logs cpu \
    definition endpoint-url force-new-deployment from grant ignore-freeze launch-like max-failed-tasks memory \
    no-sidecars no-wait note on-failure parallel pipeline profile progress-timeout publish region relay-image \
    request-id rerun run-if-changed sidecar stack step-timeout supersede task-definition timeout";
/// Those that it leaves out of `deploy` and `validate` too, which have the most.
const RARE_FOR_RELEASES: &str = "container file json lock";
const RARE_FOR_INSTALL: &str =
    "family-prefix remove-family-prefix remove-tag retention-days service-role";

pub fn full() -> Command {
    let command = Cli::command();
    let mut listing = String::new();
    for (title, names) in GROUPS {
        writeln!(listing, "{title}:").expect("a string takes any text");
        for name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            writeln!(listing, "  {name:<13}{}", about.expect("each command has a summary"))
                .expect("a string takes any text");
        }
        listing.push('\n');
    }
    command.help_template(template(&format!("{listing}Global options:\n{{options}}{{after-help}}")))
}

pub fn brief() -> Command {
    let listing = GROUPS.map(|(title, names)| format!("  {title:<22}{}\n", names.join(", ")));
    let more = "To see one command's main flags: gatepost COMMAND -h. For everything: --help";
    let root = Cli::command().help_template(template(&format!("{}\n{more}\n", listing.concat())));
    root.mut_args(|flag| shorten(flag, "")).mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        let also = match name.as_str() {
            "deploy" | "validate" => RARE_FOR_RELEASES,
            "install" => RARE_FOR_INSTALL,
            _ => "",
        };
        let more = format!("For the other flags, and examples: gatepost {name} --help");
        command.mut_args(|flag| shorten(flag, also)).after_help(more)
    })
}

fn template(body: &str) -> String {
    format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{body}")
}

/// With only the first sentence of its help, under no heading of its own.
fn shorten(flag: Arg, also_rare: &str) -> Arg {
    let mut rare = RARE.split(' ').chain(also_rare.split(' '));
    let is_rare = rare.any(|name| flag.get_long() == Some(name));
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    let first = help.split(". ").next().unwrap_or_default().to_owned();
    flag.hide(is_rare).help(first).help_heading(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let mut grouped: Vec<_> =
            GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        let command = Cli::command();
        let mut all: Vec<_> = command.get_subcommands().map(Command::get_name).collect();
        grouped.sort_unstable();
        all.sort_unstable();
        assert_eq!(grouped, all);
    }
}
