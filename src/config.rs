//! The settings that the stack gives its functions.

use crate::model::{ClusterArn, Error, listed, quoted};

#[derive(Clone, Debug, Default)]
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
    /// The image that `StopSignal` takes `gatepost-relay` from.
    pub relay_image: Option<String>,
    /// The log group that `CaptureLogs` sends a step's output to.
    pub step_log_group: Option<String>,
    pub monitoring: Monitoring,
    /// Set when an emulator stands in for AWS, and so issues response URLs of its own.
    pub endpoint_overridden: bool,
    /// The id of a simulated registry that has every image from outside ECR. No variable sets it,
    /// so a real stack never has one.
    pub stand_in_registry: Option<String>,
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
}

/// An environment variable. An empty one counts as not set.
#[expect(clippy::disallowed_methods, reason = "this is the one place that reads the environment")]
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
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
        Ok(Self {
            stack: variable("GATEPOST_STACK").unwrap_or_default(),
            table: required("GATEPOST_TABLE")?,
            queue_url: required("GATEPOST_QUEUE_URL")?,
            clusters: clusters.collect::<Result<_, _>>()?,
            task_roles: list(&task_roles).map(str::to_owned).collect(),
            relay_image: variable("GATEPOST_RELAY_IMAGE"),
            step_log_group: variable("GATEPOST_STEP_LOG_GROUP"),
            monitoring: monitoring.transpose()?.unwrap_or_default(),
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
            && self.clusters.iter().any(|arn| arn.as_str().split(':').nth(4) == Some(account))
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
        Config::read(|name| match name {
            "GATEPOST_CLUSTERS" => Some(clusters.into()),
            "GATEPOST_MONITORING" => None,
            _ => Some("x".into()),
        })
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
