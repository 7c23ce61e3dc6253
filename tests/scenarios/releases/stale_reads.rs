//! A read of a service may be minutes old, and must never be the reason for a success.

use gatepost_sim::Fault;
use serde_json::{Value, json};

use crate::world::{World, assert_says, migrate, until, verdict, wait_secs};

fn only_deploy(definition: &str) -> Value {
    json!({"TaskDefinition": definition, "Steps": []})
}

impl World {
    pub fn move_web(&self, definition: &str) {
        self.ecs("UpdateService", json!({"service": "web", "taskDefinition": definition}));
    }

    pub async fn web_moves_to(&self, definition: &str) {
        until("the update", async || (self.web_runs() == definition).then_some(())).await;
    }

    async fn assert_deploys(self, definition: &str) {
        let status = self.release(only_deploy(definition)).await;
        assert_eq!((verdict(&status), self.web_runs().as_str()), ("SUCCEEDED", definition));
        self.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_somebody_has_just_moved_away_is_brought_back() {
    let world = World::lagging(60);
    wait_secs(1).await;
    world.move_web("web:3");
    world.assert_deploys("web:1").await;
}

#[tokio::test(start_paused = true)]
async fn a_service_that_a_release_has_just_moved_away_is_brought_back_despite_a_throttle() {
    for throttles in [0, 1] {
        let world = World::lagging(60);
        let first = world.start(only_deploy("web:2")).await;
        world.web_moves_to("web:2").await;
        world.cancel(&first).await;
        world.sim.inject(Fault::throttle("UpdateService").times(throttles));
        world.assert_deploys("web:1").await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_earlier_deployment_does_not_pass_for_an_update_that_never_arrived() {
    let world = World::lagging(120);
    wait_secs(1).await;
    world.move_web("web:2");
    wait_secs(115).await;
    world.move_web("web:3");
    world.sim.inject(Fault::server_error("UpdateService").times(1));
    world.assert_deploys("web:2").await;
}

#[tokio::test(start_paused = true)]
async fn a_service_is_not_said_to_stay_while_its_update_may_have_arrived() {
    let world = World::lagging(200);
    world.sim.inject(Fault::lost_reply("UpdateService").times(1));
    let id = world.start(only_deploy("web:2")).await;
    world.web_moves_to("web:2").await;
    world.cancel(&id).await;
    wait_secs(120).await;

    assert_says(&world.status(&id).await["Summary"], &["web may have been sent to web:2"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn previous_is_what_somebody_deployed_during_the_step_though_the_update_has_no_answer() {
    let world = World::new();
    world.sim.inject(Fault::lost_reply("UpdateService").times(1));
    let id = world.start(json!({"Command": migrate(0, 200)})).await;
    world.running_step().await;
    world.move_web("web:3");

    assert_says(&world.ended(&id).await["Services"][0]["Previous"], &["web:3"]);
}

#[tokio::test(start_paused = true)]
async fn a_forced_deployment_that_reads_have_yet_to_show_is_not_made_again() {
    let world = World::lagging(200);
    world.sim.inject(Fault::lost_reply("UpdateService").times(1));
    let status = world.release(json!({"Steps": [], "ForceNewDeployment": true})).await;
    assert_eq!((verdict(&status), world.count("UpdateService")), ("SUCCEEDED", 1));
    world.finish().await;
}
