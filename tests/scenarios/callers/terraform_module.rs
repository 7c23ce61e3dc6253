//! The stacks of `terraform/release`, with the test as CloudFormation.

use gatepost::ports::Reply;
use serde_json::{Value, json};

use super::answers;
use crate::world::{
    SECRET, World, assert_says, merged, migrate, secs, spec, text, until, verdict, wait_secs,
};

const HOUR: u64 = 3600;

/// One attempt at a release.
struct Stack<'a> {
    world: &'a World,
    name: &'a str,
    pieces: Vec<String>,
    grant: Option<&'a str>,
}

impl<'a> Stack<'a> {
    fn new(world: &'a World, name: &'a str, changes: Value) -> Self {
        let encoded = aws_smithy_types::base64::encode(spec(changes).to_string());
        let pieces = encoded.as_bytes().chunks(50).map(|it| String::from_utf8_lossy(it).into());
        Self { world, name, pieces: pieces.collect(), grant: None }
    }

    fn url(&self, key: &str) -> String {
        format!("https://b.s3.eu-west-1.amazonaws.com/{}/{key}?signature={SECRET}", self.name)
    }

    fn uploads(&self, key: &str) -> Vec<Value> {
        let body = |reply| match reply {
            Reply::Upload { url, body } if url.expose() == self.url(key) => Some(body),
            _ => None,
        };
        let bodies = answers(&self.world.local.replies).into_iter().filter_map(body);
        let hidden = bodies.inspect(|body| assert!(!body.contains(SECRET), "{body}"));
        hidden.map(|body| serde_json::from_str(&body).unwrap()).collect()
    }

    fn request(&self, resource: &str, properties: Value) -> Value {
        json!({
            "RequestType": "Create",
            "RequestId": resource,
            "ResponseURL": self.url(resource),
            "StackId": format!("arn:aws:cloudformation:eu-west-1:111122223333:stack/{}/1", self.name),
            "ResourceType": "Custom::GatepostTerraformRelease",
            "LogicalResourceId": resource,
            "ResourceProperties": merged(json!({"Release": self.pieces}), properties),
        })
    }

    fn start_request(&self, properties: Value) -> Value {
        let start_by = self.world.sim.now() + secs(300);
        let usual = json!({"Handle": self.url("Handle"), "StartBy": start_by});
        self.request("Start", merged(usual, properties))
    }

    /// Lambda may deliver a request twice, so this always does. No execution waits for a release.
    async fn send(&self, request: &Value) -> Value {
        let began = tokio::time::Instant::now();
        let deliver = async || match self.grant {
            Some(grant) => self.world.through(grant, request.clone()).await.unwrap(),
            None => self.world.try_api(request.clone()).await.unwrap(),
        };
        tokio::join!(deliver(), deliver());
        assert!(began.elapsed() < secs(5));
        self.uploads(text(&request["LogicalResourceId"])).pop().unwrap()
    }

    async fn start(&self) {
        let response = self.send(&self.start_request(json!({}))).await;
        assert_eq!(response["Status"], "SUCCESS", "{response}");
    }

    async fn result(&self) -> Value {
        self.send(&self.request("Result", json!({}))).await
    }

    async fn finish(&self) -> Value {
        let signal = until("a signal", async || self.uploads("Handle").pop()).await;
        assert_eq!(signal["Status"], "SUCCESS");
        self.result().await
    }

    async fn apply(&self) -> Value {
        self.start().await;
        self.finish().await
    }
}

#[track_caller]
fn assert_failed(response: &Value, why: &[&str]) {
    assert_eq!(response["Status"], "FAILED", "{response}");
    assert_says(text(&response["Reason"]), why);
}

fn long(hours: u64) -> Value {
    let timeout = format!("{}h", hours + 1);
    json!({"Steps": [{"Name": "migrate", "Command": migrate(0, hours * HOUR), "Timeout": timeout}]})
}

