//! The flags of the commands used in an incident: `rollback`, `restart`, `run`, `exec`, `freeze` and
//! `unfreeze`.

use clap::Args;

use super::{AppFlags, AuthorFlags, Mode, filled, label};

#[derive(Args)]
pub struct Rollback {
    /// The id of the release to undo, or its beginning
    #[arg(value_parser = filled, conflicts_with_all = ["cluster", "service", "to"])]
    pub id: Option<String>,
    /// The cluster that the service is in
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: Option<String>,
    /// Undo the last release that changed this service. The other services in that release go back
    /// too
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub service: Option<String>,
    /// Go back to this version or id. It means the service's last successful release that has it
    #[arg(long, value_name = "VERSION", value_parser = filled)]
    pub to: Option<String>,
    /// An id that makes the command safe to retry. If it has been used before, you get that
    /// rollback and no new one starts
    #[arg(long, value_name = "ID", value_parser = label)]
    pub request_id: Option<String>,
    #[command(flatten)]
    pub app: AppFlags,
    #[command(flatten)]
    pub mode: Mode,
    #[command(flatten)]
    pub author: AuthorFlags,
}

#[derive(Args)]
pub struct Run {
    /// The cluster's name or ARN
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: Option<String>,
    /// The service whose code and settings to use. By default, the file's first
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub service: Option<String>,
    /// Set a variable for the command. Can be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub env: Vec<String>,
    /// Run this task definition in place of the service's
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub task_definition: Option<String>,
    /// The container to run the command in. By default, the file's Container, or the only one
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub container: Option<String>,
    /// Another container to run alongside it, such as a database proxy. Can be repeated
    #[arg(long = "sidecar", value_name = "NAME", value_parser = filled)]
    pub sidecars: Vec<String>,
    /// Run only the command's own container and the containers that it depends on
    #[arg(long, conflicts_with = "sidecars")]
    pub no_sidecars: bool,
    /// The task's CPU, such as 1024 or "1 vCPU"
    #[arg(long, value_name = "SIZE", value_parser = filled)]
    pub cpu: Option<String>,
    /// The task's memory, such as 2048 or "2 GB"
    #[arg(long, value_name = "SIZE", value_parser = filled)]
    pub memory: Option<String>,
    /// Stop the task after this long, such as 90s or 2h. By default, 1h
    #[arg(long, value_name = "TIME", value_parser = filled)]
    pub step_timeout: Option<String>,
    /// The time limit for the whole run, including any wait for a lock. By default, 3h, or
    /// more with a long --step-timeout
    #[arg(long, value_name = "TIME", value_parser = filled)]
    pub timeout: Option<String>,
    /// Send the output to gatepost's own log group. Use it to see the output if the container does
    /// not log with awslogs
    #[arg(long)]
    pub capture_logs: bool,
    /// Hold this lock while the task runs, so that it cannot overlap a release. By default, no lock
    /// is taken
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub lock: Option<String>,
    /// An id that makes the command safe to retry. If it has been used before, you get that run and
    /// no new one starts
    #[arg(long, value_name = "ID", value_parser = label)]
    pub request_id: Option<String>,
    #[command(flatten)]
    pub app: AppFlags,
    #[command(flatten)]
    pub mode: Mode,
    #[command(flatten)]
    pub author: AuthorFlags,
    /// The command to run. Put it after --
    #[arg(last = true, required = true)]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct Exec {
    /// The cluster's name or ARN
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: Option<String>,
    /// The service to open it in. By default, the file's first
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub service: Option<String>,
    /// The container to open it in. By default, the file's Container, or the only one
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub container: Option<String>,
    /// The task's id, or its beginning as logs shows it. By default, the newest
    #[arg(long, value_name = "ID", value_parser = filled)]
    pub task: Option<String>,
    #[command(flatten)]
    pub app: AppFlags,
    /// The command to run in place of /bin/sh. Put it after --
    #[arg(last = true)]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct Restart {
    /// The cluster's name or ARN
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: Option<String>,
    /// A service to restart. By default, all of the file's. Can be repeated
    #[arg(long = "service", value_name = "NAME", value_parser = filled)]
    pub services: Vec<String>,
    /// A daemon to restart, a few hosts at a time
    #[arg(long, value_name = "NAME", value_parser = filled, conflicts_with = "services")]
    pub daemon: Option<String>,
    /// Restart the daemon only on this host. Give an EC2 instance id, or a container instance's id or
    /// ARN
    #[arg(long, value_name = "ID", value_parser = filled, requires = "daemon")]
    #[arg(conflicts_with = "services")]
    pub host: Option<String>,
    /// An id that makes the command safe to retry. If it has been used before, you get that restart
    /// and no new one starts
    #[arg(long, value_name = "ID", value_parser = label)]
    pub request_id: Option<String>,
    #[command(flatten)]
    pub app: AppFlags,
    #[command(flatten)]
    pub mode: Mode,
    #[command(flatten)]
    pub author: AuthorFlags,
}

#[derive(Args)]
pub struct LockFlags {
    /// The cluster. By itself, it means every release there
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: Option<String>,
    /// A service, and the lock that its releases take. By default, all of the file's
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub service: Option<String>,
    /// A lock, such as prod/web
    #[arg(long, value_name = "NAME", value_parser = filled)]
    #[arg(conflicts_with_all = ["cluster", "service"])]
    pub lock: Option<String>,
    #[command(flatten)]
    pub app: AppFlags,
    /// Show what would happen, but change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub author: AuthorFlags,
}

#[derive(Args)]
pub struct Freeze {
    /// The reason for the freeze. Anyone whose release is refused sees it
    #[arg(long, value_name = "TEXT", value_parser = filled)]
    pub reason: String,
    /// End the freeze after this long, such as 2h or 14d. The limit is 90d. By default, it lasts until
    /// you run unfreeze
    #[arg(long = "for", value_name = "TIME", value_parser = filled)]
    pub duration: Option<String>,
    #[command(flatten)]
    pub lock: LockFlags,
}
