//! Comparing the stack's version with the command's.
//!
//! An older stack refuses a request that has a key which it does not know. It cannot tell a new key
//! from a typo, so the command adds that the stack needs an upgrade.

use semver::Version;
use serde_json::Value;

use super::answer::Answer;
use super::client::{self, Client};
use super::failure::{Failure, Outcome};
use crate::api::{GetVersion, StackVersion, VERSION, payload};
use crate::model::Code;

/// The one version that has neither the action `GetVersion` nor the output `Version`.
pub const FIRST: Version = Version::new(0, 1, 0);

const FIRST_WITH_INSPECTED: Version = Version::new(0, 3, 0);

pub fn of_command() -> Version {
    Version::parse(VERSION).expect("Cargo takes only a semantic version")
}

pub async fn of_stack(client: &Client) -> Outcome<Version> {
    let request = payload(&GetVersion {});
    let answer = client::persist(client::BRIEFLY, || client.invoke(&request), |_| {}).await;
    match answer.and_then(Answer::<StackVersion>::new) {
        Ok(answer) => Version::parse(&answer.version)
            .map_err(|_| Failure::unknown("the stack's version was not understood")),
        Err(failure) if failure.code == Some(Code::InvalidSpec) => Ok(FIRST),
        Err(failure) => Err(failure),
    }
}

/// Takes out of `request` the keys that the user never gave, and that `stack` would refuse. Says
/// whether there were any.
pub fn spare(stack: &Version, request: &mut Value, has_found_actor: bool) -> bool {
    let Value::Object(keys) = request else { return false };
    let count = keys.len();
    keys.retain(|key, _| match key.as_str() {
        "Actor" => !has_found_actor || *stack > FIRST,
        "Inspected" | "Exact" => *stack >= FIRST_WITH_INSPECTED,
        _ => true,
    });
    keys.len() < count
}

/// What to add to an older stack's `refusal`. The command has read the request by its own rules
/// already, so an action or a key that the stack does not know is no typo.
pub fn remark(refusal: &str, stack: &Version) -> String {
    let versions = format!("the stack is version {stack}, and this command is {VERSION}");
    if refusal.starts_with("Action: ") || refusal.contains(": unknown key") {
        format!("This needs a newer stack: {versions}.")
    } else {
        format!("This may need a newer stack: {versions}.")
    }
}
