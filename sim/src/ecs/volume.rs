//! The rules for an EBS volume that is configured at launch.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/APIReference/API_TaskManagedEBSVolumeConfiguration.html>

use std::ops::RangeInclusive;

use serde::Deserialize;

use crate::Options;
use crate::ecs::capacity::LaunchSettings;
use crate::ecs::definition::Spec;
use crate::error::{ApiError, require};
use crate::json::parse;

/// One entry of `volumeConfigurations`. Each task that is launched with it gets a new volume.
#[derive(Clone, Deserialize)]
pub struct VolumeOrder {
    pub name: String,
    #[serde(rename = "managedEBSVolume")]
    pub ebs: Ebs,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ebs {
    #[serde(default)]
    pub role_arn: String,
    pub snapshot_id: Option<String>,
    #[serde(rename = "sizeInGiB")]
    size: Option<u32>,
    #[serde(default)]
    volume_type: VolumeType,
    iops: Option<u32>,
    throughput: Option<u32>,
    volume_initialization_rate: Option<u32>,
    filesystem_type: Option<String>,
    termination_policy: Option<TerminationPolicy>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TerminationPolicy {
    delete_on_termination: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum VolumeType {
    Gp2,
    #[default]
    Gp3,
    Io1,
    Io2,
    Sc1,
    St1,
    Standard,
}

impl VolumeType {
    fn sizes(self) -> RangeInclusive<u32> {
        match self {
            Self::Gp2 | Self::Gp3 => 1..=16_384,
            Self::Io1 | Self::Io2 => 4..=16_384,
            Self::Sc1 | Self::St1 => 125..=16_384,
            Self::Standard => 1..=1024,
        }
    }

    fn takes_iops(self, iops: u32) -> bool {
        match self {
            Self::Gp3 => (3000..=16_000).contains(&iops),
            Self::Io1 => (100..=64_000).contains(&iops),
            Self::Io2 => (100..=256_000).contains(&iops),
            Self::Gp2 | Self::Sc1 | Self::St1 | Self::Standard => false,
        }
    }
}

impl VolumeOrder {
    /// The volume that these settings give a task of this definition, if ECS would take them.
    pub fn checked(
        settings: &LaunchSettings,
        spec: &Spec,
        options: &Options,
    ) -> Result<Option<Self>, ApiError> {
        let declared = spec.volumes.iter().find(|volume| volume.configured_at_launch);
        let order: Self = match settings.volume_configurations.as_deref().unwrap_or_default() {
            [] => {
                let message = "Task definition has a configuredAtLaunch volume but no volume \
                               configuration was provided.";
                require(declared.is_none() || !options.requires_volume_configuration, message)?;
                return Ok(None);
            }
            [only] => parse(only)?,
            _ => return Err(ApiError::invalid("volumeConfigurations can have at most 1 item.")),
        };
        let message = "Volume configuration provided but no matching configuredAtLaunch volume \
                       found in task definition";
        require(declared.is_some_and(|volume| volume.name == order.name), message)?;
        let recent =
            matches!(settings.platform_version.as_deref(), None | Some("LATEST" | "1.4.0"));
        require(recent, "EBS volumes need platform version 1.4.0 or later.")?;
        order.ebs.check()?;
        Ok(Some(order))
    }
}

impl Ebs {
    pub fn filesystem(&self) -> &str {
        self.filesystem_type.as_deref().unwrap_or("xfs")
    }

    pub fn deletes_on_termination(&self) -> bool {
        self.termination_policy.is_none_or(|policy| policy.delete_on_termination)
    }

    fn check(&self) -> Result<(), ApiError> {
        let (kind, restored) = (self.volume_type, self.snapshot_id.is_some());
        require(!self.role_arn.is_empty(), "managedEBSVolume needs a roleArn.")?;
        require(
            self.size.is_some() || restored,
            "managedEBSVolume needs a sizeInGiB or a snapshotId.",
        )?;
        require(
            self.size.is_none_or(|size| kind.sizes().contains(&size)),
            "sizeInGiB is out of range for the volume type.",
        )?;
        require(
            self.iops.is_some() || !matches!(kind, VolumeType::Io1 | VolumeType::Io2),
            "iops is required for io1 and io2 volumes.",
        )?;
        require(
            self.iops.is_none_or(|iops| kind.takes_iops(iops)),
            "iops is not supported, or out of range, for the volume type.",
        )?;
        require(
            self.throughput.is_none_or(|rate| kind == VolumeType::Gp3 && rate <= 1000),
            "throughput is supported only for gp3 volumes, up to 1000 MiB/s.",
        )?;
        require(
            self.volume_initialization_rate.is_none() || restored,
            "volumeInitializationRate needs a snapshotId.",
        )?;
        require(
            matches!(self.filesystem(), "ext3" | "ext4" | "xfs" | "ntfs"),
            "filesystemType must be one of [ext3,ext4,xfs,ntfs].",
        )
    }
}
