//! Installs pinned Python tools under `target/`, each in a virtual environment of its own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Installs `requirements/<name>.txt` unless that is done already, and returns its `bin` directory.
pub fn install(name: &str) -> PathBuf {
    let requirements = project_file(&format!("tests/tools/requirements/{name}.txt"));
    let tools = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tools");
    let venv = tools.join(name);

    // Tests run in parallel, as threads or as processes. The first to get here installs.
    fs::create_dir_all(&tools).unwrap();
    let lock = File::create(venv.with_extension("lock")).unwrap();
    lock.lock().unwrap();

    // The stamp is written last, so an interrupted install starts again. It includes the path
    // because a virtual environment does not survive a move.
    let stamp = venv.join("installed.txt");
    let wanted = format!("# {}\n{}", venv.display(), fs::read_to_string(&requirements).unwrap());
    if !fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
        run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&venv));
        run(Command::new(venv.join("bin/pip")).args(["install", "-qr"]).arg(&requirements));
        fs::write(stamp, wanted).unwrap();
    }
    venv.join("bin")
}

/// Runs a command, and fails the test with its output unless it succeeds.
pub fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| {
        panic!("cannot run {command:?}: {error}; these tests need Python 3.11 or later")
    });
    assert!(
        output.status.success(),
        "{command:?} ended with {}\n{}{}",
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
}
