//! Which build of which pipeline a release comes from, so that builds go out in order.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::quoted;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    pub pipeline: String,
    pub build: Ordinal,
}

/// A build's place among those of its pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ordinal {
    Number(u64),
    Time(Timestamp),
}

impl Provenance {
    /// Why this build is not released. `later` is the one that stands in its way.
    pub fn refusal(&self, later: &str) -> String {
        format!(
            "build {} of the pipeline {} is older than {later}. To release it all the same, give AllowOlder (--allow-older)",
            self.build,
            quoted(&self.pipeline)
        )
    }

    /// A pipeline that has gone from numbers to times has no order across that change.
    pub fn is_later_than(&self, other: &Self) -> bool {
        self.pipeline == other.pipeline
            && match (self.build, other.build) {
                (Ordinal::Number(own), Ordinal::Number(other)) => own > other,
                (Ordinal::Time(own), Ordinal::Time(other)) => own > other,
                (Ordinal::Number(_) | Ordinal::Time(_), _) => false,
            }
    }
}

impl FromStr for Ordinal {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (text.parse().map(Self::Number))
            .or_else(|_| text.parse().map(Self::Time))
            .map_err(|_| "must be a whole number, or a time such as 2027-01-02T15:04:05Z")
    }
}

impl fmt::Display for Ordinal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Time(time) => time.fmt(f),
        }
    }
}
