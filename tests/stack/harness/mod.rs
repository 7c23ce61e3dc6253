//! Deploys the real template and the real binary to ministack, an emulator of AWS.
//!
//! Each test starts a [`Ministack`] of its own and deploys a [`Stack`] to it. Both clean up when
//! dropped, and print their logs first if the test is failing.

mod bridge;
mod deploy;
mod ministack;
mod stack;
pub mod tools;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

pub use ministack::Ministack;
pub use stack::Stack;

/// The simulator's account and Region, so that its ARNs and ministack's agree.
pub const ACCOUNT: &str = "111122223333";
pub const REGION: &str = "eu-west-1";

/// Generous, because tests share a busy machine; only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Polls until `check` yields a value. `what` completes the sentence "timed out waiting for".
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            if let Some(value) = check().await {
                return value;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let outcome = tokio::time::timeout(PATIENCE, poll).await;
    outcome.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

/// The members of a JSON array, or the value alone, as in IAM policies. Null has none.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}
