//! Putting a chain of errors into one line.

use std::error::Error;

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::result::ConnectorError;

use crate::aws::fault::causes;

/// Links that only say that the next one happened.
const EMPTY: [&str; 4] =
    ["client error (Connect)", "client error (SendRequest)", "dispatch failure", "service error"];

/// The libraries' words for what a proxy answered and for a name that was not found. They keep no
/// status of a proxy's but 407, and do not export these errors' types.
const PLAINER: [(&str, &str); 4] = [
    ("tunnel error: unsuccessful", "the proxy refused to open a tunnel"),
    ("tunnel error: proxy authorization required", "the proxy wants a valid user and password"),
    ("tunnel error: failed to create underlying connection", "the proxy could not be reached"),
    ("dns error", "the name was not found"),
];

pub fn cause_of(error: &(dyn Error + 'static)) -> String {
    let mut links: Vec<String> = Vec::new();
    for cause in causes(error) {
        let is_wrapper = cause.is::<ConnectorError>() || cause.is::<CredentialsError>();
        let said = cause.to_string();
        let is_empty = cause.source().is_some() && (is_wrapper || EMPTY.contains(&&*said));
        if !is_empty && !links.last().is_some_and(|last| last.contains(&said)) {
            let plainer = PLAINER.iter().find(|(theirs, _)| *theirs == said);
            links.push(plainer.map_or(said, |(_, ours)| (*ours).to_owned()));
        }
    }
    links.join(": ")
}
