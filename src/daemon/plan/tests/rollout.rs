use super::*;
use crate::daemon::plan::rollout::plan;
use crate::daemon::record::Stop;

/// What one host has.
#[derive(Clone, Copy)]
enum Has {
    Old,
    OldDown,
    /// The old task was told to stop long ago.
    Wedged,
    Disconnected,
    /// The new revision, ready for less than `MinReady`.
    Fresh,
    New,
    Crashing,
}

use Has::{Crashing, Disconnected, Fresh, New, Old, OldDown, Wedged};

fn record(arn: &str, has: Has) -> HostRecord {
    let down = |revision: &str| Slot { revision: revision.into(), failures: 3, ..Slot::default() };
    let slot = match has {
        Old | Disconnected => ready("v1", 60),
        OldDown => down("v1"),
        Wedged => {
            let told =
                Occupant { stop: Some(Stop::Outdated), ..Occupant::new("task".into(), ago(900)) };
            Slot { state: SlotState::Filled(told), down_since: Some(ago(300)), ..ready("v1", 900) }
        }
        Fresh => ready("v2", 9),
        New => ready("v2", 10),
        Crashing => down("v2"),
    };
    let disconnected_since = matches!(has, Disconnected).then_some(NOW);
    HostRecord { slots: [(AGENT.into(), slot)].into(), disconnected_since, ..host(arn) }
}

/// The next phase and turns of a rollout from `v1` to `v2`, on the hosts `a` to `d`.
fn next(phase: &Phase, turns: &str, hosts: [Has; 4]) -> (Phase, String) {
    let turns = turns.chars().map(String::from).collect();
    let daemon = Daemon { wanted: revision("v2"), phase: phase.clone(), turns, ..daemon() };
    let hosts: Vec<_> =
        ["a", "b", "c", "d"].into_iter().zip(hosts).map(|(arn, has)| record(arn, has)).collect();
    assert_eq!(plan(&daemon, &hosts, None, false, NOW), daemon, "nothing moves before a sweep");
    let daemon = plan(&daemon, &hosts, None, true, NOW);
    (daemon.phase, daemon.turns.into_iter().collect())
}

#[test]
fn a_canary_goes_first_and_then_as_many_as_may_be_down() {
    let [canary, rest] = &[1, 0].map(|canaries| Phase::Rolling { canaries });
    for (rule, phase, turns, hosts, expected) in [
        ("one canary", canary, "", [Old; 4], (canary, "a")),
        ("a sound one", canary, "", [OldDown, Disconnected, Old, Old], (canary, "c")),
        ("or else any", canary, "", [OldDown; 4], (canary, "a")),
        ("not yet ready for long enough", canary, "a", [Fresh, Old, Old, Old], (canary, "a")),
        ("it is", canary, "a", [New, Old, Old, Old], (rest, "bc")),
        ("its old task will not stop", canary, "a", [Wedged, Old, Old, Old], (canary, "b")),
        ("one turn ends", rest, "bc", [New, New, Fresh, Old], (rest, "cd")),
        ("one has yet to try it", rest, "", [New, New, New, OldDown], (rest, "")),
        ("the end", rest, "c", [New, Wedged, New, Disconnected], (&Phase::Done, "")),
    ] {
        assert_eq!(next(phase, turns, hosts), (expected.0.clone(), expected.1.into()), "{rule}");
    }
}

#[test]
fn a_failure_in_a_hosts_turn_sends_every_host_back() {
    let (phase, turns) = next(&Phase::Rolling { canaries: 0 }, "c", [New, New, Crashing, Old]);

    assert!(
        matches!(&phase, Phase::RolledBack(why) if why.starts_with("v2 failed on c")),
        "{phase:?}"
    );
    assert_eq!(turns, "ac");
}
