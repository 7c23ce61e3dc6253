//! Playing the scaling policies, and looking at what they did.
//!
//! Naming something that never existed, or asking for a move that an instance cannot make from
//! where it is, is a mistake in the test, and panics.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use super::member::{Member, Move, Place, State};
use super::{Group, ScalingGroup};
use crate::clock::History;
use crate::{ApiError, Sim, World};

impl Sim {
    /// Makes an Auto Scaling call as somebody else, such as the `PutLifecycleHook` of another tool.
    /// Members are named as in AWS's reference.
    #[expect(
        clippy::needless_pass_by_value,
        reason = "callers write the input in place with `json!`"
    )]
    pub fn autoscaling(&self, operation: &str, input: Value) -> Result<Value, ApiError> {
        let mut world = self.world();
        let caller = world.stagehand();
        world.call_autoscaling(operation, &input, caller)
    }

    /// Creates an Auto Scaling group with no instance and no hook. Its cluster must exist.
    pub fn add_group(&self, name: &str, group: Group) {
        let mut world = self.world();
        assert!(world.cluster(Some(&group.cluster)).is_ok(), "no such cluster: {}", group.cluster);
        assert!(world.scaling.group(name).is_err(), "the group {name} exists already");
        let group = ScalingGroup {
            id: world.ids.issue(),
            name: name.to_owned(),
            spec: group,
            hooks: History::new(world.clock.start, BTreeMap::new()),
            members: BTreeSet::new(),
            created_at: world.clock.now,
        };
        world.scaling.groups.insert(name.to_owned(), group);
    }

    /// Scales out by one instance, and returns its id. It registers with ECS after
    /// `registers_after`, or never, whatever the launch hooks do.
    pub fn launch_instance(&self, group: &str, registers_after: Option<Duration>) -> String {
        self.world().launch_member(group, registers_after)
    }

    /// Launches an instance into the warm pool, and returns its id. It does not register with ECS,
    /// and is stopped once the launch hooks let it go.
    pub fn warm_instance(&self, group: &str) -> String {
        let mut world = self.world();
        let id = world.add_member(group);
        world.stage_move(&id, Move { from: Place::Ec2, to: Place::WarmPool });
        id
    }

    /// Moves a `Warmed:Stopped` instance into its group, through the launch hooks again. After
    /// `registers_after` it registers with ECS, or reconnects if it has been there before.
    pub fn wake_instance(&self, instance_id: &str, registers_after: Option<Duration>) {
        let mut world = self.world();
        world.stage_move(instance_id, Move { from: Place::WarmPool, to: Place::Group });
        world.boot(instance_id, registers_after);
    }

    /// Scales in, through the terminate hooks, from any state. The host turns `INACTIVE` at the
    /// end, unless its agent is disconnected by then: such a host stays registered.
    pub fn terminate_instance(&self, instance_id: &str) {
        let mut world = self.world();
        world.staged_member(instance_id);
        world.begin_termination(instance_id);
    }

    /// Scales in for reuse, through the terminate hooks. The instance is then stopped: its host
    /// keeps its status and attributes, and loses its agent and its tasks.
    pub fn return_to_warm_pool(&self, instance_id: &str) {
        self.world().stage_move(instance_id, Move { from: Place::Group, to: Place::WarmPool });
    }

    /// Refreshes an instance with `ReplaceRootVolume`. The terminate hooks hold it in
    /// `ReplacingRootVolume:Wait`, and then the launch hooks in `Pending:Wait`. It keeps its id,
    /// and registers as a new host half a minute after the old one has gone.
    pub fn replace_root_volume(&self, instance_id: &str) {
        self.world().stage_move(instance_id, Move { from: Place::Group, to: Place::Group });
    }

    /// An instance's `LifecycleState`, such as `Pending:Wait`, `InService` or `Terminated`.
    pub fn instance_state(&self, instance_id: &str) -> String {
        self.world().staged_member(instance_id).state.name()
    }

    /// The ids of a group's instances that are in service or on their way there, oldest first.
    pub fn instances(&self, group: &str) -> Vec<String> {
        let found = self.world().staying_instances(group);
        found.unwrap_or_else(|| panic!("no such group: {group}")).1
    }

    /// Whether an instance has ever been in a group.
    pub fn is_in_a_group(&self, instance_id: &str) -> bool {
        self.world().is_in_a_group(instance_id)
    }

    /// The names of a group's lifecycle hooks, in order.
    pub fn hook_names(&self, group: &str) -> Vec<String> {
        self.world().staged_group(group).hooks.keys().cloned().collect()
    }
}

impl World {
    pub fn launch_member(&mut self, group: &str, registers_after: Option<Duration>) -> String {
        let id = self.add_member(group);
        self.stage_move(&id, Move { from: Place::Ec2, to: Place::Group });
        self.boot(&id, registers_after);
        id
    }

    /// A group, and those of its instances that count towards its size, oldest first.
    pub fn staying_instances(&self, group: &str) -> Option<(Group, Vec<String>)> {
        let group = self.scaling.groups.get(group)?;
        let stays = |id: &&String| self.scaling.members[*id].state.destination() == Place::Group;
        Some((group.spec.clone(), group.members.iter().filter(stays).cloned().collect()))
    }

    fn staged_group(&self, name: &str) -> &ScalingGroup {
        self.scaling.groups.get(name).unwrap_or_else(|| panic!("no such group: {name}"))
    }

    fn staged_member(&self, id: &str) -> &Member {
        self.scaling.members.get(id).unwrap_or_else(|| panic!("no group has the instance {id}"))
    }

    fn add_member(&mut self, group: &str) -> String {
        let group = self.staged_group(group).name.clone();
        let id = self.ids.issue().ec2("i");
        self.scaling.group_mut(&group).members.insert(id.clone());
        let state = State::At(Place::Ec2);
        let member = Member { id: id.clone(), group, state, waits_for: Vec::new(), boot: 0 };
        self.scaling.members.insert(id.clone(), History::new(self.clock.now, member));
        id
    }

    fn stage_move(&mut self, id: &str, way: Move) {
        let Member { group, state, .. } = self.staged_member(id);
        assert!(*state == State::At(way.from), "{id} is {}", state.name());
        let has_pool = self.staged_group(group).spec.warm_pool;
        assert!(has_pool || way.to != Place::WarmPool, "{group} has no warm pool");
        self.set_out(id, way);
    }
}
