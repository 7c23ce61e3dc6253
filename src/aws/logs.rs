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

pub struct Page {
    pub lines: Vec<String>,
    /// Where to go on from. It comes back unchanged when there is no more yet.
    pub next: Option<String>,
}

impl Logs {
    pub fn new(sdk: &SdkConfig) -> Self {
        let config = Builder::from(&super::bounded(sdk)).retry_partition(super::own_retry_budget());
        Self(Client::from_conf(config.build()))
    }

    /// The last `count` lines.
    pub async fn tail(&self, stream: &Stream, count: usize) -> Result<Vec<String>, Fault> {
        let mut lines = Vec::new();
        let mut token = None;
        // A page can be short or empty before the stream's start.
        for _ in 0..5 {
            let page = self.page(stream, false, count - lines.len(), token.clone()).await?;
            lines.splice(..0, page.lines);
            if lines.len() >= count || page.next.is_none() || page.next == token {
                break;
            }
            token = page.next;
        }
        Ok(lines)
    }

    /// Lines from the start, or from an earlier page's token.
    pub async fn read(&self, stream: &Stream, token: Option<String>) -> Result<Page, Fault> {
        self.page(stream, true, 1000, token).await
    }

    async fn page(
        &self,
        stream: &Stream,
        forward: bool,
        limit: usize,
        token: Option<String>,
    ) -> Result<Page, Fault> {
        let mut config = Config::builder();
        if let Some(region) = &stream.region {
            config = config.region(Region::new(region.clone()));
        }
        let request = self.0.get_log_events().log_group_name(&stream.group);
        let request = request.log_stream_name(&stream.name).start_from_head(forward);
        let request = request.set_limit(limit.try_into().ok()).set_next_token(token);
        let answer = request.customize().config_override(config).send().await;
        let answer = answer.or_fault("GetLogEvents")?;
        let events = answer.events.unwrap_or_default();
        Ok(Page {
            lines: events.into_iter().filter_map(|event| event.message).collect(),
            next: if forward { answer.next_forward_token } else { answer.next_backward_token },
        })
    }
}
