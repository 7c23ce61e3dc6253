//! ministack: the AWS services that the simulator leaves out, on loopback.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, Weak};

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_sqs::config::{Credentials, SharedCredentialsProvider};
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_async::time::SystemTimeSource;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use super::bridge::{Bridge, CallError};
use super::{ACCOUNT, REGION, exit_of, project_file, tools};

/// Serves as both access key and secret. ministack checks neither.
const DUMMY_KEY: &str = "test";
const LOG_FILE: &str = "ministack.log";

/// A running ministack. It stops, with its functions, when the last clone is dropped.
#[derive(Clone)]
pub struct Ministack {
    addresses: Addresses,
    process: Arc<Process>,
}

#[derive(Clone, Deserialize)]
struct Addresses {
    ministack: String,
    bridge: Bridge,
}

impl Ministack {
    /// Starts an empty ministack, installing it first if need be.
    pub fn start() -> Self {
        Self::start_with(Vec::new())
    }

    /// One whose functions and [commands](Self::command) find ECS, ECR, Auto Scaling and tasks'
    /// logs at the URL `simulator`, even if their template is as it ships.
    pub fn beside(simulator: &str) -> Self {
        let variable = |service| (format!("AWS_ENDPOINT_URL_{service}"), simulator.to_owned());
        Self::start_with(["ECS", "ECR", "AUTO_SCALING", "CLOUDWATCH_LOGS"].map(variable).into())
    }

    fn start_with(endpoints: Vec<(String, String)>) -> Self {
        let mut process = Process::spawn(endpoints);
        let mut line = String::new();
        BufReader::new(process.child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let addresses = serde_json::from_str(&line).expect("bridge.py should have started");
        Self { addresses, process: Arc::new(process) }
    }

    /// One for all the tests that run at the same time, each with names of its own in it.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Ministack>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap();
        let ministack = shared.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *shared = Arc::downgrade(&ministack);
        ministack
    }

    pub fn endpoint(&self) -> &str {
        &self.addresses.ministack
    }

    /// Settings for SDK clients. They read nothing from the environment, so cannot reach AWS.
    pub fn sdk_config(&self) -> SdkConfig {
        let credentials = Credentials::new(DUMMY_KEY, DUMMY_KEY, None, None, "ministack");
        SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(REGION))
            .endpoint_url(self.endpoint())
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .sleep_impl(TokioSleep::new())
            .time_source(SystemTimeSource::new())
            .build()
    }

    /// A program whose AWS clients can find nothing but this ministack, and no real credentials.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(environment(self.process.home.path()));
        command.envs(crate::fence::variables());
        command.env("AWS_ENDPOINT_URL", self.endpoint()).envs(self.process.endpoints.clone());
        command
    }

    /// Runs such a program with the words of `line`. Gives its exit code, and all that it printed.
    pub async fn run(&self, program: impl AsRef<OsStr>, line: &str) -> (i32, String) {
        let mut command = self.command(program);
        command.args(shlex::split(line).unwrap()).current_dir(&self.process.home);
        exit_of(command).await
    }

    /// Calls any operation, such as `("stepfunctions", "StartExecution")`, by botocore's names.
    ///
    /// Blobs are text in both directions. `{"$zip": {NAME: PATH}}` in the input becomes an archive.
    pub async fn call(
        &self,
        service: &'static str,
        operation: &'static str,
        input: Value,
    ) -> Result<Value, CallError> {
        let bridge = self.bridge();
        tokio::task::spawn_blocking(move || bridge.call(service, operation, &input)).await.unwrap()
    }

    pub(super) fn bridge(&self) -> Bridge {
        self.addresses.bridge
    }
}

/// `bridge.py`, which is ministack's parent, and the directory for their files.
struct Process {
    child: Child,
    home: TempDir,
    endpoints: Vec<(String, String)>,
}

impl Process {
    fn spawn(endpoints: Vec<(String, String)>) -> Self {
        let python = tools::install("ministack").join("python");
        let home = TempDir::with_prefix_in("ministack-", env!("CARGO_TARGET_TMPDIR")).unwrap();
        let child = Command::new(python)
            .arg(project_file("tests/stack/harness/bridge.py"))
            // Functions inherit this environment, so the developer's credentials must not be in it.
            .env_clear()
            .envs(environment(home.path()))
            .envs(endpoints.clone())
            .current_dir(&home)
            // Ctrl-C must reach only the test, which leaves the bridge alive to clean up.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(home.path().join(LOG_FILE)).unwrap())
            .spawn()
            .unwrap();
        Self { child, home, endpoints }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // `wait` closes the bridge's input, which is its signal to stop.
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.home.path().join(LOG_FILE)).unwrap_or_default();
            eprintln!("---- ministack's warnings ----\n{log}");
        }
    }
}

fn environment(home: &Path) -> impl Iterator<Item = (&'static str, String)> {
    let home = home.to_str().unwrap();
    let no_docker = format!("unix://{home}/none.sock");
    [
        ("HOME", home),
        ("TMPDIR", home),
        ("AWS_ACCESS_KEY_ID", DUMMY_KEY),
        ("AWS_SECRET_ACCESS_KEY", DUMMY_KEY),
        ("AWS_DEFAULT_REGION", REGION),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("MINISTACK_ACCOUNT_ID", ACCOUNT),
        ("MINISTACK_REGION", REGION),
        ("MINISTACK_HOST", "127.0.0.1"),
        ("BIND_HOST", "127.0.0.1"),
        ("LOG_LEVEL", "WARNING"),
        ("LAMBDA_EXECUTOR", "local"),
        ("DOCKER_HOST", &no_docker),
        // These two would open ports of their own.
        ("SFTP_ENABLED", "0"),
        ("IOT_MTLS_ENABLED", "0"),
    ]
    .map(|(name, value)| (name, value.to_owned()))
    .into_iter()
}
