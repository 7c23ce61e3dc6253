#!/usr/bin/env bash
# A gated release with ecs-deploy: ecs-deploy.sh IMAGE COMMAND_AS_JSON
set -euo pipefail

ecs update web --image app "$1" --no-deregister
# `ecs run` only starts a task, and does not wait for it.
bash "$(dirname "$0")/migrate.sh" web "$2"
ecs deploy prod web --image app "$1" --no-deregister
