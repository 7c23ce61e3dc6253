//! What the callers and everybody else have asked for and been told, by their own account.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

use gatepost::app::Function;
use gatepost::model::{Code, Error};
use gatepost_sim::TaskRecord;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::frame::Stack;
use crate::frame::dice::linger;
use crate::support::merged;

/// A spec. Its number is in its tags, so the release that it leads to can be told even when every
/// answer is lost.
#[derive(Clone)]
pub struct Order {
    pub number: usize,
    pub spec: Value,
}

impl Order {
    pub fn action(&self) -> &str {
        if self.spec.get("Service").is_some() { "Run" } else { "Release" }
    }
}

#[derive(Default)]
pub struct Notes {
    pub specs: Vec<Value>,
    /// Each order's number, once for every caller that has sent it.
    pub asks: Vec<usize>,
    pub accepted: Vec<Accepted>,
    /// When each release was first asked to be cancelled, and to be resolved.
    pub cancelled: BTreeMap<String, Timestamp>,
    pub resolved: BTreeMap<String, Timestamp>,
    /// The task tokens whose executions were stopped, and when.
    pub stopped: BTreeMap<String, Timestamp>,
    pub stack_requests: Vec<StackRequest>,
    pub freeze: Option<Freeze>,
    /// The service that has the hook, and the hook's lock.
    pub hooked: Option<(&'static str, Value)>,
}

impl Notes {
    /// A release of the hooked service takes the hook's lock too.
    pub fn takes(&self, spec: &Value, lock: &str) -> bool {
        let names = |service: &str| {
            spec["Services"].as_array().is_some_and(|all| all.contains(&service.into()))
        };
        spec["Lock"] == lock
            || self.hooked.as_ref().is_some_and(|(service, its)| names(service) && its == lock)
    }
}

/// A freeze begins and ends at some moment between a request and its answer.
pub struct Freeze {
    pub lock: &'static str,
    pub possible: Range<Timestamp>,
    pub certain: Option<Range<Timestamp>>,
    /// The release that the answer named.
    pub under_way: Option<String>,
}

/// A `Release` or `Run` request that was answered.
pub struct Accepted {
    pub at: Timestamp,
    pub order: usize,
    pub request_id: Option<String>,
    pub token: Option<String>,
    pub status: Value,
}

pub struct StackRequest {
    pub id: String,
    pub sent_at: Timestamp,
    pub expires_at: Timestamp,
}

pub struct Play<'a> {
    pub stack: &'a Stack,
    pub notes: RefCell<Notes>,
}

impl<'a> Play<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        Self { stack, notes: RefCell::default() }
    }

    pub fn order(&self, spec: Value) -> Order {
        let specs = &mut self.notes.borrow_mut().specs;
        let number = specs.len();
        let spec = merged(spec, json!({"Tags": {"order": number.to_string()}}));
        specs.push(spec.clone());
        Order { number, spec }
    }

    pub fn now(&self) -> Timestamp {
        self.stack.sim.now()
    }

    /// Asks until the answer is not `Unavailable`.
    pub async fn insist(&self, request: &Value) -> Result<Value, Error> {
        for _ in 0..1000 {
            match self.stack.invoke(Function::Api, request).await {
                Err(error) if error.code == Code::Unavailable => linger(1..=30).await,
                answer => return answer,
            }
        }
        panic!("the API stays unavailable for {}", request["Action"]);
    }

    /// For a request that was sent `at`, and refused.
    pub fn assert_frozen(&self, order: &Order, at: Timestamp, error: &Error) {
        let notes = self.notes.borrow();
        let freeze = notes.freeze.as_ref().filter(|it| notes.takes(&order.spec, it.lock));
        let may_be_frozen = freeze.is_some_and(|it| at < it.possible.end);
        let goes_through = order.action() == "Run" || order.spec["IgnoreFreeze"] == true;
        assert!(error.code == Code::Frozen && may_be_frozen && !goes_through, "{error}");
        self.stack.count("case refused-as-frozen");
    }

    /// Acts as somebody other than gatepost.
    pub fn ecs(&self, operation: &str, input: Value) -> Value {
        let input = merged(json!({"cluster": gatepost::cli::sample_account::CLUSTER}), input);
        self.stack.sim.ecs(operation, input).unwrap()
    }

    /// The tasks whose `startedBy` begins `gatepost/release/` and then `prefix`.
    pub fn steps(&self, prefix: &str) -> Vec<TaskRecord> {
        let prefix = format!("gatepost/release/{prefix}");
        let mut tasks = self.stack.sim.tasks();
        tasks.retain(|task| task.started_by.as_ref().is_some_and(|by| by.starts_with(&prefix)));
        tasks
    }

    /// Something that is still to end: a release, a lock's queue, a step's task or a deployment.
    pub fn unsettled(&self) -> Option<String> {
        let items = self.stack.local.store.items();
        let open = items.iter().find(|item| {
            item.key.pk == "open" || (item.key.sk == "head" && !item.body.contains("[]"))
        });
        if let Some(item) = open {
            let pk = format!("release#{}", item.key.sk);
            return Some(format!("{:?}", items.iter().find(|it| it.key.pk == pk).unwrap_or(item)));
        }
        // A run that has no lock to block closes with its outcome unknown.
        if let Some(item) = items.iter().find(|it| it.body.contains(r#""verdict":"Unknown""#)) {
            return Some(format!("{item:?}"));
        }
        if let Some(task) = self.steps("").iter().find(|task| task.stopped_at.is_none()) {
            return Some(format!("{task:?}"));
        }
        let hooked = json!({
            "cluster": "prod",
            "service": super::scene::HOOKED,
            "status": ["PENDING", "IN_PROGRESS"],
        });
        let listed = self.stack.sim.ecs("ListServiceDeployments", hooked).ok()?;
        listed["serviceDeployments"].get(0).map(Value::to_string)
    }

    /// An event that a release's last reconcile has left for the sweep.
    pub fn unpublished(&self) -> Option<String> {
        let mut items = self.stack.local.store.items().into_iter();
        items.find(|item| item.key.pk == "outbox").map(|item| item.body)
    }
}

/// Promise 1, as the simulator knows it.
pub fn has_passed(task: &TaskRecord) -> bool {
    task.stop_code == Some("EssentialContainerExited") && task.exit_codes.get("app") == Some(&0)
}
