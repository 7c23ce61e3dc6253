//! The benchmarks of `docs/reference/performance.md`. Run them with `bash .ci/bench [GROUP...]`.

#![expect(clippy::unwrap_used, reason = "a benchmark that goes wrong should stop")]
#![expect(clippy::cast_precision_loss, reason = "every count is far below 2^52")]

mod baseline;
mod bill;
mod fargate;
mod meter;
mod report;
mod rows;
mod scene;
mod stack;
#[path = "../../tests/support/wire.rs"]
mod wire;

use std::process::ExitCode;

use peak_alloc::PeakAlloc;

use report::Report;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

type Group = (&'static str, fn(&mut Report));

const GROUPS: [Group; 18] = [
    ("package", rows::package::run),
    ("release", |report| simulate(rows::release::run(report))),
    ("inspection", |report| simulate(rows::inspection::run(report))),
    ("grants", |report| simulate(rows::grants::run(report))),
    ("race", |report| in_real_time(rows::race::run(report))),
    ("wide", |report| in_real_time(rows::wide::run(report))),
    ("plan", |report| in_real_time(rows::plan::run(report))),
    ("command", |report| in_real_time(rows::command::run(report))),
    ("day", |report| in_real_time(rows::day::run(report))),
    ("growth", |report| in_real_time(rows::growth::run(report))),
    ("crowd", |report| simulate(rows::crowd::run(report))),
    ("traffic", |report| simulate(rows::traffic::run(report))),
    ("drain", |report| simulate(rows::drain::run(report))),
    ("coverage", |report| simulate(rows::coverage::run(report))),
    ("surge", |report| simulate(rows::surge::run(report))),
    ("steady", |report| simulate(rows::steady::run(report))),
    ("sweep", |report| simulate(rows::sweep::run(report))),
    ("history", |report| simulate(rows::history::run(report))),
];

fn main() -> ExitCode {
    let mut chosen: Vec<String> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, without the flag.
    if chosen.pop_if(|last| last == "--bench").is_none() {
        return ExitCode::SUCCESS;
    }
    let names = GROUPS.map(|(name, _)| name);
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("error: there is no group {unknown:?}; there are {}", names.join(", "));
        return ExitCode::from(2);
    }
    let mut report = Report::default();
    for (name, run) in GROUPS {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            eprintln!("measuring {name}");
            run(&mut report);
        }
    }
    report.print();
    ExitCode::SUCCESS
}

fn simulate(group: impl Future<Output = ()>) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(group);
}

fn in_real_time(group: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(group);
}
