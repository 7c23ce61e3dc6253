name: gatepost deploy
description: Run a migration on Amazon ECS under a lock, and update the service only after it passes

# Most inputs are the flag of `gatepost deploy` with that name; docs/guides/github-actions.md is the manual. The default
# tells an input that was left out from one that an unset variable has made empty, which is refused.
inputs:
  file:
    description: A file of releases, whose keys the other inputs override
    default: (not given)
  command:
    description: The step's program and arguments, quoted as for a shell or as a JSON list. Nothing in it is expanded
    default: (not given)
  cluster:
    description: The cluster's name or ARN
    default: (not given)
  service:
    description: The services to update, one on each line
    default: (not given)
  image:
    description: The images, one on each line, each as IMAGE or CONTAINER=IMAGE
    default: (not given)
  promote:
    description: The output of status --json in another environment, whose images and version are released
    default: (not given)
  set-env:
    description: Variables to set in the containers, one NAME=VALUE on each line
    default: (not given)
  base:
    description: Where an image goes, service or latest
    default: (not given)
  definition:
    description: Task definition files, one on each line
    default: (not given)
  task-definition:
    description: The task definition to release, as family, family:revision or an ARN
    default: (not given)
  publish:
    description: Families to update after the services, one on each line
    default: (not given)
  var:
    description: Variables for the files, one NAME=VALUE on each line
    default: (not given)
  vars:
    description: Files of variables, one on each line
    default: (not given)
  container:
    description: The container that runs the steps, where there is a choice
    default: (not given)
  sidecar:
    description: Containers to run beside the steps, one on each line
    default: (not given)
  no-sidecars:
    description: If true, run the steps with only the containers that they depend on
    default: (not given)
  launch-like:
    description: The service whose network and capacity the steps borrow
    default: (not given)
  capture-logs:
    description: If true, send the steps' output to the stack's log group
    default: (not given)
  max-failed-tasks:
    description: Fail a service's deployment once this many of its new tasks have failed
    default: (not given)
  progress-timeout:
    description: Fail a service's deployment once it has made no progress for this long
    default: (not given)
  on-failure:
    description: What a failed service or check leads to, halt or rollback
    default: (not given)
  force-new-deployment:
    description: If true, deploy a service even if it is on the revision already
    default: (not given)
  lock:
    description: Releases with one lock run one at a time
    default: (not given)
  version:
    description: Names the code, such as a commit; a step that has passed for it is skipped
    default: (not given)
  run-if-changed:
    description: Image labels, one on each line; a step is skipped if they are as they were when it last passed
    default: (not given)
  parallel:
    description: How many of a file's consecutive gates may run at once
    default: (not given)
  rerun:
    description: If true, run the steps whatever has passed before
    default: (not given)
  supersede:
    description: If true, end the lock's queued and deploying releases
    default: (not given)
  ignore-freeze:
    description: If true, go ahead even if the lock is frozen
    default: (not given)
  no-steps:
    description: If true, update the services without running steps
    default: (not given)
  pipeline:
    description: What makes the builds; by default this repository's workflow and branch
    default: (not given)
  build:
    description: This build's number or time; by default the run's number
    default: (not given)
  allow-older:
    description: If true, go ahead even if a later build of the pipeline is live
    default: (not given)
  request-id:
    description: A repeat with this id gets the same release, running or ended
    default: (not given)
  dry-run:
    description: If true, put the plan in the job's summary and change nothing
    default: (not given)
  no-wait:
    description: If true, return once the release is accepted
    default: (not given)
  actor:
    description: Who asks; by default whoever set the workflow off
    default: (not given)
  note:
    description: Anything worth keeping with the release, such as a ticket
    default: (not given)
  stack:
    description: The name of gatepost's stack
    default: (not given)
  grant:
    description: The grant to call the stack through, which is the alias that the job's role may invoke
    default: (not given)
  region:
    description: The AWS Region of the stack
    default: (not given)
  gatepost:
    description: The command to run. By default it is the one on PATH, or else one built from this action's source
    default: (not given)
  working-directory:
    description: The folder that the files' paths start from
    default: .

outputs:
  id:
    description: The release's id
    value: ${{ steps.deploy.outputs.id }}
  state:
    description: SUCCEEDED or FAILED; with no-wait, also QUEUED, RUNNING or DEPLOYING
    value: ${{ steps.deploy.outputs.state }}
  summary:
    description: One sentence on what happened
    value: ${{ steps.deploy.outputs.summary }}
  task-definition:
    description: The ARN of the task definition that was released
    value: ${{ steps.deploy.outputs.task-definition }}
  error-code:
    description: Why it failed or was refused, such as StepFailed or Frozen
    value: ${{ steps.deploy.outputs.error-code }}
  status:
    description: The whole status as JSON, or the plan in a dry run
    value: ${{ steps.deploy.outputs.status }}

runs:
  using: composite
  steps:
    - id: deploy
      # Alpine has no bash.
      shell: sh
      working-directory: ${{ inputs.working-directory }}
      # The inputs come in through the environment: in the script, an expression would run as code.
      env:
        GATEPOST_INPUTS: ${{ toJSON(inputs) }}
      run: exec python3 "$GITHUB_ACTION_PATH/action/deploy.py"
