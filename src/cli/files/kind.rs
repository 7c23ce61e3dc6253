//! Telling whether a spec is a release, a daemon, a fleet or a grant.

use crate::spec::{self, Input};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Release,
    Daemon,
    Fleet,
    Grant,
}

impl Kind {
    /// The subcommand that sends a spec of this kind.
    pub(super) fn command(self) -> &'static str {
        match self {
            Self::Release => "deploy",
            Self::Daemon | Self::Fleet | Self::Grant => "apply",
        }
    }
}

/// Removes the key `Kind`, or else infers the kind from the other keys. `None` if neither tells.
pub fn take_kind(input: &mut Input) -> Result<Option<Kind>, String> {
    let stated = input.take("Kind");
    if !input.take("Kind").is_absent() {
        return Err("is given twice".into());
    }
    if !stated.is_absent() {
        let word = stated.text().ok_or("must be Release, Daemon, Fleet or Grant")?;
        return Ok(Some(match spec::choose(word, &["Release", "Daemon", "Fleet", "Grant"])? {
            "Daemon" => Kind::Daemon,
            "Fleet" => Kind::Fleet,
            "Grant" => Kind::Grant,
            _ => Kind::Release,
        }));
    }
    // Several keys for each, so that a spec that lacks or misspells one is still read as meant.
    let telling: [(Kind, &[&str]); 5] = [
        (Kind::Grant, &["Allow", "Families", "Roles", "Locks"]),
        (Kind::Release, &["Services", "Steps", "Images", "Definitions", "Publish"]),
        (Kind::Daemon, &["Name", "Rollout", "Needs", "Where", "Required"]),
        (Kind::Fleet, &["AutoScalingGroup", "LaunchTimeout", "OnLaunchTimeout", "DrainTimeout"]),
        (Kind::Release, &["Image", "Lock", "Version", "After", "LaunchLike"]),
    ];
    let has = |keys: &[&str]| keys.iter().any(|key| input.get(key).is_some());
    Ok(telling.into_iter().find_map(|(kind, keys)| has(keys).then_some(kind)))
}
