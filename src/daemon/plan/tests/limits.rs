use super::*;
use crate::daemon::plan::rollout::plan;
use crate::daemon::record::{RoomDrain, Shortage, Switch, Unready};

/// What one host has.
#[derive(Clone, Copy)]
enum Has {
    Task,
    /// No task, and no room for one.
    NoRoom,
    Draining,
    /// It has been drained for this put, and is still full.
    Tried,
    /// A task that has failed, on a host that is still ready.
    Failure,
    /// The same, on a host that has lost the attribute.
    Outage,
}

use Has::{Draining, Failure, NoRoom, Outage, Task, Tried};

fn record(arn: &str, has: Has) -> HostRecord {
    let shortage =
        Shortage { revision: "v1".into(), lack: String::new(), is_hopeless: false, since: NOW };
    let vacant = Slot { revision: "v1".into(), ..Slot::default() };
    let slot = match has {
        Task => ready("v1", 60),
        NoRoom => Slot { shortage: Some(shortage), ..vacant },
        Draining | Tried => Slot { shortage: Some(shortage), room_sought: Some(0), ..vacant },
        Failure | Outage => Slot { tried: true, failures: 1, ..vacant },
    };
    let room_drain = matches!(has, Draining).then(|| RoomDrain {
        daemon: AGENT.into(),
        since: NOW,
        deadline: NOW,
        draining: Switch::On,
        is_returning: false,
    });
    let (slots, ready) = ([(AGENT.into(), slot)].into(), !matches!(has, Outage));
    HostRecord { slots, room_drain, ready, has_been_ready: true, ..host(arn) }
}

/// The daemon after a review of the hosts `a` to `d`.
fn reviewed(daemon: &Daemon, hosts: [Has; 4]) -> Daemon {
    let hosts = ["a", "b", "c", "d"].into_iter().zip(hosts).map(|(arn, has)| record(arn, has));
    plan(daemon, &hosts.collect::<Vec<_>>(), None, true, NOW)
}

fn ids(letters: &str) -> BTreeSet<String> {
    letters.chars().map(String::from).collect()
}

#[test]
fn two_hosts_may_make_room_at_once_and_each_only_once() {
    for (rule, before, hosts, after) in [
        ("the first two", "", [Task, NoRoom, NoRoom, NoRoom], "bc"),
        ("a drain keeps its turn", "cd", [NoRoom, NoRoom, Draining, Draining], "cd"),
        ("so does one that is yet to begin", "cd", [NoRoom, NoRoom, NoRoom, Draining], "cd"),
        ("room was made", "ab", [Task, Draining, NoRoom, NoRoom], "bc"),
        ("it was not", "ab", [Tried, Tried, Task, NoRoom], "d"),
    ] {
        let daemon = Daemon { make_room: true, room_turns: ids(before), ..daemon() };
        assert_eq!(reviewed(&daemon, hosts).room_turns, ids(after), "{rule}");
    }
    assert_eq!(reviewed(&daemon(), [NoRoom; 4]).room_turns, ids(""), "without MakeRoom");
}

#[test]
fn two_hosts_may_be_unready_and_as_few_as_possible_change() {
    for (rule, before, hosts, after, is_full) in [
        ("one failure", "", [Task, Failure, Task, Task], "b", false),
        ("many", "", [Failure; 4], "ab", true),
        ("those that are unready already", "", [Failure, Failure, Outage, Outage], "cd", true),
        ("those that are counted already", "bd", [Outage, Failure, Outage, Outage], "bd", true),
        ("one recovers", "ab", [Task, Outage, Failure, Failure], "bc", true),
    ] {
        let unready =
            |hosts, is_full| Some(Unready { limit: Share::Hosts(2), hosts: ids(hosts), is_full });
        let daemon = Daemon { unready: unready(before, false), ..daemon() };
        assert_eq!(reviewed(&daemon, hosts).unready, unready(after, is_full), "{rule}");
    }
}
