//! Whether past releases make the next release, or a sweep, dearer.

use serde_json::json;

use super::steady::{sweep, used};
use crate::report::Report;
use crate::scene;
use crate::stack::Stack;

pub async fn run(report: &mut Report) {
    let (short, long) = (with_timeline(report, 10).await, with_timeline(report, 300).await);
    report.row(
        "From 10 entries in a service's timeline to 300: a release's AWS calls",
        format!("{short} to {long}"),
        "No more",
        long <= short,
    );

    let (few, many) = (measure(report, 10).await, measure(report, 100).await);
    let [calls, units, sweep_calls, sweep_kib] =
        [0, 1, 2, 3].map(|index| (few[index], many[index]));
    report.row(
        "From 10 past releases to 100: a release's AWS calls and table units",
        format!("{} to {} calls, {} to {} units", calls.0, calls.1, units.0, units.1),
        "No change",
        calls.0 == calls.1 && units.0 == units.1,
    );
    report.row(
        "From 10 past releases to 100: a sweep's AWS calls and peak heap",
        format!(
            "{} to {} calls, {} to {} KiB",
            sweep_calls.0, sweep_calls.1, sweep_kib.0, sweep_kib.1
        ),
        "12 times",
        sweep_calls.1 <= 12 * sweep_calls.0 && sweep_kib.1 <= 12 * sweep_kib.0,
    );
}

/// The calls of a release of an image, after `past` others of its service.
async fn with_timeline(report: &mut Report, past: usize) -> usize {
    let mut stack = Stack::steady(&scene::account(10).await.0).await;
    stack.stop_schedule().await;
    let of_image = |version: usize| {
        let mut spec = scene::release(120);
        (spec["TaskDefinition"], spec["Image"]) =
            (json!(null), json!(format!("repo/web:v{version}")));
        spec
    };
    for version in 0..past {
        stack.release(of_image(version)).await;
    }
    used(&stack).await;
    stack.release(of_image(past)).await;
    let calls = used(&stack).await.calls();
    report.retire(stack);
    calls
}

/// A release's calls and table units, and a sweep's calls and KiB.
async fn measure(report: &mut Report, past: usize) -> [usize; 4] {
    let mut stack = Stack::steady(&scene::account(10).await.0).await;
    stack.stop_schedule().await;
    for version in 0..past {
        // The same lock and step as the release that is measured, and a pass of its own.
        let mut spec = scene::release(120);
        (spec["Services"], spec["LaunchLike"]) = (json!([]), json!("web"));
        spec["Version"] = json!(format!("v{version}"));
        stack.release(spec).await;
    }
    used(&stack).await;
    stack.release(scene::release(120)).await;
    let release = used(&stack).await;
    let (sweep, bytes) = sweep(&stack).await;
    report.retire(stack);
    [release.calls(), release.read_units + release.write_units, sweep.calls(), bytes / 1024]
}
