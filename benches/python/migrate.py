"""The baseline release: runs the migration, waits for it, and updates the service."""

from typing import Any

import boto3

ecs = boto3.client("ecs")


def handler(event: dict[str, Any], context: object) -> None:
    cluster, definition = event["Cluster"], event["TaskDefinition"]
    service = ecs.describe_services(cluster=cluster, services=event["Services"])["services"][0]
    started = ecs.run_task(
        cluster=cluster,
        taskDefinition=definition,
        launchType="FARGATE",
        networkConfiguration=service["networkConfiguration"],
        overrides={"containerOverrides": [{"name": "app", "command": event["Command"]}]},
    )
    tasks = [started["tasks"][0]["taskArn"]]
    ecs.get_waiter("tasks_stopped").wait(cluster=cluster, tasks=tasks)
    task = ecs.describe_tasks(cluster=cluster, tasks=tasks)["tasks"][0]
    if task["containers"][0].get("exitCode") != 0:
        raise RuntimeError(f"the migration failed: {task.get('stoppedReason')}")
    ecs.update_service(cluster=cluster, service=service["serviceName"], taskDefinition=definition)
