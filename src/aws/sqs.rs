//! The queue, in SQS.

use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::Client;

use super::fault::OrFault;
use crate::model::Fault;
use crate::ports::Queue;

pub struct Sqs {
    client: Client,
    url: String,
}

impl Sqs {
    pub fn new(sdk: &SdkConfig, url: &str) -> Self {
        Self { client: Client::new(&super::bounded(sdk)), url: url.to_owned() }
    }
}

#[async_trait]
impl Queue for Sqs {
    async fn send(&self, body: String, delay: Duration) -> Result<(), Fault> {
        let request = self.client.send_message().queue_url(&self.url).message_body(body);
        let request = request.set_delay_seconds(delay.as_secs().try_into().ok());
        request.send().await.or_fault("SendMessage").map(drop)
    }
}
