#!/usr/bin/env bash
# A gated release on the AWS CLI's own waiters: aws-cli.sh IMAGE COMMAND_AS_JSON
set -euo pipefail

definition=$(sed "s|IMAGE|$1|" web.json)
revision=$(aws ecs register-task-definition --cli-input-json "$definition" \
    --query taskDefinition.taskDefinitionArn --output text)
bash "$(dirname "$0")/migrate.sh" "$revision" "$2"
aws ecs update-service --cluster prod --service web --task-definition "$revision" >/dev/null
aws ecs wait services-stable --cluster prod --services web
