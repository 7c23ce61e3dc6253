//! Ids and ARNs.

use std::fmt;

use crate::{ACCOUNT, REGION};

/// Shown as 32 hex digits, like the id of a task or a container instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(u128);

impl Id {
    /// Reads an id, bare or at the end of an ARN.
    pub fn parse(id_or_arn: &str) -> Option<Self> {
        u128::from_str_radix(last_segment(id_or_arn), 16).ok().map(Self)
    }

    /// As the 19 digits that number a deployment or a service revision.
    pub fn digits(self) -> String {
        format!("{:019}", self.0 % 10_u128.pow(19))
    }

    /// As EC2 names a resource, such as `i-0123456789abcdef0`.
    pub fn ec2(self, prefix: &str) -> String {
        format!("{prefix}-0{}", &self.to_string()[16..])
    }

    /// The id of the `n`th thing that belongs to this one.
    pub fn offspring(self, n: u64) -> Self {
        Self::scrambled(self.0.wrapping_add(n.into()))
    }

    /// Stands for a position in a list whose items have no ids. Later positions are greater.
    pub fn of_position(position: u64) -> Self {
        Self(position.into())
    }

    /// Each step is a bijection, so no two seeds give the same id.
    fn scrambled(seed: u128) -> Self {
        const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
        let spread = seed.wrapping_mul(ODD);
        Self((spread ^ (spread >> 64)).wrapping_mul(ODD))
    }

    pub fn uuid(self) -> String {
        let hex = self.to_string();
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// Hands out the same ids on every run, in an order that says nothing about age.
#[derive(Default)]
pub struct Ids {
    issued: u128,
}

impl Ids {
    pub fn issue(&mut self) -> Id {
        self.issued += 1;
        Id::scrambled(self.issued)
    }
}

/// The ARN of an ECS resource, such as `("task", "prod/0a1b")`.
pub fn arn(kind: &str, path: impl fmt::Display) -> String {
    format!("arn:aws:ecs:{REGION}:{ACCOUNT}:{kind}/{path}")
}

/// The path in one of this account's ARNs. Anything else is taken to be a name already, so the ARN
/// of another account or Region finds nothing.
pub fn local_name<'a>(kind: &str, name_or_arn: &'a str) -> &'a str {
    name_or_arn.strip_prefix(&arn(kind, "")).unwrap_or(name_or_arn)
}

pub fn last_segment(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, last)| last)
}
