AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: gatepost - gated releases and host daemons for Amazon ECS

Parameters:
  ClusterArns:
    Type: CommaDelimitedList
    Description: The ECS clusters that gatepost may act on, as exact ARNs in this account and Region.
    AllowedPattern: ^arn:aws[a-z-]*:ecs:[a-z0-9-]+:\d{12}:cluster/[\w-]+$
    ConstraintDescription: must be cluster ARNs without wildcards, separated by commas
  TaskRoleArns:
    Type: CommaDelimitedList
    Description: The task, execution and volume roles that gatepost may pass to ECS. An ARN may end in *.
    AllowedPattern: ^arn:aws[a-z-]*:iam::\d{12}:role/[^*?\s]+\*?$
    ConstraintDescription: must be role ARNs, or prefixes of role names followed by *, separated by commas
  FamilyPrefixes:
    Type: String
    Description: >-
      If not empty, gatepost may register, run and deploy only the task definition families whose names
      begin with one of these.
    # An empty item would let every family through. The limits keep FamilyPolicy within IAM's size.
    AllowedPattern: ^([\w-]+(,[\w-]+){0,39})?$
    MaxLength: 1000
    ConstraintDescription: must be up to 40 beginnings of names, in 1,000 characters, with commas and no spaces or *
    Default: ""
  PermissionsBoundary:
    Type: String
    Description: A managed policy that is the permissions boundary of each of the stack's roles.
    AllowedPattern: ^(arn:aws[a-z-]*:iam::(\d{12}|aws):policy/\S+)?$
    ConstraintDescription: must be a managed policy's ARN, or empty
    Default: ""
  RetentionDays:
    Type: String
    Description: For how many days the records of releases and other changes are kept.
    # A Number could have a fraction, with which no function would start.
    AllowedPattern: ^(9\d|[1-9]\d\d|[12]\d{3}|3[0-5]\d\d|36[0-4]\d|3650)$
    ConstraintDescription: must be a whole number from 90 to 3650
    Default: "400"
  RelayImage:
    Type: String
    Description: An image of gatepost-relay that tasks can pull. Only StopSignal needs it.
    Default: ""
  AlarmTopicArn:
    Type: String
    Description: An SNS topic that is told when an alarm goes off, and when it ends.
    AllowedPattern: ^(arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]+)?$
    ConstraintDescription: must be an SNS topic's ARN, or empty
    Default: ""
  Architecture:
    Type: String
    Description: The functions' processor. Give the same value to sam build and sam deploy.
    AllowedValues: [x86_64, arm64]
    Default: x86_64
  Monitoring:
    Type: String
    Description: >-
      Full has a dashboard, every metric and the alarms. Alarms has the alarms and only their metrics,
      which costs far less. None has no metric and no alarm.
    AllowedValues: [Full, Alarms, None]
    Default: Full

Conditions:
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  HasAlarms: !Not [!Equals [!Ref Monitoring, None]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundary, ""]]
  HasDashboard: !Equals [!Ref Monitoring, Full]
  HasFamilyPrefixes: !Not [!Equals [!Ref FamilyPrefixes, ""]]
  # Two stacks must not write the same metric, and only one can have the usual name. That one's
  # metrics have no dimension, as users' own dashboards expect; writing both would cost twice.
  HasStackDimension: !Not [!Equals [!Ref AWS::StackName, gatepost]]

Globals:
  Function:
    CodeUri: .
    Runtime: provided.al2023
    Architectures: [!Ref Architecture]
    MemorySize: 256
    Environment:
      # Lambda allows 4 KB. src/cli/install/limits.rs counts on what all but the lists take.
      Variables:
        GATEPOST_STACK: !Ref AWS::StackName
        GATEPOST_TABLE: !Ref Table
        GATEPOST_QUEUE_URL: !Ref Queue
        GATEPOST_CLUSTERS: !Join [",", !Ref ClusterArns]
        GATEPOST_TASK_ROLES: !Join [",", !Ref TaskRoleArns]
        GATEPOST_FAMILY_PREFIXES: !Ref FamilyPrefixes
        GATEPOST_RETENTION_DAYS: !Ref RetentionDays
        GATEPOST_RELAY_IMAGE: !Ref RelayImage
        GATEPOST_STEP_LOG_GROUP: !Ref StepLogs
        GATEPOST_MONITORING: !Ref Monitoring
        GATEPOST_METRICS_BY: !If [HasStackDimension, Stack, ""]
        GATEPOST_LOG: info

