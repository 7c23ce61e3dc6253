//! The grammar of the commands that put the stack in an account, try it there and take it away.

use std::path::PathBuf;

use clap::Args;

use super::filled;
use crate::config::{Monitoring, RETENTION_DAYS};

#[derive(Args, Clone, Copy)]
pub struct Consent {
    /// Go ahead without asking
    #[arg(long, short)]
    pub yes: bool,
    /// Say what would happen, but change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Install {
    /// Add a cluster, with the roles that its services use. Can be repeated
    #[arg(long = "cluster", value_name = "NAME", value_parser = filled)]
    pub clusters: Vec<String>,
    /// Add a task, execution or volume role, whose name or ARN may end in *. Can be repeated
    #[arg(long = "role", value_name = "ROLE", value_parser = filled)]
    pub roles: Vec<String>,
    /// Take a cluster out of the stack. Can be repeated
    #[arg(long = "remove-cluster", value_name = "NAME", value_parser = filled)]
    pub removed_clusters: Vec<String>,
    /// Take a role out of the stack. Can be repeated
    #[arg(long = "remove-role", value_name = "ROLE", value_parser = filled)]
    pub removed_roles: Vec<String>,
    /// Confine the stack to task definition families that begin with this, or with a prefix given
    /// before. Can be repeated
    #[arg(long = "family-prefix", value_name = "PREFIX", value_parser = filled)]
    pub family_prefixes: Vec<String>,
    /// Take a family prefix out of the stack. With none left, any family is allowed. Can be repeated
    #[arg(long = "remove-family-prefix", value_name = "PREFIX", value_parser = filled)]
    pub removed_family_prefixes: Vec<String>,
    /// For how long to keep records, from 90 to 3650. At first, 400
    #[arg(long, value_name = "DAYS", value_parser = clap::value_parser!(u64).range(RETENTION_DAYS))]
    pub retention_days: Option<u64>,
    /// The managed policy, by name or ARN, that is the boundary of the stack's roles, or none
    #[arg(long, value_name = "POLICY", value_parser = filled)]
    pub permissions_boundary: Option<String>,
    /// Tag the stack and its resources. Can be repeated
    #[arg(long = "tag", value_name = "KEY=VALUE", value_parser = filled)]
    pub tags: Vec<String>,
    /// Take a tag off the stack. Can be repeated
    #[arg(long = "remove-tag", value_name = "KEY", value_parser = filled)]
    pub removed_tags: Vec<String>,
    /// The role, by name or ARN, as which CloudFormation acts on the stack from now on
    #[arg(long, value_name = "ROLE", value_parser = filled)]
    pub service_role: Option<String>,
    /// What to keep in CloudWatch. Full has a dashboard and every metric. Alarms has only the
    /// alarms, and costs far less
    #[arg(long, value_name = "LEVEL", value_enum, ignore_case = true)]
    pub monitoring: Option<Monitoring>,
    /// The SNS topic that alarms go to, or none
    #[arg(long, value_name = "ARN", value_parser = filled)]
    pub alarm_topic: Option<String>,
    /// The image of gatepost-relay in your registry, or none. Only a custom stop signal needs it
    #[arg(long, value_name = "IMAGE", value_parser = filled)]
    pub relay_image: Option<String>,
    /// The functions' processor
    #[arg(long, value_name = "NAME", value_parser = ["x86_64", "arm64"])]
    pub architecture: Option<String>,
    /// The bucket for the functions' zip. By default, the last install's, or else
    /// gatepost-ACCOUNT-REGION
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub bucket: Option<String>,
    /// The folder with the template and the zip. By default, the one that came with this command
    #[arg(long, value_name = "FOLDER")]
    pub from: Option<PathBuf>,
    /// Go ahead even if the stack has a later version
    #[arg(long)]
    pub allow_downgrade: bool,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Args)]
pub struct Uninstall {
    /// Leave the daemons' tasks running, with nothing to restart them
    #[arg(long)]
    pub keep_tasks: bool,
    /// The role, by name or ARN, as which CloudFormation deletes the stack. By default, the
    /// stack's own
    #[arg(long, value_name = "ROLE", value_parser = filled)]
    pub service_role: Option<String>,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Args)]
pub struct Selftest {
    /// The cluster's name or ARN
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: String,
    /// Run on Fargate, in this service's network. By default, the tasks run on hosts if there are
    /// any
    #[arg(long, value_name = "SERVICE", value_parser = filled)]
    pub launch_like: Option<String>,
    /// Run on Fargate, with a public address in this subnet
    #[arg(long, value_name = "ID", value_parser = filled, conflicts_with = "launch_like")]
    pub subnet: Option<String>,
    /// An image that the cluster can pull, with sh, sleep, true and false, and no entry point
    #[arg(long, value_name = "IMAGE", value_parser = filled)]
    #[arg(default_value = "public.ecr.aws/docker/library/busybox:1.37")]
    pub image: String,
    /// The execution role with which to pull that image, if it needs one
    #[arg(long, value_name = "ARN", value_parser = filled)]
    pub execution_role: Option<String>,
    /// Test nothing, and remove what a selftest that was killed has left
    #[arg(long)]
    pub cleanup: bool,
    #[command(flatten)]
    pub consent: Consent,
}
