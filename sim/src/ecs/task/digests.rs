//! Which image each container of a task gets.
//!
//! A task pulls whatever its tags hold. A service's revision fixes its digests when its first task
//! starts, and its later tasks keep them however the tags move.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/deployment-type-ecs.html>

use std::sync::Arc;

use crate::World;
use crate::ids::Id;

impl World {
    pub(super) fn resolve_images(&mut self, id: Id) {
        let plan = Arc::clone(&self.tasks[&id].plan);
        for (index, spec) in plan.containers().iter().enumerate() {
            let pinned = plan.pins.as_ref().and_then(|pins| pins.at(index, self.clock.now));
            let digest =
                pinned.cloned().unwrap_or_else(|| self.registry.resolve(&spec.image).into());
            self.task_mut(id).containers[index].digest = digest;
        }
    }

    /// Fixes a revision's digests as those of this task. If another task was first, this one takes
    /// its digests instead, since ECS would have held it back until they were known.
    pub(super) fn pin_images(&mut self, id: Id) {
        let (task, now) = (&self.tasks[&id], self.clock.now);
        let Some(pins) = task.plan.pins.clone() else { return };
        let (_, digests) = pins.0.get_or_init(|| {
            let pinned = task.containers().map(|(spec, container)| {
                spec.keeps_its_version().then(|| Arc::clone(&container.digest))
            });
            (now, pinned.collect())
        });
        for (container, digest) in self.task_mut(id).containers.iter_mut().zip(digests) {
            if let Some(digest) = digest {
                container.digest = Arc::clone(digest);
            }
        }
    }
}
