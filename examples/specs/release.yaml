# Migrates the database, then moves the service. In CI, add the build's own image:
#
#   gatepost deploy examples/specs/release.yaml --image repo/web:9f2c
Cluster: prod
TaskDefinition: web:2
Services: [web]
Command: [bin/rails, db:migrate]
