//! An instance's way between EC2, the warm pool and its group.
//!
//! <https://docs.aws.amazon.com/autoscaling/ec2/userguide/warm-pool-instance-lifecycle.html>

use std::time::Duration;

use serde::Serialize;

use super::ScalingStep;
use super::hook::{Transition, Verdict};
use crate::{Host, Timer, World};

/// How long an instance stays in a `Proceed` state once its hooks have let it go.
const PROCEEDING: Duration = Duration::from_secs(5);
/// How long an instance takes to register with ECS from a new root volume.
const REBOOT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Member {
    pub id: String,
    pub group: String,
    pub state: State,
    /// The numbers of the actions that hold it in a `Wait` state.
    pub waits_for: Vec<usize>,
    /// Goes up when it shuts down, which tells this boot's registration from an earlier one's.
    pub boot: u32,
}

/// Spelt as in the `Origin` and `Destination` of an event.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Place {
    #[serde(rename = "EC2")]
    Ec2,
    WarmPool,
    #[serde(rename = "AutoScalingGroup")]
    Group,
}

/// One from the group to the group is the replacement of the root volume.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Move {
    pub from: Place,
    pub to: Place,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    At(Place),
    Waiting(Move),
    Proceeding(Move),
}

impl Move {
    /// The hooks that it runs. A return to the warm pool counts as a termination.
    pub fn transition(self) -> Transition {
        if self.from == Place::Group || self.to == Place::Ec2 {
            Transition::Terminating
        } else {
            Transition::Launching
        }
    }

    fn name(self) -> &'static str {
        match (self.from, self.to) {
            (Place::Group, Place::Group) => "ReplacingRootVolume",
            (_, Place::Group) => "Pending",
            (_, Place::WarmPool) => "Warmed:Pending",
            (Place::WarmPool, Place::Ec2) => "Warmed:Terminating",
            (_, Place::Ec2) => "Terminating",
        }
    }
}

impl State {
    /// Its `LifecycleState`.
    pub fn name(self) -> String {
        match self {
            Self::At(Place::Ec2) => "Terminated".to_owned(),
            Self::At(Place::WarmPool) => "Warmed:Stopped".to_owned(),
            Self::At(Place::Group) => "InService".to_owned(),
            Self::Waiting(way) => format!("{}:Wait", way.name()),
            Self::Proceeding(way) => format!("{}:Proceed", way.name()),
        }
    }

    /// Where it is listed: with its destination, unless it is on its way out.
    pub fn listed_in(self) -> Place {
        match self {
            Self::At(place) => place,
            Self::Waiting(way) | Self::Proceeding(way) if way.to == Place::Ec2 => way.from,
            Self::Waiting(way) | Self::Proceeding(way) => way.to,
        }
    }

    pub fn destination(self) -> Place {
        match self {
            Self::At(place) => place,
            Self::Waiting(way) | Self::Proceeding(way) => way.to,
        }
    }
}

impl World {
    pub(super) fn member_mut(&mut self, id: &str) -> &mut Member {
        self.scaling.members.get_mut(id).expect("members are never removed").edit(self.clock)
    }

    /// Starts a move, which takes no time unless a hook holds it up.
    pub(super) fn set_out(&mut self, id: &str, way: Move) {
        self.cut_actions_short(id);
        self.begin_actions(id, way);
        let member = self.member_mut(id);
        if member.waits_for.is_empty() {
            member.state = State::Proceeding(way);
            self.arrive(id);
        } else {
            member.state = State::Waiting(way);
        }
    }

    pub fn begin_termination(&mut self, id: &str) {
        let state = self.scaling.members[id].state;
        if state.destination() != Place::Ec2 {
            self.set_out(id, Move { from: state.listed_in(), to: Place::Ec2 });
        }
    }

    /// Acts on the end of one of its actions. All must continue, and any one can abandon.
    pub(super) fn follow_verdict(&mut self, id: &str, verdict: Verdict) {
        let member = &self.scaling.members[id];
        let State::Waiting(way) = member.state else { return };
        match (verdict, way.transition()) {
            (Verdict::Continue, _) if member.waits_for.is_empty() => self.proceed(id, way),
            (Verdict::Continue, _) => {}
            (Verdict::Abandon, Transition::Launching) => self.begin_termination(id),
            (Verdict::Abandon, Transition::Terminating) => {
                self.cut_actions_short(id);
                self.proceed(id, Move { to: Place::Ec2, ..way });
            }
        }
    }

    fn proceed(&mut self, id: &str, way: Move) {
        self.member_mut(id).state = State::Proceeding(way);
        self.after(PROCEEDING, Timer::Scaling(ScalingStep::Arrive { instance: id.to_owned() }));
    }

    pub(super) fn arrive(&mut self, id: &str) {
        let State::Proceeding(way) = self.scaling.members[id].state else { return };
        match way.to {
            Place::Group if way.from == Place::Group => self.restart_on_new_volume(id),
            Place::Group => self.member_mut(id).state = State::At(Place::Group),
            Place::WarmPool => {
                self.shut_down_member(id, Place::WarmPool);
                self.stop_instance(id);
            }
            Place::Ec2 => self.destroy_instance(id),
        }
    }

    /// The agent's state goes with the old volume, so the instance registers as a new host.
    fn restart_on_new_volume(&mut self, id: &str) {
        self.shut_down_member(id, Place::Group);
        self.drop_host_of(id);
        self.set_out(id, Move { from: Place::Ec2, to: Place::Group });
        self.boot(id, Some(REBOOT));
    }

    /// Tells Auto Scaling that an instance, which need not be one of its own, is gone.
    pub fn lose_member(&mut self, id: &str) {
        if self.is_in_a_group(id) {
            self.cut_actions_short(id);
            self.shut_down_member(id, Place::Ec2);
        }
    }

    pub fn is_in_a_group(&self, id: &str) -> bool {
        self.scaling.members.contains_key(id)
    }

    fn shut_down_member(&mut self, id: &str, place: Place) {
        let member = self.member_mut(id);
        member.state = State::At(place);
        member.boot += 1;
    }

    pub(super) fn boot(&mut self, id: &str, registers_after: Option<Duration>) {
        if let Some(delay) = registers_after {
            let (instance, boot) = (id.to_owned(), self.scaling.members[id].boot);
            self.after(delay, Timer::Scaling(ScalingStep::Register { instance, boot }));
        }
    }

    /// A reused instance comes back as the container instance that it was, status and all.
    pub(super) fn register_member(&mut self, id: &str, boot: u32) {
        let member = &self.scaling.members[id];
        if member.boot != boot {
            return;
        }
        if let Some(host) = self.registered_host_of(id) {
            return self.set_agent_connected(host, true);
        }
        let spec = self.scaling.groups[&member.group].spec.clone();
        let provider = self.provider_of_group(&member.group);
        let host = Host {
            ec2_instance_id: Some(id.to_owned()),
            capacity_provider: spec.host.capacity_provider.or(provider),
            ..spec.host
        };
        self.register_host(&spec.cluster, &host).expect("a group's cluster exists");
    }
}
