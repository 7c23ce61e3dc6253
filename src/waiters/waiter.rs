//! The kinds of waiter, and the form that a reply takes for each.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CustomResource, Report};
use crate::model::{Code, DeploymentArn, Error, Secret, clip};
use crate::ports::Reply;

/// Step Functions' limit on a failure's cause.
const MAX_CAUSE_BYTES: usize = 32_768;
/// <https://docs.aws.amazon.com/AWSCloudFormation/latest/UserGuide/using-cfn-waitcondition.html>
const ENDED: &str = r#"{"Status":"SUCCESS","UniqueId":"gatepost","Reason":"Ended","Data":"Ended"}"#;

/// Whoever sent a request. A task, a custom resource and a wait condition are *callbacks*:
/// gatepost sends them their answer. The others come and ask for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Waiter {
    /// A script or the command. Nothing shows when it has gone, so it counts as waiting for ever.
    Poller,
    /// An ECS deployment, which calls its hook until the release has ended.
    Deployment(DeploymentArn),
    /// A Step Functions task, by its token.
    Task(Secret),
    /// The same, through a grant that allows no logs.
    TaskWithoutLogs(Secret),
    #[serde(rename = "Resource")]
    CustomResource(CustomResource),
    /// A CloudFormation wait condition, by its handle. It is told only that the work has ended. It
    /// has a time limit of its own, which the work may outlast.
    WaitCondition(Secret),
}

impl Waiter {
    pub fn is_callback(&self) -> bool {
        !matches!(self, Self::Poller | Self::Deployment(_))
    }

    /// When it must have an answer, even if the work has not ended.
    pub fn answer_by(&self) -> Option<Timestamp> {
        self.custom_resource().map(|resource| resource.answer_by)
    }

    pub fn physical_id(&self) -> Option<&str> {
        self.custom_resource().map(|resource| resource.physical_id.as_str())
    }

    fn custom_resource(&self) -> Option<&CustomResource> {
        if let Self::CustomResource(resource) = self { Some(resource) } else { None }
    }

    /// Its answer if it is time for one, and otherwise a heartbeat if it takes those.
    pub(super) fn reply(&self, report: &Report, now: Timestamp) -> Option<Reply> {
        match (self, &report.verdict) {
            (Self::Poller | Self::Deployment(_), _) | (Self::WaitCondition(_), None) => None,
            (Self::WaitCondition(url), Some(_)) => {
                Some(Reply::Upload { url: url.clone(), body: ENDED.into() })
            }
            (Self::TaskWithoutLogs(token), _) => {
                Self::Task(token.clone()).reply(&report.without_logs(), now)
            }
            (Self::Task(token), None) => Some(Reply::Heartbeat { token: token.clone() }),
            (Self::Task(token), Some(Ok(()))) => {
                Some(Reply::TaskSuccess { token: token.clone(), output: report.status.to_string() })
            }
            (Self::Task(token), Some(Err(error))) => {
                // The whole status where it fits, so that a `Catch` can parse it.
                let status = report.status.to_string();
                let fits = status.len() <= MAX_CAUSE_BYTES;
                Some(Reply::TaskFailure {
                    token: token.clone(),
                    error: error.code.error_type(),
                    cause: if fits { status } else { clip(&error.for_caller(), MAX_CAUSE_BYTES) },
                })
            }
            (Self::CustomResource(resource), Some(verdict)) => {
                Some(resource.response(&verdict.clone().map(|()| report.attributes())))
            }
            (Self::CustomResource(resource), None) => (now >= resource.answer_by).then(|| {
                let message = format!(
                    "the custom resource's ServiceTimeout is about to run out: {}",
                    report.summary()
                );
                resource.response(&Err(Error::new(Code::TimedOut, message)))
            }),
        }
    }
}
