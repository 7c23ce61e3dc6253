# What the shop's pipeline may do in each environment. An administrator applies this file, and gives
# each role the policy that is printed for its grant:
#
#   gatepost apply grants.yaml
Kind: Grant
Name: shop-staging-ci
Cluster: shop-staging
Services: [web, worker]
Families: [shop-staging-report]
Locks: [shop-staging-database]
Allow: [Read, Release, Rollback, Run]
---
Kind: Grant
Name: shop-production-ci
Cluster: shop-production
Services: [web, worker]
Families: [shop-production-report]
Locks: [shop-production-database]
Allow: [Read, Release]
