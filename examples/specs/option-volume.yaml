# A scratch disk for one step. The definition declares the volume `scratch` as configuredAtLaunch.
Cluster: prod
TaskDefinition: web:42
Services: [web]
Steps:
  - Name: reindex
    TaskDefinition: reindex:5
    Volumes:
      - Name: scratch
        ManagedEBSVolume:
          RoleArn: arn:aws:iam::123456789012:role/ecs-volumes
          SizeInGiB: 200
