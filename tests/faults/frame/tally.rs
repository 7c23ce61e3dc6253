//! How often each thing has happened, since a check that is never reached proves nothing.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

#[derive(Debug, Default)]
pub struct Tally(Mutex<BTreeMap<String, u64>>);

impl Tally {
    pub fn count(&self, what: impl Into<String>) {
        *self.0.lock().unwrap().entry(what.into()).or_default() += 1;
    }

    pub fn has(&self, what: &str) -> bool {
        self.0.lock().unwrap().contains_key(what)
    }

    pub fn get(&self, what: &str) -> u64 {
        self.0.lock().unwrap().get(what).copied().unwrap_or_default()
    }

    pub fn add(&self, other: &Self) {
        let mut counts = self.0.lock().unwrap();
        for (what, count) in other.0.lock().unwrap().iter() {
            *counts.entry(what.clone()).or_default() += count;
        }
    }

    /// Counts the reason in each log line with a `wait` field, as `wait REASON`.
    pub fn count_waits(&self, log: &str) {
        for rest in log.split(r#""wait":""#).skip(1) {
            let reason = rest.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            self.count(format!("wait {reason}"));
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.lock().unwrap().iter().try_for_each(|(what, count)| writeln!(f, "{count:9} {what}"))
    }
}
