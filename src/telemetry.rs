//! Logs, as one JSON object a line.

use tracing::level_filters::LevelFilter;
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::SubscriberExt;

/// `level` is the value of `GATEPOST_LOG`. It raises gatepost's own logs only: the libraries'
/// detailed logs hold whole requests, and so environment values and tokens.
pub fn subscriber<W>(level: Option<&str>, writer: W) -> impl Subscriber + Send + Sync + use<W>
where
    W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
{
    let level = level.and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false)
        .with_writer(writer);
    let filter = Targets::new().with_default(Level::ERROR).with_target("gatepost", level);
    tracing_subscriber::registry().with(lines).with(filter)
}
