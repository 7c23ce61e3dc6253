//! Making the edits to a copy of a task definition.

use aws_sdk_ecs::types as sdk;

use super::definitions::is_fixed;
use crate::model::{ContainerEdits, Edits, Relay, repository};

/// Where both containers mount the volume that holds the relay.
const RELAY_DIRECTORY: &str = "/gatepost";
/// MiB. On a host, a container needs some if its task has none.
const RELAY_MEMORY: i32 = 8;

pub fn edit(definition: &mut sdk::TaskDefinition, edits: &Edits) {
    let mode = definition.network_mode.clone();
    for container in definition.container_definitions.iter_mut().flatten() {
        if let Some(image) = &edits.image
            && container.image().map(repository) == Some(repository(image))
        {
            container.image = Some(image.clone());
        }
        if let Some(main) = &edits.isolate {
            let is_main = container.name() == Some(main);
            container.essential = Some(is_main);
            if is_main {
                container.restart_policy = None;
            }
            if let Some(ports) = &mut container.port_mappings {
                ports.retain(|port| !is_fixed(port, mode.as_ref()));
            }
        }
        if let Some(edits) = edits.container.as_ref().filter(|e| container.name() == Some(&e.name))
        {
            apply_options(container, edits);
        }
    }
    if let Some(relay) = edits.container.as_ref().and_then(|edits| edits.relay.as_ref()) {
        add_installer(definition, relay);
    }
}

fn apply_options(container: &mut sdk::ContainerDefinition, edits: &ContainerEdits) {
    if edits.init.is_some() {
        let blank = || sdk::LinuxParameters::builder().build();
        container.linux_parameters.get_or_insert_with(blank).init_process_enabled = edits.init;
    }
    container.stop_timeout = edits.stop_timeout.map(u32::cast_signed).or(container.stop_timeout);
    if let Some(Relay { signal, entry_point, .. }) = &edits.relay {
        let program = format!("{RELAY_DIRECTORY}/{}", Relay::NAME);
        let wrapper = [program, "--signal".into(), signal.clone(), "--".into()];
        container.entry_point = Some([&wrapper[..], entry_point].concat());
        container.mount_points.get_or_insert_default().push(mount(true));
        let installed = sdk::ContainerDependency::builder()
            .container_name(Relay::NAME)
            .condition(sdk::ContainerCondition::Success);
        container.depends_on.get_or_insert_default().push(installed.build().expect("both are set"));
    }
}

fn add_installer(definition: &mut sdk::TaskDefinition, relay: &Relay) {
    let installer = sdk::ContainerDefinition::builder()
        .name(Relay::NAME)
        .image(&relay.image)
        .essential(false)
        .command("--install")
        .command(RELAY_DIRECTORY)
        .mount_points(mount(false))
        .set_memory_reservation(definition.memory.is_none().then_some(RELAY_MEMORY));
    definition.container_definitions.get_or_insert_default().push(installer.build());
    definition
        .volumes
        .get_or_insert_default()
        .push(sdk::Volume::builder().name(Relay::NAME).build());
}

fn mount(read_only: bool) -> sdk::MountPoint {
    let mount = sdk::MountPoint::builder().source_volume(Relay::NAME);
    mount.container_path(RELAY_DIRECTORY).read_only(read_only).build()
}
