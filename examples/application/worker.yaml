family: shop-${ENV}-worker
requiresCompatibilities: [FARGATE]
networkMode: awsvpc
cpu: 256
memory: 512
executionRoleArn: arn:aws:iam::${ACCOUNT}:role/shop-${ENV}-execution
taskRoleArn: arn:aws:iam::${ACCOUNT}:role/shop-${ENV}-task
containerDefinitions:
  - name: worker
    image: acme/shop
    command: [bin/jobs]
    environment:
      - {name: RAILS_ENV, value: "${ENV}"}
      - {name: LOG_LEVEL, value: "${LOG_LEVEL}"}
    secrets:
      - {name: DATABASE_URL, valueFrom: "/shop/${ENV}/database-url"}
    healthCheck:
      command: [CMD, bin/jobs, check]
    logConfiguration:
      logDriver: awslogs
      options:
        awslogs-group: /shop/${ENV}
        awslogs-region: ${REGION}
        awslogs-stream-prefix: worker
