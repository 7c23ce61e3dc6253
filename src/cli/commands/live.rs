//! Asking what is live.

use serde_json::{Value, json};

use crate::api::{ListServices, LiveService, ServiceList};
use crate::cli::answer::Answer;
use crate::cli::failure::Outcome;
use crate::cli::session::Session;

/// Every page, as one.
pub async fn read(
    session: &Session<'_>,
    mut request: ListServices,
) -> Outcome<Answer<ServiceList>> {
    let mut all =
        json!({"Services": [], "Families": [], "Missing": [], "Releases": [], "Freezes": []});
    loop {
        let Answer { read, mut json } = session.ask(&request).await?;
        for (key, list) in all.as_object_mut().into_iter().flatten() {
            let (Value::Array(list), Value::Array(page)) = (list, json[key].take()) else {
                continue;
            };
            // Services on two pages may have published the same family.
            let new: Vec<_> = page.into_iter().filter(|item| !list.contains(item)).collect();
            list.extend(new);
        }
        request.next_token = read.next_token;
        if request.next_token.is_none() {
            return Answer::new(all);
        }
    }
}

/// Those of `names` that the cluster has.
pub async fn services(
    session: &Session<'_>,
    cluster: &str,
    names: &[String],
) -> Outcome<Vec<LiveService>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let (services, families) = (Some(names.to_vec()), Some(Vec::new()));
    let request =
        ListServices { cluster: cluster.to_owned(), services, families, next_token: None };
    Ok(read(session, request).await?.read.services)
}
