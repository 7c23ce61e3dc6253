//! `gatepost hosts`.

use serde_json::json;

use crate::api::ListHosts;
use crate::cli::args::Hosts;
use crate::cli::failure::Outcome;
use crate::cli::session::Session;
use crate::cli::view::{self, Line};

pub async fn run(session: &Session<'_>, args: &Hosts) -> Outcome {
    let mut request =
        ListHosts { cluster: args.cluster.clone(), host: args.host.clone(), next_token: None };
    let mut found = Vec::new();
    loop {
        let page = session.ask(&request).await?;
        request.next_token.clone_from(&page.next_token);
        found.extend(page.into_items("Hosts", |page| page.hosts));
        if request.next_token.is_none() {
            break;
        }
    }
    found.sort_by(|a, b| a.host.cmp(&b.host));
    let (hosts, json): (Vec<_>, Vec<_>) = found.into_iter().map(|it| (it.read, it.json)).unzip();
    let none = "There are no hosts on record. gatepost keeps track of them only in a cluster that \
                has a daemon or a fleet.";
    let lines =
        if hosts.is_empty() { vec![Line::new().prose(none)] } else { view::hosts::table(&hosts) };
    session.screen.answer(&json!({"Hosts": json}), lines);
    Ok(())
}
