//! Choosing a host for a task.

use std::ops::Bound;

use super::{AGENT_VERSION, HostStatus, Instance};
use crate::World;
use crate::ecs::plan::Plan;
use crate::ecs::query::{Query, Subject};
use crate::ids::Id;

/// Why a host takes no task, in the words of `failures[].reason`.
pub type Refusal = &'static str;

const UNSATISFIED: Refusal = "MemberOf placement constraint unsatisfied.";
/// Instance families from before Nitro, which cannot give a task an EBS volume.
const XEN_FAMILIES: [&str; 8] = ["c3.", "c4.", "i3.", "m3.", "m4.", "r3.", "r4.", "t2."];

impl Instance {
    pub fn is_member(&self, plan: &Plan) -> bool {
        plan.capacity.member_of.iter().all(|query| self.matches(query))
    }

    pub fn matches(&self, query: &Query) -> bool {
        query.matches(&|subject| self.values(subject))
    }

    fn values(&self, subject: &Subject) -> Vec<String> {
        match subject {
            Subject::Attribute(name) => self.attributes.get(name).cloned().into_iter().collect(),
            Subject::Ec2InstanceId => vec![self.ec2_id.clone()],
            Subject::AgentConnected => vec![self.agent_connected.to_string()],
            Subject::AgentVersion => vec![AGENT_VERSION.to_owned()],
            Subject::RegisteredAt => vec![self.registered_at.to_string()],
            Subject::RunningTasksCount => vec![self.running_tasks().to_string()],
            Subject::TaskGroup => self
                .tenants
                .values()
                .filter(|tenant| !tenant.leaving)
                .map(|tenant| tenant.plan.group.clone())
                .collect(),
        }
    }

    fn is_nitro(&self) -> bool {
        let kind = self.attributes.get("ecs.instance-type");
        kind.is_none_or(|kind| !XEN_FAMILIES.iter().any(|family| kind.starts_with(family)))
    }

    /// A family such as `WINDOWS_SERVER_2022_CORE` begins with the name of its system.
    fn has_platform(&self, plan: &Plan) -> bool {
        let platform = &plan.definition.spec.runtime_platform;
        let has = |attribute: &str, wanted: &Option<String>| {
            let pair = wanted.as_ref().zip(self.attributes.get(attribute));
            pair.is_none_or(|(wanted, own)| wanted.to_lowercase().starts_with(own))
        };
        has("ecs.cpu-architecture", &platform.cpu_architecture)
            && has("ecs.os-type", &platform.operating_system_family)
    }

    /// Whether the task could run here, placement constraints aside.
    fn has_room(&self, plan: &Plan) -> Result<(), Refusal> {
        if !self.agent_connected {
            Err("AGENT")
        } else if !self.has_platform(plan) || (plan.volume.is_some() && !self.is_nitro()) {
            Err("ATTRIBUTE")
        } else if self.free_memory() < plan.needs.memory {
            Err("RESOURCE:MEMORY")
        } else if self.free_cpu() < plan.needs.cpu {
            Err("RESOURCE:CPU")
        } else if self.taken_ports().any(|port| plan.needs.ports.contains(&port)) {
            Err("RESOURCE:PORTS")
        } else {
            Ok(())
        }
    }

    /// Whether ECS itself would put the task here.
    pub fn suits(&self, plan: &Plan) -> Result<(), Refusal> {
        // `distinctInstance` goes by desired status, so a task that is stopping does not count.
        let mut staying = self.tenants.values().filter(|tenant| !tenant.leaving);
        if !self.is_member(plan) {
            Err(UNSATISFIED)
        } else if plan.capacity.distinct_instance
            && staying.any(|tenant| tenant.plan.group == plan.group)
        {
            Err("DistinctInstance placement constraint unsatisfied.")
        } else {
            self.has_room(plan)
        }
    }

    fn is_candidate(&self, plan: &Plan) -> bool {
        let providers = self.capacity_provider.as_ref().zip(plan.capacity.provider.as_ref());
        self.status == HostStatus::Active && providers.is_none_or(|(ours, wanted)| ours == wanted)
    }
}

/// No host would take a task.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct NoRoom {
    /// The first host that was tried, and its answer; none if there was no host to try.
    pub example: Option<(Id, Refusal)>,
}

impl World {
    /// The next host in turn that suits the task.
    pub fn find_host(&self, plan: &Plan) -> Result<Id, NoRoom> {
        let cluster = &self.clusters[&plan.cluster];
        let last = cluster.last_placed_on;
        let later =
            cluster.hosts.range((last.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
        let earlier = cluster.hosts.iter().take_while(|id| Some(**id) <= last);
        let mut example = None;
        for host in
            later.chain(earlier).map(|id| &self.hosts[id]).filter(|host| host.is_candidate(plan))
        {
            match host.suits(plan) {
                Ok(()) => return Ok(host.id),
                Err(refusal) => example = example.or(Some((host.id, refusal))),
            }
        }
        Err(NoRoom { example })
    }

    /// Whether `StartTask` may put the task on the host that its caller chose.
    pub fn admits(&self, host: &Instance, plan: &Plan) -> Result<(), Refusal> {
        if !host.is_registered() {
            Err("INACTIVE")
        } else if host.status == HostStatus::Draining && !self.options.start_task_on_draining_host {
            Err("DRAINING")
        } else if self.options.start_task_checks_member_of && !host.is_member(plan) {
            Err(UNSATISFIED)
        } else {
            host.has_room(plan)
        }
    }
}
