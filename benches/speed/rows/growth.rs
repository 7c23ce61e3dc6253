//! How the time and memory of `validate` and of a dry run grow with their input. The command is a
//! real process, on the real clock.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost::cli::sandbox::{self, variables};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

use crate::report::Report;

/// In ECR, so that the command calls no registry.
pub const REPOSITORY: &str = "111122223333.dkr.ecr.eu-west-1.amazonaws.com/web";
const MOST_MEGABYTES: f64 = 200.0;
/// Enough to make a definition of 6 KB, so that the largest input is near the command's limit.
const VARIABLES: usize = 130;
/// The best of this many runs counts, since noise only adds time.
const RUNS: usize = 3;
/// A run that takes this long is not repeated.
const LONG_SECONDS: f64 = 10.0;

/// Runs its arguments, and prints their seconds and their peak memory in KiB.
const METER: &str = "import resource, subprocess, sys, time
began = time.monotonic()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

#[derive(Clone, Copy)]
struct Size {
    specs: usize,
    /// In each spec, and each with a definition of its own.
    services: usize,
}

struct Cost {
    seconds: f64,
    megabytes: f64,
}

pub async fn run(report: &mut Report) {
    let (local, folder) = (sandbox::stage(), tempfile::tempdir().unwrap());
    for number in 0..20 {
        let (name, definition) = (format!("app{number}"), definition(number));
        fs::write(folder.path().join(format!("{name}.json")), definition.to_string()).unwrap();
        local.sim.ecs("RegisterTaskDefinition", definition).unwrap();
        let mut service = sample_account::service(&name, &name);
        service["desiredCount"] = 0.into();
        local.sim.ecs("CreateService", service).unwrap();
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::select! {
        served = Box::pin(sandbox::serve(local, "gatepost".into(), listener)) => served.unwrap(),
        () = compare(report, folder.path(), &endpoint) => {}
    }
}

async fn compare(report: &mut Report, folder: &Path, endpoint: &str) {
    let size = |specs, services| Size { specs, services };
    let growths = [
        ("from 2 services and definitions to 20", size(1, 2), size(1, 20), 10.0),
        ("from 1 spec to 100, of 20 services", size(1, 20), size(100, 20), 100.0),
    ];
    for (name, words) in
        [("`validate`", &["validate"][..]), ("A dry run", &["deploy", "--dry-run"])]
    {
        for (growth, small, large, times) in growths {
            let small = cost(words, small, folder, endpoint).await;
            let large = cost(words, large, folder, endpoint).await;
            let figures = format!(
                "{:.2} s to {:.2} s; {:.0} MB to {:.0} MB",
                small.seconds, large.seconds, small.megabytes, large.megabytes
            );
            let is_met = large.seconds <= small.seconds * times
                && large.megabytes <= MOST_MEGABYTES.min(small.megabytes * times);
            let target = format!("{times} times at most; {MOST_MEGABYTES} MB");
            report.row(&format!("{name}, {growth}"), figures, &target, is_met);
        }
    }
}

pub fn definition(number: usize) -> Value {
    let mut definition = json!({
        "family": format!("app{number}"),
        "requiresCompatibilities": ["FARGATE"],
        "networkMode": "awsvpc",
        "cpu": "256",
        "memory": "512",
        "containerDefinitions": [{"name": "app", "image": format!("{REPOSITORY}:1")}],
    });
    let variable = |n| json!({"name": format!("SETTING_{n}"), "value": "some value"});
    definition["containerDefinitions"][0]["environment"] = (0..VARIABLES).map(variable).collect();
    definition
}

async fn cost(words: &[&str], size: Size, folder: &Path, endpoint: &str) -> Cost {
    let names = |end| (0..size.services).map(|n| format!("app{n}{end}")).collect::<Vec<_>>();
    let spec = json!({
        "Cluster": CLUSTER,
        "Services": names(""),
        "Definitions": names(".json"),
        "Image": format!("{REPOSITORY}:9f2c"),
        "Command": ["migrate"],
    });
    fs::write(folder.join("release.json"), format!("{spec}\n").repeat(size.specs)).unwrap();
    let mut best = Cost { seconds: f64::MAX, megabytes: 0.0 };
    for _ in 0..RUNS {
        let mut command = Command::new("python3");
        command.args(["-c", METER, env!("CARGO_BIN_EXE_gatepost")]).args(words).arg("release.json");
        command.env_clear().envs(variables(endpoint, "gatepost")).current_dir(folder);
        command
            .envs([("AWS_CONFIG_FILE", "/dev/null"), ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")]);
        command.env("AWS_EC2_METADATA_DISABLED", "true").stdin(Stdio::null());
        let output = spawn_blocking(move || command.output()).await.unwrap().unwrap();
        assert!(output.status.success(), "{output:?}");
        let printed = String::from_utf8(output.stdout).unwrap();
        let (seconds, kibibytes) = printed.trim().split_once(' ').unwrap();
        best.seconds = best.seconds.min(seconds.parse().unwrap());
        best.megabytes = best.megabytes.max(kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6);
        if best.seconds > LONG_SECONDS {
            break;
        }
    }
    best
}
