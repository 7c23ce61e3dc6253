//! Comparing the stack's version with the command's.
//!
//! An older stack refuses a request that has a key which it does not know. It cannot tell a new key
//! from a typo, so the command adds that the stack needs an upgrade.

use std::collections::BTreeSet;

use semver::Version;
use serde_json::Value;

use super::answer::Answer;
use super::client::{self, Client};
use super::failure::{Failure, Outcome};
use crate::api::{GetVersion, RefusalOptions, StackVersion, VERSION, payload};
use crate::model::{Code, items, name_in};

/// The one version that has neither the action `GetVersion` nor the output `Version`.
pub const FIRST: Version = Version::new(0, 1, 0);

/// The actions, and the keys of requests and specs, that each later version has added.
const ADDED: [(Version, &str); 2] = [
    (
        Version::new(0, 2, 0),
        "Rollback Run Freeze Unfreeze ListHosts RestartDaemon Actor Note CaptureLogs Checks \
         Definitions IgnoreFreeze Images MakeRoom MaxFailedTasks MaxUnready OnFailure Publish \
         Sidecars",
    ),
    (
        Version::new(0, 3, 0),
        "AllowOlder Base Build DeleteGrant Exact Inspected LeftOutDefinitions ListAudit ListGrants \
         ListProblems ListServices Only Pipeline ProgressTimeout PutGrant Restart RunIfChanged \
         SetEnvironment Since To Until",
    ),
];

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

pub fn lacks(stack: &Version, word: &str) -> bool {
    ADDED.iter().any(|(version, words)| stack < version && words.split(' ').any(|it| it == word))
}

/// Takes out of `request` the keys that the user never gave, and that `stack` would refuse. Says
/// whether there were any. `filled_in` has those that a user could have given, and did not.
pub fn spare(stack: &Version, request: &mut Value, filled_in: &BTreeSet<&str>) -> bool {
    let is_own = |key: &str| {
        filled_in.contains(key)
            || ["Exact", "Inspected", RefusalOptions::KEY, "LeftOutDefinitions"].contains(&key)
    };
    let mut has_changed = false;
    for pointer in ["", "/Spec"] {
        let Some(Value::Object(keys)) = request.pointer_mut(pointer) else { continue };
        let count = keys.len();
        keys.retain(|key, _| !(is_own(key) && lacks(stack, key)));
        has_changed |= keys.len() < count;
    }
    has_changed
}

/// Does what `Only` asks for a stack that lacks it, and says whether there was any need.
pub fn narrow(stack: &Version, request: &mut Value) -> bool {
    let Some(Value::Object(spec)) = request.get_mut("Spec").filter(|_| lacks(stack, "Only")) else {
        return false;
    };
    let Some(only) = spec.remove("Only") else { return false };
    if let Some(Value::Array(services)) = spec.get_mut("Services") {
        let names: Vec<_> = items(&only).iter().filter_map(Value::as_str).map(name_in).collect();
        services.retain(|it| it["Name"].as_str().is_some_and(|it| names.contains(&name_in(it))));
    }
    spec.retain(|key, _| key != "After" && key != "Publish");
    true
}

/// What to add when an older stack has refused `request`.
pub fn remark(request: &Value, stack: &Version) -> String {
    let versions = format!("the stack is version {stack}, and this command is {VERSION}");
    let spec = &request["Spec"];
    let steps = ["Steps", "After"].into_iter().flat_map(|key| items(&spec[key]));
    let maps = [request, spec].into_iter().chain(steps).filter_map(Value::as_object);
    let mut words =
        maps.flat_map(|map| map.keys().map(String::as_str)).chain(request["Action"].as_str());
    if words.any(|word| lacks(stack, word)) {
        format!("This needs a newer stack: {versions}.")
    } else {
        format!("This may need a newer stack: {versions}.")
    }
}
