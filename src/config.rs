//! The settings that the stack gives its functions.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::model::{ClusterArn, Error, account_in, listed, quoted};

/// What the stack's `RetentionDays` may be. The least is what a stack without it keeps.
pub const RETENTION_DAYS: RangeInclusive<u64> = 90..=3650;

/// Begins the name of all that the selftest makes. The template allows such families always.
pub const SELFTEST_PREFIX: &str = "gatepost-selftest-";

#[derive(Clone, Debug)]
pub struct Config {
    /// The stack's name, with which its functions' names begin.
    pub stack: String,
    pub table: String,
    pub queue_url: String,
    /// The only clusters that gatepost touches.
    pub clusters: Vec<ClusterArn>,
    /// The roles that gatepost may pass to ECS. Each may end in `*`. Empty if the stack does not
    /// say.
    pub task_roles: Vec<String>,
    /// The stack's `FamilyPrefixes`. Empty if any family is allowed.
    pub family_prefixes: Vec<String>,
    /// How long records are kept.
    pub retention: Duration,
    /// The image that `StopSignal` takes `gatepost-relay` from.
    pub relay_image: Option<String>,
    /// The log group that `CaptureLogs` sends a step's output to.
    pub step_log_group: Option<String>,
    pub monitoring: Monitoring,
    /// Whether metrics have the dimension `Stack`, as the stack's alarms then expect.
    pub metrics_by_stack: bool,
    /// Set when an emulator stands in for AWS, and so issues response URLs of its own.
    pub endpoint_overridden: bool,
    /// The id of a simulated registry that has every image from outside ECR. No variable sets it,
    /// so a real stack never has one.
    pub stand_in_registry: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            stack: String::new(),
            table: String::new(),
            queue_url: String::new(),
            clusters: Vec::new(),
            task_roles: Vec::new(),
            family_prefixes: Vec::new(),
            retention: days(*RETENTION_DAYS.start()),
            relay_image: None,
            step_log_group: None,
            monitoring: Monitoring::default(),
            metrics_by_stack: false,
            endpoint_overridden: false,
            stand_in_registry: None,
        }
    }
}

/// The stack's parameter of that name: which metrics CloudWatch is to keep, and so to charge for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum), value(rename_all = "verbatim"))]
pub enum Monitoring {
    #[default]
    Full,
    Alarms,
    None,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("the environment variable {0} is not set")]
    Missing(&'static str),
    #[error("GATEPOST_CLUSTERS must hold exact cluster ARNs, but has {0}")]
    NotACluster(String),
    #[error("GATEPOST_MONITORING must be Full, Alarms or None, but is {0}")]
    UnknownMonitoring(String),
    #[error("GATEPOST_RETENTION_DAYS must be a whole number in {RETENTION_DAYS:?}, but is {0}")]
    BadRetention(String),
}

/// An environment variable. An empty one counts as not set.
#[expect(clippy::disallowed_methods, reason = "this is the one place that reads the environment")]
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn days(count: u64) -> Duration {
    Duration::from_hours(count * 24)
}

impl Config {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, ConfigError> {
        let required = |name| variable(name).ok_or(ConfigError::Missing(name));
        let clusters = required("GATEPOST_CLUSTERS")?;
        let clusters = list(&clusters).map(|arn| {
            if arn.starts_with("arn:") && arn.contains(":cluster/") && !arn.contains('*') {
                Ok(arn.into())
            } else {
                Err(ConfigError::NotACluster(quoted(arn)))
            }
        });
        let task_roles = variable("GATEPOST_TASK_ROLES").unwrap_or_default();
        let monitoring = variable("GATEPOST_MONITORING")
            .map(|text| text.parse().map_err(|_| ConfigError::UnknownMonitoring(quoted(&text))));
        let family_prefixes = variable("GATEPOST_FAMILY_PREFIXES").unwrap_or_default();
        let retention = variable("GATEPOST_RETENTION_DAYS").map(|text| {
            let count = text.parse().ok().filter(|count| RETENTION_DAYS.contains(count));
            count.ok_or_else(|| ConfigError::BadRetention(quoted(&text)))
        });
        Ok(Self {
            stack: variable("GATEPOST_STACK").unwrap_or_default(),
            table: required("GATEPOST_TABLE")?,
            queue_url: required("GATEPOST_QUEUE_URL")?,
            clusters: clusters.collect::<Result<_, _>>()?,
            task_roles: list(&task_roles).map(str::to_owned).collect(),
            family_prefixes: list(&family_prefixes).map(str::to_owned).collect(),
            retention: days(retention.transpose()?.unwrap_or(*RETENTION_DAYS.start())),
            relay_image: variable("GATEPOST_RELAY_IMAGE"),
            step_log_group: variable("GATEPOST_STEP_LOG_GROUP"),
            monitoring: monitoring.transpose()?.unwrap_or_default(),
            metrics_by_stack: variable("GATEPOST_METRICS_BY").is_some_and(|it| it == "Stack"),
            endpoint_overridden: variable("AWS_ENDPOINT_URL").is_some(),
            stand_in_registry: None,
        })
    }

