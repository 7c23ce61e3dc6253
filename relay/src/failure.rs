//! Why the relay gave up. The exit codes are those of `env` and `docker run`, so that a task's
//! exit code tells the relay's failures from the program's.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, ErrorKind};

const RELAY_FAILED: u8 = 125;
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

pub struct Failure {
    pub code: u8,
    pub message: String,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { code: RELAY_FAILED, message: message.into() }
    }

    /// For `map_err`: a failure to do `action`.
    pub fn to<E: Into<io::Error>>(action: impl Display) -> impl FnOnce(E) -> Self {
        move |cause| Self::new(format!("cannot {action}: {}", cause.into()))
    }

    pub fn cannot_run(program: &OsStr, cause: &io::Error) -> Self {
        let (code, reason) = match cause.kind() {
            // The kernel says the same of a missing `#!` interpreter or dynamic loader.
            ErrorKind::NotFound | ErrorKind::NotADirectory => {
                (NOT_FOUND, "the program, or its interpreter, was not found".to_owned())
            }
            _ => (NOT_EXECUTABLE, cause.to_string()),
        };
        Self { code, message: format!("cannot run {}: {reason}", quoted(program)) }
    }
}

/// The user's text, for a message. Escaped, so that it cannot drive a terminal or forge a log line.
pub fn quoted(text: impl AsRef<OsStr>) -> String {
    format!("'{}'", text.as_ref().to_string_lossy().escape_debug())
}
