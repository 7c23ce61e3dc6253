//! `status`, `history` and `logs --follow`, as real processes on the real clock.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost::model::ReleaseId;
use gatepost::ports::{Commit, Expect, Store, Write};
use serde_json::json;
use tokio::task::spawn_blocking;
use tokio::time::{pause, resume, sleep};

use super::command::serve;
use crate::meter::Usage;
use crate::report::Report;
use crate::scene;
use crate::stack::Stack;

pub async fn run(report: &mut Report) {
    for (services, most) in [(20, 1.0), (200, 3.0)] {
        let (seconds, used) = status(services).await;
        let count = |operation| used.ecs.get(operation).copied().unwrap_or_default();
        let (reads, definitions) = (count("DescribeServices"), count("DescribeTaskDefinition"));
        report.row(
            &format!(
                "`status` of {services} services: time, and reads of services and of definitions"
            ),
            format!("{seconds:.2} s, {reads} and {definitions}"),
            &format!("{most} s, {} and 0", services / 10),
            seconds <= most && reads <= services / 10 && definitions == 0,
        );
    }
    let (few, many) = (history(100).await, history(10_000).await);
    report.row(
        "From 100 older releases to 10,000: the reads of `history --since 1h`",
        format!("{} to {} calls, {} to {} units", few.0, many.0, few.1, many.1),
        "No change",
        few == many,
    );
    let (seconds, rate) = follow().await;
    report.row(
        "From a line's reaching CloudWatch to `logs --follow`, with 20 tasks",
        format!("{seconds:.1} s, at {rate:.1} reads a second"),
        "3 s, at 2",
        seconds <= 3.0 && rate <= 2.0,
    );
}

/// A stack that `stage` has set up on the virtual clock, and that is at rest.
async fn staged(stage: impl AsyncFnOnce(&Stack)) -> Arc<Stack> {
    pause();
    let mut stack = Stack::deploy(&scene::account(0).await.0);
    stage(&stack).await;
    sleep(Duration::from_mins(2)).await;
    stack.stop_schedule().await;
    resume();
    stack.meter.take();
    Arc::new(stack)
}

/// How long the command takes, what it uses, and how many of its lines have `part`.
async fn timed(stack: &Arc<Stack>, line: &str, part: &str) -> (f64, Usage, usize) {
    let (mut command, server) = serve(stack).await;
    command.args(line.split(' ')).args(["--cluster", CLUSTER]);
    let began = Instant::now();
    let output = spawn_blocking(move || command.output()).await.unwrap().unwrap();
    let seconds = began.elapsed().as_secs_f64();
    server.abort();
    assert!(output.status.success(), "{output:?}");
    let lines = output.stdout.lines().filter(|line| line.as_ref().unwrap().contains(part));
    (seconds, stack.meter.take(), lines.count())
}

/// Each service has a family of its own, and has had three releases.
async fn status(services: usize) -> (f64, Usage) {
    let stack = staged(async |stack| {
        let mut names = vec!["web".to_owned()];
        for name in (1..services).map(|number| format!("service-{number}")) {
            let mut definition = sample_account::web("repo/web:1");
            definition["family"] = json!(name);
            stack.sim.ecs("RegisterTaskDefinition", definition).unwrap();
            stack.sim.ecs("CreateService", sample_account::service(&name, &name)).unwrap();
            names.push(name);
        }
        for (names, version) in names.chunks(10).flat_map(|it| ["a1", "b2", "c3"].map(|v| (it, v))) {
            let image = format!("repo/web:{version}");
            let spec = json!({
                "Cluster": CLUSTER, "Services": names, "Image": image, "Version": version, "Steps": [],
            });
            stack.release(spec).await;
        }
    })
    .await;
    let (seconds, used, shown) = timed(&stack, "status", " c3 ").await;
    assert_eq!(shown, services);
    (seconds, used)
}

/// The table's calls and read units. The older releases are copies of a real one.
async fn history(older: i64) -> (usize, usize) {
    let stack = staged(async |stack| {
        stack.release(scene::release(1)).await;
        let newest = stack.look(json!({"Action": "ListReleases"})).await["Releases"][0].take();
        let id = newest["Id"].as_str().unwrap();
        let mut items = stack.local.store.items();
        items.retain(|item| item.key.pk.contains(id) || item.key.sk.contains(id));
        for age in 0..older {
            let time = stack.sim.now() - jiff::SignedDuration::from_mins(120 + 10 * age);
            let other = ReleaseId::beginning(time) + &id[13..];
            let copies = items.iter().cloned().map(|mut item| {
                for text in [&mut item.key.pk, &mut item.key.sk, &mut item.body] {
                    *text = text.replace(id, &other);
                }
                if item.key.pk.starts_with("timeline#") {
                    item.key.sk.replace_range(..20, &format!("{:020}", time.as_nanosecond()));
                }
                Write::Put(item, Expect::Absent)
            });
            assert_eq!(stack.local.store.commit(copies.collect()).await, Ok(Commit::Done));
        }
        let earlier = stack.look(json!({"Action": "ListReleases", "Until": "1h"})).await;
        assert_eq!(earlier["Releases"].as_array().unwrap().len(), 20);
    })
    .await;
    let (_, used, shown) = timed(&stack, "history --since 1h", "r-").await;
    assert_eq!(shown, 1);
    (used.calls(), used.read_units)
}

/// The longest that a line takes, and the searches a second.
async fn follow() -> (f64, f64) {
    const LINES: usize = 60;
    let stack = staged(async |stack| {
        let scale = json!({"cluster": CLUSTER, "service": "web", "desiredCount": 20});
        stack.sim.ecs("UpdateService", scale).unwrap();
    })
    .await;
    let tasks = stack.sim.tasks();
    assert_eq!(tasks.len(), 20);
    let (mut command, server) = serve(&stack).await;
    command.args(["logs", "--cluster", CLUSTER, "--service", "web", "--follow"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let seen = spawn_blocking(|| lines.take(LINES).map(|_| Instant::now()).collect::<Vec<_>>());

    let mut printed = Vec::new();
    for task in tasks.iter().cycle().take(LINES) {
        // Lines come at many points between two of the command's looks.
        sleep(Duration::from_millis(317)).await;
        stack.sim.print(&task.arn, "app", "GET /up 200", Duration::ZERO);
        printed.push(Instant::now());
    }
    let seen = seen.await.unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    server.abort();
    assert_eq!(seen.len(), LINES);
    let most = seen.iter().zip(&printed).map(|(seen, printed)| *seen - *printed).max().unwrap();
    let reads = u32::try_from(stack.meter.take().other_calls).unwrap();
    (most.as_secs_f64(), f64::from(reads) / printed[0].elapsed().as_secs_f64())
}
