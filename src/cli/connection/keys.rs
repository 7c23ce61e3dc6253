//! Credentials that are fetched once, however long that takes, and again when they expire.
//!
//! A `credential_process` may wait for a person. Left to the SDK, each call that timed out
//! meanwhile would start another.

use std::sync::Arc;
use std::time::Duration;

use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use aws_smithy_async::time::{SystemTimeSource, TimeSource};
use tokio::sync::Mutex;

use super::cause::cause_of;
use crate::aws::fault::Explained;

/// A request that is signed now must arrive before its credentials expire.
const MARGIN: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Keys {
    source: SharedCredentialsProvider,
    held: Arc<Mutex<Option<Credentials>>>,
}

impl From<SharedCredentialsProvider> for Keys {
    fn from(source: SharedCredentialsProvider) -> Self {
        Self { source, held: Arc::default() }
    }
}

impl Keys {
    pub async fn get(&self) -> Result<Credentials, Explained> {
        let mut held = self.held.clone().lock_owned().await;
        let soon = SystemTimeSource::new().now() + MARGIN;
        if let Some(keys) = held.as_ref().filter(|it| it.expiry().is_none_or(|end| end > soon)) {
            return Ok(keys.clone());
        }
        let source = self.source.clone();
        // The task keeps the lock, and goes on if this caller gives up.
        let fetch = tokio::spawn(async move {
            let keys = source.provide_credentials().await.map_err(|it| Explained(cause_of(&it)))?;
            Ok(held.insert(keys).clone())
        });
        fetch.await.map_err(|error| Explained(error.to_string()))?
    }
}

impl ProvideCredentials for Keys {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.get().await.map_err(CredentialsError::provider_error)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use aws_credential_types::credential_fn::provide_credentials_fn;
    use tokio::time::{sleep, timeout};

    use super::*;

    /// Keys that take a minute to fetch and last for `life`. Each is named by the fetch that got it.
    fn slow(life: Duration) -> Keys {
        let fetches = AtomicUsize::new(1);
        Keys::from(SharedCredentialsProvider::new(provide_credentials_fn(move || {
            let name = fetches.fetch_add(1, Ordering::Relaxed).to_string();
            async move {
                sleep(Duration::from_mins(1)).await;
                Ok(Credentials::new(name, "", None, Some(SystemTimeSource::new().now() + life), ""))
            }
        })))
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_gives_up_leaves_its_fetch_to_the_next() {
        let keys = slow(Duration::from_hours(1));
        for _ in 0..3 {
            timeout(Duration::from_secs(8), keys.get()).await.unwrap_err();
        }
        assert_eq!(keys.get().await.unwrap().access_key_id(), "1");
    }

    #[tokio::test(start_paused = true)]
    async fn keys_that_are_about_to_expire_are_fetched_again() {
        let keys = slow(Duration::from_secs(20));
        keys.get().await.unwrap();
        assert_eq!(keys.get().await.unwrap().access_key_id(), "2");
    }
}
