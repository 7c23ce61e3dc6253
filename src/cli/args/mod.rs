//! The commands and their flags. The doc comments here are the text of `--help`, and of the
//! reference in `docs/reference/command.md`.

mod application;
mod help;
mod hosts;
mod incident;
mod layout;
mod stack;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand};
use clap_complete::Shell;

pub use self::application::{AppFlags, History, Logs, Status, Vars};
pub use self::hosts::Hosts;
pub use self::incident::{Exec, Freeze, LockFlags, Restart, Rollback, Run};
pub use self::layout::{brief, full};
pub use self::stack::{Consent, Install, Selftest, Uninstall};
use crate::api::Resolution;
use crate::model::Ordinal;
use crate::spec::{Name, Problems};

pub const DEFAULT_STACK: &str = "gatepost";

// The headings under which `deploy` and `validate` list their many flags.
const WHAT: &str = "What to deploy";
const STEPS: &str = "Steps";
const SERVICES: &str = "Updating the services";
const LOCKING: &str = "Locking";
const ORDER: &str = "Keeping builds in order";

/// Deploy to Amazon ECS after your migrations pass, and keep daemons running on every host
#[derive(Parser)]
#[command(name = "gatepost", version, max_term_width = 100, after_help = help::GATEPOST)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The name of gatepost's CloudFormation stack
    #[arg(long, global = true, value_name = "NAME", value_parser = stack_name)]
    #[arg(env = "GATEPOST_STACK", default_value = DEFAULT_STACK)]
    pub stack: String,
    /// Call the stack through this grant, and so do only what it allows
    #[arg(long, global = true, value_name = "NAME", value_parser = grant_name)]
    #[arg(env = "GATEPOST_GRANT")]
    pub grant: Option<String>,
    /// The AWS profile to use
    #[arg(long, global = true, value_name = "NAME", value_parser = filled)]
    pub profile: Option<String>,
    /// The AWS Region of the stack
    #[arg(long, global = true, value_name = "NAME", value_parser = filled)]
    pub region: Option<String>,
    /// Call this URL instead of AWS
    #[arg(long, global = true, value_name = "URL", value_parser = url)]
    pub endpoint_url: Option<String>,
    /// Print the result as JSON. Progress goes to standard error
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a migration or other steps, then update services if the steps pass
    #[command(after_help = help::DEPLOY)]
    Deploy(Box<Deploy>),
    /// Put services back on what they ran before a release
    #[command(after_help = help::ROLLBACK)]
    Rollback(Rollback),
    /// Run a one-off task with a service's current code, and print its output
    #[command(after_help = help::RUN)]
    Run(Box<Run>),
    /// Open a shell in one of a service's running tasks
    #[command(after_help = help::EXEC)]
    Exec(Exec),
    /// Block new releases, such as during an incident
    #[command(after_help = help::FREEZE)]
    Freeze(Freeze),
    /// Allow releases again after a freeze
    #[command(after_help = help::UNFREEZE)]
    Unfreeze(LockFlags),
    /// Create or update the daemons, fleets (Auto Scaling groups) and grants in a file
    #[command(after_help = help::APPLY)]
    Apply(Apply),
    /// Remove daemons, fleets or grants
    #[command(after_help = help::DELETE)]
    Delete(Delete),
    /// Replace the tasks of services or of a daemon, with the same code
    #[command(after_help = help::RESTART)]
    Restart(Restart),
    /// Show what is live, or the state of a release or a daemon
    #[command(after_help = help::STATUS)]
    Status(Status),
    /// List releases and other changes, newest first
    #[command(after_help = help::HISTORY)]
    History(History),
    /// List a cluster's hosts, and the state of each daemon on them
    Hosts(Hosts),
    /// Print the output of a service, a release's steps or a daemon
    #[command(after_help = help::LOGS)]
    Logs(Logs),
    /// Cancel a release, and stop its running step
    Cancel {
        /// A release's id, or its beginning. For a deployment hook's release, the deployment's ARN
        /// works too
        id: String,
        #[command(flatten)]
        author: AuthorFlags,
    },
    /// Record whether a step passed, when gatepost could not tell
    #[command(after_help = help::RESOLVE)]
    Resolve(Resolve),
    /// Check release, daemon, fleet and grant files for mistakes, without calling AWS
    #[command(after_help = help::VALIDATE)]
    Validate(Box<Validate>),
    /// Print the JSON Schema of gatepost's files, for your editor
    Schema {
        /// Print the schemas of the API's requests and responses instead
        #[arg(long)]
        api: bool,
    },
    /// Install gatepost in your AWS account, or upgrade it
    #[command(after_help = help::INSTALL)]
    Install(Box<Install>),
    /// Remove gatepost and its daemons from your account. Its DynamoDB table is kept
    Uninstall(Uninstall),
    /// Test gatepost in one of your clusters, with temporary services and tasks
    Selftest(Selftest),
    /// Look for problems in gatepost's stack and your clusters, and say how to fix them
    Doctor {
        /// Check only this cluster
        #[arg(long, value_name = "NAME", value_parser = filled)]
        cluster: Option<String>,
    },
    /// Start a simulated AWS account on this machine, to try commands against
    Sandbox {
        /// The port to listen on, at 127.0.0.1. With 0, a free port is chosen
        #[arg(long, default_value_t = 0)]
        port: u16,
    },
    /// Watch releases and daemons at work on a simulated ECS
    Demo,
    /// Print a script for tab completion in your shell
    Completions {
        /// Your shell
        shell: Shell,
    },
}

