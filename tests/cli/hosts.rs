//! `hosts`, `restart`, and `logs` for a daemon.

use gatepost_sim::{Host, Sim};
use serde_json::json;

use crate::daemons::{AGENT, FLEET};
use crate::harness::{Run, Staged, offline};

const DAEMON: &str = "--cluster prod --daemon agent";

#[test]
fn a_restart_of_one_host_shows_in_its_row_and_in_a_log_that_is_being_followed() {
    let sandbox = Staged::hurried();
    sandbox.run("hosts --cluster prod").exits(0).says(&["There are no hosts on record"]);
    sandbox.command("apply -").feed(AGENT).exits(0);
    let host = sandbox.stage(|sim| sim.instances("prod-hosts").remove(0));
    let task = || {
        let listed =
            sandbox.run(&format!("hosts --cluster prod --host {host} --json")).exits(0).json();
        listed["Hosts"][0]["Daemons"][0]["TaskArn"]
            .as_str()
            .unwrap()
            .rsplit('/')
            .next()
            .unwrap()
            .to_owned()
    };
    let (old, started) = (task(), sandbox.stage(Sim::tasks).len());
    let mut log = sandbox.command(&format!("logs {DAEMON} --host {host} --follow")).start();
    log.until("starting repo/agent:1");

    let restart = format!("restart {DAEMON} --host {host}");
    sandbox
        .run(&format!("{restart} --dry-run"))
        .exits(0)
        .says(&["would restart agent:1 on", &host]);
    sandbox.run(&restart).exits(0).says(&["Restarting daemon agent", "is restarting on", "STEADY"]);

    let new = task();
    assert_eq!(sandbox.stage(Sim::tasks).len(), started + 1);
    sandbox
        .run("hosts --cluster prod")
        .exits(0)
        .says(&["HOST", "RESTARTS", &host, "agent:1", &new]);
    log.until("starting repo/agent:1");
    log.signal("INT");
    log.finish().complains(&[&format!("==> task {old} on {host}"), &format!("==> task {new}")]);
}

#[test]
fn hosts_pages_through_a_large_cluster() {
    let sandbox = Staged::start();
    sandbox.stage(|sim| (0..450).for_each(|_| drop(sim.add_host("prod", Host::default()))));
    sandbox.command("apply - --no-wait").feed(FLEET).exits(0);
    sandbox.skip(130);

    let listed = sandbox.run("hosts --cluster prod --json").exits(0).json();

    assert_eq!(listed["Hosts"].as_array().unwrap().len(), 453);
    assert_eq!(listed["Hosts"][452]["Daemons"], json!([]));
    assert_eq!(sandbox.run("hosts --cluster prod").exits(0).out.lines().count(), 454);
}

#[test]
fn a_daemon_or_a_host_that_is_not_there_is_refused() {
    let sandbox = Staged::start();
    sandbox
        .run(&format!("restart {DAEMON}"))
        .exits(2)
        .complains(&["there is no daemon agent in prod"]);
    sandbox
        .run(&format!("logs {DAEMON}"))
        .exits(2)
        .complains(&["there is no daemon agent in prod"]);
    sandbox.run("hosts --cluster prod --host i-0123").exits(2).complains(&["no host", "i-0123"]);
    for line in
        ["logs --daemon agent", "logs --cluster prod", "logs r-1 --host i-1", "logs r-1 --daemon a"]
    {
        offline(line).run().exits(2);
    }
}
