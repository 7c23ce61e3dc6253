//! One release of one service, from the command's start to its exit, beside other tools.

use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;
use gatepost::cli::sample_account::CLUSTER;
use serde_json::json;
use tokio::time::{pause, resume, sleep};

use crate::baseline::given;
use crate::fargate::{Time, Track, definition, image};
use crate::report::Report;

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers");

#[derive(Clone, Copy)]
enum Tool {
    Gatepost,
    Script(&'static str),
    /// `ecs deploy` alone, which no team with a database could use.
    Ungated,
}

const TOOLS: [(&str, Tool); 3] = [
    ("gatepost, with `RunIfChanged`", Tool::Gatepost),
    ("`ecs-deploy`, and the AWS CLI for the task", Tool::Script("ecs-deploy.sh")),
    ("A script on the AWS CLI's waiters", Tool::Script("aws-cli.sh")),
];

/// The new image's tag, and how long its migration runs. With nothing to do, it still has to boot.
const NO_NEWS: (&str, &str) = ("2-m1", "5");
const NEWS: (&str, &str) = ("2-m2", "15");

pub async fn run(report: &mut Report) {
    let mut entries: Vec<_> = TOOLS.iter().flat_map(|it| [(it.1, NO_NEWS), (it.1, NEWS)]).collect();
    entries.push((Tool::Ungated, NO_NEWS));
    pause();
    let tracks = join_all(entries.iter().map(|(_, (_, seconds))| track(seconds))).await;
    resume();
    let races = entries.iter().zip(&tracks).zip(0..).map(async |((entry, track), place)| {
        // Python takes a while to start, and no runner should wait for another's.
        sleep(Duration::from_secs(4 * place)).await;
        race(track, entry.0, entry.1).await
    });
    let times = join_all(races).await;

    let (ours, peers) = (&times[..2], &times[2..2 * TOOLS.len()]);
    let best = |column: usize| {
        peers.chunks(2).map(|it: &[Time]| it[column].taken).fold(f64::MAX, f64::min)
    };
    let figures = |column: usize| {
        let (Time { taken, own }, best) = (&ours[column], best(column));
        format!(
            "{taken:.1} s against {best:.1} s: {:.2} times as fast; ECS needs {own:.1} s",
            best / taken
        )
    };
    let is_close = |time: &Time| time.taken <= time.own + 3.0;
    report.row(
        "A release with no new migration, against the fastest peer",
        figures(0),
        "Twice as fast; 3 s more than ECS",
        is_close(&ours[0]) && best(0) >= 2.0 * ours[0].taken,
    );
    report.row(
        "A release with a migration, against the fastest peer",
        figures(1),
        "Faster; 3 s more than ECS",
        is_close(&ours[1]) && best(1) > ours[1].taken,
    );
    let mut table = vec![
        "| | No new migration | A migration |\n|---|---|---|".to_owned(),
        format!("| ECS's own time | {:.1} s | {:.1} s |", ours[0].own, ours[1].own),
    ];
    for ((name, _), pair) in TOOLS.iter().zip(times.chunks(2)) {
        table.push(format!("| {name} | {:.1} s | {:.1} s |", pair[0].taken, pair[1].taken));
    }
    table.push(format!("| `ecs-deploy`, running no migration | {:.1} s | |", times[6].taken));
    report.tables.push(table.join("\n"));
}

/// A service whose last release ran its migration.
async fn track(seconds: &str) -> Track {
    let track = Track::new(&["web".into()]).await;
    let spec = json!({
        "Cluster": CLUSTER,
        "Services": ["web"],
        "Image": image("1-m1"),
        "Command": ["sleep", seconds],
        "RunIfChanged": "migrations",
    });
    track.stack.release(spec).await;
    sleep(Duration::from_mins(2)).await;
    track.write("web.json", &[definition("web", "IMAGE")]);
    track
}

async fn race(track: &Track, tool: Tool, (tag, seconds): (&str, &str)) -> Time {
    let image = image(tag);
    let peer = |words: &[&str]| {
        let words: Vec<String> = words.iter().map(|word| (*word).into()).collect();
        track.time(move |command| {
            let mut peer = Command::new(&words[0]);
            peer.args(&words[1..]).env_clear();
            peer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
            peer.env("PATH", format!("{}:{}", given("BENCH_PEERS"), given("PATH")));
            *command = peer;
        })
    };
    let time = match tool {
        Tool::Gatepost => {
            let what = format!("--cluster {CLUSTER} --service web --image {image}");
            track.deploy(&format!("{what} --run-if-changed migrations -- sleep {seconds}")).await
        }
        Tool::Script(name) => {
            let command = json!(["sleep", seconds]).to_string();
            peer(&["bash", &format!("{PEERS}/{name}"), &image, &command]).await
        }
        Tool::Ungated => peer(&["ecs", "deploy", CLUSTER, "web", "--image", "app", &image]).await,
    };
    let tasks = track.stack.sim.tasks();
    let mut serving = tasks.iter().filter(|task| task.stopping_at.is_none()).peekable();
    assert!(serving.peek().is_some() && serving.all(|task| task.containers[0].image == image));
    time
}
