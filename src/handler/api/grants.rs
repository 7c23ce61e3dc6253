//! The API's actions on grants.

use serde_json::Value;

use super::{is_set, read_action, read_with_spec};
use crate::api::{Action, Nothing, WithSpec};
use crate::context::Context;
use crate::grant;
use crate::model::{Author, Error, Grant, to_json};
use crate::spec::{self, Input, Problems};

/// `terraform` is what Terraform adds under its CRUD scope.
pub async fn put(cx: &Context, input: Input, terraform: &Input) -> Result<Value, Error> {
    if terraform.get("action").and_then(Input::text) == Some("delete") {
        destroy(cx, &input).await?;
        return Ok(to_json(Nothing {}));
    }
    let WithSpec { spec, order, options, .. } = read_with_spec(input, spec::read::<Grant>)?;
    order.refuse()?;
    if options.task_token.is_some() {
        let why = "would never be answered, since a grant is in place at once";
        return Err(Problems::one("TaskToken", why).into());
    }
    let name = spec.name.clone();
    let change = grant::put(cx, spec, &options.author, options.dry_run).await?;
    let is_a_put = |it: &&Input| it.get("Action").map(read_action) == Some(Ok(Action::PutGrant));
    let before = terraform.get("prev_input").filter(is_a_put);
    let renamed = before.filter(|it| name_in_put(it) != Some(&name));
    if let Some(before) = renamed.filter(|_| !options.dry_run) {
        destroy(cx, before).await?;
    }
    Ok(to_json(change))
}

/// Terraform keeps the input of a failed update, so the rest may be invalid.
fn name_in_put(put: &Input) -> Option<&str> {
    put.get("Spec")?.get("Name")?.text()
}

/// Undoes the put that Terraform once made.
async fn destroy(cx: &Context, put: &Input) -> Result<(), Error> {
    if let Some(name) = name_in_put(put).filter(|_| !is_set(put, "DryRun")) {
        let author = spec::take_author(&mut put.clone()).unwrap_or_else(|_| Author::default());
        grant::delete(cx, name, &author, false).await?;
    }
    Ok(())
}
