//! `gatepost demo`: both jobs, against the simulator, on a virtual clock.
//!
//! The script only acts and waits. Every line under a heading is an answer of the API, or is read
//! from the simulator.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::local::Local;
use super::scenery::{self, CLUSTER};
use crate::app::Function;
use crate::model::{READY_ATTRIBUTE, elapsed, listed};
use crate::sim::{Host, Program, Sim, TaskRecord};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const GROUP: &str = "on-demand";
/// Any part of the story that takes longer than this has gone wrong.
const PATIENCE_SECONDS: u32 = 900;

pub fn run(out: &mut dyn Write) -> Result {
    // Without an I/O driver, nothing on this runtime can open a socket.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    runtime.block_on(async {
        let start = Timestamp::constant(1_800_000_000, 0);
        let sim = Sim::new(start);
        scenery::set_up(&sim, 3)?;
        script_migrations(&sim);
        let local = Local::new(sim, &[CLUSTER]);
        tokio::spawn(local.clone().run());
        Demo { local, out, start }.tell().await
    })
}

fn script_migrations(sim: &Sim) {
    sim.on_launch(|launch| {
        let after = Duration::from_secs(40);
        (launch.command == ["bin/rails", "db:migrate"]).then(|| match launch.revision {
            2 => Program::exits(0, after).prints(["== AddPlanToAccounts: migrated (38.2s)"]),
            _ => Program::exits(1, after).prints([
                "== AddIndexToEmails: migrating",
                "PG::UniqueViolation: could not create unique index \"index_users_on_email\"",
                "DETAIL: Key (email)=(sales@example.com) is duplicated.",
            ]),
        })
    });
}

struct Demo<'a> {
    local: Local,
    out: &'a mut dyn Write,
    start: Timestamp,
}

