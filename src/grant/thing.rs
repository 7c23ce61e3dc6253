//! The things that a request can reach, and how a grant refuses each.

use super::powers::{Power, powers_of};
use crate::model::{
    Code, Definition, Error, Grant, Placement, PublicIp, Volume, Vpc, listed, printable,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Thing {
    Cluster(String),
    Service(String),
    /// As a cluster's freeze holds them all.
    EveryService,
    /// A cluster's hosts and fleets.
    Hosts,
    Family(String),
    /// A name or an ARN.
    Role(String),
    /// Where a task is put. With `None`, it shares its host's network.
    Network(Option<Vpc>),
    /// A task on a host may get the credentials of the host's own role.
    /// <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/security-iam-roles.html>
    PlaceOnHost,
    Volume(Box<Volume>),
    Power {
        family: String,
        power: Power,
    },
    Lock(String),
}

impl Thing {
    /// What it takes to register or to run `definition`.
    pub fn in_definition(definition: &Definition) -> Vec<Self> {
        let family = definition.arn.family();
        let roles = definition.task_role.iter().chain(&definition.execution_role);
        let powers = powers_of(&definition.document).into_iter();
        [Self::Family(family.to_owned())]
            .into_iter()
            .chain(roles.cloned().map(Self::Role))
            .chain(powers.map(|power| Self::Power { family: family.to_owned(), power }))
            .collect()
    }

    /// What it takes to launch a step with these settings.
    pub fn in_placement(placement: &Placement) -> Vec<Self> {
        let network = placement.network.as_ref().map(|it| it.awsvpc_configuration.clone());
        let mut things = vec![Self::Network(network)];
        things.extend((!placement.is_fargate()).then_some(Self::PlaceOnHost));
        things.extend(placement.volume.clone().map(Box::new).map(Self::Volume));
        things
    }

    /// For a thing that the request has named, or that belongs to one which it has.
    pub(super) fn refusal(&self, grant: &Grant) -> Error {
        let (kind, key) = self.kind_and_key();
        let borrow = "Name one of them in LaunchLike, and give no other";
        let why = match self {
            Self::Cluster(name)
            | Self::Service(name)
            | Self::Family(name)
            | Self::Role(name)
            | Self::Lock(name) => {
                format!("the {kind} {}; to allow it, put it in the grant's {key}", printable(name))
            }
            Self::EveryService => {
                format!("every service of the cluster; to allow that, its {key} must have *")
            }
            Self::Hosts => format!(
                "the cluster's hosts; to allow that, its {key} must have *, or its Allow Daemons"
            ),
            Self::Network(Some(vpc)) => format!(
                "the network of {}{}, which none of its {key} has. {borrow} NetworkConfiguration",
                printable(&listed(vpc.subnets.iter().chain(&vpc.security_groups))),
                if vpc.assign_public_ip == Some(PublicIp::Enabled) {
                    " with a public address"
                } else {
                    ""
                }
            ),
            Self::Network(None) => format!(
                "a task in a host's own network, since all of its {key} use awsvpc. Give the task \
                 the networkMode awsvpc"
            ),
            Self::PlaceOnHost => format!(
                "a task on a host, since all of its {key} run on Fargate. Give LaunchType: FARGATE"
            ),
            Self::Volume(volume) => format!(
                "the volume {}, since none of its {key} has one with that role, snapshot and key. \
                 {borrow} Volumes",
                printable(&volume.name)
            ),
            Self::Power { family, power } => format!(
                "{}, which the family {family} lacks. No key of a grant allows that, even with \
                 the family among its {key}: first give the family such a revision without a grant",
                printable(&power.name)
            ),
        };
        grant.refusal(&why)
    }

    /// For a thing that `subject` reaches, and whose name the caller may not know.
    pub(super) fn nameless_refusal(&self, grant: &Grant, subject: &str) -> Error {
        if !matches!(
            self,
            Self::Cluster(_) | Self::Service(_) | Self::Family(_) | Self::Role(_) | Self::Lock(_)
        ) {
            return self.refusal(grant);
        }
        let ((kind, key), name) = (self.kind_and_key(), &grant.name);
        let why = format!("{subject} a {kind} that is outside the {key} of the grant {name}");
        Error::new(Code::AccessDenied, why)
    }

    /// With the key of a grant that decides on it.
    fn kind_and_key(&self) -> (&'static str, &'static str) {
        match self {
            Self::Cluster(_) => ("cluster", "Cluster"),
            Self::Family(_) | Self::Power { .. } => ("family", "Families"),
            Self::Role(_) => ("role", "Roles"),
            Self::Lock(_) => ("lock", "Locks"),
            Self::Service(_)
            | Self::EveryService
            | Self::Hosts
            | Self::Network(_)
            | Self::PlaceOnHost
            | Self::Volume(_) => ("service", "Services"),
        }
    }
}
