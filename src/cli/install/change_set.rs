//! A change set: what CloudFormation would do to the stack, and having it do that.

use aws_sdk_cloudformation::types::{self as sdk, Capability, ChangeSetStatus, Parameter, Tag};
use serde::Serialize;

use super::parameters::Parameters;
use super::stack::{CloudFormation, Operation, Stack, token};
use super::stewardship::Stewardship;
use crate::aws::fault::{OrFault, malformed};
use crate::cli::client::{PATIENTLY, persist};
use crate::cli::failure::{Failure, Outcome};

/// What is done to one resource.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Change {
    /// `Add`, `Modify`, `Replace`, `MayReplace` or `Remove`.
    pub action: String,
    pub resource: String,
    pub r#type: String,
}

impl Change {
    /// The table is the only record of locks and of which migrations have run.
    pub fn loses_the_table(&self) -> bool {
        self.r#type == "AWS::DynamoDB::Table" && !["Add", "Modify"].contains(&self.action.as_str())
    }

    fn of(change: &sdk::ResourceChange) -> Option<Self> {
        let action = match change.replacement() {
            Some(sdk::Replacement::True) => "Replace".into(),
            Some(sdk::Replacement::Conditional) => "MayReplace".into(),
            _ => change.action()?.to_string(),
        };
        Some(Self {
            action,
            resource: change.logical_resource_id.clone()?,
            r#type: change.resource_type.clone()?,
        })
    }
}

pub struct ChangeSet {
    name: String,
    stack_id: String,
    operation: Operation,
    /// It is empty where only the stack's outputs change.
    pub changes: Vec<Change>,
}

impl CloudFormation<'_> {
    /// `None` if the `current` stack is as wanted already. Without one, this is a create.
    pub async fn prepare(
        &self,
        name: &str,
        template: &str,
        wanted: &Parameters,
        stewardship: &Stewardship,
        current: Option<&Stack>,
    ) -> Outcome<Option<ChangeSet>> {
        let operation = if current.is_some() { Operation::Update } else { Operation::Create };
        let parameters = wanted.iter().map(|(key, value)| {
            let parameter = Parameter::builder().parameter_key(key);
            // CloudFormation refuses to keep the previous value of a parameter that is new.
            if current.and_then(|stack| stack.parameters.get(key)) == Some(value) {
                parameter.use_previous_value(true).build()
            } else {
                parameter.parameter_value(value).build()
            }
        });
        // CloudFormation promises to keep a stack's tags through UpdateStack, but not through a
        // change set. So they are sent again, and an empty list takes the last one off.
        let mut all = current.map(|it| &it.stewardship).into_iter().chain([stewardship]);
        let tags = all.any(|it| !it.tags.is_empty()).then(|| {
            let tags = stewardship.tags.iter();
            tags.map(|(key, value)| Tag::builder().key(key).value(value).build()).collect()
        });
        let request = (self.client.create_change_set())
            .stack_name(self.name)
            .change_set_name(name)
            .client_token(name)
            .change_set_type(operation.to_string().as_str().into())
            .template_body(template)
            .set_parameters(Some(parameters.collect()))
            .capabilities(Capability::CapabilityIam)
            .set_tags(tags)
            // Named even if the stack has it, for organizations that check `cloudformation:RoleArn`.
            .set_role_arn(stewardship.service_role.clone());
        let answer = Box::pin(request.send()).await.or_fault("CreateChangeSet")?;
        let stack_id = answer.stack_id.ok_or_else(|| malformed("CreateChangeSet"))?;
        let changes = self.changes(name).await?;
        Ok(changes.map(|changes| ChangeSet { name: name.into(), stack_id, operation, changes }))
    }

    /// Waits until CloudFormation has worked them out.
    async fn changes(&self, name: &str) -> Outcome<Option<Vec<Change>>> {
        let (mut changes, mut token) = (Vec::new(), None);
        loop {
            let request = self.client.describe_change_set().stack_name(self.name);
            let request = request.change_set_name(name).set_next_token(token.clone());
            let read = || async {
                Ok(Box::pin(request.clone().send()).await.or_fault("DescribeChangeSet")?)
            };
            let page = persist(PATIENTLY, read, |_| {}).await?;
            let reason = page.status_reason().unwrap_or("it gave no reason");
            match page.status() {
                Some(ChangeSetStatus::CreatePending | ChangeSetStatus::CreateInProgress) => {
                    self.session.pause().await;
                    continue;
                }
                Some(ChangeSetStatus::CreateComplete) => {}
                _ if means_no_changes(reason) => return Ok(None),
                _ => return Err(self.refusal(name, reason).await),
            }
            changes
                .extend(page.changes().iter().filter_map(|it| Change::of(it.resource_change()?)));
            token = page.next_token;
            if token.is_none() {
                return Ok(Some(changes));
            }
        }
    }

    /// If a resource's name is already taken, `reason` says only that a validation failed. The
    /// change set's events name the resource. They are read now, since they are deleted with the
    /// change set.
    async fn refusal(&self, name: &str, reason: &str) -> Failure {
        let request = self.client.describe_events().stack_name(self.name).change_set_name(name);
        let events = Box::pin(request.send()).await.ok().and_then(|it| it.operation_events);
        let causes = events.iter().flatten().filter_map(|event| {
            let resource = event.logical_resource_id().unwrap_or(self.name);
            Some(format!("\n{resource}: {}", event.validation_status_reason()?))
        });
        Failure::of_cloudformation(format!(
            "CloudFormation refused the change: {reason}{}",
            causes.collect::<String>()
        ))
    }

    pub async fn execute(&self, change_set: &ChangeSet) -> Outcome {
        let ChangeSet { name, stack_id, operation, .. } = change_set;
        let request = (self.client.execute_change_set())
            .stack_name(self.name)
            .change_set_name(name)
            .client_request_token(token())
            .disable_rollback(false)
            // Otherwise each first create that fails would leave an empty table behind.
            .retain_except_on_create(*operation == Operation::Create);
        let begin =
            async { Ok(Box::pin(request.send()).await.or_fault("ExecuteChangeSet").map(drop)?) };
        self.carry_out(stack_id, *operation, begin).await
    }

    /// Deletes a change set, and ignores any failure. CloudFormation refuses to delete one that has
    /// been executed, and one that is left behind does no harm.
    pub async fn discard(&self, name: &str) {
        let request = self.client.delete_change_set().stack_name(self.name).change_set_name(name);
        drop(Box::pin(request.send()).await);
    }
}

/// A change set with nothing to do is `FAILED`, and only its reason tells it from a real failure.
fn means_no_changes(reason: &str) -> bool {
    ["didn't contain changes", "No updates are to be performed"]
        .iter()
        .any(|it| reason.contains(it))
}
