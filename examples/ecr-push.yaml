# A rule that releases each image that is pushed to an ECR repository with a tag such as release-42.
#
#   aws cloudformation deploy --stack-name release-web-on-push --template-file ecr-push.yaml \
#     --parameter-overrides Repository=web Cluster=prod Service=web
#
# Put your own migration in `Command`. Nobody waits for the verdict: ListReleases has it.
AWSTemplateFormatVersion: "2010-09-09"
Description: Starts a gatepost release when an image is pushed

Parameters:
  Gatepost:
    Type: String
    Description: The name of the gatepost stack.
    Default: gatepost
  Repository:
    Type: String
    Description: The name of the repository that the service's image comes from.
  TagPrefix:
    Type: String
    Default: release-
  Cluster:
    Type: String
    Description: The name of the cluster, and so of the grant that gatepost install made for it.
  Service:
    Type: String

Resources:
  Rule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ecr]
        detail-type: [ECR Image Action]
        detail:
          action-type: [PUSH]
          result: [SUCCESS]
          repository-name: [!Ref Repository]
          # This also leaves out the untagged parts of a multi-platform image.
          image-tag: [{prefix: !Ref TagPrefix}]
      Targets:
        - Id: gatepost
          Arn:
            Fn::Sub:
              - ${ApiArn}:${Cluster}
              - ApiArn: {Fn::ImportValue: !Sub "${Gatepost}-ApiArn"}
          InputTransformer:
            InputPathsMap:
              id: $.id
              time: $.time
              digest: $.detail.image-digest
            # An event can arrive twice, and its id makes both one release. The digest is used
            # because the tag may have moved by the time the release has its turn. Events can
            # arrive out of order, and the time keeps an earlier push from replacing a later one.
            InputTemplate: !Sub |
              {
                "Action": "Release",
                "RequestId": "<id>",
                "Pipeline": "ecr/${Repository}",
                "Build": "<time>",
                "Spec": {
                  "Cluster": "${Cluster}",
                  "Services": ["${Service}"],
                  "Image": "${AWS::AccountId}.dkr.ecr.${AWS::Region}.${AWS::URLSuffix}/${Repository}@<digest>",
                  "Command": ["bin/rails", "db:migrate"]
                }
              }

  Permission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName:
        Fn::Sub:
          - ${ApiArn}:${Cluster}
          - ApiArn: {Fn::ImportValue: !Sub "${Gatepost}-ApiArn"}
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Rule.Arn
