# Under managed scaling, let ECS's own DAEMON service start the tasks. gatepost still holds each new
# host back until its task is healthy, and says which hosts lack one.
Cluster: prod
Name: metrics
Service: metrics-agent
Where: attribute:ecs.os-type == linux
