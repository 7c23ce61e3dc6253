//! Judging a cluster.

use crate::api::{ClusterStatus, DaemonStatus, FleetStatus, ResourceState};
use crate::cli::doctor::finding::{Finding, or_ok};
use crate::cli::view::counted;
use crate::model::{
    self, CLUSTER_TAG, ClusterArn, Host, InstanceId, READY_ATTRIBUTE, Service, some_of,
};

pub struct Group {
    pub name: String,
    pub tagged: bool,
    pub hooks: Vec<Hook>,
}

pub struct Hook {
    pub name: String,
    pub default_result: String,
    pub metadata: String,
}

pub fn no_cluster(name: &str) -> Finding {
    let fix = "Create it, or take it out of the stack with gatepost install --remove-cluster.";
    Finding::problem(name, "there is no such active cluster", fix)
}

pub fn hosts(check: &str, hosts: &[Host]) -> Vec<Finding> {
    let cut_off = hosts.iter().filter(|host| !host.agent_connected);
    let cut_off = some_of(
        cut_off.map(|host| host.instance_id.as_ref().map_or(host.arn.as_str(), InstanceId::as_str)),
    );
    let wrong = cut_off.map(|hosts| {
        let fix = "If that lasts, restart the agent or replace the host: no task can start there.";
        Finding::warning(check, format!("the ECS agent is disconnected on {hosts}"), fix)
    });
    or_ok(check, wrong, format!("{}, and no disconnected agent", counted(hosts.len(), "host")))
}

pub fn services(check: &str, services: &[Service], stack: &str) -> Vec<Finding> {
    let misplaced = services.iter().filter_map(|service| {
        let mut stages = service.hooks_of(stack).flat_map(|it| &it.stages);
        let stage = stages.find(|stage| *stage != "PRE_SCALE_UP")?;
        let message = format!("{} calls gatepost's hook at {stage}", service.arn.name());
        Some(Finding::problem(
            check,
            message,
            "Set the hook's lifecycle stages to PRE_SCALE_UP only.",
        ))
    });
    let gated = services.iter().filter(|it| it.hooks_of(stack).next().is_some()).count();
    let fine = format!("{}, {gated} with gatepost's hook", counted(services.len(), "service"));
    or_ok(check, misplaced, fine)
}

pub fn locks(
    check: &str,
    status: &ClusterStatus,
    command: impl Fn(&[&str]) -> String,
) -> Vec<Finding> {
    let blocked = status.locks.iter().filter_map(|lock| {
        let id = lock.holder.id.as_str();
        let cause = match lock.holder.unknown_step() {
            Some(step) => format!("step {} of {id} has an unknown outcome", step.name),
            None if lock.blocked => format!("a step of {id} has ended, but its task does not stop"),
            None => return None,
        };
        let message = format!("{} is blocked: {cause}", lock.lock);
        let fix = "Find out what the step did, then resolve it. The release's status says how.";
        Some(Finding::problem(check, message, fix).by(command(&["status", id])))
    });
    or_ok(check, blocked, format!("{} held, and none blocked", status.locks.len()))
}

pub fn daemons(
    check: &str,
    cluster: &str,
    status: &ClusterStatus,
    command: impl Fn(&[&str]) -> String,
) -> Vec<Finding> {
    let wrong =
        status.daemons.iter().filter_map(|DaemonStatus { name, state, summary, .. }| {
            let message = format!("{name} is {state}: {summary}");
            let finding = match state.known()? {
                ResourceState::Degraded => {
                    Finding::problem(check, message, "See its status for the reason on each host.")
                }
                ResourceState::Halted => {
                    Finding::problem(check, message, "Apply a revision that works.")
                }
                ResourceState::RolledBack => {
                    Finding::warning(check, message, "Apply a revision that works.")
                }
                ResourceState::Steady
                | ResourceState::RollingOut
                | ResourceState::Applying
                | ResourceState::Deleting
                | ResourceState::Failed => return None,
            };
            Some(finding.by(command(&["status", "--cluster", cluster, "--daemon", name])))
        });
    or_ok(check, wrong, format!("{}, and none failing", counted(status.daemons.len(), "daemon")))
}

/// `managed` are the cluster's capacity providers that have managed scaling.
pub fn scaling(check: &str, managed: &[String], status: &ClusterStatus) -> Finding {
    let own = status.daemons.iter().filter(|daemon| daemon.service.is_none());
    let (Some(providers), Some(daemons)) = (some_of(managed), some_of(own.map(|it| &it.name)))
    else {
        return Finding::ok(check, "no daemon keeps managed scaling from scaling in");
    };
    let message = format!(
        "{providers} will not scale in, since managed scaling sees every host that runs {daemons} \
         as busy"
    );
    let fix = "Run each daemon as an ECS DAEMON service, and set Service in its spec. Or turn off \
               managed scaling, and use other scaling policies.";
    Finding::warning(check, message, fix)
}

