# A state machine that migrates, updates a service, and waits for both with a task token.
#
#   aws cloudformation deploy --stack-name release-web --template-file step-functions.yaml \
#     --capabilities CAPABILITY_IAM --parameter-overrides Cluster=prod Service=web
#   aws stepfunctions start-execution --state-machine-arn ARN --input '{"TaskDefinition": "web:42"}'
#
# Put your own migration in `Command`.
AWSTemplateFormatVersion: "2010-09-09"
Description: Releases an ECS service through gatepost

Parameters:
  Gatepost:
    Type: String
    Description: The name of the gatepost stack.
    Default: gatepost
  Cluster:
    Type: String
    Description: The name of the cluster, and so of the grant that gatepost install made for it.
  Service:
    Type: String

Resources:
  StateMachine:
    Type: AWS::StepFunctions::StateMachine
    Properties:
      RoleArn: !GetAtt Role.Arn
      DefinitionSubstitutions:
        GrantArn:
          Fn::Sub:
            - ${ApiArn}:${Cluster}
            - ApiArn: {Fn::ImportValue: !Sub "${Gatepost}-ApiArn"}
        Cluster: !Ref Cluster
        Partition: !Ref AWS::Partition
        Service: !Ref Service
      Definition:
        StartAt: Release
        States:
          Release:
            Type: Task
            Resource: arn:${Partition}:states:::lambda:invoke.waitForTaskToken
            Parameters:
              FunctionName: ${GrantArn}
              Payload:
                Action: Release
                TaskToken.$: $$.Task.Token
                # A retry then gets the same release, and migrates nothing twice. A redrive keeps
                # the execution's id, and its count makes it a new release.
                RequestId.$: States.Format('{}/{}', $$.Execution.Id, $$.Execution.RedriveCount)
                Spec:
                  Cluster: ${Cluster}
                  TaskDefinition.$: $.TaskDefinition
                  Services: ["${Service}"]
                  Command: [bin/rails, "db:migrate"]
            # gatepost sends a heartbeat at least every two minutes.
            HeartbeatSeconds: 300
            # Past the release's own limit of three hours, whose failure says more.
            TimeoutSeconds: 11400
            Retry:
              - ErrorEquals:
                  - Gatepost.Unavailable
                  - Lambda.AWSLambdaException
                  - Lambda.SdkClientException
                  - Lambda.ServiceException
                  - Lambda.TooManyRequestsException
                IntervalSeconds: 2
                BackoffRate: 2
                MaxAttempts: 6
            # Any other failure ends the execution under its own name, such as Gatepost.TimedOut.
            Catch:
              - ErrorEquals: [Gatepost.StepFailed]
                Next: ReadStatus
            End: true
          # The cause is the release's status as JSON text. Tell your team from here.
          ReadStatus:
            Type: Pass
            Parameters:
              Status.$: States.StringToJson($.Cause)
            Next: MigrationFailed
          MigrationFailed:
            Type: Fail
            Error: MigrationFailed
            CausePath: $.Status.Error.Message

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: states.amazonaws.com}
            Action: sts:AssumeRole
            Condition:
              StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}
      Policies:
        - PolicyName: release
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  Fn::Sub:
                    - ${ApiArn}:${Cluster}
                    - ApiArn: {Fn::ImportValue: !Sub "${Gatepost}-ApiArn"}

Outputs:
  StateMachineArn:
    Value: !Ref StateMachine
