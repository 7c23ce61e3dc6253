//! `gatepost deploy` as a real process, on the real clock: what it adds to the time of ECS's own
//! work.

use std::process::Command;
use std::sync::Arc;

use futures_util::future::{FutureExt, join_all};
use gatepost::cli::sample_account::CLUSTER;
use gatepost::cli::sandbox::variables;
use gatepost_sim::TaskRecord;
use http::Response;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, spawn_blocking};
use tokio::time::sleep;

use crate::meter::LATENCY;
use crate::report::Report;
use crate::scene::{self, AGENT_SECONDS};
use crate::stack::Stack;

/// These end at many points between two of the command's looks.
const MIGRATION_SECONDS: [f64; 6] = [1.0, 5.2, 20.4, 40.6, 60.8, 120.0];

pub async fn run(report: &mut Report) {
    let added = join_all(MIGRATION_SECONDS.map(added_seconds)).await;
    let most = added.into_iter().fold(0.0, f64::max);
    let what = "What gatepost adds to a release, from the command's start to its exit";
    report.row(what, format!("{most:.1} s"), "3 s", most <= 3.0);
}

/// Serves `stack` on loopback until the handle is aborted, and gives the command that calls it.
pub async fn serve(stack: &Arc<Stack>) -> (Command, AbortHandle) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let stack = stack.clone();
    let server = tokio::spawn(stack.sim.clone().serve_beside(listener, move |head, body| {
        let request = serde_json::from_slice(body)
            .ok()
            .filter(|_| head.uri.path().ends_with("/invocations"))?;
        let stack = stack.clone();
        let answer = async move {
            sleep(LATENCY).await;
            Ok(Response::new(stack.api(request).await.to_string()))
        };
        Some(answer.boxed())
    }));

    let mut command = Command::new(env!("CARGO_BIN_EXE_gatepost"));
    command.env_clear().envs(variables(&endpoint, "gatepost"));
    command.envs([("AWS_CONFIG_FILE", "/dev/null"), ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")]);
    (command, server.abort_handle())
}

async fn added_seconds(migration: f64) -> f64 {
    let (sim, _) = scene::account(0).await;
    let (mut command, server) = serve(&Arc::new(Stack::deploy(&sim))).await;
    command.args(["deploy", "--cluster", CLUSTER, "--service", "web", "--image", "repo/web:9f2c"]);
    command.args(["--actor", "bench", "--", "sleep", &migration.to_string()]);
    let began = sim.now();
    let output = spawn_blocking(move || command.output()).await.unwrap().unwrap();
    let taken = scene::seconds(began, sim.now());
    server.abort();
    assert!(output.status.success(), "{output:?}");

    let step = sim
        .tasks()
        .into_iter()
        .find(|task| task.started_by.as_ref().is_some_and(|by| by.starts_with("gatepost/")))
        .unwrap();
    let migration = scene::seconds(step.created_at, TaskRecord::exited_at(&step).unwrap());
    let (updated_at, finished_at) = scene::last_deployment(&sim, "web");
    taken - migration - AGENT_SECONDS - (finished_at.unwrap() - updated_at)
}
