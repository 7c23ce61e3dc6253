//! EBS volumes, to and from the SDK's types.

use aws_sdk_ecs::types as sdk;

use super::non_empty;
use crate::model::{Attachment, Ebs, Tags, TerminationPolicy, Volume, VolumeTags};

/// A service's settings, in the shape of a task's. Its tasks' volumes never outlive them.
pub fn borrowed(configurations: &[sdk::ServiceVolumeConfiguration]) -> Option<Volume> {
    let configuration = configurations.first()?;
    let from = configuration.managed_ebs_volume.clone()?;
    let tags = from.tag_specifications().iter().map(|specification| {
        let pairs = specification.tags().iter().cloned();
        let propagate = specification.propagate_tags();
        VolumeTags {
            resource_type: None,
            tags: Tags(
                pairs.filter_map(|tag| Some((tag.key?, tag.value.unwrap_or_default()))).collect(),
            ),
            // A task of ours has no service to take tags from.
            propagate_tags: propagate
                .filter(|from| **from != sdk::PropagateTags::Service)
                .map(ToString::to_string),
        }
    });
    let ebs = Ebs {
        tag_specifications: tags.collect(),
        role_arn: from.role_arn,
        size: from.size_in_gib,
        snapshot_id: from.snapshot_id,
        volume_type: from.volume_type,
        iops: from.iops,
        throughput: from.throughput,
        volume_initialization_rate: from.volume_initialization_rate,
        filesystem_type: from.filesystem_type.map(|kind| kind.to_string()),
        encrypted: from.encrypted,
        kms_key_id: from.kms_key_id,
        termination_policy: None,
    };
    Some(Volume { name: configuration.name.clone(), ebs })
}

pub fn configurations(volume: Option<&Volume>) -> Option<Vec<sdk::TaskVolumeConfiguration>> {
    let Volume { name, ebs } = volume?.clone();
    let policy = |TerminationPolicy { delete_on_termination }| {
        let policy = sdk::TaskManagedEbsVolumeTerminationPolicy::builder();
        policy.delete_on_termination(delete_on_termination).build().expect("its one field is set")
    };
    let ebs = sdk::TaskManagedEbsVolumeConfiguration::builder()
        .role_arn(ebs.role_arn)
        .set_size_in_gib(ebs.size)
        .set_snapshot_id(ebs.snapshot_id)
        .set_volume_type(ebs.volume_type.map(|kind| kind.to_lowercase()))
        .set_iops(ebs.iops)
        .set_throughput(ebs.throughput)
        .set_volume_initialization_rate(ebs.volume_initialization_rate)
        .set_filesystem_type(ebs.filesystem_type.map(|kind| kind.to_lowercase().as_str().into()))
        .set_encrypted(ebs.encrypted)
        .set_kms_key_id(ebs.kms_key_id)
        .set_tag_specifications(non_empty(ebs.tag_specifications.iter().map(tag_specification)))
        .set_termination_policy(ebs.termination_policy.map(policy))
        .build()
        .expect("the role is set");
    let configuration = sdk::TaskVolumeConfiguration::builder().name(name).managed_ebs_volume(ebs);
    Some(vec![configuration.build().expect("the name is set")])
}

fn tag_specification(from: &VolumeTags) -> sdk::EbsTagSpecification {
    sdk::EbsTagSpecification::builder()
        .resource_type(
            from.resource_type.as_deref().unwrap_or("volume").to_lowercase().as_str().into(),
        )
        .set_tags(super::tags(&from.tags))
        .set_propagate_tags(
            from.propagate_tags.as_ref().map(|from| from.to_uppercase().as_str().into()),
        )
        .build()
        .expect("the resource type is set")
}

pub fn attachment(task: &sdk::Task) -> Option<Attachment> {
    task.attachments().iter().find_map(|found| {
        let details = found.details().iter().filter_map(|pair| pair.name().zip(pair.value()));
        Attachment::of(found.r#type()?, found.status().unwrap_or_default(), details)
    })
}
