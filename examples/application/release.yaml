# One release of the whole shop: migrate, move both services, then let the nightly report follow.
#
#   gatepost deploy release.yaml --vars staging.yaml --var COMMIT=9f2c
#
# gatepost.yaml is a link to this file, so in this folder the commands find it by themselves:
#
#   gatepost status --vars staging.yaml --json | gatepost deploy --vars production.yaml --promote -
Cluster: shop-${ENV}
Lock: shop-${ENV}-database
Version: ${COMMIT}

Definitions: [web.yaml, worker.yaml, report.yaml]
Image:
  - acme/shop:${COMMIT}
  - acme/shop-nginx:${COMMIT}

Container: app
Command: [bin/rails, db:migrate]
CaptureLogs: true # the app logs through FireLens, which gatepost cannot read

Services: [web, worker]
MaxFailedTasks: 3
Publish:
  - shop-${ENV}-report
