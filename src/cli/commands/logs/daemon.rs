//! `gatepost logs` for a daemon.

use crate::api::GetLogs;
use crate::cli::args::Logs;
use crate::cli::failure::Outcome;
use crate::cli::session::Session;
use crate::cli::view::{Line, Tone};

/// A daemon may never stop printing, so without `--follow` the command ends after this many.
const MAX_PAGES: usize = 10;

pub async fn run(session: &Session<'_>, cluster: String, args: &Logs) -> Outcome {
    let screen = session.screen;
    let mut request = GetLogs {
        cluster: Some(cluster),
        name: args.daemon.clone(),
        host: args.host.clone(),
        ..GetLogs::default()
    };
    let mut page = session.ask(&request).await?;
    let (mut shown_task, mut has_lines, mut last_message) = (None, false, None);
    for pages in 1.. {
        if let Some(task) = page.task_arn.as_ref().filter(|_| page.task_arn != shown_task) {
            let (task, host) = (task.name(), page.host.as_deref().unwrap_or_default());
            screen.aside([Line::new().toned(Tone::Strong, format!("==> task {task} on {host}"))]);
            (has_lines, last_message) = (false, None);
            shown_task.clone_from(&page.task_arn);
        }
        if !page.lines.is_empty() {
            screen.answer(&page.json, page.lines.iter().map(|line| Line::new().plain(line)));
            has_lines = true;
        }
        let has_caught_up = page.next_token == request.next_token;
        let silence = has_caught_up.then_some("It has logged nothing.").filter(|_| !has_lines);
        let message = page.message.as_deref().or(silence).map(str::to_owned);
        if let Some(text) = message.as_ref().filter(|_| message != last_message) {
            screen.aside([Line::new().prose(text)]);
            last_message = message;
        }
        if screen.is_closed() || (!args.follow && (has_caught_up || pages >= MAX_PAGES)) {
            break;
        }
        if has_caught_up {
            session.pause().await;
        }
        request.next_token.clone_from(&page.next_token);
        page =
            if args.follow { session.look(&request).await? } else { session.ask(&request).await? };
    }
    Ok(())
}
