//! Releases of many databases and of many services, from the command's start to its exit.

use std::time::Duration;

use gatepost::cli::sample_account::CLUSTER;
use serde_json::json;
use tokio::time::{pause, resume, sleep};

use crate::fargate::{Time, Track, definition, image};
use crate::report::Report;

pub async fn run(report: &mut Report) {
    pause();
    let (one, sixty) = (tenants(1).await, tenants(60).await);
    let (by_image, by_definitions) = (twenty(false).await, twenty(true).await);
    sleep(Duration::from_mins(1)).await;
    resume();
    let line = |tag| format!("release.json --parallel 60 --image {}", image(tag));
    let twice = async |track: &Track| {
        [track.deploy(&line("2-m2")).await, track.deploy(&line("3-m2")).await]
    };
    // One process plays every account, so they start apart.
    let later = async |seconds, track: &Track| {
        sleep(Duration::from_secs(seconds)).await;
        track.deploy(&line("2-m2")).await
    };
    let (one, sixty, by_image, by_definitions) =
        tokio::join!(twice(&one), twice(&sixty), later(25, &by_image), later(35, &by_definitions));

    let names = [
        "60 tenant gates and then two services, with `--parallel 60`",
        "The same with no new migration",
    ];
    for ((what, one), sixty) in names.into_iter().zip(one).zip(sixty) {
        let figures = format!("{:.1} s, against {:.1} s with one gate", sixty.taken, one.taken);
        report.row(what, figures, "30 s more", sixty.taken <= one.taken + 30.0);
    }
    for (what, Time { taken, own }) in [
        ("20 services, a step and a check", by_image),
        ("The same, where all 20 definitions have changed too", by_definitions),
    ] {
        let figures = format!("{taken:.1} s; ECS needs {own:.1} s");
        report.row(what, figures, "5 s more than ECS", taken <= own + 5.0);
    }
}

async fn tenants(count: usize) -> Track {
    let services = ["web", "worker"].map(str::to_owned);
    let track = Track::new(&services).await;
    track.stack.sim.ecs("RegisterTaskDefinition", definition("migrate", &image("1-m1"))).unwrap();
    let gate = |tenant| {
        json!({
            "Cluster": CLUSTER,
            "TaskDefinition": "migrate",
            "LaunchLike": "web",
            "Lock": format!("tenant-{tenant}"),
            "Environment": {"TENANT": tenant},
            "Command": ["sleep", "15"],
            "RunIfChanged": "migrations",
        })
    };
    let release = json!({"Cluster": CLUSTER, "Services": services, "Steps": []});
    track.write("release.json", &(0..count).map(gate).chain([release]).collect::<Vec<_>>());
    track
}

async fn twenty(has_definitions: bool) -> Track {
    let services: Vec<_> = (0..20).map(|number| format!("app{number}")).collect();
    let track = Track::new(&services).await;
    let changed = services.iter().map(|name| {
        let mut changed = definition(name, &image("1-m1"));
        changed["memory"] = "1024".into();
        changed
    });
    let spec = json!({
        "Cluster": CLUSTER,
        "Services": services,
        "Definitions": has_definitions.then(|| changed.collect::<Vec<_>>()),
        "Command": ["sleep", "15"],
        "Checks": [{"Name": "smoke", "Command": ["sleep", "2"]}],
    });
    track.write("release.json", &[spec]);
    track
}
