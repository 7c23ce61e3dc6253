//! What gatepost says of each release, beside what the simulator knows to have happened.
//!
//! Only the times at which a release arrived and ended, its order's number, and whether a stack sent
//! it, are taken from the table: nothing else can tell them.

use std::cell::Ref;
use std::ops::Range;

use gatepost_sim::{Call, TaskRecord};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::play::{Notes, Play, has_passed};
use super::scene::{AFTER, CHECK};
use crate::support::text;

pub struct History<'a> {
    pub play: &'a Play<'a>,
    pub notes: Ref<'a, Notes>,
    pub calm_at: Timestamp,
    /// In order of arrival.
    pub releases: Vec<Release>,
    pub tasks: Vec<TaskRecord>,
    pub launches: Vec<Call>,
    pub updates: Vec<Call>,
}

#[derive(Debug)]
pub struct Release {
    pub id: String,
    pub order: usize,
    /// For a rollback, that of the release which it undoes.
    pub spec: Value,
    pub is_rollback: bool,
    /// A stack's rollback is in no lock's queue, and nor is a run without a lock.
    pub has_lock: bool,
    pub arrived_at: Timestamp,
    pub ended_at: Timestamp,
    pub status: Value,
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub struct Step {
    pub name: String,
    /// Whether it follows the update, as a check or in `After`.
    pub after: bool,
    /// As the status has it.
    pub state: String,
    pub tasks: Vec<TaskRecord>,
}

impl<'a> History<'a> {
    pub async fn read(play: &'a Play<'a>, calm_at: Timestamp) -> Self {
        let mut writes = play.stack.writes();
        writes.retain(|(_, item)| item.key.sk == "record");
        let mut releases: Vec<Release> = Vec::new();
        for (arrived_at, item) in &writes {
            let id = item.key.pk.strip_prefix("release#").unwrap();
            if releases.iter().any(|release| release.id == id) {
                continue;
            }
            let record: Value = serde_json::from_str(&item.body).unwrap();

            let mut later = writes.iter().filter(|(_, later)| later.key == item.key);
            let ended = later.find(|(_, later)| !later.body.contains(r#""ending":null"#));
            let status = play.insist(&json!({"Action": "GetRelease", "Id": id})).await.unwrap();
            let order = match releases.iter().find(|undone| status["RollbackOf"] == undone.id) {
                Some(undone) => undone.order,
                None => text(&record["work"]["tags"]["order"]).parse().unwrap(),
            };
            let step = |(index, step): (usize, &Value)| Step {
                name: text(&step["Name"]).to_owned(),
                after: step["Name"] == CHECK || AFTER.contains(&text(&step["Name"])),
                state: text(&step["State"]).to_owned(),
                tasks: play.steps(&format!("{id}/{index}/")),
            };
            releases.push(Release {
                id: id.to_owned(),
                order,
                spec: play.notes.borrow().specs[order].clone(),
                is_rollback: status["Kind"] == "Rollback",
                has_lock: record["place"] != "Outside" && status["Lock"] != "",
                arrived_at: *arrived_at,
                ended_at: ended.expect("every release has ended").0,
                steps: status["Steps"].as_array().unwrap().iter().enumerate().map(step).collect(),
                status,
            });
        }
        let sim = &play.stack.sim;
        let (launches, updates) = (sim.calls_to("RunTask"), sim.calls_to("UpdateService"));
        Self {
            play,
            notes: play.notes.borrow(),
            calm_at,
            releases,
            tasks: sim.tasks(),
            launches,
            updates,
        }
    }

    pub fn release(&self, id: &str) -> &Release {
        self.releases.iter().find(|release| release.id == id).unwrap()
    }

    /// Deploys and runs: those that may run steps.
    pub fn forward(&self) -> impl Iterator<Item = &Release> {
        self.releases.iter().filter(|release| !release.is_rollback)
    }

    /// The releases that `release` must wait for, the nearest first. A rollback waits for none.
    pub fn ahead_of<'b>(&'b self, release: &'b Release) -> impl Iterator<Item = &'b Release> {
        let earlier = self.releases.iter().rev().skip_while(|other| other.id != release.id).skip(1);
        earlier.filter(|other| {
            !release.is_rollback && other.has_lock && other.lock() == release.lock()
        })
    }

    /// The image of a revision's first container.
    pub fn image(&self, definition: &str) -> String {
        let request = json!({"taskDefinition": definition});
        let found = self.play.stack.sim.ecs("DescribeTaskDefinition", request).unwrap();
        text(&found["taskDefinition"]["containerDefinitions"][0]["image"]).to_owned()
    }

    /// Whether two names are of one image, with or without its digest or that of its index.
    pub fn is_same_code(&self, first: &str, second: &str) -> bool {
        let sim = &self.play.stack.sim;
        sim.image_digest(first) == sim.image_digest(second)
    }

    /// Whether `release` would put `service` back on `definition`. A rollback may use both the old
    /// revision and a copy that names its digest. No tag moves in this workload.
    pub fn is_way_back(&self, release: &Release, service: &str, definition: &str) -> bool {
        let key = if release.is_rollback { "TaskDefinition" } else { "Previous" };
        // `OnFailure` passes over what earlier releases left that was no good either.
        let earlier = self.forward().filter(|it| {
            !release.is_rollback
                && it.ended_at <= release.ended_at
                && it.status["State"] == "FAILED"
        });
        let mut old = earlier.chain([release]).filter_map(|it| it.service(service)?[key].as_str());
        let is_same_code = |old| self.is_same_code(&self.image(old), &self.image(definition));
        (release.is_rollback || release.rolls_itself_back()) && old.any(is_same_code)
    }

    /// The earliest moment at which a release can have held its lock, with its steps behind it.
    pub fn cleared_at(&self, release: &Release) -> Option<Timestamp> {
        let mut at = self
            .ahead_of(release)
            .map(|other| other.ended_at)
            .fold(release.arrived_at, Timestamp::max);
        for step in release.steps.iter().filter(|step| !step.after && step.state != "SKIPPED") {
            at = at.max(step.passed_at()?);
        }
        Some(at)
    }

    /// Each time that a service was steady on a definition, after a deployment or a rollback.
    pub fn steady_times(&self, service: &str) -> Vec<(String, Range<Timestamp>)> {
        let ecs = |operation, input| self.play.stack.sim.ecs(operation, input).unwrap();
        let (mut briefs, mut token) = (Vec::new(), Value::Null);
        loop {
            let request = json!({"service": service, "nextToken": token});
            let mut page = self.play.ecs("ListServiceDeployments", request);
            briefs.append(page["serviceDeployments"].as_array_mut().unwrap());
            token = page["nextToken"].take();
            if token.is_null() {
                break;
            }
        }
        let finished_at = |brief: &Value| brief.get("finishedAt").map_or(Timestamp::MAX, time);
        let dates = |brief: &Value| (time(&brief["createdAt"]), finished_at(brief));
        briefs.sort_by_key(|brief| std::cmp::Reverse(dates(brief)));
        let (mut times, mut until) = (Vec::new(), Timestamp::MAX);
        for brief in &briefs {
            let revision = match text(&brief["status"]) {
                "SUCCESSFUL" => brief["targetServiceRevisionArn"].clone(),
                "ROLLBACK_SUCCESSFUL" => {
                    let arns = json!({"serviceDeploymentArns": [brief["serviceDeploymentArn"]]});
                    let mut found = ecs("DescribeServiceDeployments", arns);
                    found["serviceDeployments"][0]["rollback"]["serviceRevisionArn"].take()
                }
                _ => Value::Null,
            };
            if !revision.is_null() {
                let found =
                    ecs("DescribeServiceRevisions", json!({"serviceRevisionArns": [revision]}));
                let definition = name(&found["serviceRevisions"][0]["taskDefinition"]);
                times.push((definition.to_owned(), time(&brief["finishedAt"])..until));
            }
            until = time(&brief["createdAt"]);
        }
        times
    }
}

impl Release {
    pub fn lock(&self) -> &str {
        // A rollback by service takes the lock of the service's last deploy, whichever it undoes.
        let lock = if self.is_rollback { &self.status["Lock"] } else { &self.spec["Lock"] };
        lock.as_str().unwrap_or_default()
    }

    pub fn is_run(&self) -> bool {
        self.status["Kind"] == "Run"
    }

    /// Whether it stands for a deployment that the hook holds. The hook's own spec names no cluster.
    pub fn is_gate(&self) -> bool {
        self.spec.get("Cluster").is_none()
    }

    pub fn rolls_itself_back(&self) -> bool {
        !self.is_rollback
            && self.spec["OnFailure"] == "Rollback"
            && self.status["State"] == "FAILED"
    }

    pub fn has_superseded(&self, other: &Self) -> bool {
        self.status["Superseded"]
            .as_array()
            .is_some_and(|ids| ids.iter().any(|id| *id == *other.id))
    }

    /// The new image that its spec gives, if it gives one.
    pub fn image(&self) -> Option<&str> {
        self.spec["Image"].as_str().or(self.spec["Images"]["app"].as_str())
    }

    pub fn definition(&self) -> &str {
        name(&self.status["TaskDefinition"])
    }

    pub fn tasks(&self) -> impl Iterator<Item = &TaskRecord> {
        self.steps.iter().flat_map(|step| &step.tasks)
    }

    pub fn services(&self) -> &[Value] {
        self.status["Services"].as_array().unwrap()
    }

    pub fn service(&self, name: &str) -> Option<&Value> {
        self.services().iter().find(|service| service["Name"] == name)
    }
}

impl Step {
    pub fn passed_at(&self) -> Option<Timestamp> {
        self.tasks.iter().find(|task| has_passed(task))?.exited_at()
    }
}

/// What follows the last `/` of an ARN.
pub fn name(arn: &Value) -> &str {
    text(arn).rsplit('/').next().unwrap()
}

fn time(seconds: &Value) -> Timestamp {
    Timestamp::UNIX_EPOCH + std::time::Duration::from_secs_f64(seconds.as_f64().unwrap())
}
