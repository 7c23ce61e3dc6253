//! Which image each container of a task gets.
//!
//! A task pulls whatever its tags hold. A service's revision fixes its digests when its first task
//! starts, and its later tasks keep them however the tags move.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/deployment-type-ecs.html>

use std::sync::Arc;

use crate::ids::Id;
use crate::{Program, World};

impl World {
    /// A container whose image cannot be pulled is given a program that fails to start.
    pub(super) fn resolve_images(&mut self, id: Id) {
        let (plan, platform) = (Arc::clone(&self.tasks[&id].plan), self.platform_of(id));
        for (index, spec) in plan.containers().iter().enumerate() {
            let pinned = plan.pins.as_ref().and_then(|pins| pins.at(index, self.clock.now));
            let pinned = pinned.map(|pulled| pulled.digest.as_str());
            let pulled = self.registry.pull(&spec.image, pinned, &platform);
            let container = &mut self.task_mut(id).containers[index];
            match pulled {
                Ok(pulled) => container.pulled = Some(Arc::new(pulled)),
                Err(reason) => container.program = Arc::new(Program::fails_to_start(reason)),
            }
        }
    }

    /// In a registry's words: that of the task's host, or on Fargate that of its definition.
    fn platform_of(&self, id: Id) -> String {
        let task = &self.tasks[&id];
        let stated = &task.plan.definition.spec.runtime_platform;
        let is = |attribute: &str, stated: Option<&String>, word: &str| {
            let value =
                task.host.map_or(stated, |host| self.hosts[&host].attributes.get(attribute));
            value.is_some_and(|value| value.to_lowercase().starts_with(word))
        };
        let windows = is("ecs.os-type", stated.operating_system_family.as_ref(), "windows");
        let chosen = task.plan.service.and_then(|id| self.services[&id].processor.as_ref());
        let arm = is("ecs.cpu-architecture", chosen.or(stated.cpu_architecture.as_ref()), "arm64");
        let system = if windows { "windows" } else { "linux" };
        format!("{system}/{}", if arm { "arm64" } else { "amd64" })
    }

    /// Fixes a revision's digests as those of this task. If another task was first, this one takes
    /// its digests instead, since ECS would have held it back until they were known.
    pub(super) fn pin_images(&mut self, id: Id) {
        let (task, now) = (&self.tasks[&id], self.clock.now);
        let Some(pins) = task.plan.pins.clone() else { return };
        let (_, images) = pins.0.get_or_init(|| {
            let pinned = task.containers().map(|(spec, container)| {
                container.pulled.clone().filter(|_| spec.keeps_its_version())
            });
            (now, pinned.collect())
        });
        for (container, pinned) in self.task_mut(id).containers.iter_mut().zip(images) {
            if let Some((own, pinned)) = container.pulled.as_mut().zip(pinned.as_ref())
                && own.digest != pinned.digest
            {
                *own = Arc::clone(pinned);
            }
        }
    }
}
