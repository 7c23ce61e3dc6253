//! The team's services and schedules, and what each really has, as the simulator knows it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{Host, Program, Sim, TaskRecord};
use serde_json::{Value, json};

use crate::frame::Stack;
use crate::frame::dice::{chance, pick, seconds};
use crate::migrations::code::{Code, Commit, Tags};
use crate::migrations::databases::{CONTAINER, SETTING};
use crate::support::{merged, secs, text};

/// What a service's container does, as a step's does the second word of its command.
pub const SERVE: &str = "serve";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thing {
    Service(&'static str),
    /// It runs the latest revision of this family.
    Schedule(&'static str),
}

impl Thing {
    pub fn name(self) -> &'static str {
        let (Self::Service(name) | Self::Schedule(name)) = self;
        name
    }

    pub fn family(self) -> &'static str {
        if self.name() == "admin" { "web" } else { self.name() }
    }

    pub fn app(self) -> &'static str {
        if matches!(self.name(), "blog" | "newsletter") { "blog" } else { "shop" }
    }

    pub fn is_service(self) -> bool {
        matches!(self, Self::Service(_))
    }
}

#[derive(Clone, Copy, Debug)]
enum Layout {
    Together,
    Apart,
    OneFamily,
    OneFamilyApart,
    TwoApps,
}

impl Layout {
    /// What each of the team's pipelines releases, services first.
    fn pipelines(self) -> Vec<Vec<Thing>> {
        let [web, worker, admin, blog] = ["web", "worker", "admin", "blog"].map(Thing::Service);
        let [cron, shared, newsletter] = ["cron", "web", "newsletter"].map(Thing::Schedule);
        match self {
            Self::Together => vec![vec![web, worker, cron, shared]],
            Self::Apart => vec![vec![web, cron, shared], vec![worker]],
            Self::OneFamily => vec![vec![web, admin, cron, shared]],
            Self::OneFamilyApart => vec![vec![web, cron], vec![admin]],
            Self::TwoApps => vec![vec![web, cron], vec![blog, newsletter]],
        }
    }
}

/// A container's variables.
pub type Settings = BTreeMap<String, String>;

/// What a service's tasks run, or what a schedule would if it fired now.
#[derive(Clone)]
pub struct State {
    /// The build that its digest is of.
    pub code: String,
    pub settings: Settings,
    /// The name by which it gets that code.
    pub image: String,
}

impl State {
    pub fn is(&self, other: &Self) -> bool {
        self.code == other.code && self.settings == other.settings
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.image.rsplit('/').next().unwrap().split("sha256").next().unwrap();
        write!(f, "{} {:?} as {name}", self.code, self.settings.values())
    }
}

pub type View = BTreeMap<Thing, State>;

/// What containers do, each as its work and its digest.
#[derive(Default)]
pub struct Script {
    pub failing: Option<(&'static str, String)>,
    pub launched: Vec<(String, String)>,
}

pub struct Account {
    pub sim: Sim,
    pub code: Code,
    pub first: Commit,
    pub pipelines: Vec<Vec<Thing>>,
    pub script: Arc<Mutex<Script>>,
}

impl Account {
    pub fn set_up(stack: &Stack) -> Self {
        use Layout::{Apart, OneFamily, OneFamilyApart, Together, TwoApps};
        let layout = pick(&[Together, Together, Apart, OneFamily, OneFamilyApart, TwoApps]);
        let tags = pick(&[Tags::PerCommit, Tags::PerCommit, Tags::Digests, Tags::Moving]);
        stack.count(format!("layout {layout:?}"));
        stack.count(format!("tags {tags:?}"));
        let code = Code::new(&stack.sim, vec!["shop", "blog"], tags);
        let (sim, first, pipelines) = (stack.sim.clone(), code.commit(), layout.pipelines());
        let account = Self { sim, code, first, pipelines, script: Arc::default() };
        account.choose_programs();
        account.code.promote(&account.first);
        account.ecs("CreateCluster", json!({"clusterName": CLUSTER}));
        account.sim.add_host(CLUSTER, Host::default());
        let settings = Settings::from([(SETTING.into(), "main".into())]);
        for thing in account.things().filter(|thing| account.latest(thing.family()).is_none()) {
            account.register(
                thing.family(),
                &account.code.image(thing.app(), &account.first),
                &settings,
            );
        }
        for service in account.things().filter(|thing| thing.is_service()) {
            let mut service = sample_account::service(service.name(), service.family());
            let (name, strategy) = any_strategy();
            stack.count(format!("strategy {name}"));
            service["deploymentConfiguration"] =
                merged(service["deploymentConfiguration"].take(), strategy);
            account.ecs("CreateService", merged(service, json!({"desiredCount": 1})));
        }
        account
    }

