//! Runs the program until it ends, passing signals on and reaping orphans.

mod child;
mod disposition;
mod inbox;

use std::ffi::{OsStr, OsString};

use nix::poll::PollTimeout;
use rustix::process::Signal;

use crate::failure::Failure;
use crate::stop_signal::StopSignal;
use child::Child;
use inbox::Inbox;

/// How often to check on a program that discarded its stop signal. The relay has to poll, since the
/// kernel does not say when a process installs a handler.
const RECHECK_MILLISECONDS: u8 = 50;

/// Returns the exit code that stands for the program's end. SIGTERM is a stop, and so is the signal
/// with the number `from`.
pub fn run(
    stop: StopSignal,
    from: Option<u8>,
    program: &OsStr,
    arguments: &[OsString],
) -> Result<u8, Failure> {
    // First, so that a signal sent while the program is being started waits for it.
    let inbox = Inbox::open().map_err(Failure::to("take over signals"))?;
    let child = Child::spawn(program, arguments)?;
    let stop = signal_for(stop);
    let is_stop = |it: Signal| it == Signal::TERM || Some(it.as_raw()) == from.map(i32::from);

    // A program that is still starting may discard the stop: it has no handler yet, or is a bash
    // script, which ignores SIGQUIT until it execs. It is told again once it would notice.
    let mut stop_is_owed = false;
    loop {
        let timeout = PollTimeout::from(stop_is_owed.then_some(RECHECK_MILLISECONDS));
        match inbox.next(timeout).map_err(Failure::to("wait for a signal"))? {
            Some(Signal::CHILD) => {
                if let Some(code) = child.reap().map_err(Failure::to("wait for the program"))? {
                    return Ok(code);
                }
            }
            Some(signal) if is_stop(signal) => stop_is_owed = child.stop(stop),
            Some(other) => child.send(other),
            None => {}
        }
        if stop_is_owed && !child.discards(stop) {
            stop_is_owed = child.stop(stop);
        }
    }
}

fn signal_for(stop: StopSignal) -> Signal {
    match stop {
        StopSignal::Hup => Signal::HUP,
        StopSignal::Int => Signal::INT,
        StopSignal::Quit => Signal::QUIT,
        StopSignal::Term => Signal::TERM,
        StopSignal::Usr1 => Signal::USR1,
        StopSignal::Usr2 => Signal::USR2,
        StopSignal::Winch => Signal::WINCH,
        StopSignal::Abrt => Signal::ABORT,
        StopSignal::Alrm => Signal::ALARM,
        StopSignal::Pwr => Signal::POWER,
        StopSignal::Kill => Signal::KILL,
    }
}
