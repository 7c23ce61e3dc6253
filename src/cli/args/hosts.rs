//! The grammar of the commands that look after a daemon's hosts.

use clap::Args;

use super::{AuthorFlags, Mode, filled};

#[derive(Args)]
pub struct Hosts {
    /// The cluster's name or ARN
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: String,
    /// Show only this host: an instance's id, or a container instance's id or ARN
    #[arg(long, value_name = "ID", value_parser = filled)]
    pub host: Option<String>,
}

#[derive(Args)]
pub struct Restart {
    /// The cluster's name or ARN
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: String,
    /// The daemon to restart
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub daemon: String,
    /// Restart it only on this host: an instance's id, or a container instance's id or ARN
    #[arg(long, value_name = "ID", value_parser = filled)]
    pub host: Option<String>,
    /// A repeat with this id follows the same restart, and begins no other
    #[arg(long, value_name = "ID", value_parser = filled)]
    pub request_id: Option<String>,
    #[command(flatten)]
    pub mode: Mode,
    #[command(flatten)]
    pub author: AuthorFlags,
}
