# Under managed scaling, let ECS's own DAEMON service start the tasks. gatepost holds each new host
# back until its task is healthy, and tries each new TaskDefinition on one host before the service
# gets it. For that, the service needs this placement constraint:
#
#   {"type": "memberOf", "expression": "attribute:gatepost.canary.logs not_exists"}
#
# Leave TaskDefinition out if something else deploys the service.
Cluster: elastic
Name: logs
Service: log-agent
TaskDefinition: log-agent:1
MaxUnready: 50%
---
Cluster: elastic
AutoScalingGroup: elastic-hosts