#[tokio::test(start_paused = true)]
async fn an_apply_waits_for_a_release_of_two_hours() {
    let world = World::new();
    let stack = Stack::new(&world, "a", merged(long(2), json!({"Environment": {"KEY": SECRET}})));

    let result = stack.apply().await;

    assert_eq!(result["Status"], "SUCCESS", "{result}");
    assert!(text(&result["Data"]["TaskDefinition"]).ends_with("/web:2"), "{result}");
    let status = world.status(text(&result["Data"]["Id"])).await;
    assert_eq!((verdict(&status), text(&status["Actor"])), ("SUCCEEDED", "Terraform"));
    assert_eq!((world.steps().len(), world.web_runs().as_str()), (1, "web:2"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_release_fails_its_stack_with_the_reason_and_the_next_stack_runs_it_again() {
    let world = World::new();
    for (earlier, name) in ["a", "b"].into_iter().enumerate() {
        let result = Stack::new(&world, name, json!({"Command": migrate(1, 30)})).apply().await;
        assert_failed(&result, &["Gatepost.StepFailed", "web stays on web:1", "exiting with 1"]);
        assert_eq!((world.steps().len(), world.count("UpdateService")), (earlier + 1, 0));
    }
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_signal_from_somebody_else_is_no_success() {
    let world = World::new();
    let stack = Stack::new(&world, "a", json!({}));
    stack.start().await;
    world.running_step().await;

    assert_failed(&stack.result().await, &["has not ended", "Apply again"]);

    assert_eq!(Stack::new(&world, "b", json!({})).apply().await["Status"], "SUCCESS");
    assert_eq!(world.steps().len(), 1);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_goes_on_when_its_stack_is_deleted() {
    let world = World::new();
    let stack = Stack::new(&world, "a", json!({}));
    stack.start().await;
    world.running_step().await;

    let delete = merged(stack.start_request(json!({})), json!({"RequestType": "Delete"}));
    assert_eq!(stack.send(&delete).await["Status"], "SUCCESS");

    until("the update", async || (world.web_runs() == "web:2").then_some(())).await;
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_stack_joins_the_release_that_a_plain_invocation_left_running() {
    let world = World::new();
    let id = world.start(json!({})).await;
    world.running_step().await;

    let result = Stack::new(&world, "a", json!({})).apply().await;

    assert_eq!((text(&result["Data"]["Id"]), world.steps().len()), (id.as_str(), 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_late_or_wrong_is_answered_and_starts_nothing() {
    let world = World::new();
    let stack = Stack::new(&world, "a", json!({}));
    let late = stack.start_request(json!({}));
    wait_secs(301).await;
    let start = |properties| stack.start_request(properties);
    let misspelt = Stack::new(&world, "a", json!({"DryRun": true})).start_request(json!({}));

    for (request, why) in [
        (late, "its request came later"),
        (start(json!({"StartBy": null})), "StartBy: must be"),
        (start(json!({"Handle": "https://example.com/a"})), "Handle: must be HTTPS on Amazon S3"),
        (start(json!({"Release": ["?"]})), "pieces of base64"),
        (misspelt, "DryRun: unknown key"),
        (merged(start(json!({})), json!({"RequestType": "Update"})), "only creates"),
        (
            merged(start(json!({})), json!({"ResourceType": "Custom::GatepostDaemon"})),
            "only creates",
        ),
    ] {
        assert_failed(&stack.send(&request).await, &[why]);
    }
    assert_eq!(world.api(json!({"Action": "ListReleases"})).await["Releases"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_grant_confines_a_stack() {
    let world = World::new();
    for (name, service, allow) in
        [("web", "web", "Release"), ("other", "other", "Release"), ("runs", "web", "Run")]
    {
        let grant =
            json!({"Name": name, "Cluster": "prod", "Services": [service], "Allow": [allow]});
        world.api(json!({"Action": "PutGrant", "Spec": grant})).await;
    }
    let under = |grant| Stack { grant: Some(grant), ..Stack::new(&world, "a", json!({})) };

    let result = under("web").apply().await;

    assert_eq!(result["Status"], "SUCCESS", "{result}");
    assert_eq!(world.status(text(&result["Data"]["Id"])).await["Grant"], "web");
    for stack in ["other", "runs", "read"].map(under) {
        let as_dry_run = merged(stack.start_request(json!({})), json!({"DryRun": true}));
        assert_failed(&stack.send(&as_dry_run).await, &["Gatepost.AccessDenied"]);
        assert_failed(&stack.result().await, &["Gatepost.AccessDenied"]);
    }
    world.finish().await;
}
