# A migration whose script starts other processes. An init process reaps them, and passes a stop on.
Cluster: prod
TaskDefinition: web:42
Services: [web]
Command: [bin/migrate-all]
Init: true
