# A Fargate service that CloudFormation updates only once its migration has passed.
#
#   aws cloudformation deploy --stack-name web --template-file cloudformation.yaml \
#     --parameter-overrides Cluster=prod TaskDefinition=web:42 \
#       Subnets=subnet-0a1b2c3d SecurityGroups=sg-0a1b2c3d
#
# Put your own migration in `Command`. If the stack has the task definition too, `!Ref` that in
# place of the parameter.
AWSTemplateFormatVersion: "2010-09-09"
Description: An ECS service behind a gatepost release

Parameters:
  Gatepost:
    Type: String
    Description: The name of the gatepost stack.
    Default: gatepost
  Cluster:
    Type: String
  TaskDefinition:
    Type: String
    Description: With its revision, since CloudFormation acts only when a property changes.
  Subnets:
    Type: List<AWS::EC2::Subnet::Id>
  SecurityGroups:
    Type: List<AWS::EC2::SecurityGroup::Id>

Resources:
  # It has no `Services`, since CloudFormation owns the service, and so states its own network.
  Gate:
    Type: Custom::GatepostRelease
    Properties:
      ServiceToken: {Fn::ImportValue: !Sub "${Gatepost}-ServiceToken"}
      ServiceTimeout: 1800
      Cluster: !Ref Cluster
      TaskDefinition: !Ref TaskDefinition
      Command: [bin/rails, "db:migrate"]
      LaunchType: FARGATE
      NetworkConfiguration:
        AwsvpcConfiguration:
          Subnets: !Ref Subnets
          SecurityGroups: !Ref SecurityGroups

  Service:
    Type: AWS::ECS::Service
    Properties:
      Cluster: !Ref Cluster
      # Taking it from the gate is what makes the service wait.
      TaskDefinition: !GetAtt Gate.TaskDefinition
      DesiredCount: 2
      LaunchType: FARGATE
      NetworkConfiguration:
        AwsvpcConfiguration:
          Subnets: !Ref Subnets
          SecurityGroups: !Ref SecurityGroups
      DeploymentConfiguration:
        DeploymentCircuitBreaker: {Enable: true, Rollback: true}

Outputs:
  ReleaseId:
    Description: For GetRelease and GetLogs.
    Value: !GetAtt Gate.Id
