//! Answers as lines for people. Nothing here does I/O or reads a clock.

mod ci_commands;
pub mod cluster;
pub mod history;
pub mod hosts;
mod json;
mod line;
pub mod live;
pub mod logs;
mod names;
pub mod plan;
pub mod release;
pub mod rollout;
mod state;
mod table;

use std::time::Duration;

use jiff::Timestamp;

pub use self::json::escape_json;
pub use self::line::{Canvas, Line, Tone, widest};
use self::state::StateWord;
use crate::model::elapsed;

/// One change, with the time since the command began.
pub fn event(at: Duration, news: &str) -> Line {
    let seconds = at.as_secs();
    Line::new().toned(Tone::Quiet, format!("{:>3}:{:02}  ", seconds / 60, seconds % 60)).prose(news)
}

pub fn heading(title: impl AsRef<str>) -> Line {
    Line::new().toned(Tone::Strong, title)
}

pub fn warning(text: &str) -> Line {
    Line::new().toned(Tone::Wary, "warning: ").prose(text)
}

pub fn capitalized(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    first.to_uppercase() + rest
}

/// From `start` to `end`, to the precision that a person wants.
pub fn span(start: Timestamp, end: Timestamp) -> String {
    match elapsed(start, end).as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `1 host`, `3 hosts`
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `words` as a POSIX shell would have to be given them.
pub fn shell<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).expect("only a nul cannot be quoted")
}
