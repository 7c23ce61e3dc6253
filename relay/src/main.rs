//! Runs a container's program, and turns its stop into another signal. See
//! `docs/reference/relay.md`.

// Elsewhere the relay only has to build, so that the workspace does.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod args;
mod failure;
mod install;
#[cfg(target_os = "linux")]
mod run;
mod stop_signal;

use std::io::{self, Write};
use std::process::ExitCode;

use args::Request;
use failure::Failure;

fn main() -> ExitCode {
    let code = args::parse(std::env::args_os().skip(1)).and_then(perform);
    ExitCode::from(code.unwrap_or_else(|failure| {
        // `eprintln!` would panic on a broken pipe, and lose the exit code.
        let _ = writeln!(io::stderr(), "gatepost-relay: {}", failure.message);
        failure.code
    }))
}

fn perform(request: Request) -> Result<u8, Failure> {
    match request {
        Request::Help => print(args::USAGE),
        Request::Version => print(concat!("gatepost-relay ", env!("CARGO_PKG_VERSION"))),
        Request::Install { directory } => install::install(&directory).map(|()| 0),
        #[cfg(target_os = "linux")]
        Request::Run { stop, from, program, arguments } => {
            run::run(stop, from, &program, &arguments)
        }
        #[cfg(not(target_os = "linux"))]
        Request::Run { .. } => Err(Failure::new("running a program needs Linux")),
    }
}

fn print(text: &str) -> Result<u8, Failure> {
    writeln!(io::stdout(), "{text}").map(|()| 0).map_err(Failure::to("print"))
}
