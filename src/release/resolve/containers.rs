//! Choosing the containers of a step's task.

use std::collections::BTreeSet;

use crate::model::{CapturedLogs, ContainerDefinition, Definition, Edits, Images, is_same_image};

/// The container that runs a step, if the spec leaves that open: the one essential container that
/// gets one of the release's images.
pub fn sole_taker<'a>(definition: &'a Definition, images: &Images) -> Option<&'a str> {
    let mut takers = definition.takers_of(images);
    takers.retain(|container| container.essential && !container.log_router);
    if let [only] = takers[..] { Some(&only.name) } else { None }
}

/// The edits that leave `main` with the containers that it should run beside.
pub fn edits(
    definition: &Definition,
    main: &ContainerDefinition,
    sidecars: Option<&[String]>,
    logs: Option<CapturedLogs>,
) -> Edits {
    let mut kept = kept(definition, main, sidecars);
    // ECS refuses a task definition whose log router has no container to serve.
    let served: Vec<_> = definition.containers.iter().filter(|it| it.logs_to_router).collect();
    let still_served = |it: &&ContainerDefinition| {
        kept.contains(it.name.as_str()) && !(it.name == main.name && logs.is_some())
    };
    if !served.is_empty() && !served.iter().any(still_served) {
        let routers =
            definition.containers.iter().filter(|it| it.log_router && it.name != main.name);
        routers.for_each(|router| _ = kept.remove(router.name.as_str()));
    }
    let (kept, omitted): (Vec<_>, Vec<_>) =
        definition.containers.iter().partition(|container| kept.contains(container.name.as_str()));
    // Another essential container could end the task while the step is at work, and a restart
    // policy could run it twice. A fixed port would clash with the service's own tasks.
    let clashes = kept.iter().any(|container| {
        let waits_for_main = container.depends_on.iter().any(|on| on.container == main.name);
        container.essential != (container.name == main.name)
            || container.fixed_host_ports
            || waits_for_main
    });
    Edits {
        omit: omitted.iter().map(|container| container.name.clone()).collect(),
        isolate: (clashes || main.restarts).then(|| main.name.clone()),
        logs,
        ..Edits::default()
    }
}

/// The names of the containers in the task of a step that runs in `main`.
pub fn kept<'a>(
    definition: &'a Definition,
    main: &'a ContainerDefinition,
    sidecars: Option<&'a [String]>,
) -> BTreeSet<&'a str> {
    let all = || definition.containers.iter();
    let routers = all().filter(|container| container.log_router).map(|it| it.name.as_str());
    let required = routers.chain(definition.proxy.as_deref()).chain([main.name.as_str()]);
    if let Some(sidecars) = sidecars {
        return definition.with_needs(required.chain(sidecars.iter().map(String::as_str)));
    }
    // A container that waits for the app is there to serve it, and one with the app's image would
    // run the new code against the old schema. Any other may be a pooler that the step needs.
    let helpers = all().filter(|container| {
        !is_same_image(&container.image, &main.image)
            && !definition.with_needs([container.name.as_str()]).contains(main.name.as_str())
    });
    let mut kept = definition.with_needs(required);
    kept.extend(helpers.map(|container| container.name.as_str()));
    kept
}
