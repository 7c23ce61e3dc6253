//! CloudWatch Logs: the streams that the `awslogs` driver writes, and the two calls that read them.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Options;
use crate::error::{ApiError, Reply, require};
use crate::json::{object, parse};

const MOST_EVENTS: usize = 10_000;

#[derive(Default)]
pub struct Logs {
    streams: BTreeMap<Stream, Vec<Line>>,
    ingested: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Stream {
    pub group: String,
    pub name: String,
}

struct Line {
    millisecond: i64,
    /// Its place among all lines, in the order in which they arrived.
    number: u64,
    message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GetLogEvents {
    #[serde(alias = "logGroupIdentifier")]
    log_group_name: String,
    log_stream_name: String,
    start_time: Option<i64>,
    end_time: Option<i64>,
    next_token: Option<String>,
    limit: Option<usize>,
    #[serde(default)]
    start_from_head: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FilterLogEvents {
    log_group_name: String,
    log_stream_names: Vec<String>,
    start_time: Option<i64>,
    next_token: Option<String>,
    limit: Option<usize>,
}

/// A place between two lines, and the way to read from it.
#[derive(Clone, Copy)]
struct Token {
    forward: bool,
    position: usize,
    /// The empty page that comes before the next lines has been served.
    past_gap: bool,
}

impl Token {
    fn parse(text: &str) -> Option<Self> {
        let (direction, number) =
            text.split_once('/').filter(|(direction, _)| ["f", "b"].contains(direction))?;
        let number: usize = number.parse().ok()?;
        Some(Self { forward: direction == "f", position: number / 2, past_gap: number % 2 == 1 })
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.forward { 'f' } else { 'b' };
        write!(f, "{direction}/{:056}", self.position * 2 + usize::from(self.past_gap))
    }
}

impl GetLogEvents {
    fn start(&self, lines: usize) -> Result<Token, ApiError> {
        let Some(text) = &self.next_token else {
            let position = if self.start_from_head { 0 } else { lines };
            return Ok(Token { forward: self.start_from_head, position, past_gap: false });
        };
        let token = Token::parse(text).filter(|token| token.position <= lines);
        let token =
            token.ok_or_else(|| ApiError::invalid("The specified nextToken is invalid."))?;
        require(
            self.start_from_head || !token.forward,
            "A nextForwardToken needs startFromHead to be true.",
        )?;
        Ok(token)
    }
}

impl Logs {
    pub fn create(&mut self, stream: Stream) {
        self.streams.entry(stream).or_default();
    }

    pub fn write(&mut self, stream: Stream, at: Timestamp, message: String) {
        self.ingested += 1;
        let line = Line { millisecond: at.as_millisecond(), number: self.ingested, message };
        let lines = self.streams.entry(stream).or_default();
        lines.insert(lines.partition_point(|it| it.millisecond <= line.millisecond), line);
    }

    /// <https://docs.aws.amazon.com/AmazonCloudWatchLogs/latest/APIReference/API_FilterLogEvents.html>
    pub fn filter_events(&self, input: &Value, options: &Options) -> Reply {
        let request: FilterLogEvents = parse(input)?;
        let (names, limit) = (&request.log_stream_names, request.limit.unwrap_or(MOST_EVENTS));
        require((1..=100).contains(&names.len()), "logStreamNames must have 1 to 100 members.")?;
        require((1..=MOST_EVENTS).contains(&limit), "limit must be between 1 and 10000.")?;
        let (mut first, mut past_gap) = ((request.start_time.unwrap_or(0), 0), false);
        if let Some(token) = &request.next_token {
            (first, past_gap) = serde_json::from_str(token)
                .map_err(|_| ApiError::invalid("The specified nextToken is invalid."))?;
        }
        let mut found = Vec::new();
        for name in names {
            // AWS does not say what a missing stream does, so this assumes the worst.
            let stream = Stream { group: request.log_group_name.clone(), name: name.clone() };
            let lines = self.streams.get(&stream).ok_or_else(missing_stream)?;
            let lines = lines.iter().map(|line| ((line.millisecond, line.number), name, line));
            found.extend(lines.filter(|(place, ..)| *place >= first));
        }
        found.sort_by_key(|(place, ..)| *place);
        let gap = options.empty_log_pages && !past_gap;
        let count = if gap { 0 } else { limit.min(options.page_size) };
        let next = found.get(count).map(|(place, ..)| json!([place, gap]).to_string());
        let events = found.iter().take(count).map(|((at, number), name, line)| {
            let (id, message) = (number.to_string(), &line.message);
            json!({"logStreamName": name, "timestamp": at, "message": message, "eventId": id})
        });
        Ok(object(json!({"events": events.collect::<Value>(), "nextToken": next})))
    }

    pub fn get_events(&self, input: &Value, options: &Options) -> Reply {
        let request: GetLogEvents = parse(input)?;
        let limit = request.limit.unwrap_or(MOST_EVENTS);
        require((1..=MOST_EVENTS).contains(&limit), "limit must be between 1 and 10000.")?;
        let limit = limit.min(options.page_size);
        let lines = self.lines(&request)?;
        let token = request.start(lines.len())?;

        let here = token.position;
        let span = if token.forward {
            here..lines.len().min(here + limit)
        } else {
            here.saturating_sub(limit)..here
        };
        // An empty page marks the end only if it also hands back the token that it was given.
        let gap = options.empty_log_pages && !token.past_gap && !span.is_empty();
        let span = if gap { here..here } else { span };
        let next = |forward, position| Token {
            forward,
            position,
            past_gap: gap && forward == token.forward,
        };
        let events = lines[span.clone()].iter().map(|line| {
            let at = line.millisecond;
            json!({"timestamp": at, "message": line.message, "ingestionTime": at})
        });
        Ok(json!({
            "events": events.collect::<Value>(),
            "nextForwardToken": next(true, span.end).to_string(),
            "nextBackwardToken": next(false, span.start).to_string(),
        }))
    }

    fn lines(&self, request: &GetLogEvents) -> Result<&[Line], ApiError> {
        let group = &request.log_group_name;
        let group = group.split_once(":log-group:").map_or(group.as_str(), |(_, name)| name);
        let stream = Stream { group: group.to_owned(), name: request.log_stream_name.clone() };
        let lines = self.streams.get(&stream).ok_or_else(missing_stream)?;
        let before = |time: i64| lines.partition_point(|line| line.millisecond < time);
        let span =
            request.start_time.map_or(0, before)..request.end_time.map_or(lines.len(), before);
        Ok(lines.get(span).unwrap_or_default())
    }
}

fn missing_stream() -> ApiError {
    ApiError::new("ResourceNotFoundException", "The specified log stream does not exist.")
}
