//! The account and Region that the user's credentials lead to, and the ARNs of things in them.

use crate::aws;
use crate::aws::fault::{OrFault, malformed};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::session::Session;
use crate::model::quoted;

pub struct Account {
    pub partition: String,
    pub id: String,
    pub region: String,
}

impl Account {
    pub async fn find(session: &Session<'_>) -> Outcome<Self> {
        const OPERATION: &str = "GetCallerIdentity";
        let request = aws_sdk_sts::Client::new(&aws::bounded(&session.sdk)).get_caller_identity();
        let identity = Box::pin(request.send()).await.or_fault(OPERATION)?;
        let partition = identity.arn().and_then(|arn| arn.split(':').nth(1));
        let (partition, id) =
            partition.zip(identity.account()).ok_or_else(|| malformed(OPERATION))?;
        let region = session.client.region.clone();
        Ok(Self { partition: partition.into(), id: id.into(), region })
    }

    pub fn cluster(&self, name_or_arn: &str) -> Outcome<String> {
        let Self { partition, id, region } = self;
        let start = format!("arn:{partition}:ecs:{region}:{id}:cluster/");
        let is_name =
            |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        complete(&start, name_or_arn, is_name).ok_or_else(|| {
            let given = quoted(name_or_arn);
            Failure::usage(format!(
                "{given} is neither a cluster's name nor the ARN of one in the account {id} in \
                 {region}; for several clusters, repeat the flag"
            ))
        })
    }

    /// A role's name may end in `*`.
    pub fn role(&self, name_or_arn: &str) -> Outcome<String> {
        let Self { partition, id, .. } = self;
        let start = format!("arn:{partition}:iam::{id}:role/");
        let is_name = |name: &str| is_iam_name(name.strip_suffix('*').unwrap_or(name));
        complete(&start, name_or_arn, is_name).ok_or_else(|| {
            let given = quoted(name_or_arn);
            Failure::usage(format!(
                "{given} is not the name or ARN of a role in the account {id}; give one role for \
                 each flag, and use * only at the end of a name, as in app-*"
            ))
        })
    }

    pub fn service_role(&self, name_or_arn: Option<&str>) -> Outcome<Option<String>> {
        name_or_arn.map(|it| self.in_iam(&self.id, "role", it)).transpose()
    }

    /// One of the account's own managed policies, or one of AWS's by its ARN.
    pub fn policy(&self, name_or_arn: &str) -> Outcome<String> {
        let owner = if name_or_arn.contains(":iam::aws:") { "aws" } else { &self.id };
        self.in_iam(owner, "policy", name_or_arn)
    }

    fn in_iam(&self, owner: &str, kind: &str, name_or_arn: &str) -> Outcome<String> {
        let start = format!("arn:{}:iam::{owner}:{kind}/", self.partition);
        complete(&start, name_or_arn, is_iam_name).ok_or_else(|| {
            let (given, id) = (quoted(name_or_arn), &self.id);
            Failure::usage(format!(
                "{given} is not the name or ARN of a {kind} in the account {id}"
            ))
        })
    }

    /// CloudWatch notifies only a topic in the alarm's own Region.
    pub fn check_topic(&self, arn: &str) -> Outcome {
        let Self { partition, region, .. } = self;
        if arn.starts_with(&format!("arn:{partition}:sns:{region}:")) {
            return Ok(());
        }
        Err(Failure::usage(format!("{} is not the ARN of an SNS topic in {region}", quoted(arn))))
    }
}

/// With any path. IAM allows a comma too, but the stack's lists could not hold it.
fn is_iam_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "+=.@_-/".contains(c))
}

fn complete(start: &str, name_or_arn: &str, is_name: impl Fn(&str) -> bool) -> Option<String> {
    let given = name_or_arn.trim();
    let name = given.strip_prefix(start).unwrap_or(given);
    (!name.is_empty() && is_name(name)).then(|| format!("{start}{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_becomes_an_arn_of_this_account_and_nothing_else_does() {
        let account = Account {
            partition: "aws-cn".into(),
            id: "111122223333".into(),
            region: "cn-north-1".into(),
        };
        let prod = "arn:aws-cn:ecs:cn-north-1:111122223333:cluster/prod";
        let apps = "arn:aws-cn:iam::111122223333:role/team/app-*";
        for given in ["prod", " prod\r", prod] {
            assert_eq!(account.cluster(given).as_deref(), Ok(prod));
        }
        for given in ["team/app-*", apps] {
            assert_eq!(account.role(given).as_deref(), Ok(apps));
        }
        for given in ["prod,staging", "prod*", &prod.replace("north", "northwest")] {
            assert!(account.cluster(given).is_err(), "{given}");
        }
        for given in ["*", "a*b", "a,b", &apps.replace("1111", "9999")] {
            assert!(account.role(given).is_err(), "{given}");
        }
    }
}
