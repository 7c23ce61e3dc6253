//! The account: its services, the database that each uses, and how its containers behave.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{Host, Program, Sim};
use serde_json::{Value, json};

use super::code::{Code, Commit, Tags};
use super::databases::{CONTAINER, MIGRATE, SETTING};
use crate::frame::Stack;
use crate::frame::dice::{chance, pick, seconds};
use crate::support::{merged, secs, text};

pub const CLUSTERS: [&str; 2] = [CLUSTER, "staging"];

/// Who shares the lock, the `Version` and the step's name, and what tells their databases apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    OneService,
    /// Two apps, each with its own image and migrations.
    SharedLock,
    /// One definition in both.
    TwoClusters,
    TenantsByVariable,
    TenantsBySecret,
    /// The tenants' revisions take turns in one family.
    TenantsInOneFamily,
    /// In this and the next, every tenant's step runs from one definition that names no database.
    TenantsByStepVariable,
    TenantsByStepCommand,
}

impl Layout {
    fn random() -> Self {
        let tenants = pick(&[
            Self::TenantsByVariable,
            Self::TenantsBySecret,
            Self::TenantsInOneFamily,
            Self::TenantsByStepVariable,
            Self::TenantsByStepCommand,
        ]);
        let alone = Self::OneService;
        pick(&[alone, alone, Self::SharedLock, Self::TwoClusters, tenants, tenants, tenants])
    }

    fn targets(self) -> Vec<Target> {
        let target = |cluster, app, service, family, database| Target {
            cluster,
            app,
            service,
            family,
            database,
        };
        let whole = |cluster, app| target(cluster, app, app, app, "main");
        let tenant = |name, family| target(CLUSTER, "shop", name, family, name);
        match self {
            Self::OneService => vec![whole(CLUSTER, "shop")],
            Self::SharedLock => vec![whole(CLUSTER, "shop"), whole(CLUSTER, "blog")],
            Self::TwoClusters => CLUSTERS.map(|cluster| whole(cluster, "shop")).into(),
            Self::TenantsInOneFamily => vec![tenant("north", "shop"), tenant("south", "shop")],
            _ => vec![tenant("north", "north"), tenant("south", "south")],
        }
    }
}

/// A service that the team releases by itself.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub cluster: &'static str,
    pub app: &'static str,
    pub service: &'static str,
    family: &'static str,
    pub database: &'static str,
}

pub struct Scene {
    sim: Sim,
    pub layout: Layout,
    pub targets: Vec<Target>,
    pub code: Code,
    /// What was live before gatepost was installed.
    pub first: Commit,
    /// The definitions' entry point is `sh -c`.
    pub shell: bool,
    /// The digests whose services' tasks cannot start at present.
    pub crashing: Arc<Mutex<BTreeSet<String>>>,
    /// The team's own active revisions, by their JSON. It registers none twice.
    registered: RefCell<BTreeMap<String, String>>,
}

impl Scene {
    pub fn set_up(stack: &Stack) -> Self {
        let (sim, layout) = (stack.sim.clone(), Layout::random());
        let tags = pick(&[Tags::PerCommit, Tags::PerCommit, Tags::Digests, Tags::Moving]);
        let code = Code::new(&sim, vec!["shop", "blog"], tags);
        let scene = Self {
            sim,
            layout,
            targets: layout.targets(),
            first: code.commit(),
            code,
            shell: chance(12),
            crashing: Arc::default(),
            registered: RefCell::default(),
        };
        stack.count(format!("layout {layout:?}"));
        stack.count(format!("tags {tags:?}"));
        if scene.shell {
            stack.count("case shell-entry-point");
        }
        scene.choose_programs(stack);
        scene.code.promote(&scene.first);
        for cluster in CLUSTERS {
            scene.ecs("CreateCluster", json!({"clusterName": cluster}));
            scene.sim.add_host(cluster, Host::default());
        }
        for target in &scene.targets {
            scene.run_by_hand(target, &scene.first, MIGRATE);
            let service =
                sample_account::service(target.service, &scene.revision(target, &scene.first));
            let own = json!({"cluster": target.cluster, "desiredCount": 1});
            scene.ecs("CreateService", merged(service, own));
        }
        scene
    }

