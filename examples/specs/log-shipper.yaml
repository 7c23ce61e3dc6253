# Fluent Bit on every host, up before any app and stopped after the last one.
#
#   gatepost apply log-shipper.yaml
#
# Tag the group `gatepost:cluster=prod` first. Apps that must not start without the shipper add the
# placement constraint `attribute:gatepost.ready == true`.
Cluster: prod
Name: logs
TaskDefinition: fluent-bit:7
# Time to flush its buffers.
StopTimeout: 60s
Rollout: {MaxUnavailable: 10%, Canary: 1, MinReady: 30s}
---
Cluster: prod
AutoScalingGroup: prod-hosts
DrainTimeout: 20m
