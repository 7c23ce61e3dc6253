#!/usr/bin/env bash
# A gated release with ecs-deploy: ecs-deploy.sh IMAGE COMMAND_AS_JSON
# Its `run` only starts a task, so the AWS CLI waits for that and reads its exit code.
set -euo pipefail

ecs update web --image app "$1" --no-deregister
task=$(ecs run prod web --command app "$2" --launchtype FARGATE \
    --subnet subnet-0a1b --securitygroup sg-0c2d | grep -o 'arn:aws:ecs:.*:task/.*')
aws ecs wait tasks-stopped --cluster prod --tasks "$task"
code=$(aws ecs describe-tasks --cluster prod --tasks "$task" --query 'tasks[0].containers[0].exitCode')
[[ $code == 0 ]]
ecs deploy prod web --image app "$1" --no-deregister
