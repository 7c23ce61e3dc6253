//! The sandbox as users start it, and one whose account and clock a test can reach into.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use gatepost::cli::sandbox;
use gatepost::config::variable;
use gatepost::ports::{Clock, SystemClock};
use gatepost_sim::Sim;
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Mutex, oneshot};

use super::{BINARY, Ran, Run, Running, offline};

pub struct Sandbox {
    variables: BTreeMap<String, String>,
    pub process: Option<Running>,
}

impl Sandbox {
    /// Runs `gatepost sandbox`, and takes up the variables that it prints.
    pub fn start() -> Self {
        let mut process = offline("sandbox").start();
        process.until("export GATEPOST_STACK=");
        let export = |line: &str| {
            let (name, value) = line.strip_prefix("export ").unwrap().split_once('=').unwrap();
            (name.to_owned(), value.to_owned())
        };
        Self { variables: process.seen.lines().map(export).collect(), process: Some(process) }
    }

    pub fn endpoint(&self) -> &str {
        &self.variables["AWS_ENDPOINT_URL"]
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = offline(line);
        command.envs(&self.variables);
        command
    }

    /// Any other program, with the same variables and with the command on its `PATH`.
    pub fn program(&self, name: &str) -> Command {
        let folder = Path::new(BINARY).parent().unwrap().display();
        let mut program = Command::new(name);
        program
            .env_clear()
            .envs(crate::fence::variables())
            .envs(&self.variables)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        program.env("PATH", format!("{folder}:{}", variable("PATH").unwrap()));
        program
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).run()
    }
}

/// The same server, on a thread of the test.
pub struct Staged {
    sandbox: Sandbox,
    sim: Sim,
    runtime: Handle,
    _stop: oneshot::Sender<()>,
}

impl Staged {
    pub fn start() -> Self {
        Self::starting_at(SystemClock.now())
    }

    pub fn starting_at(time: Timestamp) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let local = runtime.block_on(async { sandbox::stage_at(time) });
        let (sim, handle) = (local.sim.clone(), runtime.handle().clone());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    served = Box::pin(sandbox::serve(local, "gatepost".into(), listener)) => served.unwrap(),
                    _ = stopped => {}
                }
            });
        });
        let variables = sandbox::variables(&endpoint, "gatepost");
        let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        Self { sandbox: Sandbox { variables, process: None }, sim, runtime: handle, _stop: stop }
    }

    /// One whose clock runs about ten times as fast, for a command that follows work to its end.
    pub fn hurried() -> Self {
        let staged = Self::start();
        staged.runtime.spawn(async {
            loop {
                tokio::time::sleep(Duration::from_millis(20)).await;
                jump(Duration::from_millis(200)).await;
            }
        });
        staged
    }

    /// The simulator reads the runtime's clock, so it is used only in here.
    pub fn stage<T>(&self, act: impl FnOnce(&Sim) -> T) -> T {
        let _clock = self.runtime.enter();
        act(&self.sim)
    }

    /// Creates a service that has its first deployment to get through. A staged one starts steady.
    pub fn start_service(&self, service: &serde_json::Value) {
        let target = Some("AmazonEC2ContainerServiceV20141113.CreateService");
        self.runtime.block_on(self.sim.exchange(target, service.to_string().as_bytes())).unwrap();
    }

    /// Lets this much time pass, as fast as the work in it can be done.
    pub fn skip(&self, seconds: u64) {
        let (done, wait) = mpsc::channel();
        self.runtime.spawn(async move {
            jump(Duration::from_secs(seconds)).await;
            done.send(()).unwrap();
        });
        wait.recv().unwrap();
    }

    /// Makes the running step's task vanish, and waits until gatepost gives it up.
    pub fn lose_the_step(&self) {
        self.skip(10);
        self.stage(|sim| sim.vanish_task(&sim.tasks().pop().unwrap().arn));
        self.skip(600);
    }
}

impl std::ops::Deref for Staged {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

async fn jump(time: Duration) {
    thread_local! {
        /// Each sandbox has a thread, whose clock can be paused only once at a time.
        static TURN: Arc<Mutex<()>> = Arc::default();
    }
    let _turn = TURN.with(Arc::clone).lock_owned().await;
    tokio::time::pause();
    tokio::time::sleep(time).await;
    tokio::time::resume();
}
