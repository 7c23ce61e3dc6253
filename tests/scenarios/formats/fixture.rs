//! A stack at one moment, as lines of JSON: its table, its queue, and the calls that had changed
//! the account.

use std::fmt;
use std::time::Duration;

use gatepost::ports::{Commit, Expect, Item, Key, Store, Write};
use gatepost_sim::Fault;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::world::{Events, World, text};

pub struct Fixture(Vec<Line>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Call {
        after: Duration,
        operation: String,
        request: Value,
    },
    /// `ids` are those that the simulator had issued, which another version of it may not repeat.
    Moment {
        after: Duration,
        ids: Vec<String>,
    },
    Item {
        pk: String,
        sk: String,
        format: u32,
        expires: Option<Timestamp>,
        body: Value,
    },
    Message(Value),
}

impl Fixture {
    pub fn record(world: &World, start: Timestamp) -> Self {
        let since_start = |at: Timestamp| at.duration_since(start).unsigned_abs();
        let calls = world.sim.calls().into_iter().filter(|call| {
            let reads =
                ["Describe", "List", "Get"].iter().any(|verb| call.operation.starts_with(verb));
            let changes_account = !reads && call.operation != "PutEvents";
            changes_account
                && call.reply.as_ref().is_ok_and(|reply| reply["failures"].get(0).is_none())
        });
        let calls = calls.map(|call| Line::Call {
            after: since_start(call.at),
            operation: call.operation,
            request: call.request,
        });
        let moment = Line::Moment { after: since_start(world.sim.now()), ids: ids(world) };
        let items = world.local.store.items().into_iter().map(|item| Line::Item {
            pk: item.key.pk,
            sk: item.key.sk,
            format: item.format,
            expires: item.expires,
            body: item.body.parse().unwrap(),
        });
        let messages = world
            .local
            .queue
            .pending()
            .into_iter()
            .map(|body| Line::Message(body.parse().unwrap()));
        Self(calls.chain([moment]).chain(items).chain(messages).collect())
    }

    pub fn parse(text: &str) -> Self {
        Self(text.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
    }

    pub async fn restore(self, world: &World) {
        // Until the table is back, gatepost must see and do nothing.
        world.runner.set_down(true);
        world.runner.deliver(Events::Dropped);
        world.sim.inject(Fault::throttle("*"));
        let start = tokio::time::Instant::now();
        let mut new_ids = Vec::new();
        for line in self.0 {
            let renamed = |text: String| {
                new_ids
                    .iter()
                    .fold(text, |text, (old, new): &(String, String)| text.replace(old, new))
            };
            match line {
                Line::Call { after, operation, request } => {
                    tokio::time::sleep_until(start + after).await;
                    let sim = &world.sim;
                    let scales = operation.contains("Lifecycle");
                    if scales {
                        sim.autoscaling(&operation, request)
                    } else {
                        sim.ecs_as(gatepost::cli::local::ACCESS_KEY, &operation, request)
                    }
                    .unwrap();
                }
                Line::Moment { after, ids: old } => {
                    tokio::time::sleep_until(start + after).await;
                    let new = ids(world);
                    assert_eq!(old.len(), new.len(), "the account has come out differently");
                    new_ids = old.into_iter().zip(new).collect();
                }
                Line::Item { pk, sk, format, expires, body } => {
                    let key = Key::new(renamed(pk), renamed(sk));
                    let item =
                        Item { key, version: 1, format, body: renamed(body.to_string()), expires };
                    let commit = world.local.store.commit(vec![Write::Put(item, Expect::Absent)]);
                    assert_eq!(commit.await, Ok(Commit::Done));
                }
                Line::Message(body) => {
                    world.local.queue.push(renamed(body.to_string()), Duration::ZERO)
                }
            }
        }
        world.sim.clear_faults();
        world.sim.clear_calls();
        world.runner.deliver(Events::Once);
        world.runner.set_down(false);
    }
}

impl fmt::Display for Fixture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| writeln!(f, "{}", serde_json::to_string(line).unwrap()))
    }
}

/// The hosts, gatepost's tasks, the held instances and the deployments, each in order of creation.
fn ids(world: &World) -> Vec<String> {
    let list = |value: &Value| value.as_array().unwrap().clone();
    let mut ids = world.hosts.clone();
    ids.extend(world.started_by("gatepost/").into_iter().map(|task| task.arn));
    ids.extend(world.sim.lifecycle_actions().into_iter().map(|action| action.instance));
    for service in list(&world.ecs("ListServices", json!({}))["serviceArns"]) {
        let found = world.ecs("DescribeServices", json!({"services": [service]}));
        let deployments = list(&found["services"][0]["deployments"]);
        ids.extend(deployments.iter().map(|deployment| text(&deployment["id"]).to_owned()));
        let listed = world.ecs("ListServiceDeployments", json!({"service": service}));
        let records = list(&listed["serviceDeployments"]);
        ids.extend(records.iter().map(|record| text(&record["serviceDeploymentArn"]).to_owned()));
    }
    ids.iter().map(|id| id.rsplit('/').next().unwrap().to_owned()).collect()
}