impl Demo<'_> {
    async fn tell(&mut self) -> Result {
        writeln!(
            self.out,
            "gatepost's own functions, against a simulated ECS. Times are simulated too."
        )?;

        self.heading("A migration passes, and the service moves")?;
        self.release("web:2").await?;

        self.heading("A migration fails, and the service stays")?;
        self.release("web:3").await?;

        self.heading("A daemon covers the cluster")?;
        let spec = json!({"Cluster": CLUSTER, "Name": "agent", "TaskDefinition": "agent:1"});
        self.send(json!({"Action": "PutDaemon", "Spec": spec})).await?;
        self.watch_daemon(|status| status["State"] == "STEADY").await?;

        self.heading("A host joins")?;
        let host = self.local.sim.add_host(CLUSTER, Host::default());
        self.show_host(&host)?;
        self.watch_daemon(|status| status["Desired"] == 4 && status["Ready"] == 4).await?;
        self.show_host(&host)?;

        self.heading("Its daemon dies, and returns")?;
        let task = self.tasks_on(&host).pop().ok_or("the host has no daemon")?;
        self.local.sim.exit_task(&task.arn, 137);
        self.watch_daemon(|status| status["Ready"] == 3).await?;
        self.show_host(&host)?;
        self.watch_daemon(|status| status["Ready"] == 4).await?;
        self.show_host(&host)?;

        self.tell_of_a_fleet().await
    }

    async fn tell_of_a_fleet(&mut self) -> Result {
        let sim = self.local.sim.clone();
        self.heading("A group scales out, and its new instance waits for the daemon")?;
        sim.add_group(GROUP, scenery::group());
        let spec = json!({"Cluster": CLUSTER, "AutoScalingGroup": GROUP});
        self.send(json!({"Action": "PutFleet", "Spec": spec, "Wait": true})).await?;
        let instance = sim.launch_instance(GROUP, Some(Duration::from_secs(20)));
        self.watch_instance(&instance, "InService").await?;

        self.heading("A bad revision gets no further than its canary")?;
        sim.ecs("RegisterTaskDefinition", scenery::agent("repo/agent:broken"))?;
        let crash = Program::exits(2, Duration::from_secs(1));
        sim.on_launch(move |launch| launch.image.ends_with(":broken").then(|| crash.clone()));
        let spec = json!({"Cluster": CLUSTER, "Name": "agent", "TaskDefinition": "agent:2"});
        self.send(json!({"Action": "PutDaemon", "Spec": spec})).await?;
        self.watch_daemon(|status| status["State"] == "ROLLED_BACK" && status["Ready"] == 5)
            .await?;
        let tried = sim.tasks().into_iter().filter(|task| task.definition == "agent:2");
        let hosts: BTreeSet<_> = tried.map(|task| task.host).collect();
        self.line("ECS", &format!("hosts that ever ran agent:2: {}", hosts.len()))?;

        self.heading("The group scales in: the app first, then the daemon, then the host")?;
        let app = scenery::container("report", "repo/report");
        sim.ecs(
            "RegisterTaskDefinition",
            json!({"family": "report", "containerDefinitions": [app]}),
        )?;
        let job = Program::exits(0, Duration::from_secs(30));
        sim.on_launch(move |launch| (launch.family == "report").then(|| job.clone()));
        let hosts = [sim.host_of(&instance)];
        let task =
            json!({"cluster": CLUSTER, "taskDefinition": "report", "containerInstances": hosts});
        sim.ecs("StartTask", task)?;
        sim.terminate_instance(&instance);
        self.watch_instance(&instance, "Terminated").await
    }

    /// Shows each change in what the simulator has of an instance, until it is in the state `end`.
    async fn watch_instance(&mut self, instance: &str, end: &str) -> Result {
        let (sim, mut shown) = (self.local.sim.clone(), String::new());
        for _ in 0..PATIENCE_SECONDS {
            let state = sim.instance_state(instance);
            let host = sim.host_of(instance).map_or("not registered".into(), |host| {
                let tasks =
                    self.tasks_on(&host).into_iter().filter(|task| task.last_status == "RUNNING");
                let running = listed(tasks.map(|task| task.definition));
                let ready = if sim.host_attribute(&host, READY_ATTRIBUTE).is_some() {
                    " and ready"
                } else {
                    ""
                };
                format!("{}{ready}, and runs [{running}]", sim.host_status(&host))
            });
            let news = format!("the instance is {state}; its host is {host}");
            if news != shown {
                self.line("ECS", &news)?;
                shown = news;
            }
            if state == end {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Err(format!("the demo is stuck at: {shown}").into())
    }

    async fn release(&mut self, definition: &str) -> Result {
        let command = ["bin/rails", "db:migrate"];
        let spec = json!({
            "Cluster": CLUSTER,
            "TaskDefinition": definition,
            "Services": ["web"],
            "Command": command,
        });
        let accepted = self.send(json!({"Action": "Release", "Spec": spec})).await?;
        let request = json!({"Action": "GetRelease", "Id": accepted["Id"]});
        let status = self.watch(&request, |status| status.get("EndedAt").is_some()).await?;
        for line in status["Error"]["LogTail"].as_array().into_iter().flatten() {
            self.line("", &format!("| {}", text(line)))?;
        }
        let running = self.local.sim.service_definition(CLUSTER, "web");
        self.line("ECS", &format!("the service web runs {running}"))
    }

    async fn watch_daemon(&mut self, done: impl Fn(&Value) -> bool) -> Result {
        let request = json!({"Action": "GetDaemon", "Cluster": CLUSTER, "Name": "agent"});
        self.watch(&request, done).await.map(drop)
    }

    /// Asks every second, and shows each answer that differs from the last.
    async fn watch(&mut self, request: &Value, done: impl Fn(&Value) -> bool) -> Result<Value> {
        let mut shown = String::new();
        for _ in 0..PATIENCE_SECONDS {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let status = self.local.invoke(Function::Api, &request.to_string()).await?;
            let reasons = status["Problems"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|problem| text(&problem["Reason"]));
            let news = [text(&status["Summary"])]
                .into_iter()
                .chain(reasons)
                .collect::<Vec<_>>()
                .join(": ");
            if news != shown {
                self.line(text(&status["State"]), &news)?;
                shown = news;
            }
            if done(&status) {
                return Ok(status);
            }
        }
        Err(format!("the demo is stuck at: {shown}").into())
    }

    async fn send(&mut self, request: Value) -> Result<Value> {
        self.line("request", &format!("{} {}", text(&request["Action"]), request["Spec"]))?;
        Ok(self.local.invoke(Function::Api, &request.to_string()).await?)
    }

    fn tasks_on(&self, host: &str) -> Vec<TaskRecord> {
        self.local
            .sim
            .tasks()
            .into_iter()
            .filter(|task| task.host.as_deref() == Some(host))
            .collect()
    }

    fn show_host(&mut self, host: &str) -> Result {
        let running =
            self.tasks_on(host).iter().filter(|task| task.last_status == "RUNNING").count();
        let mark =
            self.local.sim.host_attribute(host, READY_ATTRIBUTE).unwrap_or_else(|| "unset".into());
        self.line(
            "ECS",
            &format!("on the new host, running tasks: {running}; {READY_ATTRIBUTE}: {mark}"),
        )
    }

    fn heading(&mut self, title: &str) -> Result {
        Ok(writeln!(self.out, "\n{title}")?)
    }

    fn line(&mut self, label: &str, news: &str) -> Result {
        let seconds = elapsed(self.start, self.local.sim.now()).as_secs();
        Ok(writeln!(self.out, "  {}:{:02}  {label:<11}  {news}", seconds / 60, seconds % 60)?)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
