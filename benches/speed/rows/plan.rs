//! A dry run of 20 services and definitions, where the release build is both the command and its
//! sandbox.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use gatepost::cli::sample_account::{self, CLUSTER};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::growth::{REPOSITORY, definition};
use crate::baseline::given;
use crate::report::Report;

pub async fn run(report: &mut Report) {
    let mut sandbox = Command::new(given("BENCH_RELEASE"));
    sandbox.args(["sandbox", "--json"]).env_clear().stdout(Stdio::piped()).stderr(Stdio::null());
    let mut sandbox = sandbox.spawn().unwrap();
    let printed = serde_json::Deserializer::from_reader(sandbox.stdout.take().unwrap());
    let variables: BTreeMap<String, String> = printed.into_iter().next().unwrap().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let run = |program: &str, words: &[&str]| {
        let mut command = Command::new(program);
        command.args(words).current_dir(&folder).env_clear().envs(&variables);
        command
            .envs([("AWS_CONFIG_FILE", "/dev/null"), ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")]);
        let began = Instant::now();
        (command.output().unwrap(), began.elapsed().as_secs_f64())
    };
    let (aws, mut outputs) = (format!("{}/aws", given("BENCH_PEERS")), Vec::new());
    let mut ecs = |operation, input: &Value| {
        outputs.push(run(&aws, &["ecs", operation, "--cli-input-json", &input.to_string()]).0);
    };
    let names: Vec<_> = (0..20).map(|number| format!("app{number}")).collect();
    for (number, name) in names.iter().enumerate() {
        fs::write(folder.path().join(format!("{name}.json")), definition(number).to_string())
            .unwrap();
        ecs("register-task-definition", &definition(number));
        ecs("create-service", &sample_account::service(name, name));
    }
    let spec = json!({
        "Cluster": CLUSTER,
        "Services": names,
        "Definitions": names.iter().map(|name| format!("{name}.json")).collect::<Vec<_>>(),
        "Image": format!("{REPOSITORY}:9f2c"),
        "Command": ["migrate"],
    });
    fs::write(folder.path().join("release.json"), spec.to_string()).unwrap();
    // Until the services are steady.
    sleep(Duration::from_secs(70)).await;
    let (output, seconds) = run(&given("BENCH_RELEASE"), &["deploy", "--dry-run", "release.json"]);
    sandbox.kill().and_then(|()| sandbox.wait()).unwrap();
    assert_eq!(outputs.iter().chain([&output]).find(|it| !it.status.success()), None);
    let what = "A dry run of 20 services and definitions, with the release build";
    report.row(what, format!("{seconds:.2} s"), "2 s", seconds <= 2.0);
}
