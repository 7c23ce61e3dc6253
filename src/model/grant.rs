//! A grant as it is written and stored, and the way by which a request has come.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Code, Error};

/// Says what may be done through one alias of the `api` function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Grant {
    /// The name of the grant, and of its alias.
    pub name: String,
    /// The cluster's name or ARN.
    pub cluster: String,
    /// The services that it covers. `*` stands for any text. By default, all of the cluster's.
    #[schemars(length(max = 100))]
    pub services: Option<Vec<String>>,
    /// The families that it covers, besides those that its services run.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub families: Vec<String>,
    /// The roles that it covers, by name or ARN, besides those that its services have.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub roles: Vec<String>,
    /// The locks that it covers, besides those of its services.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub locks: Vec<String>,
    /// What it may do to those. By default, `Read`.
    #[schemars(length(min = 1))]
    pub allow: Option<Vec<Permission>>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub enum Permission {
    Read,
    Release,
    Rollback,
    Run,
    Freeze,
    Daemons,
}

/// How a request has reached gatepost. Unlike an `Actor`, this is Lambda's word.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Via {
    /// The grant that it came through. Absent if it came by a function's plain name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
    /// Lambda's id for the invocation, by which its data event is found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lambda_request_id: Option<String>,
}

impl Permission {
    pub const ALL: [Self; 6] =
        [Self::Read, Self::Release, Self::Rollback, Self::Run, Self::Freeze, Self::Daemons];
}

impl Grant {
    /// The name of the grant that every stack has.
    pub const READ: &str = "read";
    const ANY: &str = "*";

    /// It sees everything in the stack, and changes nothing.
    pub fn read() -> Self {
        let any = || vec![Self::ANY.to_owned()];
        Self {
            name: Self::READ.into(),
            cluster: Self::ANY.into(),
            families: any(),
            roles: any(),
            locks: any(),
            ..Self::default()
        }
    }

    /// The one that `install` makes for `cluster`. Where `shop-*` would also take in the families
    /// and locks of one of `all`, such as `shop-production`, it has no such pattern.
    pub fn for_cluster(cluster: &str, all: &[&str]) -> Self {
        let prefix = format!("{cluster}-");
        let is_its_own = !all.iter().any(|other| other.starts_with(&prefix));
        let own = Vec::from_iter(is_its_own.then(|| prefix + Self::ANY));
        Self {
            name: cluster.into(),
            cluster: cluster.into(),
            families: own.clone(),
            locks: own,
            allow: Some(Permission::ALL.into()),
            ..Self::default()
        }
    }

    /// `what` goes on to name the key that would allow it.
    pub fn refusal(&self, what: &str) -> Error {
        Error::new(Code::AccessDenied, format!("the grant {} does not cover {what}", self.name))
    }

    pub fn is_read(&self) -> bool {
        self.name == Self::READ
    }

    pub fn permissions(&self) -> &[Permission] {
        self.allow.as_deref().unwrap_or(&[Permission::Read])
    }

    pub fn allows(&self, permission: Permission) -> bool {
        self.permissions().contains(&permission)
    }

    /// Whoever can run code in a task can print whatever its log could hold.
    pub fn allows_logs(&self) -> bool {
        self.allows(Permission::Run) || self.allows(Permission::Release)
    }

    pub fn service_patterns(&self) -> Vec<String> {
        self.services.clone().unwrap_or_else(|| vec![Self::ANY.into()])
    }

    pub fn has_service(&self, name: &str) -> bool {
        self.services.as_ref().is_none_or(|patterns| matches_any(patterns, name))
    }

    pub fn has_every_service(&self) -> bool {
        self.services.as_ref().is_none_or(|patterns| patterns.iter().any(|it| it == Self::ANY))
    }
}

impl Via {
    /// `function_arn` is the one that was invoked. Lambda keeps `$LATEST` and numbers for versions,
    /// so any other qualifier is an alias.
    /// <https://docs.aws.amazon.com/lambda/latest/api/API_CreateAlias.html>
    pub fn of(function_arn: &str, lambda_request_id: Option<String>) -> Self {
        let is_a_version =
            |it: &str| it.starts_with("$LATEST") || it.bytes().all(|c| c.is_ascii_digit());
        let alias = function_arn.splitn(8, ':').nth(7).filter(|it| !is_a_version(it));
        Self { grant: alias.map(str::to_owned), lambda_request_id }
    }

    /// Goes before the key of a `RequestId`, which so belongs to its grant.
    pub fn key_prefix(&self) -> String {
        self.grant.as_ref().map(|grant| format!("grant#{grant}#")).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Whether one of `patterns` is `name`, once each `*` stands for any text.
pub fn matches_any(patterns: &[String], name: &str) -> bool {
    let matches = |pattern: &String| {
        let Some((parts, end)) = pattern.rsplit_once('*') else { return pattern == name };
        let mut parts = parts.split('*');
        let rest = parts.next().and_then(|start| name.strip_prefix(start));
        let rest = parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1));
        rest.is_some_and(|rest| rest.ends_with(end))
    };
    patterns.iter().any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_the_only_special_character() {
        for (pattern, name, expected) in [
            ("shop", "shop", true),
            ("shop", "shop-web", false),
            ("shop-*", "shop-", true),
            ("shop-*", "shop", false),
            ("shop-*", "my-shop-web", false),
            ("*-db", "shop-db", true),
            ("*-db", "shop-db-2", false),
            ("a*b*c", "a-c-b-c", true),
            ("ab*ba", "aba", false),
            ("sho?", "shop", false),
            ("Shop*", "shop", false),
        ] {
            assert_eq!(matches_any(&[pattern.into()], name), expected, "{pattern} {name}");
        }
    }

    #[test]
    fn only_an_alias_is_a_grant() {
        for (qualifier, grant) in
            [("", None), (":$LATEST", None), (":7", None), (":7a", Some("7a"))]
        {
            let arn = format!("arn:aws:lambda:eu-west-1:111122223333:function:api{qualifier}");
            assert_eq!(Via::of(&arn, None).grant.as_deref(), grant);
        }
    }

    #[test]
    fn a_clusters_grant_has_no_pattern_that_takes_in_another_clusters_names() {
        let all = ["shop", "shop-production", "shopping"];
        assert_eq!(Grant::for_cluster("shop", &all).families, [""; 0]);
        assert_eq!(Grant::for_cluster("shop", &all).locks, [""; 0]);
        assert_eq!(Grant::for_cluster("shopping", &all).families, ["shopping-*"]);
    }
}
