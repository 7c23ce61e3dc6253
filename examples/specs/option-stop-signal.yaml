# nginx finishes its requests on SIGQUIT, and is given two minutes for them. The stack needs RelayImage.
Cluster: prod
Name: proxy
TaskDefinition: nginx:3
StopSignal: SIGQUIT
StopTimeout: 2m
# The image's own, which ECS does not reveal.
EntryPoint: [/docker-entrypoint.sh]
Command: [nginx, -g, "daemon off;"]
