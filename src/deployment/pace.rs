//! Telling a deployment that is going nowhere from one that is slow.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::elapsed;

/// The clock of `ProgressTimeout`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pace {
    most_running: u32,
    stages: Vec<String>,
    /// How long it has gone without a new stage or a new high, less the time that it has rested.
    idle: Duration,
    seen_at: Option<Timestamp>,
}

impl Pace {
    /// Takes in a look at the deployment, and gives how long it has been idle. `is_resting` stops
    /// the clock, for the time since the last look.
    pub fn note(
        &mut self,
        running: u32,
        stage: Option<&String>,
        is_resting: bool,
        now: Timestamp,
    ) -> Duration {
        let new_stage = stage.filter(|stage| !self.stages.contains(stage));
        let passed = self.seen_at.replace(now).map_or(Duration::ZERO, |at| elapsed(at, now));
        if running > self.most_running || new_stage.is_some() {
            self.idle = Duration::ZERO;
        } else if !is_resting {
            self.idle += passed;
        }
        self.most_running = self.most_running.max(running);
        self.stages.extend(new_stage.cloned());
        self.idle
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_restarts_only_for_something_new_and_stands_still_at_rest() {
        let (mut pace, mut now) = (Pace::default(), Timestamp::UNIX_EPOCH);
        let looks = [
            (0, "SCALE_UP", false, 0),
            (0, "SCALE_UP", false, 1),
            (1, "SCALE_UP", false, 0),
            (0, "SCALE_UP", false, 1),
            (1, "SCALE_UP", false, 2),
            (1, "SCALE_UP", true, 2),
            (1, "BAKE_TIME", true, 0),
            (0, "SCALE_UP", false, 1),
        ];
        for (running, stage, is_resting, minutes) in looks {
            now += Duration::from_mins(1);
            let idle = pace.note(running, Some(&stage.into()), is_resting, now);
            assert_eq!(idle, Duration::from_mins(minutes), "at {now}");
        }
    }
}
