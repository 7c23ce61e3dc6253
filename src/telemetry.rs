//! Logs and metrics, as one JSON object a line.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{DefaultFields, FormatEvent, FormatFields, Writer};
use tracing_subscriber::fmt::{FmtContext, MakeWriter};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

use crate::config::{Config, Monitoring};
use crate::model::ClusterArn;

const METRICS: &str = "metrics";

/// The stack's dashboard and alarms use these names.
#[derive(Clone, Copy, Debug)]
pub enum Metric {
    ReleasesSucceeded,
    ReleasesFailed,
    ReleaseDuration(Duration),
    LockWait(Duration),
    BlockedLocks,
    UncoveredHosts(usize),
    DaemonRestarts(usize),
    DrainDuration(Duration),
    Sweeps,
    SilentClusters(bool),
}

impl Metric {
    fn has_alarm(self) -> bool {
        matches!(self, Self::BlockedLocks | Self::UncoveredHosts(_) | Self::SilentClusters(_))
    }
}

/// Logs a measurement. Where the stack wants it as a metric, the line is in CloudWatch's
/// embedded metric format.
pub fn emit(cluster: &ClusterArn, metric: Metric, config: &Config, now: Timestamp) {
    tracing::info!(target: METRICS, "{}", line(cluster, metric, config, now));
}

fn line(cluster: &ClusterArn, metric: Metric, config: &Config, now: Timestamp) -> Value {
    let count = |name, count: usize| (name, "Count", json!(count));
    let time = |name, time: Duration| (name, "Seconds", json!(time.as_secs()));
    let (name, unit, value) = match metric {
        Metric::ReleasesSucceeded => count("ReleasesSucceeded", 1),
        Metric::ReleasesFailed => count("ReleasesFailed", 1),
        Metric::ReleaseDuration(taken) => time("ReleaseDuration", taken),
        Metric::LockWait(taken) => time("LockWait", taken),
        Metric::BlockedLocks => count("BlockedLocks", 1),
        Metric::UncoveredHosts(hosts) => count("UncoveredHosts", hosts),
        Metric::DaemonRestarts(restarts) => count("DaemonRestarts", restarts),
        Metric::DrainDuration(taken) => time("DrainDuration", taken),
        Metric::Sweeps => count("Sweeps", 1),
        Metric::SilentClusters(is_silent) => count("SilentClusters", is_silent.into()),
    };
    let mut line = json!({"Cluster": cluster.name(), name: value});
    let whole = if config.metrics_by_stack {
        line["Stack"] = json!(config.stack);
        json!(["Stack"])
    } else {
        json!([])
    };
    // CloudWatch charges for each set of dimensions as for a metric of its own.
    let dimensions = match config.monitoring {
        Monitoring::Full => Some(json!([whole, ["Cluster"]])),
        Monitoring::Alarms => metric.has_alarm().then(|| json!([whole])),
        Monitoring::None => None,
    };
    if let Some(dimensions) = dimensions {
        let directive = json!({
            "Namespace": "gatepost",
            "Dimensions": dimensions,
            "Metrics": [{"Name": name, "Unit": unit}],
        });
        line["_aws"] = json!({"Timestamp": now.as_millisecond(), "CloudWatchMetrics": [directive]});
    }
    line
}

/// `level` is the value of `GATEPOST_LOG`. It raises gatepost's own logs only: the libraries'
/// detailed logs hold whole requests, and so environment values and tokens.
pub fn subscriber<W>(level: Option<&str>, writer: W) -> impl Subscriber + Send + Sync + use<W>
where
    W: for<'a> MakeWriter<'a> + Clone + Send + Sync + 'static,
{
    let level = level.and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    let wanted = Targets::new()
        .with_default(Level::ERROR)
        .with_target("gatepost", level)
        .with_target(METRICS, Level::INFO);
    let logs = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false)
        .with_writer(writer.clone())
        .with_filter(wanted.clone().with_target(METRICS, LevelFilter::OFF));
    let metrics = tracing_subscriber::fmt::layer()
        .event_format(Verbatim)
        .with_writer(writer)
        .with_filter(Targets::new().with_target(METRICS, Level::INFO));
    // A layer's own filter only hides a span. One over the whole stops it from being made.
    tracing_subscriber::registry().with(logs).with(metrics).with(wanted)
}

/// CloudWatch finds a metric only at the top level of a line.
struct Verbatim;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, DefaultFields> for Verbatim {
    fn format_event(
        &self,
        context: &FmtContext<S, DefaultFields>,
        mut writer: Writer,
        event: &Event,
    ) -> fmt::Result {
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_stack_shares_no_metric_with_the_first_and_has_no_more_of_them() {
        for (monitoring, metrics_by_stack, dimensions) in [
            (Monitoring::Full, false, json!([[], ["Cluster"]])),
            (Monitoring::Full, true, json!([["Stack"], ["Cluster"]])),
            (Monitoring::Alarms, false, json!([[]])),
            (Monitoring::Alarms, true, json!([["Stack"]])),
        ] {
            let config =
                Config { stack: "two".into(), monitoring, metrics_by_stack, ..Config::default() };
            let metric = Metric::SilentClusters(false);
            let line = line(&"cluster/prod".into(), metric, &config, Timestamp::UNIX_EPOCH);
            assert_eq!(line["_aws"]["CloudWatchMetrics"][0]["Dimensions"], dimensions);
            assert_eq!(line["Stack"] == "two", metrics_by_stack);
        }
    }

    /// The SDK's spans draw random ids, so making one would change what a seeded run does next.
    #[test]
    fn a_librarys_span_is_not_even_made() {
        // With a second opinion of each span, tracing asks every time, as it does in a race.
        let _eager = tracing::Dispatch::new(tracing_subscriber::registry());
        let _ours = tracing::subscriber::set_default(super::subscriber(Some("trace"), Vec::new));
        let mut draws = 0..;
        tracing::debug_span!(target: "library", "call", id = draws.next());
        tracing::debug_span!(target: "gatepost", "release", id = draws.next());
        assert_eq!(draws.next(), Some(1));
    }
}
