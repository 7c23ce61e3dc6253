//! The account, how its containers behave, and random specs for it.

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{Host, Program};
use serde_json::{Value, json};

use super::play::Play;
use crate::frame::dice::{chance, pick, seconds};
use crate::migrations::code::{repository, tagged};
use crate::support::{SECRET, merged, secs};

/// The service that has the deployment hook, and the one that only the custom resource updates.
pub const HOOKED: &str = "api";
pub const STACKED: &str = "worker";
/// The family that a schedule runs.
pub const SCHEDULED: &str = "cron";
/// The revision whose image is pinned by digest.
pub const PINNED: u64 = 4;
pub const STEP_TIMEOUT: u64 = 120;
/// The names of the steps that follow an update.
pub const CHECK: &str = "smoke";
pub const AFTER: [&str; 2] = ["clean", "vacuum"];

pub fn set_up(play: &Play, has_resource: bool, has_hook: bool) {
    let sim = &play.stack.sim;
    sim.ecs("CreateCluster", json!({"clusterName": CLUSTER})).unwrap();
    sim.add_host(CLUSTER, Host::default());
    for revision in 1..=5 {
        let mut definition = sample_account::web(&image_of(revision));
        definition["requiresCompatibilities"] = json!(["FARGATE", "EC2"]);
        // A second essential container makes steps run from a derived definition.
        let proxy = (revision == 5).then(|| json!({"name": "proxy", "image": "repo/proxy:1"}));
        definition["containerDefinitions"].as_array_mut().unwrap().extend(proxy);
        sim.ecs("RegisterTaskDefinition", definition).unwrap();
    }
    let cron = merged(sample_account::web(&image_of(1)), json!({"family": SCHEDULED}));
    sim.ecs("RegisterTaskDefinition", cron).unwrap();
    for (name, _) in
        [("web", true), (STACKED, has_resource), (HOOKED, has_hook)].iter().filter(|s| s.1)
    {
        play.ecs(
            "CreateService",
            merged(sample_account::service(name, "web:1"), json!({"desiredCount": 1})),
        );
    }
    if has_hook {
        let details = play.order(common()).spec;
        play.notes.borrow_mut().hooked = Some((HOOKED, details["Lock"].clone()));
        let hook = json!({
            "hookTargetArn": "arn:aws:lambda:eu-west-1:111122223333:function:gatepost-hook",
            "roleArn": "arn:aws:iam::111122223333:role/hook",
            "lifecycleStages": ["PRE_SCALE_UP"],
            "hookDetails": if chance(50) { details.to_string().into() } else { details },
        });
        let configuration = json!({"lifecycleHooks": [hook]});
        play.ecs(
            "UpdateService",
            json!({"service": HOOKED, "deploymentConfiguration": configuration}),
        );
    }

    let revision = fastrand::usize(2..=6);
    let broken = pick(&[0..0, 0..0, 0..0, revision..revision + 1, revision..revision + 1, 2..7]);
    let weather = play.stack.weather.clone();
    sim.on_launch(move |launch| match launch.command.first().map(String::as_str) {
        Some("probe") => Some(Program::exits(0, secs(1))),
        Some(CHECK) if chance(40) => Some(Program::exits(1, seconds(0..=20))),
        Some(_) => Some(step()),
        None if broken.contains(&launch.revision)
            && launch.family == "web"
            && !weather.is_calm() =>
        {
            let crash = Program::exits(1, seconds(0..=20)).prints([format!("lost {SECRET}")]);
            // Only a revision with the secret in its definition could print it.
            let crash =
                if launch.environment.is_empty() { Program::exits(1, secs(1)) } else { crash };
            Some(pick(&[Program::fails_to_start("CannotStartContainerError"), crash]))
        }
        // Old tasks outlast the deployment that replaces them.
        None => Some(Program::forever().on_stop(0, seconds(1..=29))),
    });
}

/// The revisions 2 and 3 have the same code.
pub fn image_of(revision: u64) -> String {
    match revision {
        PINNED => format!("{}@sha256:{}", repository("web"), "4".repeat(64)),
        2 | 3 => tagged("web", "latest"),
        _ => tagged("web", &revision.to_string()),
    }
}

