//! Running the command as a user would, with nothing to reach but a sandbox on loopback.

mod account;
pub mod canned;
pub mod cloud;
mod company;
mod folder;
mod proxy;
pub mod registry;
mod sandbox;

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use serde_json::Value;

pub use account::{APP, container, with};
pub use company::{Tls, Tunnels};
pub use folder::Folder;
pub use proxy::Proxy;
pub use sandbox::{Sandbox, Staged};

pub const BINARY: &str = env!("CARGO_BIN_EXE_gatepost");

/// A release of `web:2`, which takes a command after it.
pub const DEPLOY: &str = "deploy --cluster prod --service web --task-definition web:2";
/// What a command that changes something in the sandbox says first.
pub const WHERE: &str = "Account 111122223333, Region eu-west-1";

/// The command with no Region, no keys and no way to look for any, and with no registry but those on
/// loopback. `line` is split as by a shell.
pub fn offline(line: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(shlex::split(line).unwrap()).env_clear().env("AWS_EC2_METADATA_DISABLED", "true");
    command.env("AWS_CONFIG_FILE", "/dev/null").env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null");
    command.envs(crate::fence::variables());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub trait Run {
    fn feed(&mut self, input: impl AsRef<[u8]>) -> Ran;
    fn start(&mut self) -> Running;

    fn run(&mut self) -> Ran {
        self.feed("")
    }
}

impl Run for Command {
    fn feed(&mut self, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.spawn().unwrap();
        // The command stops reading at its limit.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        Ran::from(child.wait_with_output().unwrap())
    }

    fn start(&mut self) -> Running {
        let mut child = self.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Running { child: Some(child), lines, seen: String::new() }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code(), out: text(stdout), err: text(stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.out, self.err);
        self
    }

    /// Standard output has these, in this order.
    #[track_caller]
    pub fn says(&self, parts: &[&str]) -> &Self {
        in_order(&self.out, parts);
        self
    }

    /// Standard error has these, in this order.
    #[track_caller]
    pub fn complains(&self, parts: &[&str]) -> &Self {
        in_order(&self.err, parts);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The first release id on standard output.
    #[track_caller]
    pub fn id(&self) -> &str {
        let mut words = self.out.split([' ', ',', '"', '\n']);
        words.find(|word| word.starts_with("r-")).unwrap()
    }
}

#[track_caller]
fn in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else {
            panic!("no {part:?} in turn in:\n{text}")
        };
        rest = after;
    }
}

/// A command that is still running. It is killed if it is dropped.
pub struct Running {
    child: Option<Child>,
    lines: Lines<BufReader<ChildStdout>>,
    pub seen: String,
}

impl Running {
    /// Reads standard output as far as a line that has `text`.
    pub fn until(&mut self, text: &str) {
        for line in self.lines.by_ref().map(Result::unwrap) {
            self.seen.extend([line.as_str(), "\n"]);
            if line.contains(text) {
                return;
            }
        }
        panic!("it ended without saying {text:?}: {:?}", self.finish());
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.as_ref().unwrap().id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn finish(&mut self) -> Ran {
        self.seen.extend(self.lines.by_ref().map(|line| line.unwrap() + "\n"));
        let output = self.child.take().unwrap().wait_with_output().unwrap();
        Ran { out: self.seen.clone(), ..output.into() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
