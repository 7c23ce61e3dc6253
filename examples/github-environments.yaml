# A workflow for examples/application: a pull request shows its plan for production, and each commit
# of main goes to staging and then to production.
#
# Each job has a role of its own, which may invoke only one grant. `read` is in every stack, and
# application/grants.yaml has the other two. Have each role trust only its own job: the subject of
# GitHub's token ends in `:pull_request`, `:environment:staging` or `:environment:production`.
#
# Set the variables AWS_REGION, GATEPOST_WHEEL and PLAN_ROLE_ARN for the repository, and AWS_ROLE_ARN
# for each environment. The images must be pushed first, for a plan too.
name: Release

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

env:
  COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}
  WHEEL: ${{ vars.GATEPOST_WHEEL }}

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    env:
      GATEPOST_GRANT: read
    steps:
      - uses: actions/checkout@v5
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.PLAN_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: pipx install "$WHEEL"
      - run: gatepost deploy --vars production.yaml --var COMMIT="$COMMIT" --dry-run

  staging:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: staging
    env:
      GATEPOST_GRANT: shop-staging-ci
    steps:
      - uses: actions/checkout@v5
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: pipx install "$WHEEL"
      - run: gatepost deploy --vars staging.yaml --var COMMIT="$COMMIT"
      # Production's grant cannot see staging, so this job tells it what is live here.
      - run: gatepost status --vars staging.yaml --json >staging.json
      - uses: actions/upload-artifact@v4
        with:
          name: staging
          path: staging.json

  production:
    needs: staging
    runs-on: ubuntu-latest
    environment: production
    env:
      GATEPOST_GRANT: shop-production-ci
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v4
        with:
          name: staging
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: pipx install "$WHEEL"
      - run: gatepost deploy --vars production.yaml --promote staging.json
