# Sends each failed release and daemon rollout to an SNS topic, in plain words.
#
#   aws cloudformation deploy --stack-name gatepost-notifications --template-file notifications.yaml \
#     --capabilities CAPABILITY_IAM --parameter-overrides Email=ops@example.com
#
# A state machine words the message. A rule's input transformer does not escape what it inserts, so
# it would lose every failure whose reason holds a quotation mark, as many of ECS's do.
AWSTemplateFormatVersion: "2010-09-09"
Description: Tells an SNS topic of gatepost's failures

Parameters:
  Email:
    Type: String
    Description: An address to subscribe to the topic, such as that of a chat channel. It must confirm.
    Default: ""

Conditions:
  HasEmail: !Not [!Equals [!Ref Email, ""]]

Resources:
  Topic:
    Type: AWS::SNS::Topic

  Subscription:
    Type: AWS::SNS::Subscription
    Condition: HasEmail
    Properties:
      TopicArn: !Ref Topic
      Protocol: email
      Endpoint: !Ref Email

  Rule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [gatepost]
        detail-type: [Release State Change, Daemon State Change]
        detail:
          State: [FAILED, ROLLED_BACK, HALTED]
      Targets:
        - Id: notify
          Arn: !Ref Notifier
          RoleArn: !GetAtt RuleRole.Arn

  Notifier:
    Type: AWS::StepFunctions::StateMachine
    Properties:
      RoleArn: !GetAtt NotifierRole.Arn
      DefinitionSubstitutions:
        Partition: !Ref AWS::Partition
        Topic: !Ref Topic
      Definition:
        QueryLanguage: JSONata
        StartAt: Choose
        States:
          Choose:
            Type: Choice
            Choices:
              - Condition: "{% $states.input.`detail-type` = 'Daemon State Change' %}"
                Next: Daemon
            Default: Release
          Release:
            Type: Pass
            Output: >-
              {% $states.input.detail.{
                'Subject': Kind & ' failed in ' & Cluster,
                'Lines': [
                  'Release ' & Id & ' failed: ' & Error.Message,
                  Version ? 'Version: ' & Version,
                  Actor ? 'Asked for by: ' & Actor,
                  Note ? 'Note: ' & Note,
                  'To see more: gatepost status ' & Id
                ]
              } %}
            Next: Publish
          Daemon:
            Type: Pass
            Output: >-
              {% $states.input.detail.{
                'Subject': 'Rollout failed in ' & Cluster,
                'Lines': [
                  'The rollout of the daemon ' & Name & ' failed: ' & Summary,
                  'To see more: gatepost status --cluster ' & Cluster & ' --daemon ' & Name
                ]
              } %}
            Next: Publish
          Publish:
            Type: Task
            Resource: arn:${Partition}:states:::sns:publish
            Arguments:
              TopicArn: ${Topic}
              # SNS refuses a subject of 100 characters or more.
              Subject: "{% $substring($states.input.Subject, 0, 99) %}"
              Message: '{% $join($states.input.Lines, "\n") %}'
            Retry:
              - ErrorEquals: [States.ALL]
            End: true

  RuleRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: states:StartExecution
                Resource: !Ref Notifier

  NotifierRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: states.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: publish
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref Topic

Outputs:
  TopicArn:
    Value: !Ref Topic
