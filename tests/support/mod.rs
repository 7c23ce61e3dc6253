//! What the scenarios and the fault simulation share.

pub mod log;
pub mod tripwire;
pub mod wire;

use std::time::Duration;

use serde_json::Value;

pub use tripwire::{Moment, Trip};

/// No log line, status or error of any test may hold this.
pub const SECRET: &str = "s3cr3t-marker";

/// A null in `changes` removes its key.
pub fn merged(mut base: Value, changes: Value) -> Value {
    let (Value::Object(keys), Value::Object(changes)) = (&mut base, changes) else {
        panic!("not objects")
    };
    keys.extend(changes);
    keys.retain(|_, value| !value.is_null());
    base
}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Lets time pass.
pub async fn wait_secs(seconds: u64) {
    tokio::time::sleep(secs(seconds)).await;
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

/// A release's error code, or its state if it has none.
pub fn verdict(status: &Value) -> &str {
    status["Error"]["Code"].as_str().unwrap_or_else(|| text(&status["State"]))
}
