//! Starts the relay and talks to its program, a line at a time.
//!
//! Tests wait for a line or an exit, never for time to pass.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

pub const RELAY: &str = env!("CARGO_BIN_EXE_gatepost-relay");

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_mins(1);

/// The interpreter itself: `python3` may be a wrapper script, with its own handling of signals.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let script = "import sys; print(sys.executable)";
    let output = Command::new("python3").args(["-c", script]).output().expect("python3 is needed");
    assert!(output.status.success(), "python3 is needed: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
});

/// The words that run `script`, unbuffered, with `os`, `signal`, `sys` and `time` imported.
pub fn python(script: &str) -> Vec<String> {
    let script = format!("import os, signal, sys, time\n{script}");
    [&PYTHON, "-ISuc", &script].map(str::to_owned).to_vec()
}

pub fn sh(script: &str) -> Vec<String> {
    ["sh", "-c", script].map(str::to_owned).to_vec()
}

pub fn relay(stop: &str, program: &[String]) -> Command {
    let mut command = Command::new(RELAY);
    command.args(["--signal", stop, "--"]).args(program);
    command
}

/// Runs the Python in `setup`, which then becomes `command`, as a container's runtime would.
pub fn after(setup: &str, command: &Command) -> Command {
    let words = python(&format!("{setup}\nos.execv(sys.argv[1], sys.argv[1:])"));
    let mut launcher = Command::new(&words[0]);
    launcher.args(&words[1..]).arg(command.get_program()).args(command.get_args());
    launcher
}

/// Runs `command` to its end, and returns its exit code and what it wrote to standard error.
pub fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    let code = output.status.code().expect("the relay exits, and is not killed");
    (code, String::from_utf8(output.stderr).unwrap())
}

pub struct Running {
    relay: Child,
    lines: Receiver<String>,
    reaped: bool,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut relay = command.spawn().unwrap();
        let output = BufReader::new(relay.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Self { relay, lines, reaped: false }
    }

    /// Starts a program that prints `ready`, and waits for that.
    #[track_caller]
    pub fn ready(command: Command) -> Self {
        let running = Self::start(command);
        assert_eq!(running.line(), "ready");
        running
    }

    pub fn send(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.relay), signal).unwrap();
    }

    /// Lets a program that is reading a line go on.
    pub fn proceed(&mut self) {
        writeln!(self.relay.stdin.as_mut().unwrap()).unwrap();
    }

    #[track_caller]
    pub fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("the program prints another line")
    }

    /// Waits for the relay to end with nothing more printed. `None` means that it was killed.
    #[track_caller]
    pub fn exit_code(mut self) -> Option<i32> {
        assert_eq!(self.lines.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
        self.reaped = true;
        self.relay.wait().unwrap().code()
    }
}

impl Drop for Running {
    /// A failed test leaves no process behind.
    fn drop(&mut self) {
        if !self.reaped {
            let _ = kill_process_group(Pid::from_child(&self.relay), Signal::KILL);
            let _ = self.relay.wait();
        }
    }
}
