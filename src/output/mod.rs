//! What a container has printed: made safe to show or, for a run, exactly as it was.

mod cursors;
pub mod service;

use crate::api::LogPage;
use crate::aws::logs::Stream;
use crate::context::Context;
use crate::model::{
    Definition, Environment, Error, FaultKind, LogTarget, TaskArn, clip, printable,
};

const TAIL_LINES: usize = 30;
const TAIL_LINE_BYTES: usize = 400;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tail {
    pub lines: Vec<String>,
    /// A sentence that says where the whole log is.
    pub location: String,
    /// Whether the log was empty or could not be read, so that a later read may find more.
    pub may_grow: bool,
}

pub enum Source {
    Readable(Stream, Filter),
    /// A sentence that says why not.
    Unreadable(String),
}

/// What is done to each line.
pub enum Filter {
    /// The values of these variables are hidden, and control characters are spelled out.
    Safe(Vec<Environment>),
    Exact,
}

/// Where a page begins.
pub enum Start {
    Head,
    /// This many lines before the end.
    Last(usize),
    /// Where an earlier page ended.
    Token(String),
}

impl Filter {
    fn lines(&self, events: &[String]) -> Vec<String> {
        // An event ends in a newline only where the driver has joined several lines into it.
        let events = events.iter().map(|event| event.strip_suffix('\n').unwrap_or(event));
        events.flat_map(|event| event.split('\n')).map(|line| self.line(line)).collect()
    }

    fn line(&self, line: &str) -> String {
        match self {
            Self::Safe(variables) => {
                let plain = without_colours(line.trim_end_matches('\r'));
                printable(&Environment::redact_all(variables, &plain))
            }
            Self::Exact => line.to_owned(),
        }
    }
}

/// Many tools colour their output even with no terminal. Spelled out, the codes would bury the
/// text. Crates that strip escapes drop every kind, and any other kind should be shown.
fn without_colours(line: &str) -> String {
    let mut parts = line.split("\u{1b}[");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let after_code = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        match after_code.strip_prefix('m') {
            Some(text) => plain.push_str(text),
            None => plain.extend(["\u{1b}[", part]),
        }
    }
    plain
}

/// The definition of a task whose output is wanted.
pub async fn definition(cx: &Context, reference: &str) -> Result<Definition, Error> {
    let gone = || Error::not_found(format!("the task definition {reference} no longer exists"));
    cx.ecs.definition(reference).await?.ok_or_else(gone)
}

impl Source {
    /// `variables` are those that the task has besides its definition's.
    pub fn of(
        task: &TaskArn,
        definition: &Definition,
        container: &str,
        mut variables: Vec<Environment>,
    ) -> Result<Self, Error> {
        let found = definition.main_container(Some(container)).map_err(Error::not_found)?;
        variables.extend(definition.containers.iter().map(|it| it.environment.clone()));
        Ok(match found.logs.clone() {
            LogTarget::Elsewhere(place) => Self::Unreadable(format!("Its logs went to {place}.")),
            LogTarget::CloudWatch { group, prefix, region } => Self::Readable(
                Stream { group, name: format!("{prefix}/{container}/{}", task.name()), region },
                Filter::Safe(variables),
            ),
        })
    }

    /// The same log, with nothing hidden or spelled out.
    pub fn exact(self) -> Self {
        match self {
            Self::Readable(stream, _) => Self::Readable(stream, Filter::Exact),
            Self::Unreadable(_) => self,
        }
    }

    /// Reads one page. The caller fills in the step, or the host and task, that it is from.
    pub async fn page(self, cx: &Context, start: Start) -> Result<LogPage, Error> {
        let token = if let Start::Token(token) = &start { Some(token.clone()) } else { None };
        let mut page = LogPage { next_token: token.clone(), ..LogPage::default() };
        let (stream, filter) = match self {
            Self::Readable(stream, filter) => (stream, filter),
            Self::Unreadable(why) => return Ok(LogPage { message: Some(why), ..page }),
        };
        let read = match start {
            Start::Last(count) => cx.logs.tail(&stream, count).await,
            Start::Head | Start::Token(_) => cx.logs.read(&stream, token).await,
        };
        match read {
            Ok(read) => (page.lines, page.next_token) = (filter.lines(&read.lines), read.next),
            Err(fault) if fault.kind == FaultKind::NotFound => {
                (page.not_begun, page.message) = (true, Some("It has logged nothing yet.".into()));
            }
            Err(fault) => return Err(fault.into()),
        }
        Ok(page)
    }
}

/// A failure to read the last lines must not hide the failure of the task.
pub async fn tail(cx: &Context, source: Result<Source, Error>) -> Tail {
    let (stream, filter) = match source {
        Ok(Source::Readable(stream, filter)) => (stream, filter),
        Ok(Source::Unreadable(location)) => return Tail { location, ..Tail::default() },
        Err(error) => {
            let location = format!("Its logs could not be located: {error}.");
            return Tail { location, may_grow: true, ..Tail::default() };
        }
    };
    let place = format!("the stream {} of the log group {}", stream.name, stream.group);
    let (events, location) = match cx.logs.tail(&stream, TAIL_LINES).await {
        Ok(page) => (page.lines, format!("Its logs are in {place}.")),
        Err(fault) if fault.kind == FaultKind::NotFound => {
            (Vec::new(), format!("It logged nothing to {place}."))
        }
        Err(fault) => (Vec::new(), format!("Its logs are in {place}, but {fault}.")),
    };
    let lines = filter.lines(&events);
    let lines = &lines[lines.len().saturating_sub(TAIL_LINES)..];
    Tail {
        lines: lines.iter().map(|line| clip(line, TAIL_LINE_BYTES)).collect(),
        location,
        may_grow: lines.is_empty(),
    }
}
