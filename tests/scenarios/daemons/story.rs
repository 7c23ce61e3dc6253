//! Fifty hosts through their whole life. However events arrive, it ends the same.

use gatepost_sim::{Options, Program};
use serde_json::json;

use super::{GROUP, counts, gap};
use crate::world::{Events, World, secs, wait_secs};

const DAEMONS: [&str; 3] = ["agent", "logs", "proxy"];

async fn tell(events: Events) {
    let world = World::with(Options::default(), 0);
    world.runner.deliver(events);
    world.add_fleet(json!({})).await;
    world.register("logs", json!({}), Program::forever());
    world.register(
        "proxy",
        json!({"portMappings": [{"containerPort": 80, "hostPort": 80}]}),
        Program::forever(),
    );
    world.put(json!({})).await;
    world.put(json!({"Name": "logs", "TaskDefinition": "logs", "Needs": ["agent"]})).await;
    world.put(json!({"Name": "proxy", "TaskDefinition": "proxy", "Needs": ["logs"]})).await;

    let instances: Vec<_> =
        (0..50).map(|n| world.sim.launch_instance(GROUP, Some(secs(20 + n)))).collect();
    for instance in &instances {
        world.reaches(instance, "InService").await;
        assert!(
            gap(
                world.history(&world.host_of(instance))[2].started_at,
                world.completed(instance).ended_at
            ) >= 0.0
        );
    }
    world.register_agent(Program::forever());
    assert_eq!(
        world
            .roll_out(json!({"TaskDefinition": "agent:2", "Rollout": {"MaxUnavailable": "50%"}}))
            .await["State"],
        "STEADY"
    );

    let (leaving, staying) = instances.split_at(10);
    let apps: Vec<_> = leaving
        .iter()
        .map(|instance| world.start_app(&world.host_of(instance), Program::exits(0, secs(30))))
        .collect();
    world.sim.warn_spot(&leaving[0]);
    leaving[1..].iter().for_each(|instance| world.sim.terminate_instance(instance));
    for (instance, app) in leaving.iter().zip(&apps) {
        world.reaches(instance, "Terminated").await;
        let [_, logs, proxy, agent] = &world.history(&world.host_of(instance))[..] else {
            panic!()
        };
        for pair in [&world.task(app), proxy, logs, agent].windows(2) {
            assert!(
                gap(pair[0].stopped_at, pair[1].stopping_at) >= 0.0
                    && pair[1].stop_code == Some("UserInitiated"),
                "{pair:#?}"
            );
        }
    }

    wait_secs(130).await;
    for host in staying.iter().map(|instance| world.host_of(instance)) {
        assert_eq!(world.alive(&host), ["logs:1", "proxy:1", "agent:2"]);
        assert_eq!((world.history(&host).len(), world.is_marked(&host)), (4, true));
    }
    for name in DAEMONS {
        assert_eq!(counts(&world.daemon_named(&json!(name)).await), [40; 3]);
    }
    let cluster = world.cluster().await;
    assert_eq!(
        (&cluster["Hosts"], &cluster["UnreadyHosts"], &cluster["Drains"]),
        (&json!(40), &json!([]), &json!([]))
    );
    assert_eq!(
        world.local.store.items().iter().find(|item| item.key.sk.starts_with("hold#")),
        None
    );
    world.assert_never_doubled();
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn with_events_delivered_once() {
    tell(Events::Once).await;
}

#[tokio::test(start_paused = true)]
async fn with_events_doubled_and_shuffled() {
    tell(Events::DoubledAndShuffled).await;
}

#[tokio::test(start_paused = true)]
async fn with_every_event_dropped_but_the_spot_warning() {
    tell(Events::Dropped).await;
}