Resources:
  # Functions. One binary serves them all, and `Handler` picks which it is. SAM builds it once as
  # long as every function has the same `Metadata`.

  Controller:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: bootstrap}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-controller
      Description: Runs releases and keeps daemons on their hosts
      Handler: controller
      Role: !GetAtt ControllerRole.Arn
      LoggingConfig: {LogGroup: !Ref ControllerLogs}
      Timeout: 60
      # The controller wakes itself through its own queue, a chain that Lambda would otherwise cut
      # after about 16 links.
      RecursiveLoop: Allow
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            # A larger batch needs a batching window, which can hold a lone message for 20 seconds.
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            # The least that Lambda allows: ECS's rate limits are shared with the rest of the account.
            ScalingConfig: {MaximumConcurrency: 2}

  Api:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: bootstrap}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-api
      Description: Accepts releases, daemons and fleets, and reports on them
      Handler: api
      Role: !GetAtt ApiRole.Arn
      LoggingConfig: {LogGroup: !Ref ApiLogs}
      # Long enough for a caller to wait for a release.
      Timeout: 900

  # The function knows a grant by the alias that it was invoked through.
  ReadAlias:
    Type: AWS::Lambda::Alias
    Properties:
      Name: read
      Description: Reads statuses, history and plans, and changes nothing
      FunctionName: !Ref Api
      FunctionVersion: $LATEST

  CloudFormation:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: bootstrap}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-cloudformation
      Description: Accepts CloudFormation's custom resource requests
      Handler: cloudformation
      Role: !GetAtt CloudFormationRole.Arn
      LoggingConfig: {LogGroup: !Ref CloudFormationLogs}
      Timeout: 60

  Hook:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: bootstrap}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-hook
      Description: Holds an ECS deployment until its steps have passed
      Handler: hook
      Role: !GetAtt HookRole.Arn
      LoggingConfig: {LogGroup: !Ref HookLogs}
      Timeout: 60

  ControllerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-controller
      RetentionInDays: 90

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-api
      RetentionInDays: 90

  CloudFormationLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-cloudformation
      RetentionInDays: 90

  HookLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-hook
      RetentionInDays: 90

  # Steps with CaptureLogs write here, as their task's execution role or their host's role.
  StepLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /gatepost/${AWS::StackName}/steps
      RetentionInDays: 90

  # State and wake-ups.

  Table:
    Type: AWS::DynamoDB::Table
    # The table is the only record of which migrations have run.
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      # Six controller timeouts, as Lambda advises. The sweep retries sooner than this.
      VisibilityTimeout: 360
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 5

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600 # 14 days, the most that SQS allows

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue, !Ref DeadLetterQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: AcceptOurRules
            Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: "*" # in a queue's policy, that queue
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - !GetAtt TaskRule.Arn
                  - !GetAtt FailedTaskRule.Arn
                  - !GetAtt HostRule.Arn
                  - !GetAtt DeploymentRule.Arn
                  - !GetAtt LifecycleRule.Arn
                  - !GetAtt SpotRule.Arn
                  - !GetAtt SweepRule.Arn

  # Rules. Each puts the whole event on the queue, and the controller drops other clusters' events.
  #
  # A pattern may have 2,048 characters, which a long ClusterArns does not fit in:
  # https://docs.aws.amazon.com/eventbridge/latest/userguide/eb-quota.html
  # So `Clusters`, in the first three rules, names up to 12 clusters, and otherwise matches any. A
  # template cannot count, so `Mark` is the first word of the 13th ARN: `arn`, or nothing. That adds
  # a cut before the first alternative, or does not, and the piece after the first cut is taken.

  TaskRule:
    Type: AWS::Events::Rule
    Properties:
      Description: A task that gatepost started has changed
      # Task events carry environment values, so other one-off tasks' events must stay off the queue.
      EventPattern: !Sub
        - >-
          {"source": ["aws.ecs"], "detail-type": ["ECS Task State Change"],
          "detail": {"clusterArn": [${Clusters}], "startedBy": [{"prefix": "gatepost/"}]}}
        - Clusters: !Select
            - 1
            - !Split
              - <arn>
              - !Sub
                - <${Mark}>{"exists":true}<arn>"${Arns}"
                - Arns: !Join ['","', !Ref ClusterArns]
                  Mark: !Select [0, !Split [":", !Select [12, !Split [",", !Join ["", [!Join [",", !Ref ClusterArns], ",,,,,,,,,,,,"]]]]]]
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetterQueue.Arn}

  FailedTaskRule:
    Type: AWS::Events::Rule
    Properties:
      Description: A task of a service in one of gatepost's clusters has failed
      # A service's tasks have no overrides, so these events carry no environment values. "Task failed"
      # begins the reason for failed health checks.
      EventPattern: !Sub
        - >-
          {"source": ["aws.ecs"], "detail-type": ["ECS Task State Change"],
          "detail": {"clusterArn": [${Clusters}], "group": [{"prefix": "service:"}], "$or": [
          {"stopCode": ["EssentialContainerExited", "TaskFailedToStart"]},
          {"stoppedReason": [{"prefix": "Task failed"}]}]}}
        - Clusters: !Select
            - 1
            - !Split
              - <arn>
              - !Sub
                - <${Mark}>{"exists":true}<arn>"${Arns}"
                - Arns: !Join ['","', !Ref ClusterArns]
                  Mark: !Select [0, !Split [":", !Select [12, !Split [",", !Join ["", [!Join [",", !Ref ClusterArns], ",,,,,,,,,,,,"]]]]]]
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetterQueue.Arn}

  HostRule:
    Type: AWS::Events::Rule
    Properties:
      Description: A host in one of gatepost's clusters has changed
      EventPattern: !Sub
        - >-
          {"source": ["aws.ecs"], "detail-type": ["ECS Container Instance State Change"],
          "detail": {"clusterArn": [${Clusters}]}}
        - Clusters: !Select
            - 1
            - !Split
              - <arn>
              - !Sub
                - <${Mark}>{"exists":true}<arn>"${Arns}"
                - Arns: !Join ['","', !Ref ClusterArns]
                  Mark: !Select [0, !Split [":", !Select [12, !Split [",", !Join ["", [!Join [",", !Ref ClusterArns], ",,,,,,,,,,,,"]]]]]]
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetterQueue.Arn}

  DeploymentRule:
    Type: AWS::Events::Rule
    Properties:
      Description: A service's deployment has changed
      # These events name a service but no cluster, so the controller does the filtering.
      EventPattern:
        source: [aws.ecs]
        detail-type: [ECS Deployment State Change]
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetterQueue.Arn}

  LifecycleRule:
    Type: AWS::Events::Rule
    Properties:
      Description: One of gatepost's lifecycle hooks holds an instance
      # Another stack's hooks have the same names. The controller knows them by the cluster in their metadata.
      EventPattern:
        source: [aws.autoscaling]
        detail-type: [EC2 Instance-launch Lifecycle Action, EC2 Instance-terminate Lifecycle Action]
        detail:
          LifecycleHookName: [gatepost-launch, gatepost-terminate]
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetterQueue.Arn}

  SpotRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Spot is about to take an instance
      # These events name no cluster, so the controller does the filtering.
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Spot Instance Interruption Warning]
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetterQueue.Arn}

  SweepRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Makes up for lost events and wake-ups
      ScheduleExpression: rate(1 minute)
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetterQueue.Arn}

  # Alarms and the dashboard. Under `Monitoring: Full`, each metric also has the dimension `Cluster`.

  DeadLetterAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: gatepost could not handle a message. Read it in the dead-letter queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  SilentSweepAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: A cluster's sweeps have stopped finishing. Run `gatepost doctor`.
      Namespace: gatepost
      MetricName: SilentClusters # missing when the controller does not run at all
      Dimensions: !If [HasStackDimension, [{Name: Stack, Value: !Ref "AWS::StackName"}], !Ref AWS::NoValue]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  BlockedLockAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: A step's outcome is unknown or its task does not stop, and its lock waits for `gatepost resolve`.
      Namespace: gatepost
      MetricName: BlockedLocks
      Dimensions: !If [HasStackDimension, [{Name: Stack, Value: !Ref "AWS::StackName"}], !Ref AWS::NoValue]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  UncoveredHostAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasAlarms
    Properties:
      AlarmDescription: A host has lacked a daemon for too long. `gatepost status` says why.
      Namespace: gatepost
      MetricName: UncoveredHosts
      Dimensions: !If [HasStackDimension, [{Name: Stack, Value: !Ref "AWS::StackName"}], !Ref AWS::NoValue]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      OKActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      # Dashboards are global, and there may be a stack in each Region.
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub
        - |
          {
            "widgets": [
              {"type": "metric", "width": 8, "properties": {"title": "Releases", "region": "${AWS::Region}", "stat": "Sum",
                "metrics": [["gatepost", "ReleasesSucceeded"${OfStack}], ["gatepost", "ReleasesFailed"${OfStack}]]}},
              {"type": "metric", "width": 8, "properties": {"title": "Longest release and lock wait", "region": "${AWS::Region}", "stat": "Maximum",
                "metrics": [["gatepost", "ReleaseDuration"${OfStack}], ["gatepost", "LockWait"${OfStack}]]}},
              {"type": "metric", "width": 8, "properties": {"title": "Blocked locks", "region": "${AWS::Region}", "stat": "Maximum",
                "metrics": [["gatepost", "BlockedLocks"${OfStack}]]}},
              {"type": "metric", "width": 8, "properties": {"title": "Uncovered hosts", "region": "${AWS::Region}", "stat": "Maximum",
                "metrics": [["gatepost", "UncoveredHosts"${OfStack}]]}},
              {"type": "metric", "width": 8, "properties": {"title": "Daemon restarts", "region": "${AWS::Region}", "stat": "Sum",
                "metrics": [["gatepost", "DaemonRestarts"${OfStack}]]}},
              {"type": "metric", "width": 8, "properties": {"title": "Longest drain", "region": "${AWS::Region}", "stat": "Maximum",
                "metrics": [["gatepost", "DrainDuration"${OfStack}]]}},
              {"type": "metric", "width": 8, "properties": {"title": "Sweeps", "region": "${AWS::Region}", "stat": "Sum",
                "metrics": [["gatepost", "Sweeps"${OfStack}], ["gatepost", "SilentClusters"${OfStack}]]}},
              {"type": "metric", "width": 8, "properties": {"title": "Dead letters", "region": "${AWS::Region}", "stat": "Maximum",
                "metrics": [["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetterQueue.QueueName}"]]}}
            ]
          }
        - OfStack: !If [HasStackDimension, !Sub ', "Stack", "${AWS::StackName}"', ""]

  # Permissions. ECS calls are confined by the `ecs:cluster` condition, because a template cannot
  # turn a list of cluster ARNs into the ARNs of their tasks, hosts and services.
  #
  # A managed policy may have 6,144 characters, and a role's own policies 10,240 together, so each
  # names ClusterArns once at most:
  # https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_iam-quotas.html

  ClusterPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets every gatepost function read the clusters' own settings
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # This action has no `ecs:cluster` key; the cluster is its resource.
          - Sid: ReadClusters
            Effect: Allow
            Action: ecs:DescribeClusters
            Resource: !Ref ClusterArns

  SharedPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What every gatepost function may do
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # IAM authorises TransactWriteItems as the operations inside it.
          - Sid: KeepState
            Effect: Allow
            Action:
              - dynamodb:BatchGetItem
              - dynamodb:ConditionCheckItem
              - dynamodb:GetItem
              - dynamodb:PutItem
              - dynamodb:Query
            Resource: !GetAtt Table.Arn
          - Sid: WakeTheController
            Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
          - Sid: ReadServices
            Effect: Allow
            Action: [ecs:DescribeServiceRevisions, ecs:DescribeServices, ecs:ListServiceDeployments]
            Resource: "*"
            Condition:
              ArnEquals: {ecs:cluster: !Ref ClusterArns}
          # Cannot be scoped: this action has no resource type and no condition key.
          - Sid: ReadTaskDefinitions
            Effect: Allow
            Action: ecs:DescribeTaskDefinition
            Resource: "*"
          # Cannot be scoped further: a task definition may name an image in any account and Region.
          # Another account's repository must allow these too.
          - Sid: InspectImages
            Effect: Allow
            Action: [ecr:BatchGetImage, ecr:GetDownloadUrlForLayer]
            Resource: !Sub arn:${AWS::Partition}:ecr:*:*:repository/*
          # Cannot be scoped: this action has no resource type. It tells an image that does not
          # exist from one that a cache has yet to pull.
          - Sid: FindPullThroughCaches
            Effect: Allow
            Action: ecr:DescribePullThroughCacheRules
            Resource: "*"

  # A deployment's hook changes no service, so its function does without this.
  ServiceChecksPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What a function needs to know what services run, and which revision to build on
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: FindServicesAndTasks
            Effect: Allow
            Action: [ecs:DescribeTasks, ecs:ListServices, ecs:ListTasks]
            Resource: "*"
            Condition:
              ArnEquals: {ecs:cluster: !Ref ClusterArns}
          # Cannot be scoped: this action has no resource type and no condition key.
          - Sid: FindRevisions
            Effect: Allow
            Action: ecs:ListTaskDefinitions
            Resource: "*"

  DaemonChecksPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What a function needs to check a daemon or a fleet that is put or deleted
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # This action has no `ecs:cluster` key; the cluster is its resource.
          - Sid: TryHostFilters
            Effect: Allow
            Action: ecs:ListContainerInstances
            Resource: !Ref ClusterArns
          # Cannot be scoped further: a capacity provider's ARN does not name its cluster.
          - Sid: FindManagedScaling
            Effect: Allow
            Action: ecs:DescribeCapacityProviders
            Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:capacity-provider/*
          # Cannot be scoped: these actions have no resource type and no condition key.
          - Sid: ReadGroups
            Effect: Allow
            Action: [autoscaling:DescribeAutoScalingGroups, autoscaling:DescribeLifecycleHooks]
            Resource: "*"

  ControllerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref ClusterPolicy, !Ref SharedPolicy, !Ref ServiceChecksPolicy, !Ref DaemonChecksPolicy]
      Policies:
        - PolicyName: controller
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: WriteOwnLogs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ControllerLogs.Arn
              - Sid: ManageRecords
                Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
              - Sid: ConsumeTheQueue
                Effect: Allow
                Action: [sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ReceiveMessage]
                Resource: !GetAtt Queue.Arn
              - Sid: ManageClusters
                Effect: Allow
                Action:
                  - ecs:DeleteAttributes
                  - ecs:DescribeContainerInstances
                  - ecs:DescribeServiceDeployments
                  - ecs:PutAttributes
                  - ecs:RunTask
                  - ecs:StartTask
                  - ecs:StopServiceDeployment
                  - ecs:StopTask
                  - ecs:UpdateContainerInstancesState
                  - ecs:UpdateService
                Resource: "*"
                Condition:
                  ArnEquals: {ecs:cluster: !Ref ClusterArns}
              # Cannot be scoped: these actions have no resource type and no condition key.
              - Sid: ReadInstances
                Effect: Allow
                Action: [autoscaling:DescribeAutoScalingInstances, autoscaling:DescribeWarmPool]
                Resource: "*"
              # IAM has no key for a hook's name, and a template cannot take the names out of
              # ClusterArns. So any group with the tag is allowed, and gatepost checks its value.
              - Sid: ManageHooksOfTaggedGroups
                Effect: Allow
                Action:
                  - autoscaling:CompleteLifecycleAction
                  - autoscaling:DeleteLifecycleHook
                  - autoscaling:PutLifecycleHook
                  - autoscaling:RecordLifecycleActionHeartbeat
                Resource: !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*
                Condition:
                  "Null": {aws:ResourceTag/gatepost:cluster: "false"}
              # A task definition belongs to no cluster. FamilyPolicy narrows this.
              - Sid: CopyTaskDefinitions
                Effect: Allow
                Action: ecs:RegisterTaskDefinition
                Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task-definition/*
              # This action has no `ecs:cluster` key. It is allowed only as part of these calls, so
              # nothing that exists already can be tagged.
              - Sid: TagOnCreation
                Effect: Allow
                Action: ecs:TagResource
                Resource: "*"
                Condition:
                  StringEquals:
                    ecs:CreateAction: [RegisterTaskDefinition, RunTask, StartTask]
              - Sid: PassRolesToEcs
                Effect: Allow
                Action: iam:PassRole
                Resource: !Ref TaskRoleArns
                Condition:
                  StringEquals:
                    iam:PassedToService:
                      - ecs-tasks.amazonaws.com # task and execution roles
                      - ecs.amazonaws.com # volume roles
              # Cannot be scoped further: each task definition names its own log group.
              - Sid: ReadTaskLogs
                Effect: Allow
                Action: logs:GetLogEvents
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:*:log-stream:*
              # For log groups with a customer's key, and usable only through CloudWatch Logs:
              # https://docs.aws.amazon.com/AmazonCloudWatch/latest/logs/encrypt-log-data-kms.html
              - Sid: DecryptTaskLogs
                Effect: Allow
                Action: kms:Decrypt
                Resource: !Sub arn:${AWS::Partition}:kms:*:*:key/*
                Condition:
                  StringEquals:
                    kms:ViaService: !Sub "logs.${AWS::Region}.amazonaws.com"
              # IAM's reference gives this key several values, so it needs a set operator:
              # https://docs.aws.amazon.com/service-authorization/latest/reference/list_amazoneventbridge.html
              - Sid: PublishEvents
                Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
                Condition:
                  ForAllValues:StringEquals: {events:source: gatepost}
                  "Null": {events:source: "false"}
              # Cannot be scoped: these actions have no resource type. The task token is the proof.
              - Sid: AnswerStepFunctions
                Effect: Allow
                Action: [states:SendTaskFailure, states:SendTaskHeartbeat, states:SendTaskSuccess]
                Resource: "*"

  # A step's or a daemon's copy is in `<family>-gatepost`, so it has its source's prefix. The selftest's
  # families are let through too. Join takes only a fixed text, hence the wildcards for the account.
  FamilyPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasFamilyPrefixes
    Properties:
      Description: Keeps the controller to the families that FamilyPrefixes names
      Roles: [!Ref ControllerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: RegisterAndRunNoOtherFamily
            Effect: Deny
            Action: [ecs:RegisterTaskDefinition, ecs:RunTask, ecs:StartTask]
            NotResource: !Split
              - ","
              - !Sub
                - arn:*:ecs:*:*:task-definition/${Prefixes}*,arn:*:ecs:*:*:task-definition/gatepost-selftest-*
                - Prefixes: !Join ["*,arn:*:ecs:*:*:task-definition/", !Split [",", !Ref FamilyPrefixes]]
          # An update that only forces a deployment names no definition.
          - Sid: DeployNoOtherFamily
            Effect: Deny
            Action: ecs:UpdateService
            Resource: "*"
            Condition:
              "Null": {ecs:task-definition: "false"}
              ArnNotLike:
                ecs:task-definition: !Split
                  - ","
                  - !Sub
                    - arn:*:ecs:*:*:task-definition/${Prefixes}*,arn:*:ecs:*:*:task-definition/gatepost-selftest-*
                    - Prefixes: !Join ["*,arn:*:ecs:*:*:task-definition/", !Split [",", !Ref FamilyPrefixes]]

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref ClusterPolicy, !Ref SharedPolicy, !Ref ServiceChecksPolicy, !Ref DaemonChecksPolicy]
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: WriteOwnLogs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ApiLogs.Arn
              - Sid: LiftFreezes
                Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
              # Cannot be scoped further: each task definition names its own log group.
              - Sid: ReadTaskLogs
                Effect: Allow
                Action: logs:GetLogEvents
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:*:log-stream:*
              # For log groups with a customer's key, and usable only through CloudWatch Logs:
              # https://docs.aws.amazon.com/AmazonCloudWatch/latest/logs/encrypt-log-data-kms.html
              - Sid: DecryptTaskLogs
                Effect: Allow
                Action: kms:Decrypt
                Resource: !Sub arn:${AWS::Partition}:kms:*:*:key/*
                Condition:
                  StringEquals:
                    kms:ViaService: !Sub "logs.${AWS::Region}.amazonaws.com"
              # Cannot be scoped further: each task definition names its own log group.
              - Sid: ReadServiceLogs
                Effect: Allow
                Action: logs:FilterLogEvents
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:*

  # An answer to CloudFormation goes to a presigned URL, and needs no permission.
  CloudFormationRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref ClusterPolicy, !Ref SharedPolicy, !Ref ServiceChecksPolicy, !Ref DaemonChecksPolicy]
      Policies:
        - PolicyName: cloudformation
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: WriteOwnLogs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt CloudFormationLogs.Arn

  HookRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref ClusterPolicy, !Ref SharedPolicy]
      Policies:
        - PolicyName: hook
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: WriteOwnLogs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt HookLogs.Arn
              - Sid: ReadDeployments
                Effect: Allow
                Action: ecs:DescribeServiceDeployments
                Resource: "*"
                Condition:
                  ArnEquals: {ecs:cluster: !Ref ClusterArns}

  # The role that a service names in its lifecycle hook.
  HookCallerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs.amazonaws.com}
            Action: sts:AssumeRole
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      Policies:
        - PolicyName: hook-caller
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: InvokeTheHook
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt Hook.Arn

Outputs:
  Version:
    Description: The version of gatepost. `gatepost install` goes back to an earlier one only if told to.
    Value: 0.3.0
  ApiArn:
    Description: The function to invoke. Whoever may invoke it can run any command in the clusters.
    Value: !GetAtt Api.Arn
    Export:
      Name: !Sub ${AWS::StackName}-ApiArn
  ReadArn:
    Description: The same function through the grant `read`, for callers that may look and change nothing.
    Value: !Ref ReadAlias
    Export:
      Name: !Sub ${AWS::StackName}-ReadArn
  ServiceToken:
    Description: The ServiceToken of gatepost's custom resources.
    Value: !GetAtt CloudFormation.Arn
    Export:
      Name: !Sub ${AWS::StackName}-ServiceToken
  HookArn:
    Description: The HookTargetArn of a service's PRE_SCALE_UP lifecycle hook.
    Value: !GetAtt Hook.Arn
    Export:
      Name: !Sub ${AWS::StackName}-HookArn
  HookRoleArn:
    Description: The RoleArn of that hook, with which ECS invokes it.
    Value: !GetAtt HookCallerRole.Arn
    Export:
      Name: !Sub ${AWS::StackName}-HookRoleArn
  StepLogGroupArn:
    Description: The log group of CaptureLogs, which a step's execution role must be allowed to write to.
    Value: !GetAtt StepLogs.Arn
    Export:
      Name: !Sub ${AWS::StackName}-StepLogGroupArn
