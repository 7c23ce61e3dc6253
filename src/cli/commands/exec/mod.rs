//! `gatepost exec`. It calls ECS with the user's own credentials, and needs no stack.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/developerguide/ecs-exec.html>

mod plugin;

use std::io::IsTerminal;
use std::process::Command;

use self::plugin::Plugin;
use crate::aws::ecs::Ecs;
use crate::cli::application::{Application, Named};
use crate::cli::args::{Exec, Global};
use crate::cli::destination::Destination;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::screen::Screen;
use crate::cli::session::{Session, shell};
use crate::cli::view::{Line, Tone};
use crate::model::{ClusterArn, Code, Definition, FaultKind, Service, Task, TaskStatus, name_in};

const USUAL_COMMAND: &str = "/bin/sh";

pub fn run(global: &Global, screen: &Screen, args: &Exec) -> Outcome {
    let named = Named {
        cluster: args.cluster.as_ref(),
        services: args.service.as_slice(),
        stands_alone: false,
    };
    let app = Application::find(screen, &args.app, named)?;
    let (cluster, service) = (app.cluster()?, app.first_service()?);
    let usual = app.for_steps(&service, "Container")?.and_then(|mut it| it.pop());
    let mut plugin = None;
    Destination::of([&cluster]).changing(true).reach(global, screen, async |session| {
        let found = Found::read(session, &cluster.as_str().into(), name_in(&service), args).await?;
        plugin = Some(found.open(session, args, usual.as_deref()).await?);
        Ok(())
    })?;
    plugin.map_or(Ok(()), plugin::hand_over)
}

/// The task to open a session in.
struct Found {
    ecs: Ecs,
    service: Service,
    task: Task,
    definition: Definition,
}

impl Found {
    async fn read(
        session: &Session<'_>,
        cluster: &ClusterArn,
        name: &str,
        args: &Exec,
    ) -> Outcome<Self> {
        let (ecs, here) = (Ecs::new(&session.sdk), cluster.name());
        let missing = |why| Failure::refused(Code::NotFound, why);
        let service = ecs.services(cluster, &[name]).await?.pop();
        let service = service
            .ok_or_else(|| missing(format!("there is no active service {name} in {here}")))?;
        let mut tasks = ecs.sample_tasks(cluster, name).await?;
        let wanted = args.task.as_deref().map(name_in).unwrap_or_default();
        tasks.retain(|task| {
            task.status == TaskStatus::Running && task.arn.name().starts_with(wanted)
        });
        if args.task.is_some() && tasks.len() > 1 {
            return Err(Failure::usage(format!(
                "several tasks of {name} begin with {wanted}; give more of the id"
            )));
        }
        let rank = |task: &Task| {
            (task.containers.iter().any(|it| it.exec_agent.is_some()), task.started_at)
        };
        let task = tasks.into_iter().max_by_key(rank).ok_or_else(|| {
            let logs = session.command(&["logs", "--cluster", here, "--service", name]);
            let which = if wanted.is_empty() { String::new() } else { format!(" {wanted}") };
            missing(format!("{name} has no running task{which}")).with_hints([("To see why", logs)])
        })?;
        let definition = ecs.definition(task.definition.as_str()).await?;
        let definition =
            definition.ok_or_else(|| missing(format!("{} no longer exists", task.definition)))?;
        Ok(Self { ecs, service, task, definition })
    }

