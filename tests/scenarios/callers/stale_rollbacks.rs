//! A stack's rollback puts its services back, whatever lagging reads say of them.

use gatepost_sim::Fault;
use serde_json::{Value, json};

use super::cloudformation::Resource;
use crate::world::{World, spec, wait_secs};

fn on(definition: &str) -> Value {
    spec(json!({"TaskDefinition": definition, "Steps": []}))
}

async fn created(world: &World) -> Resource<'_> {
    let mut resource = Resource::new(world, "GatepostRelease", "Release");
    assert_eq!(resource.create(&on("web:1")).await["Status"], "SUCCESS");
    resource
}

#[tokio::test(start_paused = true)]
async fn an_update_that_arrived_unseen_is_rolled_back() {
    let world = World::lagging(200);
    let mut resource = created(&world).await;
    world.sim.inject(Fault::lost_reply("UpdateService").times(1));
    world.sim.inject(Fault::throttle("UpdateService"));
    resource.deliver(&resource.request("Update", &on("web:1"), &on("web:2"))).await;
    wait_secs(150).await;
    world.sim.clear_faults();

    assert_eq!(resource.update(&on("web:2"), &on("web:1")).await["Status"], "SUCCESS");
    assert_eq!(world.web_runs(), "web:1");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_service_returns_to_what_it_ran_before_the_abandoned_update_though_reads_still_show_that()
{
    let world = World::lagging(120);
    let mut resource = created(&world).await;
    world.move_web("web:3");
    wait_secs(130).await;
    resource.deliver(&resource.request("Update", &on("web:1"), &on("web:2"))).await;
    world.web_moves_to("web:2").await;

    assert_eq!(resource.update(&on("web:2"), &on("web:1")).await["Status"], "SUCCESS");
    assert_eq!(world.web_runs(), "web:3");
    world.finish().await;
}
