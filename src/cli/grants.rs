//! Putting and deleting grants. The stack keeps what a grant allows. Its alias is made here, with
//! the user's own credentials, so that no role of gatepost's may change a function.

use aws_sdk_lambda::error::ProvideErrorMetadata;
use serde_json::{Value, json};

use super::answer::Answer;
use super::failure::{Failure, Outcome};
use super::session::Session;
use crate::api::{DeleteGrant, GrantChange, Options, PutGrant, WithSpec};
use crate::model::Author;

/// An alias of a published version would go on running that version's code after an upgrade, and
/// 0.2's knows of no grant.
const LATEST: &str = "$LATEST";

/// The answer gains `AliasArn`, and the `Policy` that lets a role use the grant.
pub async fn put(
    session: &Session<'_>,
    spec: Value,
    author: Author,
) -> Outcome<Answer<GrantChange>> {
    let name = spec["Name"].as_str().unwrap_or_default().to_owned();
    // First, since a stack that is too old for grants would let an alias do everything.
    let request = WithSpec::with(spec, Options { author, ..Options::default() });
    let mut change = session.ask(&PutGrant(request)).await?;
    let arn = make_alias(session, &name).await.map_err(|failure| Failure {
        message: format!("the grant {name} is stored, but has no alias yet: {}", failure.message),
        ..failure
    })?;
    let statement = json!({"Effect": "Allow", "Action": "lambda:InvokeFunction", "Resource": arn});
    change.json["Policy"] = json!({"Version": "2012-10-17", "Statement": [statement]});
    change.json["AliasArn"] = arn.into();
    Ok(change)
}

/// Gives its ARN. One that is there already will do.
pub async fn make_alias(session: &Session<'_>, name: &str) -> Outcome<String> {
    let (lambda, function) = (aws_sdk_lambda::Client::new(&session.sdk), &session.client.function);
    let create = lambda.create_alias().function_name(function).name(name).function_version(LATEST);
    match Box::pin(create.description("A grant of gatepost's").send()).await {
        Ok(made) => return Ok(made.alias_arn.unwrap_or_default()),
        Err(error) if error.code() == Some("ResourceConflictException") => {}
        Err(error) => return Err(session.client.explain_call("CreateAlias", &error)),
    }
    let found = Box::pin(lambda.get_alias().function_name(function).name(name).send()).await;
    let found = found.map_err(|error| session.client.explain_call("GetAlias", &error))?;
    match found.function_version() {
        Some(LATEST) => Ok(found.alias_arn.unwrap_or_default()),
        version => Err(Failure::failed(format!(
            "{function} has an alias {name} of its version {}, which no grant can confine; delete \
             that alias, and apply again",
            version.unwrap_or_default()
        ))),
    }
}

/// The alias goes last: without its grant it can do nothing, whether or not that call succeeds.
pub async fn delete(session: &Session<'_>, request: DeleteGrant) -> Outcome<Answer<GrantChange>> {
    let change = session.ask(&request).await?;
    // An alias that never had a grant is somebody else's.
    if change.grant.is_some() && !request.dry_run {
        let (lambda, client) = (aws_sdk_lambda::Client::new(&session.sdk), &session.client);
        let delete = lambda.delete_alias().function_name(&client.function).name(&request.name);
        match Box::pin(delete.send()).await {
            Err(error) if error.code() != Some("ResourceNotFoundException") => {
                let why = client.explain_call("DeleteAlias", &error).message;
                session.screen.warn(&format!("its alias stays, and can do nothing: {why}"));
            }
            _ => {}
        }
    }
    Ok(change)
}
