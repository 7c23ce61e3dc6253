//! CloudFormation and S3 for one stack and one bucket, as strict as their documentation.
//!
//! ministack forgives each of the mistakes that are refused here, and shows no operation under way.
//! Nothing is deployed: the sandbox beside it stands for the stack's functions.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use gatepost_sim::{ACCOUNT, REGION};
use http::Response;
use http::request::Parts;

use super::canned;

type Form = BTreeMap<String, String>;
/// A status, a code and a message.
type Refusal = (u16, &'static str, String);

const STACK: &str = "gatepost";
/// Short, so that every listing has several.
const PAGE: usize = 2;

#[derive(Clone)]
pub struct Cloud {
    pub endpoint: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub stack: Option<Stack>,
    pub bucket: Option<Bucket>,
    pub change_sets: BTreeMap<String, ChangeSet>,
    /// The IAM action of each call so far.
    pub calls: Vec<String>,
    /// An IAM action that the caller lacks.
    pub denied: Option<&'static str>,
    /// Why a resource of the next operation fails.
    pub failure: Option<&'static str>,
    /// While this is set, an operation that has begun gets no further.
    pub is_stalled: bool,
    /// What a change set says of the table's `Replacement`, if not `False`.
    pub table_replacement: Option<&'static str>,
    pub has_name_clash: bool,
    /// As on AWS. Other implementations of S3 leave a new bucket open.
    pub blocks_new_buckets: bool,
    /// The service role that each call which can have one named.
    pub roles_named: Vec<Option<String>>,
    /// The body of `CreateBucket`.
    pub bucket_settings: String,
    /// Oldest first.
    events: Vec<Event>,
    /// Each read shows one more of these, so the first read after a start shows none.
    coming: VecDeque<Vec<Event>>,
}

#[derive(Clone, Default)]
pub struct Stack {
    pub status: String,
    pub parameters: Form,
    pub outputs: Form,
    pub tags: Form,
    pub role: Option<String>,
    pub template: String,
    pub is_protected: bool,
}

pub struct Bucket {
    pub owner: &'static str,
    pub is_blocked: bool,
    pub keys: BTreeSet<String>,
}

pub struct ChangeSet {
    result: Stack,
    is_create: bool,
    reads: usize,
}

/// A resource's logical id, its status and the reason.
type Event = (&'static str, String, &'static str);

impl Cloud {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let endpoint = canned::serve(move |head, body| shared.lock().unwrap().answer(head, body));
        Self { endpoint, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn stack(&self) -> Stack {
        self.state().stack.clone().unwrap()
    }

    pub fn alter(&self, change: impl FnOnce(&mut Stack)) {
        change(self.state().stack.as_mut().unwrap());
    }
}

impl State {
    fn answer(&mut self, head: &Parts, body: &[u8]) -> Response<String> {
        let is_s3 = head.uri.path() != "/";
        let answer = if is_s3 { self.s3(head, body) } else { self.cloudformation(body) };
        let (status, xml) = answer.map_or_else(
            |(status, code, message)| {
                let error =
                    format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
                (
                    status,
                    if is_s3 { error } else { format!("<ErrorResponse>{error}</ErrorResponse>") },
                )
            },
            |xml| (200, xml),
        );
        Response::builder().status(status).body(xml).unwrap()
    }

    fn authorize(&mut self, action: &str) -> Result<(), Refusal> {
        self.calls.push(action.into());
        if self.denied == Some(action) {
            return Err((
                403,
                "AccessDenied",
                format!("User is not authorized to perform: {action}"),
            ));
        }
        Ok(())
    }

    fn s3(&mut self, head: &Parts, body: &[u8]) -> Result<String, Refusal> {
        let key = head.uri.path()[1..].split_once('/').unwrap_or_default().1;
        let is_of_block = head.uri.query().is_some_and(|it| it.contains("publicAccessBlock"));
        let action = match (head.method.as_str(), is_of_block, key) {
            ("HEAD", ..) => "s3:ListBucket",
            ("GET", true, _) => "s3:GetBucketPublicAccessBlock",
            ("PUT", true, _) => "s3:PutBucketPublicAccessBlock",
            ("PUT", false, "") => "s3:CreateBucket",
            _ => "s3:PutObject",
        };
        self.authorize(action)?;
        let body = String::from_utf8_lossy(body);
        if action == "s3:CreateBucket" {
            assert!(self.bucket.is_none() && body.contains(REGION), "{body}");
            if body.contains("<Tag>") {
                self.authorize("s3:TagResource")?;
            }
            self.bucket_settings = body.into();
            let is_blocked = self.blocks_new_buckets;
            self.bucket = Some(Bucket { owner: ACCOUNT, is_blocked, keys: BTreeSet::new() });
            return Ok(String::new());
        }
        let bucket = self.bucket.as_mut().ok_or((404, "NoSuchBucket", String::new()))?;
        // A stranger's bucket lets anybody in, so only this header can keep the zip out of it.
        if head.headers.get("x-amz-expected-bucket-owner").is_some_and(|it| it != bucket.owner) {
            return Err((403, "AccessDenied", "Access Denied".into()));
        }
        match action {
            "s3:PutBucketPublicAccessBlock" => {
                bucket.is_blocked = body.matches("true").count() == 4
            }
            "s3:PutObject" => drop(bucket.keys.insert(key.into())),
            _ => {}
        }
        let settings =
            ["BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets"];
        let xml = tag(
            "PublicAccessBlockConfiguration",
            settings.map(|it| tag(it, bucket.is_blocked)).concat(),
        );
        Ok(if action.starts_with("s3:Get") { xml } else { String::new() })
    }

    fn cloudformation(&mut self, body: &[u8]) -> Result<String, Refusal> {
        let form: Form = form_urlencoded::parse(body).into_owned().collect();
        let action = form["Action"].as_str();
        self.authorize(&format!("cloudformation:{action}"))?;
        if ["CreateChangeSet", "DeleteStack"].contains(&action) {
            self.roles_named.push(form.get("RoleARN").cloned());
        }
        let result = match action {
            "DescribeStacks" => self.describe_stack(),
            "DescribeStackEvents" => Ok(self.describe_events(&form)),
            "CreateChangeSet" => self.create_change_set(&form),
            "DescribeChangeSet" => Ok(self.describe_change_set(&form)),
            "ExecuteChangeSet" => Ok(self.execute(&form)),
            "DeleteChangeSet" => {
                self.change_sets.remove(&form["ChangeSetName"]);
                Ok(String::new())
            }
            "DeleteStack" => {
                self.begin("DELETE", vec![(STACK, "DELETE_COMPLETE".into(), "")]);
                Ok(String::new())
            }
            "GetTemplate" => {
                let template = &self.stack.as_ref().unwrap().template;
                Ok(tag("TemplateBody", template.replace('&', "&amp;").replace('<', "&lt;")))
            }
            "DescribeEvents" => {
                assert!(self.change_sets.contains_key(&form["ChangeSetName"]));
                let fields = tag("LogicalResourceId", "ApiLogs")
                    + &tag("ValidationStatusReason", "It already exists.");
                Ok(tag("OperationEvents", tag("member", fields)))
            }
            "DescribeStackResources" | "ListStackResources" => Ok(String::new()),
            other => panic!("{other} is not mocked"),
        };
        Ok(tag(&format!("{action}Response"), tag(&format!("{action}Result"), result?)))
    }

    fn describe_stack(&mut self) -> Result<String, Refusal> {
        let stack = self
            .stack
            .clone()
            .ok_or_else(|| invalid(format!("Stack with id {STACK} does not exist")))?;
        self.advance();
        let pairs = |list, prefix: &str, all: &Form| {
            let member = |(key, value)| {
                tag(
                    "member",
                    tag(&format!("{prefix}Key"), key) + &tag(&format!("{prefix}Value"), value),
                )
            };
            tag(list, all.iter().map(member).collect::<String>())
        };
        let fields = [
            tag("StackId", id()),
            tag("StackName", STACK),
            tag("StackStatus", &stack.status),
            tag("EnableTerminationProtection", stack.is_protected),
            pairs("Parameters", "Parameter", &stack.parameters),
            pairs("Outputs", "Output", &stack.outputs),
            pairs("Tags", "", &stack.tags),
            stack.role.as_ref().map(|it| tag("RoleARN", it)).unwrap_or_default(),
        ];
        Ok(tag("Stacks", tag("member", fields.concat())))
    }

    fn describe_events(&mut self, form: &Form) -> String {
        let end = form.get("NextToken").map_or(self.events.len(), |it| it.parse().unwrap());
        let start = end.saturating_sub(PAGE);
        let member = |number: usize| {
            let (resource, status, reason) = &self.events[number];
            let fields = [
                tag("EventId", number),
                tag("LogicalResourceId", resource),
                tag("PhysicalResourceId", if *resource == STACK { id() } else { "x".into() }),
                tag("ResourceStatus", status),
                tag("ResourceStatusReason", reason),
            ];
            tag("member", fields.concat())
        };
        let page = tag("StackEvents", (start..end).rev().map(member).collect::<String>());
        self.advance();
        if start == 0 { page } else { page + &tag("NextToken", start) }
    }

    fn create_change_set(&mut self, form: &Form) -> Result<String, Refusal> {
        let is_create = form["ChangeSetType"] == "CREATE";
        let old = self.stack.clone().unwrap_or_default();
        let allowed: &[_] = if is_create {
            &["", "REVIEW_IN_PROGRESS"]
        } else {
            &["CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"]
        };
        if !allowed.contains(&old.status.as_str()) {
            return Err(invalid(format!(
                "Stack is in {} state and can not be updated.",
                old.status
            )));
        }
        if !form.values().any(|value| value == "CAPABILITY_IAM") {
            return Err((400, "InsufficientCapabilitiesException", "Requires capabilities".into()));
        }
        let template = form["TemplateBody"].clone();
        assert!(template.len() <= 51_200, "a larger template has to come from S3");
        let mut result = Stack { template, ..Stack::default() };
        result.role = form.get("RoleARN").cloned().or(old.role);
        for (key, member) in members(form, "Parameters", "ParameterKey") {
            let value = match form.get(&format!("{member}.ParameterValue")) {
                Some(value) => value,
                None => old
                    .parameters
                    .get(key)
                    .ok_or_else(|| invalid(format!("{key} has no previous value")))?,
            };
            result.parameters.insert(key.clone(), value.clone());
        }
        for (key, member) in members(form, "Tags", "Key") {
            result.tags.insert(key.clone(), form[&format!("{member}.Value")].clone());
        }
        result.outputs.insert("Version".into(), env!("CARGO_PKG_VERSION").into());
        self.change_sets
            .insert(form["ChangeSetName"].clone(), ChangeSet { result, is_create, reads: 0 });
        self.stack.get_or_insert_with(|| Stack {
            status: "REVIEW_IN_PROGRESS".into(),
            ..Stack::default()
        });
        Ok(tag("StackId", id()))
    }

    fn describe_change_set(&mut self, form: &Form) -> String {
        let (old, set) = (
            self.stack.as_ref().unwrap(),
            self.change_sets.get_mut(&form["ChangeSetName"]).unwrap(),
        );
        set.reads += 1;
        if set.reads == 1 {
            return tag("Status", "CREATE_IN_PROGRESS");
        }
        let new = &set.result;
        if (&old.template, &old.parameters, &old.tags)
            == (&new.template, &new.parameters, &new.tags)
        {
            return tag("Status", "FAILED")
                + &tag("StatusReason", "No updates are to be performed.");
        }
        if self.has_name_clash {
            return tag("Status", "FAILED")
                + &tag("StatusReason", "The following hook(s)/validation failed");
        }
        let is_first = !form.contains_key("NextToken");
        let (resource, kind) = if is_first {
            ("Api", "AWS::Lambda::Function")
        } else {
            ("Table", "AWS::DynamoDB::Table")
        };
        let replacement = self.table_replacement.filter(|_| !is_first).unwrap_or("False");
        let fields = [
            tag("Action", "Modify"),
            tag("LogicalResourceId", resource),
            tag("ResourceType", kind),
            tag("Replacement", replacement),
        ];
        let page = tag("Status", "CREATE_COMPLETE")
            + &tag("Changes", tag("member", tag("ResourceChange", fields.concat())));
        if is_first { page + &tag("NextToken", 1) } else { page }
    }

    fn execute(&mut self, form: &Form) -> String {
        let ChangeSet { result, is_create, reads } =
            self.change_sets.remove(&form["ChangeSetName"]).unwrap();
        assert!(reads > 1, "the change set was not ready");
        let has_zip =
            self.bucket.iter().flat_map(|it| &it.keys).any(|key| result.template.contains(key));
        let failure = self.failure.take().or((!has_zip).then_some("S3 Error Code: NoSuchKey"));
        let (operation, undoing) =
            if is_create { ("CREATE", "ROLLBACK") } else { ("UPDATE", "UPDATE_ROLLBACK") };
        let status = self.stack.as_ref().unwrap().status.clone();
        if is_create || failure.is_none() {
            self.stack = Some(Stack { status, ..result });
        }
        let rest = match failure {
            None => vec![
                ("Api", format!("{operation}_COMPLETE"), ""),
                (STACK, format!("{operation}_COMPLETE"), ""),
            ],
            Some(reason) => vec![
                ("ApiRole", format!("{operation}_FAILED"), reason),
                ("Queue", format!("{operation}_FAILED"), "Resource creation cancelled"),
                (STACK, format!("{undoing}_IN_PROGRESS"), ""),
                (STACK, format!("{undoing}_COMPLETE"), ""),
            ],
        };
        self.begin(operation, rest);
        String::new()
    }

    fn begin(&mut self, operation: &str, rest: Vec<Event>) {
        self.coming = [vec![(STACK, format!("{operation}_IN_PROGRESS"), "")], rest].into();
    }

    fn advance(&mut self) {
        if self.is_stalled && self.coming.len() == 1 {
            return;
        }
        for event in self.coming.pop_front().unwrap_or_default() {
            match (event.0, event.1.as_str()) {
                (STACK, "DELETE_COMPLETE") => self.stack = None,
                (STACK, status) => status.clone_into(&mut self.stack.as_mut().unwrap().status),
                _ => {}
            }
            self.events.push(event);
        }
    }
}

/// Each member of a list in a request: the value of its field `key`, and the start of its other
/// fields' names.
fn members<'a>(
    form: &'a Form,
    list: &'a str,
    key: &'a str,
) -> impl Iterator<Item = (&'a String, String)> {
    let starts = (1..).map(move |number| format!("{list}.member.{number}"));
    starts.map_while(move |start| Some((form.get(&format!("{start}.{key}"))?, start)))
}

fn invalid(message: String) -> Refusal {
    (400, "ValidationError", message)
}

fn id() -> String {
    format!("arn:aws:cloudformation:{REGION}:{ACCOUNT}:stack/{STACK}/1")
}

fn tag(name: &str, content: impl std::fmt::Display) -> String {
    format!("<{name}>{content}</{name}>")
}
