#!/usr/bin/env bash
# A gated release on the AWS CLI's own waiters: aws-cli.sh IMAGE COMMAND_AS_JSON
set -euo pipefail

definition=$(sed "s|IMAGE|$1|" web.json)
revision=$(aws ecs register-task-definition --cli-input-json "$definition" \
    --query taskDefinition.taskDefinitionArn --output text)
task=$(aws ecs run-task --cluster prod --task-definition "$revision" --launch-type FARGATE \
    --network-configuration 'awsvpcConfiguration={subnets=[subnet-0a1b],securityGroups=[sg-0c2d]}' \
    --overrides "{\"containerOverrides\": [{\"name\": \"app\", \"command\": $2}]}" \
    --query 'tasks[0].taskArn' --output text)
aws ecs wait tasks-stopped --cluster prod --tasks "$task"
code=$(aws ecs describe-tasks --cluster prod --tasks "$task" --query 'tasks[0].containers[0].exitCode')
[[ $code == 0 ]]
aws ecs update-service --cluster prod --service web --task-definition "$revision" >/dev/null
aws ecs wait services-stable --cluster prod --services web
