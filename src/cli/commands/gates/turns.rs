//! Which of several gates may start.

use std::collections::BTreeSet;

/// Something that the stack gives to one release at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    Lock(String),
    /// An image and a command, in a release that states no lock.
    Step(Option<String>, Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Unsent,
    UnderWay,
    /// Its step has failed. It ends some seconds later, once the step's last lines are in its log.
    Failing,
    Passed,
    NotPassed,
}

/// The indexes of the gates to send now, so that `most` are under way.
///
/// A gate is kept back while an earlier one needs the same turn. Sent, it would wait in the stack's
/// queue, and start even if that one failed.
pub fn to_send<'a>(
    gates: impl Iterator<Item = (Stage, &'a BTreeSet<Turn>)> + Clone,
    most: usize,
) -> Vec<usize> {
    let count = |stage| gates.clone().filter(|gate| gate.0 == stage).count();
    let has_failed = count(Stage::Failing) + count(Stage::NotPassed) > 0;
    let room = if has_failed { 0 } else { most - count(Stage::UnderWay) };
    let (mut taken, mut free) = (BTreeSet::new(), Vec::new());
    for (index, (stage, turns)) in gates.enumerate().filter(|(_, gate)| gate.0 != Stage::Passed) {
        if stage == Stage::Unsent && turns.iter().all(|turn| !taken.contains(turn)) {
            free.push(index);
        }
        taken.extend(turns);
    }
    free.truncate(room);
    free
}

#[cfg(test)]
mod tests {
    use super::Stage::{Failing, NotPassed, Passed, UnderWay, Unsent};
    use super::*;

    #[test]
    fn gates_start_in_order_while_there_is_room_and_none_has_failed() {
        for (rule, gates, most, expected) in [
            ("as many as allowed", [(Unsent, "a"), (Unsent, "b"), (Unsent, "c")], 2, &[0, 1][..]),
            ("no room", [(UnderWay, "a"), (UnderWay, "b"), (Unsent, "c")], 2, &[]),
            ("a pass makes room", [(UnderWay, "a"), (Passed, "b"), (Unsent, "c")], 2, &[2]),
            ("a failure", [(NotPassed, "a"), (Passed, "b"), (Unsent, "c")], 3, &[]),
            ("a failed step", [(Failing, "a"), (Passed, "b"), (Unsent, "c")], 3, &[]),
            ("a shared lock", [(Unsent, "a"), (Unsent, "a"), (Unsent, "c")], 3, &[0, 2]),
            ("it is held", [(UnderWay, "a"), (Unsent, "a"), (Unsent, "a")], 3, &[]),
            ("it is free again", [(Passed, "a"), (Unsent, "a"), (Unsent, "a")], 3, &[1]),
            ("behind one that waits", [(UnderWay, "a"), (Unsent, "a b"), (Unsent, "b")], 3, &[]),
        ] {
            let turns = |locks: &str| locks.split(' ').map(|it| Turn::Lock(it.into())).collect();
            let gates = gates.map(|(stage, locks)| (stage, turns(locks)));
            assert_eq!(to_send(gates.iter().map(|it| (it.0, &it.1)), most), expected, "{rule}");
        }
    }
}
