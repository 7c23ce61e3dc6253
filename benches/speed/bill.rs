//! A month's AWS bill, from measured use and published prices. `docs/reference/performance.md`
//! gives their sources.

use gatepost::config::Monitoring;

use crate::meter::Usage;
use crate::rows::steady::Costs;

const MINUTES: f64 = 730.0 * 60.0;
const RELEASES: f64 = 100.0;
/// For each host.
const REPLACEMENTS: f64 = 4.0;
/// For each host: ECS sends one whenever any task starts or stops there.
const HOST_EVENTS: f64 = 3000.0;

/// The template's `MemorySize`.
const FUNCTION_GB: f64 = 0.25;
/// The virtual clock charges nothing for computing.
const COMPUTE_SECONDS_AN_INVOCATION: f64 = 0.02;
const LOG_GB_AN_INVOCATION: f64 = 1e-6;
/// Five of Lambda's pollers, each waiting 20 s on an empty queue.
const IDLE_POLLS: f64 = 5.0 * 3.0 * MINUTES;

const GB_SECOND: f64 = 0.000_016_666_7;
const INVOCATION: f64 = 0.20e-6;
const READ_UNIT: f64 = 0.125e-6;
const WRITE_UNIT: f64 = 0.625e-6;
/// Storage and point-in-time recovery.
const TABLE_GB: f64 = 0.25 + 0.20;
const QUEUE_REQUEST: f64 = 0.40e-6;
/// To take it in, and to keep it for the template's 90 days.
const LOG_GB: f64 = 0.50 + 3.0 * 0.03;
const DASHBOARD: f64 = 3.0;
const ALARM: f64 = 0.10;
const METRIC: f64 = 0.30;

const LEVELS: [Monitoring; 3] = [Monitoring::Full, Monitoring::Alarms, Monitoring::None];

pub fn total(costs: &Costs, monitoring: Monitoring) -> f64 {
    month(costs).iter().sum::<f64>() + watching(monitoring)
}

/// For a stack that does nothing but `sweep`, with its alarms.
pub fn idle(sweep: &Usage) -> f64 {
    price(&[(sweep, MINUTES)], 0).iter().sum::<f64>() + watching(Monitoring::Alarms)
}

fn watching(monitoring: Monitoring) -> f64 {
    match monitoring {
        // Ten metrics, both with and without the cluster.
        Monitoring::Full => DASHBOARD + 4.0 * ALARM + 20.0 * METRIC,
        // The fourth alarm is on a metric of SQS, which is free.
        Monitoring::Alarms => 4.0 * ALARM + 3.0 * METRIC,
        Monitoring::None => 0.0,
    }
}

pub fn table(clusters: &[Costs]) -> String {
    let mut lines = vec![
        "| Hosts | Lambda | DynamoDB | SQS | Logs | In all, `Full` | `Alarms` | `None` |".into(),
        "|---".repeat(8) + "|",
    ];
    for costs in clusters {
        let cells = month(costs).into_iter().chain(LEVELS.map(|level| total(costs, level)));
        let cells: Vec<_> = cells.map(|dollars| format!("${dollars:.2}")).collect();
        lines.push(format!("| {} | {} |", costs.hosts, cells.join(" | ")));
    }
    lines.push(String::new());
    lines.push("| One | Invocations | Function time | Read units | Write units |".into());
    lines.push("|---|---|---|---|---|".into());
    let sweeps = clusters.iter().map(|it| (format!("Sweep of {} hosts", it.hosts), &it.sweep));
    let others = clusters.last().into_iter().flat_map(|it| {
        let dearest = it.busy_sweeps.iter().max_by_key(|sweep| sweep.read_units).unwrap();
        [
            ("The same, just after a host has come or gone", dearest),
            ("Release", &it.release),
            ("Replacement", &it.replacement),
            ("Host event", &it.event),
        ]
    });
    for (name, usage) in sweeps.chain(others.map(|(name, usage)| (name.to_owned(), usage))) {
        let Usage { invocations, function_time, read_units, write_units, .. } = usage;
        let time = function_time.as_secs_f64();
        lines.push(format!(
            "| {name} | {invocations} | {time:.2} s | {read_units} | {write_units} |"
        ));
    }
    lines.join("\n")
}

/// Dollars for Lambda, DynamoDB, SQS and logs.
fn month(costs: &Costs) -> [f64; 4] {
    let hosts = costs.hosts as f64;
    let replacements = REPLACEMENTS * hosts;
    let mut work = vec![
        (&costs.sweep, MINUTES - replacements * costs.busy_sweeps.len() as f64),
        (&costs.release, RELEASES),
        (&costs.replacement, replacements),
        (&costs.event, HOST_EVENTS * hosts),
    ];
    work.extend(costs.busy_sweeps.iter().map(|sweep| (sweep, replacements)));
    price(&work, costs.table_bytes)
}

/// The same, for so many times each piece of `work`.
fn price(work: &[(&Usage, f64)], table_bytes: usize) -> [f64; 4] {
    let total = |of: fn(&Usage) -> f64| work.iter().map(|(usage, n)| of(usage) * n).sum::<f64>();
    let invocations = total(|usage| usage.invocations as f64);
    let seconds = total(|usage| usage.function_time.as_secs_f64())
        + invocations * COMPUTE_SECONDS_AN_INVOCATION;
    // Each message is sent, and each batch received and deleted.
    let queue_requests = total(|usage| usage.messages as f64) + 2.0 * invocations + IDLE_POLLS;
    [
        seconds * FUNCTION_GB * GB_SECOND + invocations * INVOCATION,
        total(|usage| usage.read_units as f64) * READ_UNIT
            + total(|usage| usage.write_units as f64) * WRITE_UNIT
            + table_bytes as f64 / 1e9 * TABLE_GB,
        queue_requests * QUEUE_REQUEST,
        invocations * LOG_GB_AN_INVOCATION * LOG_GB,
    ]
}
