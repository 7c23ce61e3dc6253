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
use super::sample_account::{self, CLUSTER};
use super::view::{self, Canvas};
use crate::api::{
    DaemonStatus, GetDaemon, GetRelease, ListServices, Options, PutDaemon, PutFleet, Release,
    Request, ResourceState, Rollback, WithSpec, payload,
};
use crate::app::Function;
use crate::model::{READY_ATTRIBUTE, elapsed, listed};
use gatepost_sim::{Host, Program, Sim, TaskRecord};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const GROUP: &str = "on-demand";
/// Any part of the story that takes longer than this has gone wrong.
const TIMEOUT_SECONDS: u32 = 900;

pub fn run(out: &mut dyn Write) -> Result {
    // Every demo tells the same story, down to its ids.
    fastrand::seed(7);
    // Without an I/O driver, nothing on this runtime can open a socket.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    runtime.block_on(async {
        let start = Timestamp::constant(1_800_000_000, 0);
        let sim = Sim::new(start);
        sample_account::set_up(&sim, 3)?;
        script_steps(&sim);
        let local = Local::new(sim, &[CLUSTER]);
        tokio::spawn(local.clone().run());
        Demo { local, out, start }.tell().await
    })
}

fn script_steps(sim: &Sim) {
    sim.on_launch(|launch| {
        let after = Duration::from_secs(40);
        Some(match (launch.command.first()?.as_str(), launch.image.as_str()) {
            ("bin/smoke", _) => Program::exits(1, after / 8).prints(["GET /checkout: 500"]),
            (_, "repo/web:3") => Program::exits(1, after).prints([
                "== AddIndexToEmails: migrating",
                "PG::UniqueViolation: could not create unique index \"index_users_on_email\"",
                "DETAIL: Key (email)=(sales@example.com) is duplicated.",
            ]),
            _ => Program::exits(0, after).prints(["== AddPlanToAccounts: migrated (38.2s)"]),
        })
    });
}

