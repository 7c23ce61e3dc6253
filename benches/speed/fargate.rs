//! An account whose Fargate is as slow as published measurements say, and timing a program against
//! it on the real clock.

use std::fs;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{ACCOUNT, Image, Options, REGION, Sim};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::rows::command::serve;
use crate::scene::{self, AGENT_SECONDS};
use crate::stack::Stack;

/// With the 8 s for a network interface, a task starts in 56 s. That is the median of ten starts of
/// a 413 MB image. <https://elasticscale.com/blog/reduce-aws-fargate-pull-times-with-soci>
const PULL: Duration = Duration::from_secs(48);
/// With it, a deployment ends 129 s after it has started its tasks, as one of two tasks behind a
/// load balancer did. <https://github.com/turnerlabs/fargate/issues/34>
const WARM_UP: Duration = Duration::from_secs(69);

/// A tag that ends in `-mN` has the migrations N.
pub fn image(tag: &str) -> String {
    format!("{ACCOUNT}.dkr.ecr.{REGION}.amazonaws.com/web:{tag}")
}

pub fn definition(family: &str, image: &str) -> Value {
    let mut definition = sample_account::web(image);
    definition["family"] = family.into();
    definition
}

/// One account and its stack, for one program to be timed against.
pub struct Track {
    pub stack: Arc<Stack>,
    /// Where the program runs.
    folder: TempDir,
}

/// In seconds.
pub struct Time {
    /// From the program's start to its exit.
    pub taken: f64,
    /// The part of that which ECS needed.
    pub own: f64,
}

impl Track {
    /// Each of `services` has a family of its own. Call this on the virtual clock.
    pub async fn new(services: &[String]) -> Self {
        let sim =
            scene::empty(Options { fargate_pull: PULL, warm_up: WARM_UP, ..Options::default() });
        sim.ecs("CreateCluster", json!({"clusterName": CLUSTER})).unwrap();
        sim.describe_images(|tag| {
            let label = |(_, n)| ("migrations".into(), format!("9f2c41d{n}"));
            Some(Image {
                labels: tag.split_once("-m").map(label).into_iter().collect(),
                ..Image::default()
            })
        });
        for name in services {
            sim.ecs("RegisterTaskDefinition", definition(name, &image("1-m1"))).unwrap();
            sim.ecs("CreateService", sample_account::service(name, name)).unwrap();
        }
        sleep(Duration::from_mins(1)).await;
        Self { stack: Arc::new(Stack::deploy(&sim)), folder: tempfile::tempdir().unwrap() }
    }

    pub fn write(&self, name: &str, documents: &[Value]) {
        let text: Vec<_> = documents.iter().map(Value::to_string).collect();
        fs::write(self.folder.path().join(name), text.join("\n")).unwrap();
    }

    pub async fn deploy(&self, line: &str) -> Time {
        self.time(|gatepost| {
            gatepost.args(["deploy", "--actor", "bench"]).args(line.split(' '));
        })
        .await
    }

    /// `choose` gets the command `gatepost`, with the account's variables, and may replace it.
    pub async fn time(&self, choose: impl FnOnce(&mut Command)) -> Time {
        let ((mut command, server), sim) = (serve(&self.stack).await, &self.stack.sim);
        choose(&mut command);
        command.current_dir(&self.folder);
        let began = sim.now();
        let output = spawn_blocking(move || command.output()).await.unwrap().unwrap();
        let taken = scene::seconds(began, sim.now());
        server.abort();
        assert!(output.status.success(), "{output:?}");
        Time { taken, own: own_time(sim, began) }
    }
}

/// What no tool could save: the longest task of each command since `began`, up to ECS's report of
/// its exit, and the longest deployment.
fn own_time(sim: &Sim, began: jiff::Timestamp) -> f64 {
    let mut longest = std::collections::BTreeMap::<_, f64>::new();
    for task in sim.tasks().iter().filter(|task| task.created_at >= began) {
        let (stage, seconds) = if let Some(service) = task.group.strip_prefix("service:") {
            let (updated_at, finished_at) = scene::last_deployment(sim, service);
            (None, finished_at.unwrap() - updated_at)
        } else {
            let ran = scene::seconds(task.created_at, task.exited_at().unwrap());
            (Some(task.command.clone()), ran + AGENT_SECONDS)
        };
        let most = longest.entry(stage).or_default();
        *most = most.max(seconds);
    }
    longest.values().sum()
}