#[derive(Args, Clone, Copy)]
pub struct Mode {
    /// Show what would happen in your account, but change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Exit as soon as the request is accepted. The work goes on in AWS
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Args, Default)]
pub struct AuthorFlags {
    /// The name to record as making this change. By default, your CI user or your AWS identity
    #[arg(long, value_name = "NAME", value_parser = label)]
    pub actor: Option<String>,
    /// A note to record with this change, such as a ticket number
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = note)]
    pub note: Option<String>,
}

#[derive(Args)]
pub struct Deploy {
    /// The file that describes the release. It may hold several, and flags override its settings. Use
    /// - for standard input
    #[arg(id = "path", value_name = "FILE", conflicts_with = "file")]
    pub path: Option<PathBuf>,
    /// Release what another environment runs. FILE holds its output of status --json, or is - for
    /// standard input
    #[arg(long, value_name = "FILE", help_heading = WHAT)]
    pub promote: Option<PathBuf>,
    #[command(flatten)]
    pub flags: ReleaseFlags,
}

#[derive(Args)]
pub struct Validate {
    /// The files to check. Use - for standard input. With --cluster and no file, the flags are
    /// checked as deploy would read them
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// With --json, print environment values in full. Their variables may be secrets
    #[arg(long)]
    pub show_values: bool,
    #[command(flatten)]
    pub flags: ReleaseFlags,
}

