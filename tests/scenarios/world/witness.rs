//! Notes the functions' AWS calls, and has `opinions/judge.py` check them against botocore's models
//! and the roles in `template.yaml`.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Write as _};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_types::body::SdkBody;
use gatepost::aws::{AwsReplies, DynamoDb, Sqs};
use gatepost::cli::local::{Local, sdk_config};
use gatepost::model::Fault;
use gatepost::ports::{Commit, Item, Key, Ports, Query, Queue, Replies, Reply, Store, Write};
use serde::Serialize;
use serde_json::json;

use crate::support::wire::intercept;
use crate::tools::{install, project_file};

static JUDGE: LazyLock<Mutex<Judge>> = LazyLock::new(Mutex::default);

#[derive(Clone, Debug, Serialize)]
pub struct Call {
    /// The function's `Handler`.
    pub function: &'static str,
    pub target: Option<String>,
    pub request: String,
    /// The simulator's status and body.
    pub reply: Option<(u16, String)>,
}

/// One call of each shape.
#[derive(Debug, Default)]
pub struct Witness(Mutex<BTreeMap<u64, Call>>);

impl Witness {
    /// The ports and the wire of a function whose calls are noted.
    pub fn watch(
        self: &Arc<Self>,
        local: &Local,
        function: &'static str,
    ) -> (Ports, SharedHttpClient) {
        // The adapters of what is in memory have nobody to call.
        let nowhere = intercept(local.sim.http_client(), |_| async {
            Ok(HttpResponse::new(200.try_into().unwrap(), "{}".into()))
        });
        let wire = self.tap(nowhere, function, false);
        let shadow = Arc::new(Shadow { ports: local.ports(), wire, sent: Mutex::default() });
        let ports = Ports {
            store: shadow.clone(),
            queue: shadow.clone(),
            replies: shadow,
            ..local.ports()
        };
        (ports, self.tap(local.sim.http_client(), function, true))
    }

    fn tap(
        self: &Arc<Self>,
        wire: SharedHttpClient,
        function: &'static str,
        with_replies: bool,
    ) -> SharedHttpClient {
        let text = |body: &SdkBody| String::from_utf8(body.bytes().unwrap().to_vec()).unwrap();
        let witness = self.clone();
        intercept(wire, move |call| {
            let witness = witness.clone();
            let (target, request) = (call.target().map(str::to_owned), text(call.request.body()));
            async move {
                // A presigned URL has no model, and needs no permission.
                if call.is_download() {
                    return call.send().await;
                }
                let response = call.send().await;
                let reply = response.as_ref().ok().filter(|_| with_replies);
                let reply = reply.map(|it| (it.status().as_u16(), text(it.body())));
                witness.note(Call { function, target, request, reply });
                response
            }
        })
    }

    pub fn calls(&self) -> Vec<Call> {
        self.0.lock().unwrap().values().cloned().collect()
    }

    /// What is wrong with those calls whose shapes no other test has shown.
    pub fn problems(&self) -> Vec<String> {
        let mut judge = JUDGE.lock().unwrap();
        let calls = self.0.lock().unwrap();
        let new = calls.iter().filter(|(shape, _)| judge.seen.insert(**shape));
        let new: Vec<_> = new.map(|(_, call)| call.clone()).collect();
        if new.is_empty() { Vec::new() } else { judge.ask(&new, false) }
    }

    fn note(&self, call: Call) {
        // Ids and times differ from call to call, and they are made of these characters.
        let mut shape = DefaultHasher::new();
        let reply = call.reply.as_ref().map_or("", |(_, body)| body);
        for text in [&call.request, reply] {
            let rest: Vec<u8> = text.bytes().filter(|byte| !byte.is_ascii_hexdigit()).collect();
            (rest, text.len()).hash(&mut shape);
        }
        (call.function, &call.target).hash(&mut shape);
        self.0.lock().unwrap().entry(shape.finish()).or_insert(call);
    }
}

/// What is wrong with `calls`. If they are `complete`, so is a grant that none of them needs.
pub fn judge(calls: &[Call], complete: bool) -> Vec<String> {
    JUDGE.lock().unwrap().ask(calls, complete)
}

struct Judge {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    seen: BTreeSet<u64>,
}

impl Default for Judge {
    #[expect(clippy::zombie_processes, reason = "it ends with its input, when the tests do")]
    fn default() -> Self {
        let mut child = Command::new(install("opinions").join("python"))
            .args(["-B", "tests/scenarios/opinions/judge.py", "template.yaml"])
            .current_dir(project_file(""))
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        Self { input, output: BufReader::new(output), seen: BTreeSet::new() }
    }
}

impl Judge {
    fn ask(&mut self, calls: &[Call], complete: bool) -> Vec<String> {
        let question = format!("{}\n", json!({"calls": calls, "complete": complete}));
        self.input.write_all(question.as_bytes()).unwrap();
        let mut answer = String::new();
        self.output.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).expect("judge.py should have answered")
    }
}

/// The table, the queue and the callers are in memory. So the first use of each kind also goes
/// through the real adapter, for the request that it makes.
struct Shadow {
    ports: Ports,
    wire: SharedHttpClient,
    sent: Mutex<BTreeSet<String>>,
}

impl Shadow {
    fn is_first(&self, kind: String) -> Option<aws_config::SdkConfig> {
        self.sent.lock().unwrap().insert(kind).then(|| sdk_config(self.wire.clone()))
    }

    fn table(&self, kind: String) -> Option<DynamoDb> {
        self.is_first(kind).map(|sdk| DynamoDb::new(&sdk, "table"))
    }
}

#[async_trait]
impl Store for Shadow {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Item>, Fault> {
        if let Some(table) = self.table(format!("get {}", keys.len() > 1)) {
            table.get(keys).await.unwrap();
        }
        self.ports.store.get(keys).await
    }

    async fn query(&self, query: &Query) -> Result<Vec<Item>, Fault> {
        let parts = [query.prefix.is_empty(), query.after.is_some(), query.limit.is_some()];
        if let Some(table) = self.table(format!("query {parts:?}")) {
            table.query(query).await.unwrap();
        }
        self.ports.store.query(query).await
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Commit, Fault> {
        let kinds = writes.iter().map(|write| format!("{:?}", std::mem::discriminant(write)));
        if let Some(table) = self.table(format!("commit {:?}", kinds.collect::<BTreeSet<_>>())) {
            assert_eq!(table.commit(writes.clone()).await, Ok(Commit::Done));
        }
        self.ports.store.commit(writes).await
    }
}

#[async_trait]
impl Queue for Shadow {
    async fn send(&self, body: String, delay: Duration) -> Result<(), Fault> {
        if let Some(sdk) = self.is_first(format!("send {}", delay.is_zero())) {
            Sqs::new(&sdk, "https://sqs.test/queue").send(body.clone(), delay).await.unwrap();
        }
        self.ports.queue.send(body, delay).await
    }
}

#[async_trait]
impl Replies for Shadow {
    async fn send(&self, reply: &Reply) -> Result<(), Fault> {
        // An upload is no AWS call, and its adapter would open a socket.
        if !matches!(reply, Reply::Upload { .. })
            && let Some(sdk) = self.is_first(format!("reply {:?}", std::mem::discriminant(reply)))
        {
            AwsReplies::new(&sdk).send(reply).await.unwrap();
        }
        self.ports.replies.send(reply).await
    }
}
