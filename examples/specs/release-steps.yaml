# Expands the schema before the update, and contracts it once the old tasks have stopped.
Cluster: prod
TaskDefinition: web:3
Services: [web]
# Every release that touches this database should share its lock.
Lock: orders-db
# Steps that have passed for this version are skipped, so a retry takes up where it failed.
Version: 1.10
Environment:
  RAILS_ENV: production
Steps:
  - Name: expand
    Command: [bin/rails, db:migrate]
    Timeout: 20m
  - Name: seed
    Command: [bin/rails, db:seed]
After:
  - Name: contract
    Command: [bin/rails, db:migrate:post]
