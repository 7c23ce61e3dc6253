//! Clusters of three sizes with nothing wrong: what each thing that happens there costs.

use std::collections::BTreeSet;
use std::time::Duration;

use gatepost::config::Monitoring;
use tokio::time::sleep;

use crate::meter::{self, Usage};
use crate::report::Report;
use crate::scene::{self, DAEMONS, GROUP};
use crate::stack::Stack;
use crate::{HEAP, bill};

/// What an idle stack has been seen to cost, which no change may raise.
const IDLE: f64 = 1.67;

pub struct Costs {
    pub hosts: usize,
    pub sweep: Usage,
    /// How far the heap rose during the sweep.
    sweep_bytes: usize,
    /// Of an instance event that changes nothing.
    pub event: Usage,
    pub release: Usage,
    /// Of one launch and one drain.
    pub replacement: Usage,
    /// The two sweeps after that launch, and the two after that drain. They read more than idle
    /// ones.
    pub busy_sweeps: Vec<Usage>,
    pub table_bytes: usize,
}

pub async fn run(report: &mut Report) {
    let clusters =
        [measure(report, 10).await, measure(report, 100).await, measure(report, 1000).await];
    let [_, small, large] = &clusters;

    let calls = large.event.ecs_calls();
    let what = "ECS calls for an instance event that changes nothing";
    report.row(what, calls.to_string(), "0", calls == 0);

    let filters: BTreeSet<_> = DAEMONS.iter().filter_map(|(_, filter)| *filter).collect();
    let allowed = large.hosts / 100 * (2 + 2 * DAEMONS.len() + filters.len());
    let (reads, writes) = (large.sweep.ecs_reads(), large.sweep.host_writes);
    report.row(
        "An idle sweep of 1,000 hosts, with 3 daemons and 1 host filter",
        format!("{reads} ECS reads, {writes} hosts written"),
        &format!("{allowed} reads, none written"),
        reads <= allowed && writes == 0,
    );

    let units = large.sweep.read_units;
    report.row("Read units for that sweep", units.to_string(), "900", units <= 900);

    for (costs, name, most) in [(&clusters[0], "10", 2.0), (large, "1,000", 15.0)] {
        let dollars = bill::total(costs, Monitoring::Alarms);
        let what = format!("A month with {name} hosts, `Monitoring: Alarms`");
        report.row(&what, format!("${dollars:.2}"), &format!("${most}"), dollars <= most);
    }

    let dollars = bill::idle(&idle_sweep(report).await);
    let what = "A month with no daemon and no release, `Monitoring: Alarms`";
    report.row(what, format!("${dollars:.2}"), &format!("${IDLE}"), dollars < IDLE + 0.005);

    let mut growth = |what: &str, unit: &str, of: fn(&Costs) -> usize| {
        let (small, large) = (of(small), of(large));
        let measured =
            format!("{small} to {large}{unit}: {:.1} times", large as f64 / small as f64);
        let what = format!("From 100 hosts to 1,000: a sweep's {what}");
        report.row(&what, measured, "12 times", large <= 12 * small);
    };
    growth("AWS calls", "", |costs| costs.sweep.calls());
    growth("peak heap", " KiB", |costs| costs.sweep_bytes / 1024);

    let calls = [small, large].map(|costs| costs.release.calls());
    let measured = format!("{} to {}", calls[0], calls[1]);
    let what = "From 100 hosts to 1,000: a release's AWS calls";
    report.row(what, measured, "No change", calls[0] == calls[1]);
    report.tables.push(bill::table(&clusters));
}

async fn measure(report: &mut Report, hosts: usize) -> Costs {
    let (sim, instances) = scene::account(hosts).await;
    let mut stack = Stack::steady(&sim).await;
    stack.stop_schedule().await;
    // A cluster that has just been covered has records to tidy, so it is not idle yet.
    two_sweeps(&stack).await;
    let (sweep, sweep_bytes) = sweep(&stack).await;

    scene::start_app(&sim, &instances[1], 24 * 3600);
    let event = used(&stack).await;
    assert_eq!(event.messages, 1);

    stack.release(scene::release(120)).await;
    let release = used(&stack).await;

    let instance = sim.launch_instance(GROUP, Some(Duration::from_secs(30)));
    stack.reaches(&instance, "InService").await;
    let launch = used(&stack).await;
    let mut busy_sweeps = Vec::from(two_sweeps(&stack).await);
    // The meter goes on from the launch, as if those sweeps had not come between.
    *stack.meter.usage() = launch;
    stack.drain(&instances[0]).await;
    stack.reaches(&instances[0], "Terminated").await;
    let replacement = used(&stack).await;
    busy_sweeps.extend(two_sweeps(&stack).await);

    let table_bytes = stack.local.store.items().iter().map(meter::size).sum();
    report.retire(stack);
    Costs { hosts, sweep, sweep_bytes, event, release, replacement, busy_sweeps, table_bytes }
}

/// Of a stack that has only ever released.
async fn idle_sweep(report: &mut Report) -> Usage {
    let mut stack = Stack::deploy(&scene::account(0).await.0);
    stack.release(scene::release(1)).await;
    stack.stop_schedule().await;
    let [_, usage] = two_sweeps(&stack).await;
    report.retire(stack);
    usage
}

async fn two_sweeps(stack: &Stack) -> [Usage; 2] {
    [sweep(stack).await.0, sweep(stack).await.0]
}

/// One sweep of a stack whose schedule is stopped, and the most bytes that it added to the heap.
pub async fn sweep(stack: &Stack) -> (Usage, usize) {
    // As long as between two sweeps, for the controllers' pace to recover.
    sleep(Duration::from_mins(1)).await;
    stack.meter.take();
    stack.sim.clear_calls();
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    stack.local.tick();
    let usage = used(stack).await;
    (usage, HEAP.peak_usage() - before)
}

/// What has been used since the last take, once all that follows from it is done.
pub async fn used(stack: &Stack) -> Usage {
    stack.settle().await;
    stack.meter.take()
}
