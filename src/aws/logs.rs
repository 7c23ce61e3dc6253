//! A container's output, from CloudWatch Logs.

use aws_config::{Region, SdkConfig};
use aws_sdk_cloudwatchlogs::config::Builder;
use aws_sdk_cloudwatchlogs::{Client, Config};

use super::fault::OrFault;
use crate::model::Fault;

#[derive(Clone)]
pub struct Logs(Client);

pub struct Stream {
    pub group: String,
    pub name: String,
    pub region: Option<String>,
}

impl Stream {
    fn config(&self) -> Builder {
        let region = self.region.clone().map(Region::new);
        region.into_iter().fold(Config::builder(), Builder::region)
    }
}

pub struct Page {
    pub lines: Vec<String>,
    /// Where to go on from. It comes back unchanged when there is no more yet.
    pub next: Option<String>,
}

pub struct Event {
    pub stream: String,
    pub millisecond: i64,
    pub message: String,
}

impl Logs {
    pub fn new(sdk: &SdkConfig) -> Self {
        let config = Builder::from(&super::bounded(sdk)).retry_partition(super::own_retry_budget());
        Self(Client::from_conf(config.build()))
    }

    /// The last `count` lines, and the token for those that come after them.
    pub async fn tail(&self, stream: &Stream, count: usize) -> Result<Page, Fault> {
        let (mut tail, mut token) = (Page { lines: Vec::new(), next: None }, None);
        // A page can be short or empty before the stream's start.
        for _ in 0..5 {
            let limit = count - tail.lines.len();
            let (page, earlier) = self.page(stream, false, limit, token.clone()).await?;
            tail.lines.splice(..0, page.lines);
            tail.next = tail.next.or(page.next);
            if tail.lines.len() >= count || earlier.is_none() || earlier == token {
                break;
            }
            token = earlier;
        }
        Ok(tail)
    }

    /// Lines from the start, or from an earlier page's token.
    pub async fn read(&self, stream: &Stream, token: Option<String>) -> Result<Page, Fault> {
        Ok(self.page(stream, true, 1000, token).await?.0)
    }

    /// A page of the events of up to 100 streams of one group, oldest first, and the next one's token.
    /// It can be short or empty before the end.
    pub async fn search(
        &self,
        streams: &[&Stream],
        start_millisecond: i64,
        token: Option<String>,
    ) -> Result<(Vec<Event>, Option<String>), Fault> {
        let Some(first) = streams.first() else { return Ok((Vec::new(), None)) };
        let names = streams.iter().map(|stream| stream.name.clone()).collect();
        let request = self.0.filter_log_events().log_group_name(&first.group);
        let request = request.set_log_stream_names(Some(names)).start_time(start_millisecond);
        let request = request.set_next_token(token).customize().config_override(first.config());
        let answer = request.send().await.or_fault("FilterLogEvents")?;
        let events = answer.events.into_iter().flatten().filter_map(|event| {
            let (stream, millisecond) = event.log_stream_name.zip(event.timestamp)?;
            Some(Event { stream, millisecond, message: event.message? })
        });
        Ok((events.collect(), answer.next_token))
    }

    /// A page, and the token for the lines before it.
    async fn page(
        &self,
        stream: &Stream,
        forward: bool,
        limit: usize,
        token: Option<String>,
    ) -> Result<(Page, Option<String>), Fault> {
        let request = self.0.get_log_events().log_group_name(&stream.group);
        let request = request.log_stream_name(&stream.name).start_from_head(forward);
        let request = request.set_limit(limit.try_into().ok()).set_next_token(token);
        let answer = request.customize().config_override(stream.config()).send().await;
        let answer = answer.or_fault("GetLogEvents")?;
        let events = answer.events.unwrap_or_default();
        let lines = events.into_iter().filter_map(|event| event.message).collect();
        Ok((Page { lines, next: answer.next_forward_token }, answer.next_backward_token))
    }
}
