//! Callers that wait inside the invocation, for whom only a function error is a failure.

use gatepost::model::Code;
use serde_json::{Value, json};

use crate::world::{World, assert_says, merged, migrate, spec, verdict};

fn request(changes: Value) -> Value {
    json!({"Action": "Release", "Wait": true, "Spec": spec(changes)})
}

#[tokio::test(start_paused = true)]
async fn a_failed_migration_is_a_function_error_and_a_second_apply_runs_it_again() {
    let world = World::new();
    for applies in 1..=2 {
        let error = world
            .try_api(request(json!({"Command": migrate(1, 30), "Version": "v2"})))
            .await
            .unwrap_err();
        assert_eq!(error.code.error_type(), "Gatepost.StepFailed");
        assert_says(&error.for_caller(), &["web stays on web:1", "exiting with 1"]);
        assert_eq!((world.steps().len(), world.count("UpdateService")), (applies, 0));
    }
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_call_that_runs_out_of_time_fails_and_the_next_one_joins() {
    let world = World::new();
    let long = request(json!({"Command": migrate(0, 1200)}));
    let error = world.try_api(long.clone()).await.unwrap_err();
    assert_eq!(error.code, Code::Unavailable);
    assert_says(&error, &["step migrate is running", "send the same request again"]);

    assert_eq!((verdict(&world.api(long).await), world.steps().len()), ("SUCCEEDED", 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn under_the_crud_scope_a_release_is_refused_and_a_delete_runs_nothing() {
    let world = World::new();
    let crud =
        |action| merged(request(json!({})), json!({"tf": {"action": action, "prev_input": null}}));
    for action in ["create", "update"] {
        assert_says(&world.try_api(crud(action)).await.unwrap_err(), &["CRUD", "never retries"]);
    }
    assert_eq!(world.api(crud("delete")).await, json!({}));
    assert_eq!(world.local.store.items(), []);
}
