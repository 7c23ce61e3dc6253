//! A capacity provider's managed scaling, which sizes its Auto Scaling group once a minute.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/managed-scaling-behavior.html>

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::ecs::host::Instance;
use crate::ecs::index::Filter;
use crate::ecs::task::Task;
use crate::{Host, Timer, World};

const READING_INTERVAL: Duration = Duration::from_mins(1);
/// The alarm for a scale-in needs this many low readings in a row.
const LOW_READINGS: u32 = 15;
/// How long a new instance takes to register with ECS.
const BOOT: Duration = Duration::from_secs(40);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ManagedScaling {
    target_capacity: usize,
    minimum_scaling_step_size: usize,
    maximum_scaling_step_size: usize,
    instance_warmup_period: u64,
    #[serde(skip)]
    group: String,
    /// Whether a scale-in spares the instances that have work.
    #[serde(skip)]
    protects: bool,
    #[serde(skip)]
    low_readings: u32,
    #[serde(skip)]
    last_launch: Option<Timestamp>,
}

impl World {
    /// `settings` are a new provider's `autoScalingGroupProvider`.
    pub(super) fn begin_managed_scaling(&mut self, provider: &str, settings: &Value) {
        let enabled = Some(&settings["managedScaling"]).filter(|it| it["status"] == "ENABLED");
        let Some(Ok(mut scaling)) = enabled.map(ManagedScaling::deserialize) else { return };
        group_of(settings).clone_into(&mut scaling.group);
        scaling.protects = settings["managedTerminationProtection"] == "ENABLED";
        self.managed_scaling.insert(provider.to_owned(), scaling);
        self.after(READING_INTERVAL, Timer::ManagedScaling(provider.to_owned()));
    }

    /// The capacity provider that scales an Auto Scaling group, whose instances register under it.
    pub fn provider_of_group(&self, group: &str) -> Option<String> {
        let found = self.managed_scaling.iter().find(|(_, scaling)| scaling.group == group);
        found.map(|(name, _)| name.clone())
    }

    pub fn scale(&mut self, provider: &str) {
        self.after(READING_INTERVAL, Timer::ManagedScaling(provider.to_owned()));
        let mut scaling = self.managed_scaling[provider].clone();
        let Some((group, instances)) = self.staying_instances(&scaling.group) else { return };
        let (busy, empty): (Vec<_>, Vec<_>) =
            instances.iter().cloned().partition(|instance| self.has_work(instance));
        let needed = match self.hosts_for_waiting_tasks(provider, &group.cluster, &group.host) {
            None => busy.len(),
            // While tasks wait that no new instance would take, the group stays as it is.
            Some(0) => return,
            Some(_) if instances.is_empty() => 2,
            Some(more) => {
                let step = more.min(scaling.maximum_scaling_step_size);
                instances.len() + step.max(scaling.minimum_scaling_step_size)
            }
        };
        let wanted = (needed * 100).div_ceil(scaling.target_capacity.max(1));

        let now = self.clock.now;
        let warmup = Duration::from_secs(scaling.instance_warmup_period);
        scaling.low_readings = if wanted < instances.len() { scaling.low_readings + 1 } else { 0 };
        if wanted > instances.len() && scaling.last_launch.is_none_or(|at| at + warmup <= now) {
            scaling.last_launch = Some(now);
            for _ in instances.len()..wanted {
                self.launch_member(&scaling.group, Some(BOOT));
            }
        } else if scaling.low_readings >= LOW_READINGS {
            let surplus = (instances.len() - wanted).min((instances.len() / 2).max(1));
            // With no protection, Auto Scaling takes the oldest, whatever runs there.
            let candidates = if scaling.protects { empty } else { instances };
            for instance in candidates.iter().take(surplus) {
                self.begin_termination(instance);
            }
        }
        self.managed_scaling.insert(provider.to_owned(), scaling);
    }

    /// Only the tasks of a DAEMON service leave a host empty.
    fn has_work(&self, instance: &str) -> bool {
        self.registered_host_of(instance).is_some_and(|host| {
            self.hosts[&host].tenants.values().any(|tenant| {
                tenant.plan.service.is_none_or(|service| !self.services[&service].is_daemon())
            })
        })
    }

    /// How many hosts like `new` the provider's `PROVISIONING` tasks would fill, if any task waits.
    fn hosts_for_waiting_tasks(&self, provider: &str, cluster: &str, new: &Host) -> Option<usize> {
        let waits = |task: &&Task| {
            task.host.is_none()
                && task.stop.is_none()
                && task.plan.capacity.provider.as_deref() == Some(provider)
        };
        let ids = self.clusters[cluster].tasks.get(&Filter::All);
        let mut waiting = ids.iter().map(|id| &*self.tasks[id]).filter(waits).peekable();
        let sample = Instance::unregistered(waiting.peek()?.id, cluster, new, self.clock.now);
        let mut by_size = BTreeMap::<(u32, u32, bool), usize>::new();
        for Task { plan, .. } in waiting {
            if sample.is_member(plan) || !self.options.constraints_hold_up_scale_out {
                let is_alone = plan.capacity.distinct_instance || !plan.needs.ports.is_empty();
                *by_size.entry((plan.needs.cpu, plan.needs.memory, is_alone)).or_default() += 1;
            }
        }
        let hosts = by_size.into_iter().filter_map(|((cpu, memory, is_alone), tasks)| {
            let room = [new.cpu.checked_div(cpu), new.memory.checked_div(memory)];
            let on_each = room.into_iter().flatten().chain(is_alone.then_some(1)).min()?;
            (on_each > 0).then(|| tasks.div_ceil(on_each as usize))
        });
        Some(hosts.max().unwrap_or(0))
    }
}

/// A provider names its group by ARN or by name.
fn group_of(settings: &Value) -> &str {
    let named = settings["autoScalingGroupArn"].as_str().unwrap_or_default();
    named.split_once("autoScalingGroupName/").map_or(named, |(_, name)| name)
}
