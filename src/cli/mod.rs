//! The `gatepost` command. `docs/reference/command.md` is its manual.
//!
//! `commands` send requests through the `client`. The pure functions in `view` turn the answers
//! into lines, and `screen` prints them. Text that comes from elsewhere, such as a task's log, is
//! escaped on the way, so that it cannot control a terminal or a CI runner.

mod answer;
mod application;
mod args;
mod client;
mod commands;
mod consent;
mod daemon_rules;
mod demo;
mod destination;
mod doctor;
mod failure;
mod files;
mod grants;
mod identity;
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

use self::args::{Cli, Command};
use self::commands::{
    apply, delete, deploy, exec, freeze, history, hosts, intervene, logs, offline, restart,
    rollback, run, schema, status,
};
use self::destination::Destination;
use self::failure::{Failure, Outcome};
use self::screen::Screen;
use self::session::online;

pub fn main() -> ExitCode {
    let parsed = usage::parse();
    let screen = Screen::new(
        parsed.as_ref().map_or_else(|_| usage::is_given("--json"), |it| it.global.json),
    );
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
    args::full()
}

/// Files are read before anything connects, so a bad one starts nothing and needs no account.
fn run(Cli { global, command }: &Cli, screen: &Screen) -> Outcome {
    let by_id = || Destination::of(None::<&str>).changing(true);
    let is_for_the_stack = matches!(
        command,
        Command::Install(_) | Command::Uninstall(_) | Command::Selftest(_) | Command::Doctor { .. }
    );
    if is_for_the_stack && global.grant.is_some() {
        return Err(Failure::usage(
            "this command works on the whole stack, so it takes no --grant or GATEPOST_GRANT",
        ));
    }
    match command {
        Command::Deploy(args) => deploy::run(global, screen, args),
        Command::Rollback(args) => rollback::run(global, screen, args),
        Command::Run(args) => run::run(global, screen, args),
        Command::Exec(args) => exec::run(global, screen, args),
        Command::Freeze(args) => freeze::freeze(global, screen, args),
        Command::Unfreeze(args) => freeze::unfreeze(global, screen, args),
        Command::Apply(args) => {
            let specs = apply::specs(args)?;
            daemon_rules::check(specs.iter().map(|(_, spec)| spec), &daemon_rules::Present::new())?;
            let to = Destination::of(specs.iter().map(|(target, _)| &target.cluster));
            let to = to.changing(!args.mode.dry_run);
            to.reach(global, screen, async |session| apply::run(session, args, &specs).await)
        }
        Command::Delete(args) => {
            let targets = delete::targets(args)?;
            let to =
                Destination::of(targets.iter().map(|it| &it.cluster)).changing(!args.mode.dry_run);
            to.reach(global, screen, async |session| delete::run(session, args, &targets).await)
        }
        Command::Status(args) => status::run(global, screen, args),
        Command::History(args) => history::run(global, screen, args),
        Command::Restart(args) => restart::run(global, screen, args),
        Command::Hosts(args) => {
            Destination::of([&args.cluster])
                .reach(global, screen, async |it| hosts::run(it, args).await)
        }
        Command::Logs(args) => logs::run(global, screen, args),
        Command::Cancel { id, author } => {
            by_id().reach(global, screen, async |it| intervene::cancel(it, id, author).await)
        }
        Command::Resolve(args) => {
            by_id().reach(global, screen, async |it| intervene::resolve(it, args).await)
        }
        Command::Install(args) => install::create_or_update::run(global, screen, args),
        Command::Uninstall(args) => {
            online(global, screen, async |session| install::uninstall::run(session, args).await)
        }
        Command::Selftest(args) => selftest::run(global, screen, args),
        Command::Doctor { cluster } => Destination::of(cluster)
            .reach(global, screen, async |it| doctor::run(it, cluster.as_deref()).await),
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
