//! A whole account: the stack on ministack, and ECS in the simulator, joined by events and hooks.
//!
//! Time is real here, so the set-up is the quickest that ECS has: bridge networking on hosts, and
//! health checks that pass at once.

use std::sync::Arc;
use std::time::Duration;

use gatepost::ports::{Clock, SystemClock};
use gatepost_sim::{ContainerRecord, Host, Program, Sim, TaskRecord};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::fixture::{CLUSTERS, TASK_ROLES};
use crate::harness::{ACCOUNT, Build, FunctionError, Ministack, REGION, Stack, eventually};

pub const CLUSTER: &str = "prod";
/// What a failing migration prints.
pub const COMPLAINT: &str = "PG::DuplicateColumn: column email already exists";

const MOMENT: Duration = Duration::from_secs(1);

/// An account before gatepost is installed in it.
pub struct Bare {
    pub ministack: Ministack,
    pub sim: Sim,
    hosts: [String; 2],
    background: JoinSet<()>,
}

impl Bare {
    /// The cluster `prod` with two hosts, the definitions `agent:1` and `web:1` to `web:3`, and a
    /// service `web` on `web:1`.
    pub async fn open() -> Self {
        let sim = Sim::new(SystemClock.now());
        // ministack gives every function its account's id as its access key.
        sim.add_function(ACCOUNT, "gatepost-ControllerRole", "gatepost-controller");
        let hosts = set_the_scene(&sim);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let ministack = Ministack::beside(&format!("http://{}", listener.local_addr().unwrap()));
        let mut background = JoinSet::new();
        let server = sim.clone().serve(listener);
        background.spawn(async { server.await.unwrap() });
        Self { ministack, sim, hosts, background }
    }

    /// Connects ECS to the stack, once there is one. Migrations pass.
    pub async fn with_its_stack(self) -> Account {
        let Self { ministack, sim, hosts, mut background } = self;
        let stack = Arc::new(Stack::find(&ministack).await);
        background.spawn(relay(sim.clone(), stack.clone()));
        let account = Account { sim, stack, hosts, background };
        account.migrations_pass();
        account
    }
}

pub struct Account {
    pub sim: Sim,
    pub stack: Arc<Stack>,
    /// The ARNs of the hosts that the cluster starts with.
    pub hosts: [String; 2],
    background: JoinSet<()>,
}

impl Account {
    /// A [`Bare`] account, with this checkout's stack.
    pub async fn open() -> Self {
        Self::with(&Build::current()).await
    }

    pub async fn with(build: &Build) -> Self {
        let bare = Bare::open().await;
        let parameters = [("ClusterArns", CLUSTERS[0]), ("TaskRoleArns", TASK_ROLES[0])];
        Stack::deploy(&bare.ministack, build, &parameters).await;
        bare.with_its_stack().await
    }

    /// Runs this checkout's command. Gives its exit code, and all that it printed.
    pub async fn gatepost(&self, line: &str) -> (i32, String) {
        self.stack.ministack().run(env!("CARGO_BIN_EXE_gatepost"), line).await
    }

