//! Reading the stack from CloudFormation, and following what is done to it.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::{self as sdk, StackEvent};
use semver::Version;

use super::parameters::{CLUSTERS, Parameters, ROLES};
use super::stewardship::Stewardship;
use crate::aws;
use crate::aws::fault::{OrFault, malformed};
use crate::cli::client::{PATIENTLY, persist};
use crate::cli::failure::{Failure, Hint, Outcome};
use crate::cli::session::Session;
use crate::cli::standing::Standing;
use crate::cli::{version, view};
use crate::model::Code;

pub struct Stack {
    /// Unlike the name, it still finds the stack once that is deleted.
    pub id: String,
    pub status: String,
    pub standing: Standing,
    pub parameters: Parameters,
    pub outputs: BTreeMap<String, String>,
    pub exports: Vec<String>,
    pub stewardship: Stewardship,
    pub is_protected: bool,
}

impl Stack {
    pub fn version(&self) -> Version {
        self.outputs.get("Version").and_then(|it| it.parse().ok()).unwrap_or(version::FIRST)
    }

    fn of(stack: &sdk::Stack) -> Option<Self> {
        let status = stack.stack_status()?.to_string();
        let parameters = stack.parameters().iter().filter_map(|it| {
            Some((it.parameter_key.clone()?, it.parameter_value.clone().unwrap_or_default()))
        });
        let outputs = stack.outputs().iter();
        let tags = stack.tags().iter().filter_map(|it| it.key.clone().zip(it.value.clone()));
        let service_role = stack.role_arn.clone().filter(|it| !it.is_empty());
        Some(Self {
            id: stack.stack_id.clone()?,
            standing: Standing::of(&status),
            status,
            parameters: parameters.collect(),
            exports: outputs.clone().filter_map(|it| it.export_name.clone()).collect(),
            outputs: outputs
                .filter_map(|it| it.output_key.clone().zip(it.output_value.clone()))
                .collect(),
            stewardship: Stewardship { tags: tags.collect(), service_role },
            is_protected: stack.enable_termination_protection == Some(true),
        })
    }
}

/// `CREATE`, `UPDATE` or `DELETE`, with which the statuses of that operation begin.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

pub struct CloudFormation<'a> {
    pub session: &'a Session<'a>,
    pub client: Client,
    pub name: &'a str,
}

impl<'a> CloudFormation<'a> {
    pub fn new(session: &'a Session<'a>) -> Self {
        let client = Client::new(&aws::bounded(&session.sdk));
        Self { session, client, name: &session.global.stack }
    }

    /// Refuses a stack that is not gatepost's, whose resources an update would delete.
    pub async fn stack(&self) -> Outcome<Option<Stack>> {
        const OPERATION: &str = "DescribeStacks";
        let request = self.client.describe_stacks().stack_name(self.name);
        let answer = match Box::pin(request.send()).await.or_fault(OPERATION) {
            Err(fault) if fault.detail.contains("does not exist") => return Ok(None),
            answer => answer?,
        };
        let stack =
            answer.stacks().first().and_then(Stack::of).ok_or_else(|| malformed(OPERATION))?;
        let is_ours = [CLUSTERS, ROLES].iter().all(|key| stack.parameters.contains_key(*key));
        if !is_ours && stack.standing != Standing::Empty {
            let message = format!("the stack {} is not gatepost's; check --stack", self.name);
            return Err(Failure::refused(Code::InvalidSpec, message));
        }
        Ok(Some(stack))
    }

    /// The stack, once nothing else is being done to it. That may be an install which was cut off.
    pub async fn settled_stack(&self) -> Outcome<Option<Stack>> {
        let mut stack = self.stack().await?;
        if let Some(Stack { standing: Standing::Busy, status, .. }) = &stack {
            self.tell(&format!("the stack {} is {status}; waiting for that to end", self.name));
        }
        while stack.as_ref().is_some_and(|it| it.standing == Standing::Busy) {
            self.session.pause().await;
            stack = persist(PATIENTLY, || self.stack(), |_| {}).await?;
        }
        Ok(stack)
    }

    /// As it was given, before SAM's transform.
    pub async fn template(&self, stack: &Stack) -> Outcome<String> {
        let request = self.client.get_template().stack_name(&stack.id);
        let request = request.template_stage(sdk::TemplateStage::Original);
        Ok(Box::pin(request.send())
            .await
            .or_fault("GetTemplate")?
            .template_body
            .unwrap_or_default())
    }

    /// `role` takes the place of the stack's own service role.
    pub async fn delete(&self, stack: &Stack, role: Option<String>) -> Outcome {
        let request =
            self.client.delete_stack().stack_name(&stack.id).client_request_token(token());
        let request = request.set_role_arn(role.or_else(|| stack.stewardship.service_role.clone()));
        let begin = async { Ok(Box::pin(request.send()).await.or_fault("DeleteStack").map(drop)?) };
        self.carry_out(&stack.id, Operation::Delete, begin).await
    }

