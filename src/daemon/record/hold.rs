//! An instance that one of gatepost's lifecycle hooks holds, as it is stored.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::Action;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub action: Action,
    pub since: Timestamp,
    pub heartbeat_at: Timestamp,
    /// Whether it is known not to be bound for a warm pool.
    pub serves: bool,
}