    /// Whether a task definition's `registeredBy` is one of this stack's functions.
    ///
    /// Lambda names a role's session after the function. Every version of the template has named
    /// the functions alike, while a role's name is made up, and changes with a new install.
    pub fn registered(&self, registered_by: &str) -> bool {
        let parts: Vec<_> = registered_by.split([':', '/']).collect();
        let ["arn", _, "sts", "", account, "assumed-role", _, session] = parts[..] else {
            return false;
        };
        let handler = session.strip_prefix(&self.stack).and_then(|rest| rest.strip_prefix('-'));
        matches!(handler, Some("controller" | "api" | "cloudformation" | "hook"))
            && self.clusters.iter().any(|arn| account_in(arn.as_str()) == Some(account))
    }

    /// The cluster with this name or ARN, if it is one of ours.
    pub fn cluster(&self, name: &str) -> Result<ClusterArn, Error> {
        let found = self.clusters.iter().find(|arn| arn.as_str() == name || arn.name() == name);
        found.cloned().ok_or_else(|| {
            Error::invalid(format!(
                "the cluster {} is not among this stack's ClusterArns ({})",
                quoted(name),
                listed(self.clusters.iter().map(ClusterArn::name))
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROD: &str = "arn:aws:ecs:eu-west-1:111122223333:cluster/prod";

    fn with_clusters(clusters: &str) -> Result<Config, ConfigError> {
        with("GATEPOST_CLUSTERS", clusters)
    }

    fn with(key: &str, value: &str) -> Result<Config, ConfigError> {
        Config::read(|name| match name {
            _ if name == key => Some(value.into()),
            "GATEPOST_CLUSTERS" => Some(PROD.into()),
            "GATEPOST_MONITORING" | "GATEPOST_RETENTION_DAYS" => None,
            _ => Some("x".into()),
        })
    }

    #[test]
    fn records_are_kept_for_the_days_given_and_never_for_fewer_than_ninety() {
        let read = |text| with("GATEPOST_RETENTION_DAYS", text).ok().map(|it| it.retention);
        let expected = [Some(days(400)), None, None, None];
        assert_eq!(["400", "89", "3651", "1y"].map(read), expected);
        assert_eq!(with_clusters(PROD).unwrap().retention, days(90));
        assert_eq!(Config::default().retention, days(90));
    }

    #[test]
    fn family_prefixes_are_read_as_a_list() {
        let config = with("GATEPOST_FAMILY_PREFIXES", "shop-,agent").unwrap();
        assert_eq!(config.family_prefixes, ["shop-", "agent"]);
    }

    #[test]
    fn a_cluster_is_found_by_name_or_by_its_exact_arn() {
        let config = with_clusters(&format!("{PROD}2, {PROD},")).unwrap();
        assert_eq!(config.cluster("prod"), Ok(PROD.into()));
        assert_eq!(config.cluster(PROD), Ok(PROD.into()));
        assert!(config.cluster(&PROD.replace("1111", "9999")).is_err());
    }

    #[test]
    fn only_the_stacks_own_functions_count_as_having_registered() {
        let config = Config { stack: "gate".into(), ..with_clusters(PROD).unwrap() };
        for (principal, is_ours) in [
            ("sts::111122223333:assumed-role/gate-ControllerRole-1AB/gate-controller", true),
            ("sts::111122223333:assumed-role/of-an-earlier-install/gate-controller", true),
            ("sts::111122223333:assumed-role/gate-2-ControllerRole-1AB/gate-2-controller", false),
            ("sts::999922223333:assumed-role/gate-ControllerRole-1AB/gate-controller", false),
            ("sts::111122223333:assumed-role/gate-controller/terraform", false),
            ("iam::111122223333:user/ci/gate-controller", false),
        ] {
            assert_eq!(config.registered(&format!("arn:aws:{principal}")), is_ours, "{principal}");
        }
    }

    #[test]
    fn no_variable_gives_a_stack_the_simulators_registry() {
        assert_eq!(with_clusters(PROD).unwrap().stand_in_registry, None);
    }

    #[test]
    fn names_and_wildcards_are_not_cluster_arns() {
        assert!(with_clusters("prod").is_err());
        assert!(with_clusters(&format!("{PROD}*")).is_err());
    }
}
