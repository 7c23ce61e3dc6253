//! Inspecting the images that the stack cannot, with the user's own Docker credentials.
//!
//! The command calls a registry only for an image that the stack names. So a release whose images
//! are all in ECR takes one request, and needs no login.

mod login;
mod registry;

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::Value;

use super::connection::Bundle;
use super::failure::{Failure, Outcome};
use crate::api::ImagesToInspect;
use crate::model::{Inspections, to_json};

/// One round is the rule. It takes another if a definition changes between two requests.
const MOST_ROUNDS: usize = 4;

/// Has `deliver` send `request` until the stack has no more images to ask about.
pub async fn send(
    mut request: Value,
    bundle: Option<&Bundle>,
    deliver: impl AsyncFn(Value) -> Outcome<Value>,
) -> Outcome<Value> {
    let mut found = Inspections::new();
    for round in 0..=MOST_ROUNDS {
        request["Inspected"] = to_json(&found);
        let answer = deliver(request.clone()).await?;
        let Ok(ImagesToInspect { inspect }) = ImagesToInspect::deserialize(&answer) else {
            return Ok(answer);
        };
        if round < MOST_ROUNDS {
            let inspections =
                join_all(inspect.iter().map(|image| registry::inspect(image, bundle))).await;
            found.extend(inspect.into_iter().zip(inspections));
        }
    }
    Err(Failure::usage("the stack keeps asking about more images, so nothing was started"))
}
