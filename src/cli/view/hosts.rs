//! Hosts as a table, with a row for each daemon on each.

use super::table::{self, Row, plain};
use super::{Line, StateWord};
use crate::api::{HostDaemon, HostSummary};
use crate::model::TaskArn;

const HEADINGS: [&str; 8] =
    ["HOST", "HOST STATE", "DAEMON", "STATE", "REVISION", "RESTARTS", "TASK", "NOTE"];

pub fn table(hosts: &[HostSummary]) -> Vec<Line> {
    let rows = hosts.iter().flat_map(|host| {
        let daemons = host.daemons.iter().map(Some).chain(host.daemons.is_empty().then_some(None));
        daemons.map(move |daemon| row(host, daemon))
    });
    table::table(&HEADINGS, rows)
}

/// Every row names its host, so that `grep` finds whole answers.
fn row(host: &HostSummary, daemon: Option<&HostDaemon>) -> Row {
    let state = StateWord::of(&host.state);
    let mut cells = vec![plain(&host.host), (state.tone, state.text)];
    let disconnected = (!host.agent_connected).then(|| "its ECS agent is disconnected".to_owned());
    let Some(daemon) = daemon else {
        cells.resize(HEADINGS.len() - 1, plain(""));
        return Row { cells, last: disconnected.unwrap_or_default() };
    };
    let state = StateWord::of(&daemon.state);
    cells.extend([
        plain(&daemon.name),
        (state.tone, state.text),
        plain(daemon.task_definition.as_deref().unwrap_or_default()),
        plain(&daemon.restarts.to_string()),
        plain(daemon.task_arn.as_ref().map(TaskArn::name).unwrap_or_default()),
    ]);
    let notes =
        [daemon.canary.then(|| "canary".to_owned()), daemon.reason.clone().or(disconnected)];
    Row { cells, last: notes.into_iter().flatten().collect::<Vec<_>>().join("; ") }
}