fn release_of(definition: &str) -> Value {
    json!({
        "Cluster": CLUSTER,
        "TaskDefinition": definition,
        "Version": definition.replace("web:", "v"),
        "Services": ["web"],
        "Command": ["bin/rails", "db:migrate"],
    })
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
        self.release(release_of("web:2")).await?;

        self.heading("A migration fails, and the service stays")?;
        self.release(release_of("web:3")).await?;

        self.heading("A check fails, and the release rolls itself back")?;
        let mut spec = release_of("web:2");
        (spec["Image"], spec["Version"]) = ("repo/web:4".into(), "v4".into());
        spec["Checks"] = json!([{"Name": "smoke", "Command": ["bin/smoke"]}]);
        spec["OnFailure"] = "Rollback".into();
        self.release(spec).await?;

        self.heading("Two more releases pass, and `gatepost status` says what is live")?;
        for version in [5, 6] {
            let mut spec = release_of("web:2");
            spec["Image"] = format!("repo/web:{version}").into();
            spec["Version"] = format!("v{version}").into();
            let id = self.ask(&Release(WithSpec::new(spec))).await?.id.to_string();
            let (request, quiet) = (GetRelease { id }, |_: &_| Default::default());
            let status = self.watch(&request, quiet, |status| status.ended_at.is_some()).await?;
            self.line(&status.state.to_string(), &status.summary)?;
        }
        self.show_what_is_live().await?;

        self.heading("`gatepost rollback --to v2` goes back past both")?;
        let rollback = Rollback {
            id: None,
            cluster: Some(CLUSTER.into()),
            service: Some("web".into()),
            to: Some("v2".into()),
            inspected: None,
            options: Options::default(),
        };
        let accepted = self.ask(&rollback).await?;
        self.watch_release(accepted.id.to_string()).await?;
        self.show_what_is_live().await?;

        self.heading("A daemon covers the cluster")?;
        let spec = json!({"Cluster": CLUSTER, "Name": "agent", "TaskDefinition": "agent:1"});
        self.send(&PutDaemon(WithSpec::new(spec))).await?;
        self.watch_daemon(|status| status.state == ResourceState::Steady).await?;

        self.heading("A host joins")?;
        let host = self.local.sim.add_host(CLUSTER, Host::default());
        self.show_host(&host)?;
        self.watch_daemon(|status| status.desired == 4 && status.ready == 4).await?;
        self.show_host(&host)?;

        self.heading("Its daemon dies, and returns")?;
        let task = self.tasks_on(&host).pop().ok_or("the host has no daemon")?;
        self.local.sim.exit_task(&task.arn, 137);
        self.watch_daemon(|status| status.ready == 3).await?;
        self.show_host(&host)?;
        self.watch_daemon(|status| status.ready == 4).await?;
        self.show_host(&host)?;

        self.tell_of_a_fleet().await
    }

    async fn tell_of_a_fleet(&mut self) -> Result {
        let sim = self.local.sim.clone();
        self.heading("A group scales out, and its new instance waits for the daemon")?;
        sim.add_group(GROUP, sample_account::group());
        let spec = json!({"Cluster": CLUSTER, "AutoScalingGroup": GROUP});
        let options = Options { wait: true, ..Options::default() };
        self.send(&PutFleet(WithSpec::with(spec, options))).await?;
        let instance = sim.launch_instance(GROUP, Some(Duration::from_secs(20)));
        self.watch_instance(&instance, "InService").await?;

        self.heading("A bad revision gets no further than its canary")?;
        sim.ecs("RegisterTaskDefinition", sample_account::agent("repo/agent:broken"))?;
        let crash = Program::exits(2, Duration::from_secs(1));
        sim.on_launch(move |launch| launch.image.ends_with(":broken").then(|| crash.clone()));
        let spec = json!({"Cluster": CLUSTER, "Name": "agent", "TaskDefinition": "agent:2"});
        self.send(&PutDaemon(WithSpec::new(spec))).await?;
        self.watch_daemon(|status| status.state == ResourceState::RolledBack && status.ready == 5)
            .await?;
        let tried = sim.tasks().into_iter().filter(|task| task.definition == "agent:2");
        let hosts: BTreeSet<_> = tried.map(|task| task.host).collect();
        self.line("ECS", &format!("hosts that ever ran agent:2: {}", hosts.len()))?;

        self.heading("The group scales in: the app first, then the daemon, then the host")?;
        let app = sample_account::container("report", "repo/report");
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
        for _ in 0..TIMEOUT_SECONDS {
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

    async fn release(&mut self, spec: Value) -> Result {
        let accepted = self.send(&Release(WithSpec::new(spec))).await?;
        self.watch_release(accepted.id.to_string()).await
    }

    async fn watch_release(&mut self, id: String) -> Result {
        let request = GetRelease { id };
        let status = self
            .watch(
                &request,
                |status| (status.state.to_string(), status.summary.clone()),
                |status| status.ended_at.is_some(),
            )
            .await?;
        for line in status.error.iter().flat_map(|error| &error.log_tail) {
            self.line("", &format!("| {line}"))?;
        }
        let running = self.local.sim.service_definition(CLUSTER, "web");
        self.line("ECS", &format!("the service web runs {running}"))
    }

    async fn show_what_is_live(&mut self) -> Result {
        let request = ListServices { cluster: CLUSTER.into(), ..ListServices::default() };
        let list = self.ask(&request).await?;
        for line in view::live::table(&list, false, self.local.sim.now()) {
            self.line("status", &line.render(Canvas::default()))?;
        }
        Ok(())
    }

    async fn watch_daemon(&mut self, done: impl Fn(&DaemonStatus) -> bool) -> Result {
        let request = GetDaemon { cluster: CLUSTER.into(), name: "agent".into() };
        let describe = |status: &DaemonStatus| {
            let reasons = status.problems.iter().map(|problem| problem.reason.as_str());
            let news: Vec<_> = [status.summary.as_str()].into_iter().chain(reasons).collect();
            (status.state.to_string(), news.join(": "))
        };
        self.watch(&request, describe, done).await.map(drop)
    }

    /// Asks every second. `describe` gives an answer's state and news, which are shown when the
    /// news changes.
    async fn watch<R: Request>(
        &mut self,
        request: &R,
        describe: impl Fn(&R::Answer) -> (String, String),
        done: impl Fn(&R::Answer) -> bool,
    ) -> Result<R::Answer> {
        let mut shown = String::new();
        for _ in 0..TIMEOUT_SECONDS {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let status = self.ask(request).await?;
            let (state, news) = describe(&status);
            if news != shown {
                self.line(&state, &news)?;
                shown = news;
            }
            if done(&status) {
                return Ok(status);
            }
        }
        Err(format!("the demo is stuck at: {shown}").into())
    }

    /// Shows a request that has a spec, and sends it.
    async fn send<R: Request>(&mut self, request: &R) -> Result<R::Answer> {
        self.line("request", &format!("{:?} {}", R::ACTION, payload(request)["Spec"]))?;
        self.ask(request).await
    }

    async fn ask<R: Request>(&self, request: &R) -> Result<R::Answer> {
        let answer = self.local.invoke(Function::Api, &payload(request).to_string()).await?;
        Ok(serde_json::from_value(answer)?)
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
