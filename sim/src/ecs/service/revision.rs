//! Service revisions: everything about a service that takes a deployment to change.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Options;
use crate::ecs::capacity::{Capacity, LaunchSettings, LaunchType};
use crate::ecs::cluster::Cluster;
use crate::ecs::definition::{Definition, Overrides, Spec};
use crate::ecs::plan::Pins;
use crate::ecs::volume::VolumeOrder;
use crate::error::{ApiError, require};
use crate::json::object;

pub struct Revision {
    pub definition: Arc<Definition>,
    pub(super) settings: LaunchSettings,
    pub(super) capacity: Capacity,
    pub(super) volume: Option<VolumeOrder>,
    pub(super) routes: Routes,
    pub(super) pins: Pins,
}

/// How traffic reaches a service's tasks.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Routes {
    load_balancers: Option<Vec<Value>>,
    pub service_registries: Option<Vec<Value>>,
    pub service_connect_configuration: Option<Value>,
}

impl Routes {
    pub fn or(self, old: &Self) -> Self {
        let old = old.clone();
        Self {
            load_balancers: self.load_balancers.or(old.load_balancers),
            service_registries: self.service_registries.or(old.service_registries),
            service_connect_configuration: (self.service_connect_configuration)
                .or(old.service_connect_configuration),
        }
    }

    /// <https://github.com/aws/amazon-ecs-agent/issues/497>
    fn check(&self, spec: &Spec) -> Result<(), ApiError> {
        for route in self.load_balancers().iter().chain(self.service_registries.iter().flatten()) {
            let Some(name) = route["containerName"].as_str() else { continue };
            let absent = || {
                ApiError::invalid(format!(
                    "The container {name} does not exist in the task definition."
                ))
            };
            let ports = &spec.container(name).ok_or_else(absent)?.port_mappings;
            let port = &route["containerPort"];
            require(
                port.is_null() || ports.iter().any(|it| *port == it.container_port),
                &format!("The container {name} did not have a container port {port} defined."),
            )?;
        }
        Ok(())
    }

    pub fn load_balancers(&self) -> &[Value] {
        self.load_balancers.as_deref().unwrap_or_default()
    }
}

impl Revision {
    pub(super) fn checked(
        cluster: &Cluster,
        definition: Arc<Definition>,
        mut settings: LaunchSettings,
        mut routes: Routes,
        options: &Options,
    ) -> Result<Self, ApiError> {
        let capacity = settings.check(cluster, &definition)?;
        let on_fargate = capacity.launch_type == LaunchType::Fargate;
        Overrides::default()
            .sizes(&definition.spec)
            .check(on_fargate)
            .map_err(ApiError::invalid)?;
        if on_fargate {
            settings.platform_version.get_or_insert_with(|| "LATEST".to_owned());
        }
        // A service's volume has no termination policy: it always goes with its task.
        for volume in settings.volume_configurations.iter_mut().flatten() {
            if let Some(Value::Object(ebs)) = volume.get_mut("managedEBSVolume") {
                ebs.remove("terminationPolicy");
            }
        }
        routes.check(&definition.spec)?;
        routes.load_balancers.take_if(|balancers| balancers.is_empty());
        let volume = VolumeOrder::checked(&settings, &definition.spec, options)?;
        Ok(Self { definition, settings, capacity, volume, routes, pins: Pins::default() })
    }

    pub(super) fn differs_from(&self, other: &Self) -> bool {
        !Arc::ptr_eq(&self.definition, &other.definition)
            || self.settings != other.settings
            || self.routes != other.routes
    }

    /// Its `containerImages`, which have no digests until its first task has started.
    pub(super) fn images_view(&self, moment: Timestamp, options: &Options) -> Value {
        let containers = self.definition.spec.container_definitions.iter().enumerate();
        let images = containers.map(|(index, container)| {
            let digest = (self.pins.at(index, moment).filter(|_| options.reports_digests))
                .map(|pulled| pulled.reported(options.revisions_give_build_digests));
            object(json!({
                "containerName": container.name,
                "image": container.image,
                "imageDigest": digest,
            }))
        });
        images.collect()
    }
}
