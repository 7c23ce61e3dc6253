//! The text that follows the flags in `--help`: where to begin, and examples of the main commands.
//!
//! A test parses each indented `gatepost` line, so an example cannot outlive one of its flags.

pub const GATEPOST: &str = "\
A release runs one-off tasks called steps, such as a database migration. It updates your
services only after the steps pass. A daemon is a task that gatepost keeps running on every
EC2 host of a cluster.

To try it without an AWS account, watch the demo or start a sandbox:
  gatepost demo
  gatepost sandbox

To begin in your own account, install it and then deploy:
  gatepost install --cluster prod
  gatepost deploy --cluster prod --service web --image repo/web:9f2c -- bin/rails db:migrate

In a folder with a gatepost.yaml, commands take the cluster and the services from that file:
  gatepost status
  gatepost logs --service web --follow

Exit codes:
  0  It succeeded.
  1  The release, task or rollout failed.
  2  The command was wrong, or the request was refused.
  3  The result is unknown. The work may still be going on.";

pub const DEPLOY: &str = "\
A step is a one-off task that runs before the services are updated. If a step fails, the services
stay as they are. Ctrl-C only stops watching: the release goes on in AWS.

Run a migration in the new image, then update the service:
  gatepost deploy --cluster prod --service web --image repo/web:9f2c -- bin/rails db:migrate

Update the service without a migration:
  gatepost deploy --cluster prod --service web --image repo/web:9f2c --no-steps

See what a release that is described in a file would do:
  gatepost deploy release.yaml --image repo/web:9f2c --dry-run

Release to production the very build that staging runs:
  gatepost status --vars staging.yaml --json > staging.json
  gatepost deploy --vars production.yaml --promote staging.json

Change one variable, and nothing else:
  gatepost deploy --cluster prod --service web --set-env LOG_LEVEL=debug";

pub const ROLLBACK: &str = "\
A rollback does not undo migrations, so the old code must work with the new schema.

Undo the last release of a service:
  gatepost rollback --cluster prod --service web

Take the application in gatepost.yaml back to a version:
  gatepost rollback --to 9f2c";

pub const RUN: &str = "\
See which migrations have run:
  gatepost run --cluster prod --service web -- bin/rails db:migrate:status";

pub const EXEC: &str = "\
It uses ECS Exec with your own credentials, and needs AWS's Session Manager plugin. The exit code is
the plugin's, and says nothing of the command. In a script, use run.

Open a console:
  gatepost exec --cluster prod --service web -- bin/rails console";

pub const FREEZE: &str = "\
A freeze holds a cluster, a lock, or a service and its lock. Releases that are waiting there fail.
One that has already started is left to finish. Rollbacks, restarts and runs still work.

Block releases of a service for two hours:
  gatepost freeze --cluster prod --service web --reason 'Checkout is down' --for 2h

Block every release in a cluster for two weeks:
  gatepost freeze --cluster prod --reason Holidays --for 14d";

pub const UNFREEZE: &str = "\
Allow releases of a service again:
  gatepost unfreeze --cluster prod --service web";

pub const APPLY: &str = "\
A daemon is a task that gatepost keeps running on every EC2 host of a cluster. A fleet is an Auto
Scaling group whose instances wait for their daemons when they launch and when they terminate. A grant
says what may be done through one alias of the stack's function; apply prints the policy that uses it.

With this in daemons.yaml:
  Cluster: prod
  Name: agent
  TaskDefinition: agent:1

Start the daemon on every host, or update it:
  gatepost apply daemons.yaml";

pub const DELETE: &str = "\
Remove one daemon:
  gatepost delete --cluster prod --daemon agent

Remove everything that a file describes:
  gatepost delete daemons.yaml";

pub const RESTART: &str = "\
The new tasks run the same code, even if a tag has been pushed over. No step runs.

Restart a service after rotating a secret:
  gatepost restart --cluster prod --service web

Restart a daemon:
  gatepost restart --cluster prod --daemon agent";

pub const STATUS: &str = "\
See what is live in a cluster:
  gatepost status --cluster prod

Watch a release until it ends:
  gatepost status r-1a2b16bcc952357c7 --follow";

pub const HISTORY: &str = "\
See who released a service, and when:
  gatepost history --cluster prod --service web

See what changed around 14:05 UTC:
  gatepost history --cluster prod --since 13:30 --until 14:10";

pub const LOGS: &str = "\
Watch a service's output:
  gatepost logs --cluster prod --service web --follow

Read the output of a release's migration:
  gatepost logs r-1a2b16bcc952357c7 --step migrate

Watch a daemon's output:
  gatepost logs --cluster prod --daemon agent --follow";

pub const RESOLVE: &str = "\
If gatepost cannot tell whether a step passed, it holds back later releases on the same lock. Find
out what the step did, and record that here. The release stays failed, so deploy again afterwards.

Record that a migration did finish:
  gatepost resolve r-1a2b16bcc952357c7 --step migrate --as passed --reason 'The index exists'";

pub const VALIDATE: &str = "\
Check two files:
  gatepost validate release.yaml daemons.yaml";

pub const INSTALL: &str = "\
gatepost runs in your account as a CloudFormation stack. This command shows what it will create or
change, and asks before it goes ahead.

Install gatepost for a cluster, or add that cluster to the stack:
  gatepost install --cluster prod

Upgrade the stack to this command's version:
  gatepost install";
