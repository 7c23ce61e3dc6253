//! The answer to a known `RequestId`, and what a status says of later releases.

use serde_json::{Value, json};

use crate::world::{World, spec, text, verdict};

fn request() -> Value {
    json!({"Action": "Release", "RequestId": "job-1", "Spec": spec(json!({"Image": "repo/web:5"}))})
}

#[tokio::test(start_paused = true)]
async fn a_replay_says_so_and_starts_nothing_whatever_has_become_of_its_image() {
    let world = World::new();
    let first = world.api(request()).await;
    let ended = world.ended(text(&first["Id"])).await;
    assert_eq!([&first["Replayed"], &ended["Replayed"]], [&Value::Null; 2]);
    world.sim.delete_image("repo/web:5");

    let again = world.api(request()).await;
    assert_eq!((&again["Id"], &again["Replayed"]), (&first["Id"], &json!(true)));
    assert_eq!((verdict(&again), world.steps().len()), ("SUCCEEDED", 1));
    assert_eq!([&again["ReplacedBy"], &again["UndoneBy"]], [&Value::Null; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_status_names_the_release_that_replaced_it_and_not_one_that_changed_nothing() {
    let world = World::new();
    let id = text(&world.api(request()).await["Id"]).to_owned();
    world.ended(&id).await;
    world.release(json!({"Image": "repo/web:5"})).await;
    assert_eq!(world.status(&id).await["ReplacedBy"], Value::Null);

    let next = world.release(json!({"Image": "repo/web:6"})).await;
    world.release(json!({"Image": "repo/web:7"})).await;
    for status in [world.status(&id).await, world.api(request()).await] {
        assert_eq!((&status["ReplacedBy"], &status["UndoneBy"]), (&next["Id"], &Value::Null));
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_names_the_rollback_that_undid_it() {
    let world = World::new();
    world.ended(text(&world.api(request()).await["Id"])).await;
    let rollback = world.ended(text(&world.roll_back_web().await.unwrap()["Id"])).await;
    assert_eq!(world.api(request()).await["UndoneBy"], rollback["Id"]);
}
