# A proxy on port 80 of every host, and an app that is placed only where the proxy is ready.
#
#   aws cloudformation deploy --stack-name proxy --template-file proxy.yaml \
#     --parameter-overrides Cluster=prod AutoScalingGroup=prod-hosts Proxy=proxy:3 App=web:42
#
# Tag the group `gatepost:cluster=prod` first. Give the proxy's definition `hostPort: 80` and a health
# check. To upgrade it, change `Proxy`: each host stops the old task before it starts the new one.
AWSTemplateFormatVersion: "2010-09-09"
Description: A host proxy kept by gatepost, and an app that waits for it

Parameters:
  Gatepost:
    Type: String
    Description: The name of the gatepost stack.
    Default: gatepost
  Cluster:
    Type: String
  AutoScalingGroup:
    Type: String
  Proxy:
    Type: String
    Description: The proxy's task definition, with its revision.
  App:
    Type: String
    Description: The app's task definition.

Resources:
  Fleet:
    Type: Custom::GatepostFleet
    Properties:
      ServiceToken: {Fn::ImportValue: !Sub "${Gatepost}-ServiceToken"}
      Cluster: !Ref Cluster
      AutoScalingGroup: !Ref AutoScalingGroup
      # A host whose proxy does not come up is replaced, rather than put behind the load balancer.
      OnLaunchTimeout: Abandon

  Daemon:
    Type: Custom::GatepostDaemon
    Properties:
      ServiceToken: {Fn::ImportValue: !Sub "${Gatepost}-ServiceToken"}
      Cluster: !Ref Cluster
      Name: proxy
      TaskDefinition: !Ref Proxy
      Rollout: {MaxUnavailable: 1, MinReady: 5s}

  Service:
    Type: AWS::ECS::Service
    DependsOn: Daemon
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref App
      DesiredCount: 2
      LaunchType: EC2
      PlacementConstraints:
        - Type: memberOf
          Expression: attribute:gatepost.ready == true