    /// `usual` is the file's container, which only some of its services may have.
    async fn open(
        &self,
        session: &Session<'_>,
        args: &Exec,
        usual: Option<&str>,
    ) -> Outcome<Command> {
        let Self { ecs, service, task, definition } = self;
        let usual = usual.filter(|name| definition.container(name).is_some());
        let container = definition.main_container(args.container.as_deref().or(usual));
        let container =
            &container.map_err(|why| Failure::usage(format!("--container: {why}")))?.name;
        let plugin = match (Plugin::find(), self.obstacle(session, container)) {
            (Ok(plugin), None) => plugin,
            (Err(why), None) => return Err(Failure::usage(why)),
            (plugin, Some(failure)) => return Err(Failure { remark: plugin.err(), ..failure }),
        };
        // The agent splits the command into words as a shell would, and runs no shell.
        let words = shell(args.command.iter().map(String::as_str));
        let opened = ecs
            .execute(task, container, if words.is_empty() { USUAL_COMMAND } else { &words })
            .await;
        let opened = opened.map_err(|fault| {
            let needed =
                "Your own credentials need ecs:ExecuteCommand on the cluster and its tasks.";
            Failure {
                remark: (fault.kind == FaultKind::Denied).then(|| needed.into()),
                ..fault.into()
            }
        })?;
        let opened = opened.ok_or_else(|| self.unconnected(container))?;

        let (id, name) = (task.arn.name(), service.arn.name());
        let news = format!("Opening {container} in the task {id} of {name}");
        session.screen.aside([Line::new().toned(Tone::Quiet, news)]);
        if !args.command.is_empty() && !std::io::stdin().is_terminal() {
            session.screen.warn("the exit code will not say whether the command succeeded; in a script, use gatepost run");
        }
        let runtime = task.container(container).and_then(|it| it.runtime_id.as_deref());
        let target = format!("ecs:{}_{id}_{}", task.cluster.name(), runtime.unwrap_or_default());
        Ok(plugin.command(session, &opened, &target))
    }

    /// What ECS shows to be missing.
    fn obstacle(&self, session: &Session, container: &str) -> Option<Failure> {
        let (cluster, name) = (self.task.cluster.name(), self.service.arn.name());
        let restart = session.command(&["restart", "--cluster", cluster, "--service", name]);
        let enable = [
            "ecs",
            "update-service",
            "--cluster",
            cluster,
            "--service",
            name,
            "--enable-execute-command",
        ];
        let (why, hints) = match self
            .task
            .container(container)
            .and_then(|it| it.exec_agent.as_deref())
        {
            Some("RUNNING") => return None,
            None if !self.service.has_exec => (
                format!("{name} does not have ECS Exec enabled (enableExecuteCommand)"),
                vec![
                    ("To enable it", session.aws_command(&enable)),
                    ("Then, for tasks that have it", restart),
                ],
            ),
            None => (
                format!("the tasks of {name} were started before ECS Exec was enabled"),
                vec![("For tasks that have it", restart)],
            ),
            Some(_) if self.is_read_only(container) => (self.read_only(container), Vec::new()),
            Some(status) => (
                format!(
                    "the agent for ECS Exec in {container} is {status}, and not RUNNING; try again shortly"
                ),
                Vec::new(),
            ),
        };
        Some(Failure::usage(why).with_hints(hints))
    }

    fn is_read_only(&self, container: &str) -> bool {
        self.definition.document.container(container)["readonlyRootFilesystem"] == true
    }

    fn read_only(&self, container: &str) -> String {
        let name = self.definition.arn.name();
        format!(
            "{container} has readonlyRootFilesystem in {name}, and the agent for ECS Exec must write there"
        )
    }

    /// ECS does not say why an agent is not connected.
    fn unconnected(&self, container: &str) -> Failure {
        let role = match &self.definition.task_role {
            _ if self.is_read_only(container) => return Failure::usage(self.read_only(container)),
            Some(role) => format!("the task role {} must allow", name_in(role)),
            None => format!(
                "{} has no taskRoleArn. It needs a role that allows",
                self.definition.arn.name()
            ),
        };
        Failure::usage(format!(
            "the agent for ECS Exec in {container} is not connected: {role} ssmmessages:CreateControlChannel, \
             CreateDataChannel, OpenControlChannel and OpenDataChannel, and the task's network must reach \
             ssmmessages. A task that has just started may only need a moment"
        ))
    }
}