    fn choose_programs(&self) {
        let script = self.script.clone();
        self.sim.on_launch(move |launch| {
            let mut script = script.lock().unwrap();
            let work = launch.command.get(1).map_or(SERVE, String::as_str);
            script.launched.push((work.to_owned(), launch.digest.clone()));
            let fails =
                script.failing.as_ref().is_some_and(|it| it.0 == work && it.1 == launch.digest);
            if work == SERVE {
                return fails.then(|| Program::exits(1, secs(1)));
            }
            Some(Program::exits(fails.into(), seconds(12..=20)))
        });
    }

    pub fn things(&self) -> impl Iterator<Item = Thing> {
        self.pipelines.iter().flatten().copied()
    }

    pub fn ecs(&self, operation: &str, input: Value) -> Value {
        self.sim.ecs(operation, input).unwrap()
    }

    pub fn register(&self, family: &str, image: &str, settings: &Settings) -> String {
        name_of(
            &self.ecs("RegisterTaskDefinition", file(family, image, settings))["taskDefinition"],
        )
    }

    fn describe(&self, name: &str) -> Option<Value> {
        let found = self.sim.ecs("DescribeTaskDefinition", json!({"taskDefinition": name}));
        Some(found.ok()?["taskDefinition"].take())
    }

    pub fn latest(&self, family: &str) -> Option<String> {
        self.describe(family).as_ref().map(name_of)
    }

    pub fn is_active(&self, revision: &str) -> bool {
        self.describe(revision).is_some_and(|it| it["status"] == "ACTIVE")
    }

    /// What a task of this family or revision would run now.
    pub fn state_of(&self, name: &str) -> State {
        let container = &self.describe(name).unwrap()["containerDefinitions"][0];
        let variables = container["environment"].as_array().unwrap().iter();
        let settings = variables.map(|it| (text(&it["name"]).into(), text(&it["value"]).into()));
        let image = text(&container["image"]).to_owned();
        State { code: self.holds(&image), settings: settings.collect(), image }
    }

    pub fn holds(&self, image: &str) -> String {
        self.code.build_of(&self.sim.image_digest(image))
    }

    /// Only for an account at rest.
    pub fn look(&self) -> View {
        let tasks = self.sim.tasks();
        let state = |thing: Thing| {
            if !thing.is_service() {
                return self.state_of(thing.family());
            }
            let app = serving(&tasks, thing).container(CONTAINER);
            let code = self.code.build_of(app.digest.as_ref().unwrap());
            State { code, settings: app.environment.clone(), image: app.image.clone() }
        };
        self.things().map(|thing| (thing, state(thing))).collect()
    }

    /// A deployment or a rollback that is under way.
    pub fn open_deployment(&self) -> Option<String> {
        self.things().filter(|thing| thing.is_service()).find_map(|service| {
            let status = ["IN_PROGRESS", "ROLLBACK_IN_PROGRESS"];
            let request = json!({"cluster": CLUSTER, "service": service.name(), "status": status});
            let listed = self.ecs("ListServiceDeployments", request);
            listed["serviceDeployments"].get(0).map(Value::to_string)
        })
    }
}

fn any_strategy() -> (&'static str, Value) {
    let canary = json!({"canaryBakeTimeInMinutes": 2});
    let linear = json!({"stepPercent": 40, "stepBakeTimeInMinutes": 1});
    let pause = json!([{"targetType": "PAUSE", "lifecycleStages": ["POST_SCALE_UP"], "timeoutConfiguration": {"timeoutInMinutes": 1, "action": "CONTINUE"}}]);
    let early =
        json!({"enable": true, "healthyPercent": 100, "sourceServiceRevisionCleanup": "BLOCKING"});
    let others = [
        ("canary", json!({"strategy": "CANARY", "canaryConfiguration": canary})),
        ("linear", json!({"strategy": "LINEAR", "linearConfiguration": linear})),
        (
            "blue-green",
            json!({"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 1, "lifecycleHooks": pause}),
        ),
        ("early", json!({"earlySuccessCriteria": early})),
    ];
    if chance(45) { pick(&others) } else { ("rolling", json!({})) }
}

/// A service's one task.
pub fn serving(tasks: &[TaskRecord], service: Thing) -> &TaskRecord {
    let found = tasks.iter().rfind(|task| {
        task.group.strip_prefix("service:") == Some(service.name())
            && task.started_at.is_some()
            && task.stopping_at.is_none()
    });
    found.unwrap_or_else(|| panic!("{service:?} has no task"))
}

pub fn file(family: &str, image: &str, settings: &Settings) -> Value {
    let own = json!({"family": family, "requiresCompatibilities": ["FARGATE", "EC2"]});
    let mut file = merged(sample_account::web(image), own);
    file["containerDefinitions"][0]["environment"] =
        settings.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    file
}

fn name_of(definition: &Value) -> String {
    format!("{}:{}", text(&definition["family"]), definition["revision"])
}