/// `gated` are the services that wait for the ready attribute, and `managed` the capacity providers
/// that have managed scaling.
pub fn gate(check: &str, gated: &[Service], managed: &[String], status: &ClusterStatus) -> Finding {
    let Some(all) = some_of(gated.iter().map(|service| service.arn.name())) else {
        return Finding::ok(check, format!("no service waits for {READY_ATTRIBUTE}"));
    };
    if status.daemons.is_empty() && status.fleets.is_empty() {
        let message = format!("no new host gets {READY_ATTRIBUTE}, which is required by {all}");
        return Finding::problem(check, message, "Apply a daemon, or remove the constraint.");
    }
    let is_scaled = |service: &&Service| {
        service.placement.capacity.iter().any(|share| managed.contains(&share.capacity_provider))
    };
    let Some(at_risk) = some_of(gated.iter().filter(is_scaled).map(|it| it.arn.name())) else {
        return Finding::ok(check, format!("{READY_ATTRIBUTE} is required by {all}"));
    };
    let message = format!(
        "the cluster may be unable to grow for {at_risk}: AWS warns that a constraint such as \
         {READY_ATTRIBUTE} can stop managed scaling from adding hosts"
    );
    let fix = "Try a scale-out. If no host comes, drop the constraint and give the task a first \
               container that waits for the daemon, or scale the group by a policy of its own.";
    Finding::warning(check, message, fix)
}

pub fn groups(
    check: &str,
    arn: &ClusterArn,
    groups: &[Group],
    status: &ClusterStatus,
) -> Vec<Finding> {
    let fleets = status.fleets.iter().filter_map(|it| {
        fleet(check, arn, it, groups.iter().find(|group| group.name == it.auto_scaling_group))
    });
    let others = groups
        .iter()
        .filter(|it| !status.fleets.iter().any(|fleet| fleet.auto_scaling_group == it.name));
    let others = others.filter_map(|Group { name, hooks, .. }| {
        if hooks.iter().any(|hook| model::Hook::BOTH.iter().any(|ours| ours.name() == hook.name)) {
            let message =
                format!("the group {name} has gatepost's hooks, but no fleet in this stack");
            let fix = "Apply a fleet for it. To remove the hooks, delete that fleet afterwards.";
            return Some(Finding::problem(check, message, fix));
        }
        let message = format!(
            "the group {name} has no fleet, so its instances launch and terminate without \
             waiting for daemons"
        );
        (!status.daemons.is_empty())
            .then(|| Finding::warning(check, message, "Apply a fleet for it."))
    });
    or_ok(
        check,
        fleets.chain(others),
        format!("in place for {}", counted(status.fleets.len(), "fleet")),
    )
}

fn fleet(
    check: &str,
    arn: &ClusterArn,
    fleet: &FleetStatus,
    group: Option<&Group>,
) -> Option<Finding> {
    let name = &fleet.auto_scaling_group;
    let Some(group) = group else {
        return Some(Finding::problem(
            check,
            format!("the group {name} is gone"),
            "Delete its fleet.",
        ));
    };
    if !group.tagged {
        let message = format!("{name} lacks the tag {CLUSTER_TAG}={}", arn.name());
        let tags = serde_json::json!([{
            "ResourceId": name,
            "ResourceType": "auto-scaling-group",
            "Key": CLUSTER_TAG,
            "Value": arn.name(),
            "PropagateAtLaunch": false,
        }]);
        let fix = "Add the tag. gatepost's IAM policy covers only groups that have it.";
        let words = ["autoscaling", "create-or-update-tags", "--tags", &tags.to_string()];
        return Some(Finding::problem(check, message, fix).by_aws(&words));
    }
    let flaw = match fleet.state.known()? {
        ResourceState::Failed => format!("is FAILED: {}", fleet.summary),
        ResourceState::Steady => {
            model::Hook::BOTH.iter().find_map(|hook| hook_flaw(arn, hook.name(), &group.hooks))?
        }
        // In the first two, its hooks are being changed. Only a daemon can be in the others.
        ResourceState::Applying
        | ResourceState::Deleting
        | ResourceState::RollingOut
        | ResourceState::Degraded
        | ResourceState::Halted
        | ResourceState::RolledBack => return None,
    };
    Some(Finding::problem(check, format!("{name} {flaw}"), "Apply its fleet again."))
}

fn hook_flaw(arn: &ClusterArn, name: &str, hooks: &[Hook]) -> Option<String> {
    match hooks.iter().find(|hook| hook.name == name) {
        None => Some(format!("lacks the hook {name}")),
        Some(hook) if hook.default_result != "CONTINUE" => {
            Some(format!("has {name} set to {} when it times out", hook.default_result))
        }
        Some(hook) if hook.metadata != arn.as_str() => {
            Some(format!("has {name} with metadata that is not the cluster's ARN"))
        }
        Some(_) => None,
    }
}