    /// Has `begin` start an operation, and follows that to its end.
    ///
    /// It goes by the stack's events and not by its status. Just after the start, the status can
    /// still be the `UPDATE_COMPLETE` of the update before, which would pass for a success.
    pub async fn carry_out(
        &self,
        id: &str,
        operation: Operation,
        begin: impl Future<Output = Outcome>,
    ) -> Outcome {
        let (earlier, _) = self.event_page(id, None).await?;
        let mut last_seen = earlier.into_iter().next().and_then(|event| event.event_id);
        let verb = operation.to_string().to_lowercase();
        let what = format!(
            "CloudFormation may go on to {verb} the stack. Run this command again to wait for it."
        );
        self.session.if_cut_off(what, vec![self.way_to_events()]);
        begin.await?;
        let (mut has_begun, mut causes) = (false, Vec::new());
        loop {
            let read = || self.events_after(id, last_seen.as_deref());
            for event in persist(PATIENTLY, read, |_| {}).await.map_err(Failure::while_following)? {
                last_seen.clone_from(&event.event_id);
                let status = event.resource_status().map_or("", |it| it.as_str());
                let is_own = event.physical_resource_id() == Some(id);
                has_begun |= is_own && status == format!("{operation}_IN_PROGRESS");
                if !has_begun || status.ends_with("_IN_PROGRESS") {
                    continue;
                }
                self.tell(&format!(
                    "{} is {status}",
                    event.logical_resource_id().unwrap_or_default()
                ));
                causes.extend(cause(&event, is_own || status.ends_with("_FAILED")));
                if is_own {
                    self.session.settle();
                    return self.verdict(operation, status, &causes);
                }
            }
            self.session.pause().await;
        }
    }

    fn verdict(&self, operation: Operation, status: &str, causes: &[String]) -> Outcome {
        if status == format!("{operation}_COMPLETE") {
            return Ok(());
        }
        let verb = operation.to_string().to_lowercase();
        let mut lines =
            vec![format!("CloudFormation could not {verb} {}, which is {status}", self.name)];
        lines.extend_from_slice(causes);
        let is_unchanged = Standing::of(status) == Standing::Working;
        let state = if is_unchanged { "The stack is as it was. " } else { "" };
        lines.push(format!("{state}Fix the cause, then repeat this command."));
        Err(Failure::of_cloudformation(lines.join("\n")).with_hints([self.way_to_events()]))
    }

    /// Oldest first.
    async fn events_after(&self, id: &str, last_seen: Option<&str>) -> Outcome<Vec<StackEvent>> {
        let (mut events, mut token) = (Vec::new(), None);
        loop {
            let (page, next) = self.event_page(id, token).await?;
            let seen_at = page.iter().position(|event| event.event_id() == last_seen);
            events.extend(page.into_iter().take(seen_at.unwrap_or(usize::MAX)));
            token = next;
            if seen_at.is_some() || token.is_none() {
                events.reverse();
                return Ok(events);
            }
        }
    }

    /// Newest first, with the token of the next page.
    async fn event_page(
        &self,
        id: &str,
        token: Option<String>,
    ) -> Outcome<(Vec<StackEvent>, Option<String>)> {
        let request = self.client.describe_stack_events().stack_name(id).set_next_token(token);
        let answer = Box::pin(request.send()).await.or_fault("DescribeStackEvents")?;
        Ok((answer.stack_events.unwrap_or_default(), answer.next_token))
    }

    /// An `aws cloudformation` command about this stack.
    pub fn aws_command(&self, subcommand: &str) -> String {
        self.session.aws_command(&["cloudformation", subcommand, "--stack-name", self.name])
    }

    fn way_to_events(&self) -> Hint {
        ("To see its events", self.aws_command("describe-stack-events"))
    }

    pub fn tell(&self, news: &str) {
        self.session.screen.say([view::event(self.session.elapsed(), news)]);
    }
}

/// An idempotency token, by which CloudFormation recognises a request that the SDK has retried.
pub fn token() -> String {
    format!("gatepost-{:016x}", fastrand::u64(..))
}

/// One resource's failure cancels others that are under way, and those say nothing of the cause.
fn cause(event: &StackEvent, may_have_one: bool) -> Option<String> {
    let reason = event.resource_status_reason().filter(|it| may_have_one && !it.is_empty())?;
    let is_knock_on = reason.starts_with("Resource ") && reason.ends_with(" cancelled");
    (!is_knock_on).then(|| format!("{}: {reason}", event.logical_resource_id().unwrap_or_default()))
}
