//! A service's output, with each line's time, task and container.

use jiff::Timestamp;

use super::{Line, Tone, widest};
use crate::api::LogPage;

/// As much of a task's id as tells it from the others.
const TASK_ID: usize = 8;

pub fn lines(page: &LogPage, now: Timestamp) -> Vec<Line> {
    let width = widest(page.origins.iter().map(|origin| &origin.container));
    let day = |at: Timestamp| at.strftime("%F").to_string();
    let lines = page.lines.iter().zip(&page.origins).map(|(text, origin)| {
        let time = origin.time.strftime(if day(origin.time) == day(now) { "%T" } else { "%F %T" });
        let (task, container) =
            (origin.task.get(..TASK_ID).unwrap_or(&origin.task), &origin.container);
        Line::new().toned(Tone::Quiet, format!("{time} {task} {container:<width$} | ")).plain(text)
    });
    lines.collect()
}
