# A Fargate service that migrates before each of its deployments, whichever tool starts them.
#
#   aws cloudformation deploy --stack-name web --template-file ecs-hook.yaml \
#     --parameter-overrides Cluster=prod TaskDefinition=web:42 \
#       Subnets=subnet-0a1b2c3d SecurityGroups=sg-0a1b2c3d
#
# Put your own migration in `Command`. For a service that you have already, copy `LifecycleHooks`.
AWSTemplateFormatVersion: "2010-09-09"
Description: An ECS service with gatepost's deployment hook

Parameters:
  Gatepost:
    Type: String
    Description: The name of the gatepost stack.
    Default: gatepost
  Cluster:
    Type: String
  TaskDefinition:
    Type: String
  Subnets:
    Type: List<AWS::EC2::Subnet::Id>
  SecurityGroups:
    Type: List<AWS::EC2::SecurityGroup::Id>

Resources:
  Service:
    Type: AWS::ECS::Service
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref TaskDefinition
      DesiredCount: 2
      LaunchType: FARGATE
      NetworkConfiguration:
        AwsvpcConfiguration:
          Subnets: !Ref Subnets
          SecurityGroups: !Ref SecurityGroups
      DeploymentConfiguration:
        Strategy: ROLLING
        DeploymentCircuitBreaker: {Enable: true, Rollback: true}
        LifecycleHooks:
          - LifecycleStages: [PRE_SCALE_UP]
            HookTargetArn: {Fn::ImportValue: !Sub "${Gatepost}-HookArn"}
            RoleArn: {Fn::ImportValue: !Sub "${Gatepost}-HookRoleArn"}
            # A release spec. Cluster, task definition and network come from the deployment.
            HookDetails:
              Command: [bin/rails, "db:migrate"]
              StepTimeout: 30m