/// The same command may do any of these, as a migration that meets a changing database does.
fn step() -> Program {
    let exits = |code| Program::exits(code, seconds(0..=40));
    let program = match fastrand::u32(..100) {
        0..70 => exits(0),
        70..78 => exits(pick(&[1, 2, 137])),
        78..81 => exits(0).without_exit_code(),
        81..83 => exits(0).without_stop_code(),
        83..86 => Program::fails_to_start("CannotPullContainerError"),
        86..91 => Program::fails_to_start("RESOURCE:MEMORY"),
        91..95 => Program::exits(0, seconds(STEP_TIMEOUT - 30..=STEP_TIMEOUT + 10)),
        95..99 => Program::forever(),
        _ => Program::forever().never_stops(),
    };
    let program = if chance(60) { program.on_stop(0, secs(1)) } else { program };
    if chance(70) { program.prints([format!("connecting with {SECRET}")]) } else { program }
}

/// The keys that every caller can give.
pub fn common() -> Value {
    let second = json!([{"Name": "migrate"}, {"Name": "seed"}]);
    let spec = json!({
        "Command": ["run"],
        "Container": "app",
        "Environment": {"PASSWORD": SECRET},
        "Lock": if chance(85) { "main" } else { "other" },
        "StepTimeout": STEP_TIMEOUT,
        "Steps": if chance(20) { second } else { json!([{"Name": "migrate"}]) },
        "LaunchType": chance(50).then_some("EC2"),
        "CaptureLogs": chance(15).then_some(true),
        "Rerun": chance(10).then_some(true),
        "Timeout": chance(12).then(|| fastrand::u64(20..=300)),
    });
    merged(json!({}), spec)
}

pub fn release(has_hook: bool) -> Value {
    let revision = fastrand::u64(1..=5);
    let services = match fastrand::u32(..10) {
        0..3 => None,
        3..7 if has_hook => Some(pick(&[vec![HOOKED], vec!["web", HOOKED]])),
        _ => Some(vec!["web"]),
    };
    let mut spec = common();
    if services.is_some() && chance(10) {
        spec = merged(spec, json!({"Steps": [], "Command": null}));
    }
    let deploys = services.is_some();
    let keys = json!({
        "Cluster": CLUSTER,
        "TaskDefinition": format!("web:{revision}"),
        "LaunchLike": "web",
        "Version": chance(40).then(|| pick(&["a", "a", "b"])),
        "Checks": (deploys && chance(35)).then(|| json!([{"Name": CHECK, "Command": [CHECK]}])),
        "OnFailure": (deploys && chance(50)).then_some("Rollback"),
        "After": (deploys && chance(30)).then(after),
        "IgnoreFreeze": chance(15).then_some(true),
        "MaxFailedTasks": (deploys && chance(60)).then(|| pick(&[1, 1, 2, 3])),
        "Services": services,
        "Supersede": chance(12).then_some(true),
        "ForceNewDeployment": chance(10).then_some(true),
    });
    let code = if revision != PINNED && chance(25) { new_code() } else { json!({}) };
    let spec = merged(merged(spec, keys), code);
    let has_no_step =
        spec["Steps"] == json!([]) && spec["Checks"].is_null() && spec["After"].is_null();
    if has_no_step { merged(spec, json!({"Environment": null})) } else { spec }
}

pub fn after() -> Value {
    AFTER[..pick(&[1, 2, 2])].iter().map(|name| json!({"Name": name, "Command": [name]})).collect()
}

pub fn run() -> Value {
    let mut keys = json!({
        "Cluster": CLUSTER,
        "Service": "web",
        "Steps": [{"Name": "task"}],
        "TaskDefinition": chance(30).then(|| format!("web:{}", fastrand::u64(1..=5))),
        "Rerun": null,
    });
    if chance(50) {
        keys["Lock"] = Value::Null;
    }
    merged(common(), keys)
}

/// An image that no revision has, in one of the three ways to give it.
fn new_code() -> Value {
    let image = tagged("web", pick(&["x", "y"]));
    let mut definition = sample_account::web(&repository("web"));
    definition["requiresCompatibilities"] = json!(["FARGATE", "EC2"]);
    definition["containerDefinitions"][0]["environment"] =
        json!([{"name": "KEY", "value": SECRET}]);
    let keys = pick(&[
        json!({"Image": image}),
        json!({"Images": {"app": image}}),
        json!({"Image": image, "Definitions": [definition], "TaskDefinition": "web"}),
    ]);
    merged(keys, json!({"Publish": chance(60).then_some([SCHEDULED])}))
}
