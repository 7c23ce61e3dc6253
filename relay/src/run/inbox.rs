//! The signals sent to the relay, read one at a time.
//!
//! Every signal is blocked and read from a signalfd. Linux keeps a blocked signal pending whatever
//! its disposition, so this works as PID 1, and for signals that started out ignored.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::SigSet;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::process::Signal;
use rustix_libc_wrappers::process::SignalExt;

pub struct Inbox(SignalFd);

impl Inbox {
    pub fn open() -> io::Result<Self> {
        let all = SigSet::all();
        all.thread_block()?;
        // While SIGCHLD is ignored, the kernel reaps the program itself and its exit code is lost.
        // Any handler ends that. This one never runs, since the signal is blocked.
        signal_hook::flag::register(Signal::CHILD.as_raw(), Arc::default())?;
        Ok(Self(SignalFd::with_flags(&all, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?))
    }

    /// The next signal, or `None` if the wait ended without one.
    pub fn next(&self, timeout: PollTimeout) -> io::Result<Option<Signal>> {
        match poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], timeout) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(self.0.read_signal()?.and_then(|info| Signal::from_raw(info.ssi_signo.cast_signed())))
    }
}
