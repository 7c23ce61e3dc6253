//! `--install`, as the helper container runs it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::process::{RELAY, Running, after, outcome, sh};

const NAME: &str = "gatepost-relay";

fn install(directory: &Path) -> Command {
    let mut command = Command::new(RELAY);
    command.arg("--install").arg(directory);
    command
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

fn names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[track_caller]
fn assert_installed(directory: &Path) {
    let copy = directory.join(NAME);
    assert_eq!(names(directory), [NAME]);
    assert_eq!(mode(&copy), 0o755);
    assert!(fs::read(copy).unwrap() == fs::read(RELAY).unwrap(), "the copy differs");
}

#[test]
fn any_user_may_run_the_copy_whatever_the_umask() {
    let parent = tempfile::tempdir().unwrap();
    let volume = parent.path().join("gatepost");
    assert_eq!(outcome(&mut after("os.umask(0o077)", &install(&volume))), (0, String::new()));
    assert_installed(&volume);
    assert_eq!(mode(&volume), 0o755);
}

#[test]
fn installing_again_does_not_disturb_a_running_copy() {
    let volume = tempfile::tempdir().unwrap();
    assert_eq!(outcome(&mut install(volume.path())), (0, String::new()));
    let mut copy = Command::new(volume.path().join(NAME));
    copy.args(["--signal", "QUIT", "--"]).args(sh("echo ready; read line; exit 4"));
    let mut running = Running::ready(copy);

    assert_eq!(outcome(&mut install(volume.path())), (0, String::new()));
    assert_installed(volume.path());
    running.proceed();
    assert_eq!(running.exit_code(), Some(4));
}

#[test]
fn racing_installs_all_succeed() {
    let volume = tempfile::tempdir().unwrap();
    let racers: Vec<_> = (0..8).map(|_| Running::start(install(volume.path()))).collect();
    for racer in racers {
        assert_eq!(racer.exit_code(), Some(0));
    }
    assert_installed(volume.path());
}

#[test]
fn a_failed_install_says_so_and_keeps_the_last_copy() {
    let volume = tempfile::tempdir().unwrap();
    assert_eq!(outcome(&mut install(volume.path())), (0, String::new()));

    // Python ignores SIGXFSZ, so the write fails as it would on a full disk.
    let small_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))";
    let (code, message) = outcome(&mut after(small_disk, &install(volume.path())));
    assert_eq!(code, 125);
    assert!(message.contains(&format!("install into '{}'", volume.path().display())), "{message}");
    assert_installed(volume.path());
}
