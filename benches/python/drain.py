"""The baseline drain: sets DRAINING, polls until the host is empty, and completes the hook."""

import time
from typing import Any

import boto3

ecs = boto3.client("ecs")
autoscaling = boto3.client("autoscaling")


def handler(event: dict[str, Any], context: object) -> None:
    detail = event["detail"]
    cluster, instance = detail["NotificationMetadata"], detail["EC2InstanceId"]
    listed = ecs.list_container_instances(cluster=cluster, filter=f"ec2InstanceId == {instance}")
    hosts = listed["containerInstanceArns"]
    ecs.update_container_instances_state(
        cluster=cluster, containerInstances=hosts, status="DRAINING"
    )
    while True:
        found = ecs.describe_container_instances(cluster=cluster, containerInstances=hosts)
        host = found["containerInstances"][0]
        if host["runningTasksCount"] + host["pendingTasksCount"] == 0:
            break
        time.sleep(10)
    autoscaling.complete_lifecycle_action(
        AutoScalingGroupName=detail["AutoScalingGroupName"],
        LifecycleHookName=detail["LifecycleHookName"],
        LifecycleActionToken=detail["LifecycleActionToken"],
        LifecycleActionResult="CONTINUE",
    )
