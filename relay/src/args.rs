//! The command line. Nothing after `--` is looked at, so it need not be UTF-8.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::failure::{Failure, quoted};
use crate::stop_signal::StopSignal;

pub const USAGE: &str = "\
Usage:
  gatepost-relay --signal NAME [--from NUMBER] -- PROGRAM [ARGUMENT...]
      Run PROGRAM, and turn SIGTERM into the signal NAME, such as QUIT.
      With --from, do the same with the signal of that number.
  gatepost-relay --install DIRECTORY
      Copy this binary to DIRECTORY/gatepost-relay.
  gatepost-relay --help | --version";

pub enum Request {
    Run { stop: StopSignal, from: Option<u8>, program: OsString, arguments: Vec<OsString> },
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
            run(name, None, program, arguments)
        }
        ("--signal", [name, flag, number, dashes, program, arguments @ ..])
            if flag == "--from" && dashes == "--" =>
        {
            run(name, Some(catchable(number)?), program, arguments)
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

fn run(
    name: &OsStr,
    from: Option<u8>,
    program: &OsStr,
    arguments: &[OsString],
) -> Result<Request, Failure> {
    let stop = StopSignal::parse(&name.to_string_lossy())?;
    Ok(Request::Run { stop, from, program: program.into(), arguments: arguments.to_vec() })
}

/// Not SIGKILL or SIGSTOP, nor SIGCHLD, which the relay needs, nor the C library's 32 and 33.
fn catchable(word: &OsStr) -> Result<u8, Failure> {
    let number = word.to_str().and_then(|word| word.parse().ok());
    let is_catchable = |it: &u8| (1..=64).contains(it) && ![9, 17, 19, 32, 33].contains(it);
    number.filter(is_catchable).ok_or_else(|| {
        misuse(&format!("--from takes the number of a signal to catch, not {}", quoted(word)))
    })
}

fn misuse(problem: &str) -> Failure {
    Failure::new(format!("{problem}\n\n{USAGE}"))
}