#[derive(Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct ReleaseFlags {
    /// The cluster's name or ARN
    #[arg(long, value_name = "NAME", value_parser = filled, help_heading = WHAT)]
    pub cluster: Option<String>,
    /// A service to update. With a file that lists it, the file's other services, After and Publish
    /// are left out. Can be repeated
    #[arg(long = "service", value_name = "NAME", value_parser = filled, help_heading = WHAT)]
    pub services: Vec<String>,
    /// A new image. It goes into every container that runs an image from the same repository. With
    /// NAME=, it goes into the container of that name. A file's other images still apply. Can be
    /// repeated
    #[arg(long = "image", value_name = "[NAME=]IMAGE", value_parser = filled, help_heading = WHAT)]
    pub images: Vec<String>,
    /// Where an image goes: service (the default) for what the service runs, or latest for the
    /// family's newest revision that gatepost did not register
    #[arg(long, value_name = "WHICH", value_parser = filled, help_heading = WHAT)]
    pub base: Option<String>,
    /// A JSON or YAML file with a task definition, to use in place of its family's current one. Can
    /// be repeated
    #[arg(long = "definition", value_name = "FILE", value_parser = filled, help_heading = WHAT)]
    pub definitions: Vec<String>,
    /// A registered task definition to deploy: family, family:revision or an ARN
    #[arg(long, value_name = "NAME", value_parser = filled, help_heading = WHAT)]
    pub task_definition: Option<String>,
    /// Also register a new revision of this task definition family, once the services are updated.
    /// Use it for scheduled tasks. Can be repeated
    #[arg(long, value_name = "FAMILY", value_parser = filled, help_heading = WHAT)]
    pub publish: Vec<String>,
    /// Set a variable in the services' containers. It goes into those that get an image, or else
    /// into --container. Can be repeated
    #[arg(long, value_name = "NAME=VALUE", help_heading = WHAT)]
    pub set_env: Vec<String>,
    #[command(flatten)]
    pub app: AppFlags,
    /// The container to run the steps in, if the task definition has several
    #[arg(long, value_name = "NAME", value_parser = filled, help_heading = STEPS)]
    pub container: Option<String>,
    /// Another container to run alongside the steps, such as a database proxy. Can be repeated
    #[arg(long = "sidecar", value_name = "NAME", value_parser = filled, help_heading = STEPS)]
    pub sidecars: Vec<String>,
    /// Run only the steps' own container and the containers that it depends on
    #[arg(long, conflicts_with = "sidecars", help_heading = STEPS)]
    pub no_sidecars: bool,
    /// Run the steps with this service's network and capacity settings. By default, the first
    /// service's
    #[arg(long, value_name = "SERVICE", value_parser = filled, help_heading = STEPS)]
    pub launch_like: Option<String>,
    /// Send the steps' output to gatepost's own log group. Use it to see their output if they do
    /// not log with awslogs
    #[arg(long, help_heading = STEPS)]
    pub capture_logs: bool,
    /// Fail a service's deployment once this many of its new tasks have failed
    #[arg(long, value_name = "COUNT", value_parser = filled, help_heading = SERVICES)]
    pub max_failed_tasks: Option<String>,
    /// Fail a service's deployment once it has made no progress for this long. By default, 30m
    #[arg(long, value_name = "TIME", value_parser = filled, help_heading = SERVICES)]
    pub progress_timeout: Option<String>,
    /// What to do if a deployment fails, or a check after it: halt (the default) or rollback
    #[arg(long, value_name = "WHAT", value_parser = filled, help_heading = SERVICES)]
    pub on_failure: Option<String>,
    /// Start a new deployment even if the service already runs this revision
    #[arg(long, help_heading = SERVICES)]
    pub force_new_deployment: bool,
    /// The lock to take. Releases with the same lock run one at a time. By default, CLUSTER/FAMILY
    #[arg(long, value_name = "NAME", value_parser = filled, help_heading = LOCKING)]
    pub lock: Option<String>,
    /// The version of your code, such as a commit hash. A step that has already passed for this
    /// version is skipped
    #[arg(long, value_name = "TEXT", value_parser = filled, help_heading = STEPS)]
    pub version: Option<String>,
    /// Skip a step if this label of its image, which holds a hash of your migrations, is the same
    /// as when the step last passed. Can be repeated
    #[arg(long, value_name = "LABEL", value_parser = filled, help_heading = STEPS)]
    #[arg(conflicts_with = "no_steps")]
    pub run_if_changed: Vec<String>,
    /// Run the steps even if they have passed before
    #[arg(long, help_heading = STEPS)]
    pub rerun: bool,
    /// End the other releases on this lock that are queued or deploying, as for a hotfix. A running
    /// step finishes first
    #[arg(long, help_heading = LOCKING)]
    pub supersede: bool,
    /// Deploy even during a freeze
    #[arg(long, help_heading = LOCKING)]
    pub ignore_freeze: bool,
    /// Update the services without running any steps. A file's Checks still run, and its After does
    /// not
    #[arg(long, conflicts_with = "command", help_heading = STEPS)]
    pub no_steps: bool,
    #[command(flatten)]
    pub order: OrderFlags,
    /// An id that makes the command safe to retry. If it has been used before, you get that release
    /// and no new one starts
    #[arg(long, value_name = "ID", value_parser = label)]
    pub request_id: Option<String>,
    /// Run up to this many of a file's consecutive gates at once, as for one database to each
    /// tenant. A gate is a release with no services
    #[arg(long, value_name = "COUNT", conflicts_with = "no_wait", help_heading = STEPS)]
    pub parallel: Option<NonZeroUsize>,
    #[command(flatten)]
    pub mode: Mode,
    #[command(flatten)]
    pub author: AuthorFlags,
    /// The command to run first, such as a migration. Put it after --
    #[arg(last = true)]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct OrderFlags {
    /// What makes your builds, such as a repository and branch. Filled in on GitHub Actions and
    /// GitLab
    #[arg(long, value_name = "NAME", value_parser = label, help_heading = ORDER)]
    pub pipeline: Option<String>,
    /// This build's number, or its time in RFC 3339. It is refused if a later build of its pipeline
    /// is live. Filled in on GitHub Actions and GitLab
    #[arg(long, value_name = "NUMBER", value_parser = ordinal, help_heading = ORDER)]
    pub build: Option<String>,
    /// Release this build even if a later one is live
    #[arg(long, help_heading = ORDER)]
    pub allow_older: bool,
}

