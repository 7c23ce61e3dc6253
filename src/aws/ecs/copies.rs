//! Registering an edited copy of a task definition, with nothing else lost.

use aws_sdk_ecs::operation::register_task_definition::builders::RegisterTaskDefinitionInputBuilder;
use aws_sdk_ecs::types as sdk;

use super::edits::edit;
use super::{Ecs, non_empty};
use crate::aws::fault::{OrFault, malformed};
use crate::model::{DefinitionArn, Edits, Fault, FaultKind};

const REGISTER: &str = "RegisterTaskDefinition";

impl Ecs {
    /// A revision of `family` that is `source` with `edits`. It registers one only if neither
    /// `source` nor the family's latest revision is that already.
    pub async fn copy_definition(
        &self,
        source: &DefinitionArn,
        family: &str,
        edits: &Edits,
    ) -> Result<DefinitionArn, Fault> {
        let gone =
            || Fault::new(FaultKind::NotFound, REGISTER, format!("{source} no longer exists"));
        let (original, tags) = self.describe_definition(source.as_str()).await?.ok_or_else(gone)?;
        let mut copy = original.clone();
        copy.family = Some(family.to_owned());
        edit(&mut copy, edits);
        if copy == original {
            return Ok(source.clone());
        }
        let request = registration(copy, tags);
        if let Some((latest, tags)) = self.describe_definition(family).await?
            && let Some(arn) = latest.task_definition_arn().map(DefinitionArn::from)
            && comparable(registration(latest, tags)) == comparable(request.clone())
        {
            return Ok(arn);
        }
        let answer = request.send_with(&self.once).await.or_fault(REGISTER).map_err(|fault| {
            let containers = original.container_definitions().iter();
            let pairs = containers.flat_map(sdk::ContainerDefinition::environment);
            let secrets: crate::model::Environment =
                pairs.filter_map(|pair| pair.name().zip(pair.value())).collect();
            fault.redacted(|text| secrets.redact(text))
        })?;
        let arn = answer.task_definition().and_then(sdk::TaskDefinition::task_definition_arn);
        arn.map(DefinitionArn::from).ok_or_else(|| malformed(REGISTER))
    }
}

/// Every field of a definition that can be registered.
#[expect(deprecated, reason = "a copy loses nothing, not even a retired field")]
fn registration(
    from: sdk::TaskDefinition,
    tags: Vec<sdk::Tag>,
) -> RegisterTaskDefinitionInputBuilder {
    // Tags under `aws:` are AWS's own, and ECS refuses them from anybody else.
    let mut tags: Vec<_> =
        tags.into_iter().filter(|tag| !tag.key().unwrap_or_default().starts_with("aws:")).collect();
    tags.sort_by(|a, b| a.key.cmp(&b.key));
    RegisterTaskDefinitionInputBuilder::default()
        .set_family(from.family)
        .set_task_role_arn(from.task_role_arn)
        .set_execution_role_arn(from.execution_role_arn)
        .set_network_mode(from.network_mode)
        .set_container_definitions(from.container_definitions)
        .set_volumes(from.volumes)
        .set_placement_constraints(from.placement_constraints)
        .set_requires_compatibilities(from.requires_compatibilities)
        .set_cpu(from.cpu)
        .set_memory(from.memory)
        .set_pid_mode(from.pid_mode)
        .set_ipc_mode(from.ipc_mode)
        .set_proxy_configuration(from.proxy_configuration)
        .set_inference_accelerators(from.inference_accelerators)
        .set_ephemeral_storage(from.ephemeral_storage)
        .set_runtime_platform(from.runtime_platform)
        .set_enable_fault_injection(from.enable_fault_injection)
        .set_tags(non_empty(tags))
}

/// ECS does not keep the order of a container's variables.
fn comparable(request: RegisterTaskDefinitionInputBuilder) -> RegisterTaskDefinitionInputBuilder {
    let mut containers = request.get_container_definitions().clone();
    for variables in containers.iter_mut().flatten().filter_map(|c| c.environment.as_mut()) {
        variables.sort_by(|a, b| a.name.cmp(&b.name));
    }
    request.set_container_definitions(containers)
}
