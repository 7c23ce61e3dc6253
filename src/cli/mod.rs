//! The `gatepost` command. `docs/reference/command.md` is its manual.
//!
//! `commands` send requests through the `client`. The pure functions in `view` turn the answers
//! into lines, and `screen` prints them. Text that comes from elsewhere, such as a task's log, is
//! escaped on the way, so that it cannot control a terminal or a CI runner.

mod actor;
mod answer;
mod args;
mod client;
mod commands;
mod consent;
mod daemon_rules;
mod demo;
mod doctor;
mod failure;
mod files;
mod images;
mod install;
pub mod local;
mod order;
pub mod sample_account;
pub mod sandbox;
mod screen;
mod selftest;
mod session;
mod usage;
mod version;
mod view;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};
use self::commands::{
    apply, daemon_logs, delete, deploy, freeze, inspect, intervene, logs, offline, restart,
    rollback, run, schema,
};
use self::failure::{Failure, Outcome};
use self::screen::Screen;
use self::session::online;

pub fn main() -> ExitCode {
    let parsed = Cli::try_parse().map_err(|it| usage::refusal(&it).unwrap_or_else(|| it.exit()));
    let screen =
        Screen::new(parsed.as_ref().map_or_else(|_| usage::wants_json(), |cli| cli.global.json));
    let outcome = parsed.and_then(|cli| run(&cli, &screen));
    match outcome.and(screen.finish()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            screen.complain(&failure);
            ExitCode::from(failure.exit as u8)
        }
    }
}

/// The commands and their flags. The reference and the completion scripts are generated from it.
#[doc(hidden)]
pub fn grammar() -> clap::Command {
    Cli::command()
}

/// Files are read before anything connects, so a bad one starts nothing and needs no account.
fn run(Cli { global, command }: &Cli, screen: &Screen) -> Outcome {
    match command {
        Command::Deploy(args) => {
            let (order, specs) = (order::find(&args.flags.order)?, deploy::specs(screen, args)?);
            online(global, screen, async |it| deploy::run(it, &args.flags, &order, &specs).await)
        }
        Command::Rollback(args) => online(global, screen, async |it| rollback::run(it, args).await),
        Command::Run(args) => {
            let spec = run::spec(args)?;
            online(global, screen, async |session| run::run(session, args, spec).await)
        }
        Command::Freeze(args) => {
            let request = freeze::request(args)?;
            online(global, screen, async |it| freeze::freeze(it, &args.lock, request).await)
        }
        Command::Unfreeze(args) => {
            online(global, screen, async |session| freeze::unfreeze(session, args).await)
        }
        Command::Apply(args) => {
            let specs = apply::specs(&args.file, &args.vars)?;
            daemon_rules::check(specs.iter().map(|(_, spec)| spec), &daemon_rules::Present::new())?;
            online(global, screen, async |session| apply::run(session, args, &specs).await)
        }
        Command::Delete(args) => {
            let targets = delete::targets(args)?;
            online(global, screen, async |session| delete::run(session, args, &targets).await)
        }
        Command::Status(args) => online(global, screen, async |it| inspect::status(it, args).await),
        Command::History(args) => {
            online(global, screen, async |session| inspect::history(session, args).await)
        }
        Command::Restart(args) => online(global, screen, async |it| restart::run(it, args).await),
        Command::Hosts(args) => online(global, screen, async |it| inspect::hosts(it, args).await),
        Command::Logs(args) => online(global, screen, async |session| match &args.id {
            Some(id) => logs::run(session, id, args).await,
            None => daemon_logs::run(session, args).await,
        }),
        Command::Cancel { id, author } => {
            online(global, screen, async |session| intervene::cancel(session, id, author).await)
        }
        Command::Resolve(args) => {
            online(global, screen, async |session| intervene::resolve(session, args).await)
        }
        Command::Install(args) => install::create_or_update::run(global, screen, args),
        Command::Uninstall(args) => {
            online(global, screen, async |session| install::uninstall::run(session, args).await)
        }
        Command::Selftest(args) => selftest::run(global, screen, args),
        Command::Doctor { cluster } => {
            online(global, screen, async |session| doctor::run(session, cluster.as_deref()).await)
        }
        Command::Validate(args) => offline::validate(screen, args),
        Command::Schema { api } => {
            screen.json(&if *api { schema::of_api() } else { schema::of_specs() });
            Ok(())
        }
        Command::Completions { shell } => {
            screen.verbatim(&offline::completions(*shell));
            Ok(())
        }
        Command::Sandbox { port } => sandbox::run(screen, &global.stack, *port),
        Command::Demo => {
            demo::run(&mut std::io::stdout()).map_err(|error| Failure::failed(error.to_string()))
        }
    }
}
