//! Launch settings, to and from the SDK's types.

use aws_sdk_ecs::types as sdk;

use super::{non_empty, volumes};
use crate::model::{
    CapacityShare, Constraint, ConstraintType, LaunchType, Network, Overrides, Placement, PublicIp,
    Vpc,
};

const LAUNCH_TYPES: [(LaunchType, &str); 4] = [
    (LaunchType::Ec2, "EC2"),
    (LaunchType::Fargate, "FARGATE"),
    (LaunchType::External, "EXTERNAL"),
    (LaunchType::ManagedInstances, "MANAGED_INSTANCES"),
];

/// What a service lends to a step.
pub fn borrowed(
    network: Option<&sdk::NetworkConfiguration>,
    launch_type: Option<&sdk::LaunchType>,
    capacity: &[sdk::CapacityProviderStrategyItem],
    platform_version: Option<&str>,
    volumes: &[sdk::ServiceVolumeConfiguration],
) -> Placement {
    let vpc = network.and_then(sdk::NetworkConfiguration::awsvpc_configuration).map(|vpc| Vpc {
        subnets: vpc.subnets.clone(),
        security_groups: vpc.security_groups().to_vec(),
        assign_public_ip: vpc.assign_public_ip().map(|assign| match assign {
            sdk::AssignPublicIp::Enabled => PublicIp::Enabled,
            _ => PublicIp::Disabled,
        }),
    });
    let shares = capacity.iter().map(|share| CapacityShare {
        capacity_provider: share.capacity_provider.clone(),
        weight: share.weight,
        base: share.base,
    });
    // RunTask takes a launch type or a strategy, never both.
    let launch_type = launch_type.filter(|_| capacity.is_empty()).map(sdk::LaunchType::as_str);
    Placement {
        network: vpc.map(|awsvpc_configuration| Network { awsvpc_configuration }),
        launch_type: LAUNCH_TYPES.iter().find(|(_, name)| Some(*name) == launch_type).map(|t| t.0),
        capacity: shares.collect(),
        platform_version: platform_version.map(str::to_owned),
        constraints: Vec::new(),
        volume: volumes::borrowed(volumes),
        tag_settings: None,
    }
}

pub fn launch_type(launch_type: Option<LaunchType>) -> Option<sdk::LaunchType> {
    LAUNCH_TYPES.iter().find(|(ours, _)| Some(*ours) == launch_type).map(|(_, name)| (*name).into())
}

pub fn network(network: &Network) -> sdk::NetworkConfiguration {
    let vpc = &network.awsvpc_configuration;
    let vpc = sdk::AwsVpcConfiguration::builder()
        .set_subnets(Some(vpc.subnets.clone()))
        .set_security_groups(non_empty(vpc.security_groups.clone()))
        .set_assign_public_ip(vpc.assign_public_ip.map(|assign| match assign {
            PublicIp::Enabled => sdk::AssignPublicIp::Enabled,
            PublicIp::Disabled => sdk::AssignPublicIp::Disabled,
        }))
        .build()
        .expect("subnets are set");
    sdk::NetworkConfiguration::builder().awsvpc_configuration(vpc).build()
}

pub fn capacity(share: &CapacityShare) -> sdk::CapacityProviderStrategyItem {
    let item = sdk::CapacityProviderStrategyItem::builder().weight(share.weight).base(share.base);
    item.capacity_provider(&share.capacity_provider).build().expect("the provider is set")
}

pub fn constraint(constraint: &Constraint) -> sdk::PlacementConstraint {
    let kind = match constraint.r#type {
        ConstraintType::DistinctInstance => sdk::PlacementConstraintType::DistinctInstance,
        ConstraintType::MemberOf => sdk::PlacementConstraintType::MemberOf,
    };
    let builder = sdk::PlacementConstraint::builder().r#type(kind);
    builder.set_expression(constraint.expression.clone()).build()
}

pub fn overrides(overrides: &Overrides) -> sdk::TaskOverride {
    let pair = |(name, value)| sdk::KeyValuePair::builder().name(name).value(value).build();
    let size = overrides.container_size.unwrap_or_default();
    let container = sdk::ContainerOverride::builder()
        .set_cpu(size.cpu.map(u32::cast_signed))
        .set_memory(size.memory.map(u32::cast_signed))
        .set_memory_reservation(size.memory_reservation.map(u32::cast_signed))
        .name(&overrides.container)
        .set_command(overrides.command.clone())
        .set_environment(non_empty(overrides.environment.iter().map(pair)));
    sdk::TaskOverride::builder()
        .container_overrides(container.build())
        .set_cpu(overrides.cpu.clone())
        .set_memory(overrides.memory.clone())
        .build()
}