    /// Makes the grant that `install` would have made for the cluster.
    pub async fn add_grant(&self) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let grant = json!({"Name": CLUSTER, "Cluster": CLUSTER, "Allow": ["Read", "Release"]});
        std::fs::write(&file, grant.to_string()).unwrap();
        let (code, said) = self.gatepost(&format!("apply {}", file.path().display())).await;
        assert_eq!(code, 0, "{said}");
    }

    pub async fn api(&self, request: Value) -> Result<Value, FunctionError> {
        self.stack.invoke("api", request).await
    }

    pub fn migrations_pass(&self) {
        self.migrations_run(Program::exits(0, MOMENT));
    }

    pub fn migrations_fail(&self) {
        self.migrations_run(
            Program::exits(1, MOMENT).prints(["== AddEmail: migrating", COMPLAINT]),
        );
    }

    /// Sets the program of every migration launched from now on.
    pub fn migrations_run(&self, program: Program) {
        self.sim.on_launch(move |launch| is_migration(&launch.command).then(|| program.clone()));
    }

    /// Every migration's task so far, oldest first.
    pub fn migrations(&self) -> Vec<TaskRecord> {
        self.sim.tasks().into_iter().filter(|task| is_migration(&task.command)).collect()
    }

    /// The `repository:tag` of every migration so far. Each ran the digest that its tag holds.
    pub fn migrated(&self) -> Vec<String> {
        let code = |task: TaskRecord| {
            let ContainerRecord { image, digest, .. } = &task.containers[0];
            assert!(
                digest.as_ref().is_none_or(|it| *it == self.sim.image_digest(image)),
                "{task:?}"
            );
            image.rsplit('/').next().unwrap().to_owned()
        };
        self.migrations().into_iter().map(code).collect()
    }

    /// Waits for the migration at `index` in [`Self::migrations`] to be launched.
    pub async fn migration(&self, index: usize) -> TaskRecord {
        eventually("a migration", async || self.migrations().into_iter().nth(index)).await
    }

    /// The `family:revision` that the service `web` is on.
    pub fn web(&self) -> String {
        self.sim.service_definition(CLUSTER, "web")
    }
}

impl Drop for Account {
    /// gatepost makes up for lost events, so a test could pass with its relay dead.
    fn drop(&mut self) {
        let ended = self.background.try_join_next();
        assert!(ended.is_none() || std::thread::panicking(), "a background task ended: {ended:?}");
    }
}

pub fn definition_arn(name: &str) -> String {
    format!("arn:aws:ecs:{REGION}:{ACCOUNT}:task-definition/{name}")
}

/// A container definition that logs to CloudWatch and has a health check.
pub fn container(name: &str, image: &str) -> Value {
    json!({
        "name": name,
        "image": image,
        "memory": 128,
        "healthCheck": {"command": ["CMD", "/health"], "interval": 5},
        "logConfiguration": {
            "logDriver": "awslogs",
            "options": {
                "awslogs-group": "/ecs/prod",
                "awslogs-region": REGION,
                "awslogs-stream-prefix": "ecs",
            },
        },
    })
}

/// The image of `web`, without a tag.
pub fn repository() -> String {
    format!("{ACCOUNT}.dkr.ecr.{REGION}.amazonaws.com/web")
}

/// Only a migration has a command: every other task runs its image's.
fn is_migration(command: &[String]) -> bool {
    !command.is_empty()
}

fn set_the_scene(sim: &Sim) -> [String; 2] {
    let ecs = |operation, input| sim.ecs(operation, input).unwrap();
    let register = |family, container| {
        ecs(
            "RegisterTaskDefinition",
            json!({"family": family, "containerDefinitions": [container]}),
        )
    };
    sim.on_launch(|_| Some(Program::forever().healthy_after(Duration::ZERO)));
    ecs("CreateCluster", json!({"clusterName": CLUSTER}));
    let hosts = [(); 2].map(|()| sim.add_host(CLUSTER, Host::default()));
    register("agent", container("agent", "agent:1"));
    for revision in 1..=3 {
        register("web", container("app", &format!("{}:{revision}", repository())));
    }
    let service = json!({
        "cluster": CLUSTER,
        "serviceName": "web",
        "taskDefinition": "web:1",
        "desiredCount": 1,
        "launchType": "EC2",
    });
    ecs("CreateService", service);
    hosts
}

/// Carries ECS's events to the deployed rules, and its hook calls to the functions that they name.
async fn relay(sim: Sim, stack: Arc<Stack>) {
    loop {
        for event in sim.take_events() {
            stack.publish(&event).await;
        }
        for call in sim.take_hook_calls() {
            let answer = stack.invoke_arn(&call.target_arn, call.payload).await;
            sim.answer_hook(call.id, answer.map_err(|error| error.error_message));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
