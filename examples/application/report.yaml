# An EventBridge schedule runs this each night. It names the family with no revision.
family: shop-${ENV}-report
requiresCompatibilities: [FARGATE]
networkMode: awsvpc
cpu: 256
memory: 512
executionRoleArn: arn:aws:iam::${ACCOUNT}:role/shop-${ENV}-execution
containerDefinitions:
  - name: report
    image: acme/shop
    command: [bin/rails, reports:send]
    environment:
      - {name: RAILS_ENV, value: "${ENV}"}
      - {name: LOG_LEVEL, value: "${LOG_LEVEL}"}
    secrets:
      - {name: DATABASE_URL, valueFrom: "/shop/${ENV}/database-url"}
    logConfiguration:
      logDriver: awslogs
      options:
        awslogs-group: /shop/${ENV}
        awslogs-region: ${REGION}
        awslogs-stream-prefix: report
