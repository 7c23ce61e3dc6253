//! Reading and registering task definitions.
//!
//! The SDK's types drop every field that ECS has gained since the SDK was built. So the SDK signs
//! and sends these calls, but their bodies are ECS's own JSON.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use aws_sdk_ecs::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_ecs::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_ecs::error::BoxError;
use aws_sdk_ecs::types as sdk;
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use super::Ecs;
use crate::aws::fault::{OrFault, malformed};
use crate::model::{Definition, DefinitionArn, Document, Environment, Fault, FaultKind, Observed};

const DESCRIBE: &str = "DescribeTaskDefinition";
const REGISTER: &str = "RegisterTaskDefinition";
const REGISTRATION_PAUSE: Duration = Duration::from_secs(1);

/// Shared by the reconciles of one invocation, which may be those of many tenants' gates.
#[derive(Default)]
pub struct Memory {
    /// Only its status and its tags can change, and any read of those may be minutes old.
    revisions: Mutex<BTreeMap<String, Definition>>,
    turns: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("nothing panics with the lock")
}

impl Ecs {
    /// `reference` is an ARN, `family:revision`, or a family for its latest ACTIVE revision.
    pub async fn definition(&self, reference: &str) -> Observed<Definition> {
        let revisions = || self.memory.as_ref().map(|memory| locked(&memory.revisions));
        if let Some(known) = revisions().and_then(|known| known.get(reference).cloned()) {
            return Ok(Some(known));
        }
        let found = self.sit_out_throttles(|| self.describe_definition(reference)).await?;
        if let Some((mut known, found)) = revisions().zip(found.as_ref()) {
            known.insert(found.arn.to_string(), found.clone());
        }
        Ok(found)
    }

    /// Hold this from looking for a revision until registering it. Otherwise reconciles that want
    /// the same one would each register it, out of the account's one call a second.
    pub async fn turn_in(&self, family: &str) -> Option<OwnedMutexGuard<()>> {
        let turn =
            Arc::clone(locked(&self.memory.as_ref()?.turns).entry(family.into()).or_default());
        Some(turn.lock_owned().await)
    }

    async fn describe_definition(&self, reference: &str) -> Observed<Definition> {
        self.definition_pacer.turn().await;
        let body = AnswerBody::default();
        let request = self.client.describe_task_definition().task_definition(reference);
        let request = request.include(sdk::TaskDefinitionField::Tags);
        let answer = request.customize().interceptor(body.clone()).send().await;
        // ECS has no error of its own for a definition that does not exist, and uses these.
        let error = answer.as_ref().err().and_then(|it| it.as_service_error());
        let is_general =
            error.is_some_and(|it| it.is_client_exception() || it.is_invalid_parameter_exception());
        match answer.or_fault(DESCRIBE) {
            Ok(_) => {
                Definition::described(&body.take()).map(Some).ok_or_else(|| malformed(DESCRIBE))
            }
            Err(fault) if fault.kind == FaultKind::NotFound => Ok(None),
            Err(fault) if fault.kind == FaultKind::Rejected && is_general => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    /// The newest `most` ACTIVE revisions of exactly this family, newest first.
    pub async fn active_revisions(
        &self,
        family: &str,
        most: usize,
    ) -> Result<Vec<DefinitionArn>, Fault> {
        let (mut revisions, mut token) = (Vec::new(), None);
        while revisions.len() < most {
            let request = self.client.list_task_definitions().family_prefix(family);
            let request = request.status(sdk::TaskDefinitionStatus::Active);
            let request = request.sort(sdk::SortOrder::Desc).set_next_token(token);
            let page = self.sit_out_throttles(|| async {
                self.definition_pacer.turn().await;
                request.clone().send().await.or_fault("ListTaskDefinitions")
            });
            let page = page.await?;
            let arns =
                page.task_definition_arns().iter().map(|it| DefinitionArn::from(it.as_str()));
            revisions.extend(arns.filter(|arn| arn.family() == family));
            token = page.next_token;
            if token.is_none() {
                break;
            }
        }
        revisions.truncate(most);
        Ok(revisions)
    }

    pub async fn register(&self, document: &Document) -> Result<DefinitionArn, Fault> {
        let definition = Definition::given(document.family().into(), document.clone());
        let hide = |text: &str| definition.redact(&Environment::default(), text);
        self.send_registration(document).await.map_err(|fault| fault.redacted(hide))
    }

    /// Fails if ECS has just throttled a registration. The account gets only one a second, so the
    /// next would most likely be throttled too, and the reads that lead up to it would be wasted.
    pub fn check_can_register(&self) -> Result<(), Fault> {
        if locked(&self.registration_throttled_at)
            .is_some_and(|at| at.elapsed() < REGISTRATION_PAUSE)
        {
            return Err(Fault::new(FaultKind::Throttled, REGISTER, "ECS is throttling this call"));
        }
        Ok(())
    }

    async fn send_registration(&self, document: &Document) -> Result<DefinitionArn, Fault> {
        let body = document.json().to_string();
        let request =
            self.once.register_task_definition().customize().mutate_request(move |sent| {
                sent.headers_mut().insert("content-length", body.len().to_string());
                *sent.body_mut() = body.as_str().into();
            });
        let answer = request.send().await.or_fault(REGISTER).inspect_err(|fault| {
            if fault.kind == FaultKind::Throttled {
                *locked(&self.registration_throttled_at) = Some(Instant::now());
            }
        })?;
        let arn = answer.task_definition().and_then(sdk::TaskDefinition::task_definition_arn);
        arn.map(DefinitionArn::from).ok_or_else(|| malformed(REGISTER))
    }
}

/// Keeps the body of a call's last answer.
#[derive(Clone, Default)]
struct AnswerBody(Arc<Mutex<Value>>);

impl AnswerBody {
    fn take(&self) -> Value {
        locked(&self.0).take()
    }
}

/// The body holds environment values.
impl std::fmt::Debug for AnswerBody {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl Intercept for AnswerBody {
    fn name(&self) -> &'static str {
        "AnswerBody"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let bytes = context.response().body().bytes().unwrap_or_default();
        *locked(&self.0) = serde_json::from_slice(bytes).unwrap_or_default();
        Ok(())
    }
}
