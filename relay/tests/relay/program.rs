//! What the program is given, and how its end is reported.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use rustix_libc_wrappers::process::SignalExt;

use crate::process::{Running, outcome, python, relay, sh};

#[test]
fn exit_codes_are_kept() {
    for code in [0, 1, 42, 127, 255] {
        let program = sh(&format!("exit {code}"));
        assert_eq!(outcome(&mut relay("QUIT", &program)), (code, String::new()));
    }
}

#[test]
fn death_by_a_signal_is_128_plus_its_number() {
    for signal in [Signal::HUP, Signal::KILL, Signal::TERM, Signal::rt_max()].map(Signal::as_raw) {
        let program = python(&format!("os.kill(os.getpid(), {signal})"));
        assert_eq!(outcome(&mut relay("QUIT", &program)), (128 + signal, String::new()));
    }
}

#[test]
fn a_paused_program_has_not_ended() {
    let program = python(
        "
program = os.getpid()
if os.fork() == 0:
    while ') T ' not in open(f'/proc/{program}/stat').read(): time.sleep(0.01)
    print('ready')
    os._exit(0)
os.kill(program, signal.SIGSTOP)
sys.exit(3)",
    );
    let running = Running::ready(relay("QUIT", &program));
    running.send(Signal::CONT);
    assert_eq!(running.exit_code(), Some(3));
}

#[test]
fn a_missing_program_gives_127_and_a_message() {
    for name in ["gatepost-no-such-program", "/no/such/program", "/dev/null/program", ""] {
        let mut command = relay("QUIT", &[name.to_owned()]);
        // A directory on the path that cannot be searched would make it "permission denied".
        let (code, message) = outcome(command.env("PATH", "/bin"));
        assert_eq!(code, 127, "{message}");
        assert!(
            message.starts_with(&format!("gatepost-relay: cannot run '{name}': ")),
            "{message}"
        );
    }
}

#[test]
fn a_file_that_cannot_be_run_gives_126_and_never_goes_to_a_shell() {
    let directory = tempfile::tempdir().unwrap();
    for (name, mode) in [("not-executable", 0o644), ("no-interpreter-line", 0o755)] {
        let path = directory.path().join(name);
        fs::write(&path, "exit 0\n").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        let (code, message) = outcome(relay("QUIT", &[]).arg(&path));
        assert_eq!(code, 126, "{message}");
        assert!(message.contains(name), "{message}");
    }
}

#[test]
fn arguments_and_environment_arrive_byte_for_byte() {
    let words: [&[u8]; 9] = [
        b"",
        b"a b",
        b"$HOME `id`; *",
        b"'\"\\",
        b"\n",
        b"--",
        b"--help",
        b"--signal",
        b"\xff\xfe",
    ];
    let value = b"a=b \xff";
    let output = relay("QUIT", &sh(r#"printf '%s\0' "$@" "$VALUE""#))
        .arg("sh")
        .args(words.map(OsStr::from_bytes))
        .env("VALUE", OsStr::from_bytes(value))
        .output()
        .unwrap();
    assert_eq!(output.stdout, [&words.join(&0)[..], value, b""].join(&0));
}

#[test]
fn the_program_inherits_none_of_the_relays_own_files() {
    let program = python("print(*(os.path.realpath(f) for f in os.scandir('/proc/self/fd')))");
    let files = Running::start(relay("QUIT", &program)).line();
    assert!(files.contains("pipe:") && !files.contains("signalfd"), "{files}");
}
