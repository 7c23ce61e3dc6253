//! The EC2 instances under the hosts: how they are stopped, destroyed and taken back by Spot.

use std::time::Duration;

use serde_json::json;

use crate::ids::Id;
use crate::{Sim, Timer, World, ZONE};

const SPOT_NOTICE: Duration = Duration::from_mins(2);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interruption {
    Terminate,
    Stop,
}

impl Sim {
    /// Emits a Spot interruption warning, and terminates the instance two minutes later, whatever
    /// hooks hold it. The instance need not be in a group, and no hook fires by itself.
    pub fn warn_spot(&self, instance_id: &str) {
        self.world().warn_spot(instance_id, Interruption::Terminate);
    }

    /// As [`warn_spot`](Self::warn_spot), but the instance is only stopped. Its host stays
    /// registered, and [`set_agent_connected`](Self::set_agent_connected) starts it again.
    pub fn warn_spot_stop(&self, instance_id: &str) {
        self.world().warn_spot(instance_id, Interruption::Stop);
    }

    /// The ARN of the container instance that an instance has registered as, if it ever has.
    pub fn host_of(&self, instance_id: &str) -> Option<String> {
        let world = self.world();
        world.hosts_by_instance.get(instance_id).map(|id| world.hosts[id].arn())
    }

    /// The id of the instance under a host.
    pub fn instance_id(&self, host_arn: &str) -> String {
        let world = self.world();
        world.hosts[&world.staged_host(host_arn)].ec2_id.clone()
    }
}

impl World {
    pub fn registered_host_of(&self, instance: &str) -> Option<Id> {
        self.hosts_by_instance.get(instance).copied().filter(|id| self.hosts[id].is_registered())
    }

    pub fn stop_instance(&mut self, instance: &str) {
        if let Some(host) = self.registered_host_of(instance) {
            self.cut_power(host, "stopped");
        }
    }

    pub fn destroy_instance(&mut self, instance: &str) {
        self.lose_member(instance);
        self.drop_host_of(instance);
    }

    /// ECS deregisters a host that is gone only if its agent was connected.
    pub fn drop_host_of(&mut self, instance: &str) {
        match self.registered_host_of(instance) {
            Some(host) if self.hosts[&host].agent_connected => self.terminate_host(host),
            Some(host) => self.cut_power(host, "terminated"),
            None => {}
        }
    }

    fn warn_spot(&mut self, instance: &str, interruption: Interruption) {
        let known = self.hosts_by_instance.contains_key(instance) || self.is_in_a_group(instance);
        assert!(known, "no such instance: {instance}");
        let action = match interruption {
            Interruption::Terminate => "terminate",
            Interruption::Stop => "stop",
        };
        // Not a proper ARN: it has a zone for a Region, and no account.
        let resource = format!("arn:aws:ec2:{ZONE}:instance/{instance}");
        let detail = json!({"instance-id": instance, "instance-action": action});
        self.emit_other("aws.ec2", "EC2 Spot Instance Interruption Warning", resource, detail);
        self.after(SPOT_NOTICE, Timer::Reclaim(instance.to_owned(), interruption));
    }

    pub fn reclaim(&mut self, instance: &str, interruption: Interruption) {
        match interruption {
            Interruption::Terminate => self.destroy_instance(instance),
            Interruption::Stop => self.stop_instance(instance),
        }
    }
}
