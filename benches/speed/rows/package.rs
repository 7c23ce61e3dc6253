//! The release build, as a real process on the real clock.

use std::process::Stdio;

use serde::Deserialize;

use crate::baseline::{SCRIPTS, given, python};
use crate::report::Report;

#[derive(Deserialize)]
struct ColdStart {
    cpu_seconds: f64,
    peak_kib: f64,
}

pub fn run(report: &mut Report) {
    let package = given("BENCH_PACKAGE");
    let ours = cold_start(&[format!("{package}/build/Controller/bootstrap")]);
    let theirs = cold_start(&[given("BENCH_PYTHON"), format!("{SCRIPTS}/list_releases.py")]);
    let cpu = [&ours, &theirs].map(|start| start.cpu_seconds * 1000.0);
    report.against("CPU from a cold start to the first answer over TLS", cpu, "ms", 20.0);

    let [ours, theirs] = [ours, theirs].map(|start| start.peak_kib / 1024.0);
    let measured = format!("{ours:.1} MiB against {theirs:.0} MiB");
    report.row("Peak memory of that process", measured, "16 MiB", ours <= 16.0);

    let zip = std::fs::metadata(format!("{package}/gatepost.zip")).unwrap().len() as f64 / 1e6;
    report.row("The zip", format!("{zip:.2} MB"), "6 MB", zip <= 6.0);
}

fn cold_start(command: &[String]) -> ColdStart {
    let output = python("cold_start.py").args(command).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?} could not be measured");
    serde_json::from_slice(&output.stdout).unwrap()
}
