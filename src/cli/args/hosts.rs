//! The flags of `hosts`.

use clap::Args;

use super::filled;

#[derive(Args)]
pub struct Hosts {
    /// The cluster's name or ARN
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: String,
    /// Show only this host. Give an EC2 instance id, or a container instance's id or ARN
    #[arg(long, value_name = "ID", value_parser = filled)]
    pub host: Option<String>,
}
