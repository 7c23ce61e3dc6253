//! `gatepost logs` for a service.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::api::GetLogs;
use crate::cli::args::Logs;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::session::Session;
use crate::cli::view::{self, Line};
use crate::ports::{Clock, SystemClock};
use crate::spec::time;

/// The account has five searches of its logs a second, and 20 reads of tasks, for everybody.
const WHILE_BEHIND: Duration = Duration::from_millis(500);
const ONCE_CAUGHT_UP: Duration = Duration::from_millis(1500);

pub fn request(cluster: String, service: &str, args: &Logs) -> Outcome<GetLogs> {
    if let Some(since) = &args.since {
        time::since(since, SystemClock.now())
            .map_err(|why| Failure::usage(format!("--since: {why}")))?;
    }
    Ok(GetLogs {
        cluster: Some(cluster),
        service: Some(service.to_owned()),
        container: args.container.clone(),
        since: args.since.clone(),
        ..GetLogs::default()
    })
}

pub async fn run(session: &Session<'_>, mut request: GetLogs, follow: bool) -> Outcome {
    let (screen, began) = (session.screen, SystemClock.now());
    let (mut told, mut has_lines) = (BTreeSet::new(), false);
    let mut page = session.ask(&request).await?;
    loop {
        let news = page.left_out.iter().filter(|note| told.insert((*note).clone()));
        screen.aside(news.map(|note| Line::new().prose(note)));
        if !page.lines.is_empty() {
            screen.answer(&page.json, view::logs::lines(&page, began));
            has_lines = true;
        }
        // A service may print faster than it can be read.
        let has_caught_up = !page.has_more || page.origins.last().is_some_and(|it| it.time > began);
        if has_caught_up && !std::mem::replace(&mut has_lines, true) {
            let silence = page.message.as_deref().unwrap_or("It has logged nothing in that time.");
            screen.aside([Line::new().prose(silence)]);
        }
        if screen.is_closed() || (has_caught_up && !follow) {
            return Ok(());
        }
        tokio::time::sleep(if page.has_more { WHILE_BEHIND } else { ONCE_CAUGHT_UP }).await;
        request.next_token.clone_from(&page.next_token);
        page = if follow { session.look(&request).await? } else { session.ask(&request).await? };
    }
}
