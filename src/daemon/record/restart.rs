//! The restarts that a daemon has been asked for.
//!
//! They are numbered. A slot notes the latest number while it has no task, so a task whose slot has
//! a lower one was started before the request.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestartRequests {
    /// How many there have been.
    pub count: u32,
    /// The number of the latest that is for every host and still stands, or 0.
    pub of_all: u32,
    /// What the daemon's current generation restarts, if it is a restart.
    pub current: Option<Scope>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    All,
    /// By its id.
    Host(String),
}

impl RestartRequests {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The id of the host that the current generation is about, if it is about just one.
    pub fn only_host(&self) -> Option<&str> {
        if let Some(Scope::Host(host)) = &self.current { Some(host) } else { None }
    }

    /// The number of the latest that is for `host`.
    pub fn latest_for(&self, host: &str) -> u32 {
        if self.only_host() == Some(host) { self.count } else { self.of_all }
    }
}