#[derive(Args)]
pub struct Apply {
    /// A YAML or JSON file that describes daemons, fleets and grants. Use - for standard input
    pub file: PathBuf,
    /// A new image for the file's daemon. With several daemons, it goes to those whose Image is from
    /// the same repository. Can be repeated
    #[arg(long = "image", value_name = "IMAGE", value_parser = filled)]
    pub images: Vec<String>,
    #[command(flatten)]
    pub vars: Vars,
    #[command(flatten)]
    pub mode: Mode,
    #[command(flatten)]
    pub author: AuthorFlags,
}

#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true).args(["file", "daemon", "fleet", "named_grant"])))]
pub struct Delete {
    /// Remove what is in this file, in reverse order. Use - for standard input
    #[arg(conflicts_with = "cluster")]
    pub file: Option<PathBuf>,
    /// The cluster that the daemon or fleet is in
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub cluster: Option<String>,
    /// Remove this daemon, and stop its tasks
    #[arg(long, value_name = "NAME", value_parser = filled, requires = "cluster")]
    pub daemon: Option<String>,
    /// Remove gatepost's lifecycle hooks from this Auto Scaling group
    #[arg(long, value_name = "GROUP", value_parser = filled, requires = "cluster")]
    pub fleet: Option<String>,
    /// Remove this grant, and its alias
    #[arg(long = "grant-name", value_name = "NAME", value_parser = grant_name)]
    #[arg(conflicts_with_all = ["cluster", "keep_tasks"])]
    pub named_grant: Option<String>,
    /// Leave the daemon's tasks running
    #[arg(long, conflicts_with = "fleet")]
    pub keep_tasks: bool,
    #[command(flatten)]
    pub vars: Vars,
    #[command(flatten)]
    pub mode: Mode,
    #[command(flatten)]
    pub author: AuthorFlags,
}

#[derive(Args)]
pub struct Resolve {
    /// A release's id, or its beginning. For a deployment hook's release, the deployment's ARN works too
    pub id: String,
    /// The step whose outcome is unknown
    #[arg(long, value_name = "NAME", value_parser = filled)]
    pub step: String,
    /// Whether the step passed or failed
    #[arg(long = "as", value_name = "OUTCOME", ignore_case = true)]
    pub resolution: Resolution,
    /// How you found out. This is recorded with the release
    #[arg(long, value_name = "TEXT", value_parser = filled)]
    pub reason: String,
    #[command(flatten)]
    pub author: AuthorFlags,
}

/// Refuses an empty value. A spec treats one as if the key were left out, so `--image "$UNSET"`
/// would silently deploy something other than what was meant.
fn filled(value: &str) -> Result<String, &'static str> {
    if value.trim().is_empty() {
        return Err("it is empty; is a variable not set?");
    }
    Ok(value.to_owned())
}

/// A dry run sends no actor, note or request id. So the stack's rules for them are applied here,
/// where every command meets them.
fn label(value: &str) -> Result<String, String> {
    Name::Label.check(value.trim())?;
    Ok(filled(value)?)
}

fn note(value: &str) -> Result<String, String> {
    let mut problems = Problems::default();
    problems.remark("", &value.trim().to_owned());
    problems.or(value.to_owned()).map_err(|problems| problems.to_string())
}

fn ordinal(value: &str) -> Result<String, String> {
    filled(value)?.trim().parse::<Ordinal>()?;
    Ok(value.trim().to_owned())
}

fn stack_name(value: &str) -> Result<String, &'static str> {
    if !value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err("a stack's name holds only letters, digits and hyphens");
    }
    filled(value)
}

fn grant_name(value: &str) -> Result<String, String> {
    Name::Alias.check(&filled(value)?)?;
    Ok(value.to_owned())
}

fn url(value: &str) -> Result<String, &'static str> {
    match value.parse::<http::Uri>().as_ref().map(http::Uri::scheme_str) {
        Ok(Some("http" | "https")) => Ok(value.to_owned()),
        _ => Err("it must begin with http:// or https://"),
    }
}
