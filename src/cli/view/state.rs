//! A state as a word with a colour and a mark.

use serde::Serialize;

use super::{Line, Tone};
use crate::api::{
    HostDaemonState, HostState, Open, ReleaseState, ResourceState, ServiceState, StepState,
};

pub struct StateWord {
    pub text: String,
    pub tone: Tone,
}

impl StateWord {
    pub fn of<T: Copy + Serialize + Into<Tone>>(state: &Open<T>) -> Self {
        Self { text: state.to_string(), tone: state.known().map_or(Tone::Quiet, Into::into) }
    }

    /// The start of its row.
    pub fn mark(&self) -> Line {
        let (line, tone) = (Line::new().plain("  "), self.tone);
        let line = match tone {
            Tone::Busy => line.spinner(),
            Tone::Good => line.toned(tone, "✓"),
            Tone::Bad => line.toned(tone, "✗"),
            Tone::Wary => line.toned(tone, "!"),
            Tone::Plain | Tone::Strong | Tone::Quiet => line.toned(tone, "·"),
        };
        line.plain(" ")
    }
}

impl From<ReleaseState> for Tone {
    fn from(state: ReleaseState) -> Self {
        match state {
            ReleaseState::Queued => Self::Wary,
            ReleaseState::Running | ReleaseState::Deploying => Self::Busy,
            ReleaseState::Succeeded => Self::Good,
            ReleaseState::Failed => Self::Bad,
        }
    }
}

impl From<StepState> for Tone {
    fn from(state: StepState) -> Self {
        match state {
            StepState::Pending | StepState::Skipped => Self::Quiet,
            StepState::Running => Self::Busy,
            StepState::Passed => Self::Good,
            StepState::Failed | StepState::Unknown => Self::Bad,
        }
    }
}

impl From<ServiceState> for Tone {
    fn from(state: ServiceState) -> Self {
        match state {
            ServiceState::Untouched => Self::Quiet,
            ServiceState::Deploying | ServiceState::RollingBack => Self::Busy,
            ServiceState::RolledBack => Self::Wary,
            ServiceState::Deployed => Self::Good,
            ServiceState::Failed => Self::Bad,
        }
    }
}

impl From<ResourceState> for Tone {
    fn from(state: ResourceState) -> Self {
        match state {
            ResourceState::RollingOut | ResourceState::Applying | ResourceState::Deleting => {
                Self::Busy
            }
            ResourceState::Steady => Self::Good,
            ResourceState::Degraded => Self::Wary,
            ResourceState::Halted | ResourceState::RolledBack | ResourceState::Failed => Self::Bad,
        }
    }
}

impl From<HostState> for Tone {
    fn from(state: HostState) -> Self {
        match state {
            HostState::Ready => Self::Good,
            HostState::Registering | HostState::MakingRoom | HostState::Draining => Self::Wary,
            HostState::Unready => Self::Bad,
        }
    }
}

impl From<HostDaemonState> for Tone {
    fn from(state: HostDaemonState) -> Self {
        match state {
            HostDaemonState::Ready => Self::Good,
            HostDaemonState::Starting | HostDaemonState::Stopping => Self::Wary,
            HostDaemonState::Failing => Self::Bad,
            HostDaemonState::Stopped | HostDaemonState::LeftOut => Self::Quiet,
        }
    }
}
