//! The events that gatepost publishes.

use gatepost::cli::sample_account;
use gatepost_sim::{Fault, Program};
use serde_json::{Value, json};

use crate::world::{Moment, SECRET, Trip, World, migrate, secs, text, verdict, wait_secs};

impl World {
    /// The details of one type's events, each once, in order of their sequence.
    fn details(&self, detail_type: &str) -> Vec<Value> {
        let mut events = self.sim.published();
        events.retain(|event| event["source"] == "gatepost" && event["detail-type"] == detail_type);
        let mut details: Vec<_> = events.iter().map(|event| event["detail"].clone()).collect();
        details.sort_by_key(|detail| detail["Sequence"].as_u64().unwrap());
        details.dedup();
        assert!(details.windows(2).all(|pair| pair[0]["Sequence"] != pair[1]["Sequence"]));
        details
    }

    fn release_story(&self) -> Vec<String> {
        let told = |it: &Value| {
            let states = [&it["State"], &it["Steps"][0]["State"], &it["Services"][0]["State"]];
            states.map(text).join(" ")
        };
        self.details("Release State Change").iter().map(told).collect()
    }
}

const STORY: [&str; 6] = [
    "RUNNING PENDING UNTOUCHED",
    "RUNNING RUNNING UNTOUCHED",
    "DEPLOYING PASSED UNTOUCHED",
    "DEPLOYING PASSED DEPLOYING",
    "DEPLOYING PASSED DEPLOYED",
    "SUCCEEDED PASSED DEPLOYED",
];

#[tokio::test(start_paused = true)]
async fn each_change_of_a_release_is_published_at_once_and_only_once_when_all_goes_well() {
    let world = World::new();
    world.release(json!({})).await;
    wait_secs(1).await;
    assert_eq!(world.release_story(), STORY);
    let events = world.sim.published();
    assert_eq!(events.len(), STORY.len());
    assert!(text(&events[0]["resources"][1]).ends_with("service/prod/web"));
}

#[tokio::test(start_paused = true)]
async fn the_detail_is_the_status_less_its_log_tail() {
    let world = World::new();
    let mut status =
        world.release(json!({"Command": migrate(1, 1), "Environment": {"KEY": SECRET}})).await;
    wait_secs(1).await;
    let mut detail = world.details("Release State Change").pop().unwrap();
    detail.as_object_mut().unwrap().remove("Sequence").unwrap();
    assert_eq!(status["Error"].as_object_mut().unwrap().remove("LogTail").unwrap()[0], "migrating");
    status.as_object_mut().unwrap().remove("WaitingFor");
    assert_eq!(detail, status);
}

#[tokio::test(start_paused = true)]
async fn no_change_is_lost_wherever_the_controller_dies() {
    for (operation, moment) in
        [("Commit", Moment::After), ("PutEvents", Moment::Before), ("PutEvents", Moment::After)]
    {
        for skip in 0.. {
            let world = World::new();
            world.runner.tripwire.arm(Trip { skip, ..Trip::kill(moment, operation) });
            world.release(json!({})).await;
            wait_secs(130).await;
            let details = world.details("Release State Change");
            let numbers = details.iter().map(|it| it["Sequence"].as_u64().unwrap());
            assert!(numbers.eq(1..=details.len() as u64), "{operation} {skip}: {details:#?}");
            assert_eq!(world.release_story().last().unwrap(), STORY[5], "{operation} {skip}");
            if world.runner.tripwire.is_armed() {
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_of_the_bus_holds_up_no_release_and_loses_no_event() {
    let took = async |world: &World| {
        let began = world.sim.now();
        assert_eq!(verdict(&world.release(json!({})).await), "SUCCEEDED");
        world.sim.now().duration_since(began).as_secs()
    };
    let usually = took(&World::new()).await;
    for fault in
        [Some(Fault::hang_before("PutEvents")), Some(Fault::access_denied("PutEvents")), None]
    {
        let world = World::new();
        match fault {
            Some(fault) => world.sim.inject(fault),
            None => world.sim.fail_entries(usize::MAX),
        }
        assert_eq!((took(&world).await, world.sim.published().len()), (usually, 0));

        world.sim.clear_faults();
        world.sim.fail_entries(0);
        wait_secs(130).await;
        assert_eq!(world.release_story(), STORY);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_daemons_states_are_published_with_a_sequence_that_outlasts_its_deletion() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.register_agent(Program::exits(2, secs(1)));
    world.roll_out(json!({"TaskDefinition": "agent:2"})).await;
    world.api(json!({"Action": "DeleteDaemon", "Cluster": "prod", "Name": "agent"})).await;
    wait_secs(200).await;
    world.roll_out(json!({})).await;
    wait_secs(1).await;

    let details = world.details("Daemon State Change");
    let states: Vec<_> = details.iter().map(|it| text(&it["State"])).collect();
    assert_eq!(
        states.join(" "),
        "ROLLING_OUT STEADY ROLLING_OUT ROLLED_BACK DELETING DELETING ROLLING_OUT STEADY"
    );
    assert_eq!([&details[5]["Cluster"], &details[5]["Summary"]], ["prod", "it has been deleted"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_daemons_change_is_published_though_the_next_put_comes_before_any_controller() {
    let world = World::new();
    world.register_agent(Program::forever());
    world.runner.set_down(true);
    wait_secs(1).await;
    world.put(json!({})).await;
    world.put(json!({"TaskDefinition": "agent:2"})).await;
    world.runner.set_down(false);
    wait_secs(130).await;
    let details = world.details("Daemon State Change");
    assert!(text(&details[0]["TaskDefinition"]).ends_with("agent:1"), "{details:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_value_that_ecs_quotes_from_a_daemons_definition_is_in_no_event() {
    let world = World::new();
    let mut definition = sample_account::agent("repo/agent:2");
    definition["containerDefinitions"][0]["environment"] =
        json!([{"name": "KEY", "value": SECRET}]);
    world.ecs("RegisterTaskDefinition", definition);
    let failure = Program::fails_to_start(format!("CannotStartContainerError: bad {SECRET}"));
    world.sim.on_launch(move |launch| (launch.family == "agent").then(|| failure.clone()));

    world.roll_out(json!({"TaskDefinition": "agent:2"})).await;
    wait_secs(1).await;

    let events = json!(world.sim.published()).to_string();
    assert!(events.contains("bad ${KEY}") && !events.contains(SECRET), "{events}");
}
