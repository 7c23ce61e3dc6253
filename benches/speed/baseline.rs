//! Runs the Python in `benches/python`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use gatepost_sim::{REGION, Sim};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

pub const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/python");

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Call { target: Option<String>, body: String },
    Sleep(f64),
}

/// A path that `.ci/bench` passes on.
pub fn given(name: &str) -> String {
    gatepost::config::variable(name).unwrap_or_else(|| panic!("{name} is not set: use .ci/bench"))
}

/// With an environment in which boto3 can find no real account.
pub fn python(script: &str) -> Command {
    let mut command = Command::new(given("BENCH_PYTHON"));
    command.arg(format!("{SCRIPTS}/{script}")).env_clear().envs([
        ("AWS_ACCESS_KEY_ID", "simulated"),
        ("AWS_SECRET_ACCESS_KEY", "simulated"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("AWS_DEFAULT_REGION", REGION),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        // Never connected to: every request is taken before it is sent.
        ("AWS_ENDPOINT_URL", "http://127.0.0.1"),
    ]);
    command
}

/// Invokes a baseline's handler against `sim`, and gives its function time in virtual seconds.
pub async fn invoke(sim: &Sim, module: &str, event: &Value) -> f64 {
    let mut command = python("virtual_clock.py");
    command.args([module, &event.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut answers, began) = (child.stdin.take().unwrap(), Instant::now());
    // Reading blocks the runtime, so the clock stands still while Python computes.
    for line in BufReader::new(child.stdout.take().unwrap()).lines() {
        let answer = match serde_json::from_str(&line.unwrap()).unwrap() {
            Request::Call { target, body } => {
                let response = sim.exchange(target.as_deref(), body.as_bytes()).await.unwrap();
                json!([response.status().as_u16(), response.body()])
            }
            Request::Sleep(seconds) => {
                sleep(Duration::from_secs_f64(seconds)).await;
                Value::Null
            }
        };
        writeln!(answers, "{answer}").unwrap();
    }
    assert!(child.wait().unwrap().success(), "the baseline {module} failed");
    began.elapsed().as_secs_f64()
}
