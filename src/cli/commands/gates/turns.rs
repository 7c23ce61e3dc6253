//! Which of several gates may start.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::api::DryRunStatus;
use crate::model::{digest, family_in, items};

/// What decides whether two gates can run side by side.
#[derive(Default)]
pub struct Needs {
    turns: BTreeSet<Turn>,
    /// The families that it runs, and those of them that it takes from ECS.
    families: BTreeSet<String>,
    families_read: BTreeSet<String>,
    /// A digest of the images and definitions that it brings, if it brings any.
    code: Option<String>,
}

/// Something that the stack gives to one release at a time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Lock(String),
    /// An image and a command, in a release that states no lock.
    Step(Option<String>, Vec<String>),
}

impl Needs {
    pub fn of(spec: &Value, plan: &DryRunStatus) -> Self {
        let steps = plan.steps.iter().filter(|_| spec["Lock"].is_null());
        let steps = steps.map(|step| Turn::Step(step.image.clone(), step.inputs.command.clone()));
        let named = items(&spec["Steps"]).iter().filter_map(|step| step["TaskDefinition"].as_str());
        let families: BTreeSet<_> = named
            .map(family_in)
            .chain([plan.task_definition.family()])
            .map(str::to_owned)
            .collect();
        let is_given = |family: &&String| {
            items(&spec["Definitions"]).iter().any(|it| it["family"] == **family)
        };
        let code = ["Definitions", "Image", "Images"].map(|key| &spec[key]);
        Self {
            turns: steps.chain([Turn::Lock(plan.lock.clone())]).collect(),
            families_read: families.iter().filter(|it| !is_given(it)).cloned().collect(),
            families,
            code: code.iter().any(|it| !it.is_null()).then(|| digest(&code)),
        }
    }

    /// With a turn in common, it would wait in the stack's queue, and start even if `earlier` failed.
    /// And a family has the code of `earlier` only once that has passed.
    fn must_follow(&self, earlier: &Self) -> bool {
        let lacks_its_code = earlier.code.is_some() && earlier.code != self.code;
        !self.turns.is_disjoint(&earlier.turns)
            || (lacks_its_code && !self.families_read.is_disjoint(&earlier.families))
    }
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
pub fn to_send<'a>(
    gates: impl Iterator<Item = (Stage, &'a Needs)> + Clone,
    most: usize,
) -> Vec<usize> {
    let count = |stage| gates.clone().filter(|gate| gate.0 == stage).count();
    let has_failed = count(Stage::Failing) + count(Stage::NotPassed) > 0;
    let room = if has_failed { 0 } else { most - count(Stage::UnderWay) };
    let (mut ahead, mut free) = (Vec::<&Needs>::new(), Vec::new());
    for (index, (stage, needs)) in gates.enumerate().filter(|(_, gate)| gate.0 != Stage::Passed) {
        if stage == Stage::Unsent && ahead.iter().all(|earlier| !needs.must_follow(earlier)) {
            free.push(index);
        }
        ahead.push(needs);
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
            let gates = gates
                .map(|(stage, locks)| (stage, Needs { turns: turns(locks), ..Needs::default() }));
            assert_eq!(to_send(gates.iter().map(|it| (it.0, &it.1)), most), expected, "{rule}");
        }
    }
}
