//! How a daemon's tasks are marked as its own: by their group, and by `startedBy`.

use serde::{Deserialize, Serialize};

use crate::model::{Fault, FaultKind, Task};

/// With a revision's id it fits StartTask's 36 characters.
pub const STARTED_BY_PREFIX: &str = "gatepost/daemon/";

/// How a cluster's daemons name their groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grouping {
    #[default]
    Daemon,
    /// For where ECS keeps `daemon:` for its own managed daemons.
    Gatepost,
}

impl Grouping {
    fn prefix(self) -> &'static str {
        match self {
            Self::Daemon => "daemon:",
            Self::Gatepost => "gatepost-",
        }
    }

    pub fn group(self, daemon: &str) -> String {
        format!("{}{daemon}", self.prefix())
    }

    /// Whether `fault` is ECS's refusal of this grouping, and there is another to try.
    pub fn is_refused_by(self, fault: &Fault) -> bool {
        // ECS refuses `service:` with "Invalid namespace for group". Its words for `daemon:` are
        // not known, but a security group's trouble must not be taken for them.
        const SIGNS: [&str; 4] = ["namespace", "reserved", "prefix", "daemon:"];
        let said = fault.detail.to_lowercase();
        self == Self::Daemon
            && fault.kind == FaultKind::Rejected
            && said.contains("group")
            && SIGNS.iter().any(|sign| said.contains(sign))
    }
}

/// The name of the daemon that gatepost started `task` for.
pub fn daemon_of_task(task: &Task) -> Option<&str> {
    let mut groupings = [Grouping::Daemon, Grouping::Gatepost].into_iter();
    let name = groupings.find_map(|grouping| task.group.strip_prefix(grouping.prefix()));
    name.filter(|_| task.started_by.starts_with(STARTED_BY_PREFIX))
}
