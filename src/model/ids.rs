//! Identifiers, each a type of its own so that one cannot stand in for another.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What follows the last `/` of an ARN: the name or id that people use. A name is its own.
pub fn name_in(reference: &str) -> &str {
    reference.rsplit('/').next().unwrap_or_default()
}

/// The family of a task definition that is named by its ARN, its family or `family:revision`.
pub fn family_in(reference: &str) -> &str {
    name_in(reference).split(':').next().unwrap_or_default()
}

/// The account of an ARN. A name has none.
pub fn account_in(reference: &str) -> Option<&str> {
    reference.split(':').nth(4)
}

/// Whether an item of the stack's `TaskRoleArns`, which may end in `*`, allows `role`.
pub fn covers_role(item: &str, role: &str) -> bool {
    item.strip_suffix('*').map_or(item == role, |start| role.starts_with(start))
}

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[schemars(inline)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }

            pub fn name(&self) -> &str {
                name_in(&self.0)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

identifier!(ClusterArn);
identifier!(ServiceArn);
identifier!(TaskArn);
identifier! {
    /// An ECS container instance.
    HostArn
}
identifier! {
    /// The machine under a host, such as `i-0abc`.
    InstanceId
}
identifier! {
    /// One revision of a task definition. One that a spec gives in full has no revision number
    /// until it is registered.
    DefinitionArn
}
identifier! {
    /// A service deployment, as a lifecycle hook names it.
    DeploymentArn
}
identifier! {
    /// Sorts by time of acceptance, and fits in `startedBy` and a client token.
    ReleaseId
}

impl ClusterArn {
    /// The ARN of its service called `name`.
    pub fn service(&self, name: &str) -> Option<ServiceArn> {
        let (account, cluster) = self.0.split_once(":cluster/")?;
        Some(ServiceArn(format!("{account}:service/{cluster}/{name}")))
    }

    /// The ARN of a family in its account and Region, with no revision.
    pub fn family(&self, name: &str) -> DefinitionArn {
        let account = self.0.split(":cluster/").next().unwrap_or_default();
        DefinitionArn(format!("{account}:task-definition/{name}"))
    }

    pub fn region(&self) -> &str {
        self.0.split(':').nth(3).unwrap_or_default()
    }
}

impl DefinitionArn {
    pub fn family(&self) -> &str {
        family_in(&self.0)
    }

    pub fn revision(&self) -> Option<u32> {
        self.name().split_once(':')?.1.parse().ok()
    }

    /// Whether it stands for one of a spec's `Definitions`, which ECS does not have.
    pub fn is_given(&self) -> bool {
        self.revision().is_none()
    }
}

impl InstanceId {
    /// An id from an event goes into a cluster query, so it must be one word there.
    pub fn parse(text: &str) -> Option<Self> {
        let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        (plain && (1..=64).contains(&text.len())).then(|| text.into())
    }
}

impl ServiceArn {
    /// The cluster's ARN. Old-style service ARNs do not name one.
    pub fn cluster(&self) -> Option<ClusterArn> {
        let (account, path) = self.0.split_once(":service/")?;
        let (cluster, _) = path.split_once('/')?;
        Some(ClusterArn(format!("{account}:cluster/{cluster}")))
    }
}

impl ReleaseId {
    pub fn generate(now: Timestamp) -> Self {
        Self(format!("{}{:06x}", Self::beginning(now), fastrand::u32(..1 << 24)))
    }

    /// Sorts after the ids from before `time`, and before all others.
    pub fn beginning(time: Timestamp) -> String {
        format!("r-{:011x}", time.as_millisecond().min(0xfff_ffff_ffff))
    }

    /// Whether `text` is long enough to stand for the one id that begins with it.
    pub fn is_shortened(text: &str) -> bool {
        text.starts_with("r-") && (7..19).contains(&text.len())
    }

    /// When it was generated.
    pub fn time(&self) -> Option<Timestamp> {
        Timestamp::from_millisecond(i64::from_str_radix(self.0.get(2..13)?, 16).ok()?).ok()
    }
}
