//! The command line. Nothing after `--` is looked at, so it need not be UTF-8.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::failure::{Failure, quoted};
use crate::stop_signal::StopSignal;

pub const USAGE: &str = "\
Usage:
  gatepost-relay --signal NAME -- PROGRAM [ARGUMENT...]
      Run PROGRAM, and turn SIGTERM into the signal NAME, such as QUIT.
  gatepost-relay --install DIRECTORY
      Copy this binary to DIRECTORY/gatepost-relay.
  gatepost-relay --help | --version";

pub enum Request {
    Run { stop: StopSignal, program: OsString, arguments: Vec<OsString> },
    Install { directory: PathBuf },
    Help,
    Version,
}

pub fn parse(words: impl Iterator<Item = OsString>) -> Result<Request, Failure> {
    let words: Vec<OsString> = words.collect();
    let Some((option, rest)) = words.split_first() else {
        return Err(misuse("expected --signal or --install"));
    };
    match (&*option.to_string_lossy(), rest) {
        ("--signal", [name, dashes, program, arguments @ ..]) if dashes == "--" => {
            let stop = StopSignal::parse(&name.to_string_lossy())?;
            Ok(Request::Run { stop, program: program.clone(), arguments: arguments.to_vec() })
        }
        ("--signal", _) => Err(misuse("--signal takes a name, then '--', then a program")),
        ("--install", [directory]) if !directory.is_empty() => {
            Ok(Request::Install { directory: directory.into() })
        }
        ("--install", _) => Err(misuse("--install takes one directory")),
        ("--help" | "-h", _) => Ok(Request::Help),
        ("--version" | "-V", _) => Ok(Request::Version),
        _ => Err(misuse(&format!("expected --signal or --install, not {}", quoted(option)))),
    }
}

fn misuse(problem: &str) -> Failure {
    Failure::new(format!("{problem}\n\n{USAGE}"))
}
