//! The `gatepost` command.

mod demo;
pub mod local;
pub mod scenery;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Gated releases and host daemons for Amazon ECS.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch both jobs run against a simulated ECS, with no AWS account
    Demo,
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Demo => demo::run(&mut std::io::stdout()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("gatepost: {error}");
            ExitCode::FAILURE
        }
    }
}