    fn choose_programs(&self, stack: &Stack) {
        let (weather, crashing) = (stack.weather.clone(), self.crashing.clone());
        self.sim.on_launch(move |launch| {
            if launch.started_by.as_ref()?.starts_with("ecs-svc/") {
                let crashes = crashing.lock().unwrap().contains(&launch.digest);
                return crashes.then(|| Program::exits(1, secs(1)));
            }
            let code = i32::from(!weather.is_calm() && chance(12));
            Some(Program::exits(code, seconds(5..=20)).on_stop(pick(&[0, 143]), secs(1)))
        });
    }

    pub fn ecs(&self, operation: &str, input: Value) -> Value {
        self.sim.ecs(operation, input).unwrap()
    }

    /// The revision that the team registers for a service to run a commit.
    pub fn revision(&self, target: &Target, commit: &Commit) -> String {
        self.register(self.file(target, commit))
    }

    /// That revision as the team's repository has it.
    pub fn file(&self, target: &Target, commit: &Commit) -> Value {
        let mut definition = self.definition(target.family, target.app, commit);
        let (list, key) = match self.layout {
            Layout::TenantsBySecret => ("secrets", "valueFrom"),
            _ => ("environment", "value"),
        };
        definition["containerDefinitions"][0][list] =
            json!([{"name": SETTING, key: target.database}]);
        definition
    }

    /// The revision that steps run from where they name their own database.
    pub fn jobs_revision(&self, target: &Target, commit: &Commit) -> String {
        self.register(self.definition("jobs", target.app, commit))
    }

    fn definition(&self, family: &str, app: &str, commit: &Commit) -> Value {
        let own = json!({"family": family, "requiresCompatibilities": ["FARGATE", "EC2"]});
        let mut definition = merged(sample_account::web(&self.code.image(app, commit)), own);
        if self.shell {
            let container = &mut definition["containerDefinitions"][0];
            container["entryPoint"] = json!(["sh", "-c"]);
            container["command"] = json!(["manage serve"]);
        }
        definition
    }

    fn register(&self, definition: Value) -> String {
        let mut registered = self.registered.borrow_mut();
        let name = registered.entry(definition.to_string()).or_insert_with(|| {
            let new = &self.ecs("RegisterTaskDefinition", definition)["taskDefinition"];
            format!("{}:{}", text(&new["family"]), new["revision"])
        });
        name.clone()
    }

    pub fn deregister(&self, revision: &str) {
        self.ecs("DeregisterTaskDefinition", json!({"taskDefinition": revision}));
        self.registered.borrow_mut().retain(|_, name| name != revision);
    }

    pub fn live_revision(&self, target: &Target) -> String {
        self.sim.service_definition(target.cluster, target.service)
    }

    /// The commit that a task of `revision` would run now.
    pub fn commit_in(&self, revision: &str) -> Commit {
        let found = self.ecs("DescribeTaskDefinition", json!({"taskDefinition": revision}));
        let image = text(&found["taskDefinition"]["containerDefinitions"][0]["image"]);
        self.code.commit_of(&self.code.build_of(&self.sim.image_digest(image)))
    }

    /// Runs a command on a service's database to its end, without gatepost and in no time.
    pub fn run_by_hand(&self, target: &Target, commit: &Commit, command: [&str; 2]) {
        let command = if self.shell { json!([command.join(" ")]) } else { json!(command) };
        let order = json!({
            "cluster": target.cluster,
            "taskDefinition": self.revision(target, commit),
            "launchType": "FARGATE",
            "networkConfiguration": sample_account::service("", "")["networkConfiguration"],
            "overrides": {"containerOverrides": [{"name": CONTAINER, "command": command}]},
        });
        self.sim.exit_task(text(&self.ecs("RunTask", order)["tasks"][0]["taskArn"]), 0);
    }

    /// A deployment or a rollback that is under way.
    pub fn open_deployment(&self) -> Option<String> {
        self.targets.iter().find_map(|Target { cluster, service, .. }| {
            let status = ["IN_PROGRESS", "ROLLBACK_IN_PROGRESS"];
            let request = json!({"cluster": cluster, "service": service, "status": status});
            let listed = self.ecs("ListServiceDeployments", request);
            listed["serviceDeployments"].get(0).map(Value::to_string)
        })
    }
}
