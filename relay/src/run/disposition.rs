//! What a process would do with a signal, as `/proc` tells it.

use std::fs;

use rustix::process::{Pid, Signal};

#[derive(PartialEq, Eq)]
pub enum Disposition {
    Handle,
    Discard,
    Die,
}

impl Disposition {
    /// What `pid` would do with the stop signal `signal`, or `None` if `/proc` cannot say.
    pub fn of(pid: Pid, signal: Signal) -> Option<Self> {
        // A `/proc` mounted for another PID namespace would describe some other process.
        if fs::read_link("/proc/self").ok()?.to_str()? != std::process::id().to_string() {
            return None;
        }
        // The status holds the program's name, which need not be UTF-8.
        let status = fs::read(format!("/proc/{}/status", pid.as_raw_nonzero())).ok()?;
        let status = String::from_utf8_lossy(&status);
        let is_in = |set: &str| {
            let digits = status.lines().find_map(|line| line.strip_prefix(set))?;
            let bits = u128::from_str_radix(digits.trim(), 16).ok()?;
            Some(bits & (1 << (signal.as_raw() - 1)) != 0)
        };
        // Every other stop signal ends a process that has no handler for it.
        let ignored_by_default = signal == Signal::WINCH;
        Some(if is_in("SigCgt:")? {
            Self::Handle
        } else if ignored_by_default || is_in("SigIgn:")? {
            Self::Discard
        } else {
            Self::Die
        })
    }
}
