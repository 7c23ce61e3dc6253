# nginx finishes its requests on SIGQUIT, and is given two minutes for them. The stack needs RelayImage.
Cluster: prod
Name: proxy
TaskDefinition: nginx:3
StopSignal: SIGQUIT
StopTimeout: 2m
