//! Which signals reach the program, and when.

use std::process::Command;

use rustix::process::Signal;
use rustix_libc_wrappers::process::SignalExt;

use crate::process::{RELAY, Running, after, python, relay, sh};

/// Prints the number of each signal that it gets.
fn listener() -> Vec<String> {
    python(
        "
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print('ready')
while True: print(int(signal.sigwait(signal.valid_signals())))",
    )
}

/// Starts `command` with all that can be ignored and blocked so: worse than any background job.
fn deafened(command: &Command) -> Command {
    let setup = "
for s in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}: signal.signal(s, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())";
    after(setup, command)
}

#[track_caller]
fn assert_arrives(running: &Running, sent: Signal, expected: Signal) {
    running.send(sent);
    assert_eq!(running.line(), expected.as_raw().to_string(), "after {sent:?}");
}

#[test]
fn a_stop_arrives_as_the_chosen_signal() {
    for (name, signal) in [
        ("HUP", Signal::HUP),
        ("INT", Signal::INT),
        ("QUIT", Signal::QUIT),
        ("TERM", Signal::TERM),
        ("USR1", Signal::USR1),
        ("USR2", Signal::USR2),
        ("WINCH", Signal::WINCH),
        ("ABRT", Signal::ABORT),
        ("ALRM", Signal::ALARM),
        ("PWR", Signal::POWER),
        ("SIGQUIT", Signal::QUIT),
        ("quit", Signal::QUIT),
        ("SigUsr1", Signal::USR1),
    ] {
        let running = Running::ready(relay(name, &listener()));
        assert_arrives(&running, Signal::TERM, signal);
        // Lower numbers are delivered first, so a second copy or a stray SIGTERM would show here.
        assert_arrives(&running, Signal::rt_max(), Signal::rt_max());
    }
}

#[test]
fn an_images_own_stop_signal_arrives_as_the_chosen_one_too() {
    for from in [Signal::INT, Signal::WINCH, Signal::from_raw(37).unwrap()] {
        let mut command = Command::new(RELAY);
        command.args(["--signal", "QUIT", "--from", &from.as_raw().to_string(), "--"]);
        command.args(listener());
        let running = Running::ready(command);
        assert_arrives(&running, from, Signal::QUIT);
        assert_arrives(&running, Signal::TERM, Signal::QUIT);
        assert_arrives(&running, Signal::HUP, Signal::HUP);
    }
}

#[test]
fn a_stop_can_kill() {
    let running = Running::ready(relay("KILL", &listener()));
    running.send(Signal::TERM);
    assert_eq!(running.exit_code(), Some(137));
}

#[test]
fn every_stop_is_passed_on() {
    let running = Running::ready(relay("INT", &listener()));
    for _ in 0..3 {
        assert_arrives(&running, Signal::TERM, Signal::INT);
    }
}

#[test]
fn other_signals_arrive_unchanged() {
    let others = (1..32)
        .chain(Signal::rt_min().as_raw()..=Signal::rt_max().as_raw())
        .map(|number| Signal::from_raw(number).unwrap())
        .filter(|s| ![Signal::TERM, Signal::KILL, Signal::STOP, Signal::CHILD].contains(s));
    let running = Running::ready(relay("QUIT", &listener()));
    for signal in others {
        assert_arrives(&running, signal, signal);
    }
}

#[test]
fn the_program_starts_with_nothing_ignored_or_blocked() {
    // Python and sh both change their signals on starting; cat does not.
    let cat = ["cat", "/proc/self/status"].map(str::to_owned);
    let running = Running::start(deafened(&relay("QUIT", &cat)));
    let next_set = |name: &str| loop {
        if let Some(digits) = running.line().strip_prefix(name) {
            break u64::from_str_radix(digits.trim(), 16).unwrap();
        }
    };
    // The C library keeps signals 32 and 33 for itself, and sets them up when it needs them.
    let reserved = 0b11 << 31;
    assert_eq!(next_set("SigBlk:"), 0);
    assert_eq!(next_set("SigIgn:") & !reserved, 0);
}

#[test]
fn a_relay_started_with_signals_ignored_still_relays_and_keeps_the_code() {
    // sh cannot trap a signal that it was started ignoring.
    let program = sh("trap 'exit 7' QUIT; echo ready; while :; do sleep 1 >&-; done");
    let running = Running::ready(deafened(&relay("QUIT", &program)));
    running.send(Signal::TERM);
    assert_eq!(running.exit_code(), Some(7));
}

#[test]
fn a_stop_before_the_program_exists_is_not_lost() {
    let stop_first = "
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
os.kill(os.getpid(), signal.SIGTERM)";
    let running = Running::start(after(stop_first, &relay("USR1", &sh("read line"))));
    assert_eq!(running.exit_code(), Some(128 + Signal::USR1.as_raw()));
}

#[test]
fn a_stop_at_any_moment_of_start_up_ends_the_run() {
    for head_start in 0..200 {
        let running = Running::start(relay("USR1", &sh("read line")));
        for _ in 0..head_start * 500 {
            std::hint::spin_loop();
        }
        running.send(Signal::TERM);
        // The earliest stops kill the relay before it starts anything. Either way the output
        // closes, so no program is left running.
        let code = running.exit_code();
        assert!([None, Some(128 + Signal::USR1.as_raw())].contains(&code), "{code:?}");
    }
}

#[test]
fn a_stop_that_a_starting_program_discards_is_repeated_once_it_listens() {
    // SIGWINCH is ignored by default. SIGQUIT is ignored by bash, as in an entry point script.
    for (name, signal, starting) in
        [("WINCH", Signal::WINCH, "SIG_DFL"), ("QUIT", Signal::QUIT, "SIG_IGN")]
    {
        let program = python(&format!(
            "
signal.signal(signal.SIG{name}, signal.{starting})
signal.pthread_sigmask(signal.SIG_BLOCK, {{signal.SIGRTMAX}})
print('ready')
print(int(signal.sigwait({{signal.SIGRTMAX}})))
signal.pthread_sigmask(signal.SIG_BLOCK, {{signal.SIG{name}}})
signal.signal(signal.SIG{name}, print)
while True: print(signal.sigwaitinfo({{signal.SIG{name}, signal.SIGRTMAX}}).si_signo)"
        ));
        let running = Running::ready(relay(name, &program));
        running.send(Signal::TERM);
        // The relay takes signals in order, so the stop has been discarded once this one arrives.
        assert_arrives(&running, Signal::rt_max(), Signal::rt_max());
        assert_eq!(running.line(), signal.as_raw().to_string());
        for _ in 0..2 {
            assert_arrives(&running, Signal::rt_max(), Signal::rt_max());
        }
    }
}

#[test]
fn a_stop_that_was_handled_is_not_repeated() {
    let program = python(
        "
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGQUIT, signal.SIGRTMAX})
signal.signal(signal.SIGQUIT, print)
print('ready')
stop = signal.sigwait({signal.SIGQUIT})
signal.signal(signal.SIGQUIT, signal.SIG_IGN)
print(int(stop))
signal.sigwait({signal.SIGRTMAX})
signal.signal(signal.SIGQUIT, print)
print(int(signal.SIGRTMAX))
while True: print(int(signal.sigwait({signal.SIGQUIT, signal.SIGRTMAX})))",
    );
    let running = Running::ready(relay("QUIT", &program));
    assert_arrives(&running, Signal::TERM, Signal::QUIT);
    for _ in 0..3 {
        assert_arrives(&running, Signal::rt_max(), Signal::rt_max());
    }
}
