#!/usr/bin/env bash
# Runs a task with the AWS CLI, and fails unless it exits with 0: migrate.sh DEFINITION COMMAND_AS_JSON
set -euo pipefail

task=$(aws ecs run-task --cluster prod --task-definition "$1" --launch-type FARGATE \
    --network-configuration 'awsvpcConfiguration={subnets=[subnet-0a1b],securityGroups=[sg-0c2d]}' \
    --overrides "{\"containerOverrides\": [{\"name\": \"app\", \"command\": $2}]}" \
    --query 'tasks[0].taskArn' --output text)
aws ecs wait tasks-stopped --cluster prod --tasks "$task"
code=$(aws ecs describe-tasks --cluster prod --tasks "$task" --query 'tasks[0].containers[0].exitCode')
[[ $code == 0 ]]
