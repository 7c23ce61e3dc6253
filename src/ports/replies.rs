//! Reaching callers that wait outside an invocation.

use async_trait::async_trait;

use crate::model::{Fault, Secret};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Heartbeat {
        token: Secret,
    },
    TaskSuccess {
        token: Secret,
        output: String,
    },
    TaskFailure {
        token: Secret,
        error: String,
        cause: String,
    },
    /// A custom resource's response, or a wait condition's signal.
    Upload {
        url: Secret,
        body: String,
    },
}

#[async_trait]
pub trait Replies: Send + Sync {
    /// A caller that no longer waits gives a `NotFound` fault. No fault holds the token or the URL.
    async fn send(&self, reply: &Reply) -> Result<(), Fault>;
}
