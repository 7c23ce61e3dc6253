//! The largest cluster that ECS allows, from no daemon to three on every host.

use gatepost::model::READY_ATTRIBUTE;

use crate::report::Report;
use crate::scene::{self, DAEMONS};
use crate::stack::{Stack, until};

const HOSTS: usize = 5000;

pub async fn run(report: &mut Report) {
    let (sim, instances) = scene::account(HOSTS).await;
    let (stack, began) = (Stack::deploy(&sim), sim.now());
    stack.put_daemons().await;
    let is_marked = |instance: &String| {
        sim.host_attribute(&sim.host_of(instance).unwrap(), READY_ATTRIBUTE).is_some()
    };
    let all_healthy = || {
        let healthy = sim.tasks().into_iter().filter(|task| task.health == "HEALTHY");
        healthy.filter(|task| task.host.is_some()).count() == HOSTS * DAEMONS.len()
    };
    let mut unmarked = instances;
    until("coverage", async || {
        while unmarked.pop_if(|instance| is_marked(instance)).is_some() {}
        unmarked.is_empty() && all_healthy()
    })
    .await;
    let (taken, starts) = (scene::seconds(began, sim.now()), stack.meter.take().ecs["StartTask"]);
    report.retire(stack);

    let what = "5,000 hosts and 3 daemons from nothing: until all are ready";
    report.row(what, format!("{taken:.0} s"), "300 s", taken <= 300.0);
    report.row("StartTask calls for that", starts.to_string(), "1800", starts <= 1800);
}
