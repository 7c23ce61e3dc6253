# The images have no tags here, since the release gives them theirs.
family: shop-${ENV}-web
requiresCompatibilities: [FARGATE]
networkMode: awsvpc
cpu: ${WEB_CPU}
memory: ${WEB_MEMORY}
executionRoleArn: arn:aws:iam::${ACCOUNT}:role/shop-${ENV}-execution
taskRoleArn: arn:aws:iam::${ACCOUNT}:role/shop-${ENV}-task
containerDefinitions:
  - name: app
    image: acme/shop
    environment:
      - {name: RAILS_ENV, value: "${ENV}"}
      - {name: LOG_LEVEL, value: "${LOG_LEVEL}"}
    secrets:
      - {name: DATABASE_URL, valueFrom: "/shop/${ENV}/database-url"}
    healthCheck:
      command: [CMD, curl, -f, "http://localhost:3000/up"]
    logConfiguration:
      logDriver: awsfirelens
      options:
        Name: firehose
        region: ${REGION}
        delivery_stream: shop-${ENV}

  - name: nginx
    image: acme/shop-nginx
    portMappings: [{containerPort: 80}]
    dependsOn: [{containerName: app, condition: HEALTHY}]
    logConfiguration: &logs
      logDriver: awslogs
      options:
        awslogs-group: /shop/${ENV}
        awslogs-region: ${REGION}
        awslogs-stream-prefix: web

  - name: log-router
    image: amazon/aws-for-fluent-bit:2.34.0
    firelensConfiguration: {type: fluentbit}
    logConfiguration: *logs
