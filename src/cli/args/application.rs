//! The flags that say which application is meant, and those of the commands that look at one.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::filled;

#[derive(Args)]
pub struct AppFlags {
    /// The application's file. By default $GATEPOST_FILE or gatepost.yaml, unless a cluster, an id or
    /// a lock is named
    #[arg(long, value_name = "FILE")]
    #[expect(clippy::doc_markdown, reason = "this is the text of --help")]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub vars: Vars,
}

#[derive(Args)]
pub struct Vars {
    /// Replace ${NAME} with VALUE in the files that are read. Can be repeated
    #[arg(long = "var", value_name = "NAME=VALUE")]
    pub pairs: Vec<String>,
    /// Read variables from a file. It holds YAML, JSON or NAME=VALUE lines. Later files override
    /// earlier ones, and --var overrides them all. By default, $GATEPOST_VARS
    #[arg(long = "vars", value_name = "FILE")]
    #[expect(clippy::doc_markdown, reason = "this is the text of --help")]
    pub variable_files: Vec<PathBuf>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("what").args(["id", "services", "daemon"])))]
pub struct Status {
    /// A release's id, or its beginning. For a deployment hook's release, the deployment's ARN works
    /// too
    #[arg(conflicts_with = "cluster")]
    pub id: Option<String>,
    /// Show this cluster's services, releases, freezes and daemons
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: Option<String>,
    /// Show only this service, with its images and digests. Can be repeated
    #[arg(long = "service", value_name = "NAME", value_parser = filled)]
    pub services: Vec<String>,
    /// Show only this daemon
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub daemon: Option<String>,
    /// Watch the release or the daemon's rollout until it ends. The exit code says whether it
    /// succeeded
    #[arg(long, short)]
    pub follow: bool,
    #[command(flatten)]
    pub app: AppFlags,
}

#[derive(Args)]
pub struct History {
    /// List only this cluster's releases
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: Option<String>,
    /// List only this service's releases and one-off runs
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub service: Option<String>,
    /// List only the releases that use this lock
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub lock: Option<String>,
    /// List only those from then on, such as 2h or 14:00. Times are in UTC, and may have a date, as in
    /// "2027-01-15 14:00"
    #[arg(long, value_name = "TIME", value_parser = filled)]
    pub since: Option<String>,
    /// List only those until then. 14:05 includes all of that minute
    #[arg(long, value_name = "TIME", value_parser = filled)]
    pub until: Option<String>,
    /// The most releases to list. By default, 20, or all of them with --since
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..))]
    pub limit: Option<u16>,
    #[command(flatten)]
    pub app: AppFlags,
}

#[derive(Args)]
#[command(group(ArgGroup::new("what").args(["id", "service", "daemon"])))]
pub struct Logs {
    /// A release's id, or its beginning. For a deployment hook's release, the deployment's ARN works
    /// too
    #[arg(conflicts_with_all = ["cluster", "host"])]
    pub id: Option<String>,
    /// Print only this step of the release
    #[arg(long, value_name = "NAME", value_parser = filled, requires = "id")]
    #[arg(conflicts_with_all = ["service", "daemon"])]
    pub step: Option<String>,
    /// The cluster that the service or daemon is in
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: Option<String>,
    /// Print the output of all this service's tasks. Those that have just stopped are among them
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub service: Option<String>,
    /// Print only this container of the service
    #[arg(long, value_name = "NAME", value_parser = filled, conflicts_with_all = ["id", "daemon"])]
    pub container: Option<String>,
    /// Where a service's output begins, such as 2h or 14:05. Times are in UTC. By default, 10m
    #[arg(long, value_name = "TIME", value_parser = filled, conflicts_with_all = ["id", "daemon"])]
    pub since: Option<String>,
    /// Print this daemon's latest output, from one host
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub daemon: Option<String>,
    /// The instance id of that host. By default, a host where the daemon has failed, if there is one
    #[arg(long, value_name = "ID", value_parser = filled, requires = "daemon")]
    #[arg(conflicts_with = "service")]
    pub host: Option<String>,
    /// Keep printing new output as it arrives
    #[arg(long, short)]
    pub follow: bool,
    #[command(flatten)]
    pub app: AppFlags,
}
