# A workflow that releases an image with gatepost's Action.
#
# Copy it to .github/workflows/, and put in your own cluster, service and migration, and your copy of
# gatepost's repository. Set the repository variables AWS_REGION and AWS_ROLE_ARN, and GATEPOST_WHEEL
# to where you keep the wheel. The role must trust GitHub's OIDC provider for this repository, and
# needs only ci-policy.json, which lets it use the grant of the cluster prod.
name: Release

on:
  workflow_dispatch:
    inputs:
      image:
        description: The image to release, with its tag or digest
        required: true

permissions:
  id-token: write

jobs:
  release:
    runs-on: ubuntu-latest
    # The credentials last an hour. Ending the job does not end the release.
    timeout-minutes: 55
    steps:
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}

      # Without this step the Action builds the command, which takes some minutes.
      - run: pipx install "$WHEEL"
        env:
          WHEEL: ${{ vars.GATEPOST_WHEEL }}

      - id: release
        uses: YOUR-ORGANIZATION/gatepost@main
        with:
          grant: prod
          cluster: prod
          service: web
          image: ${{ inputs.image }}
          on-failure: rollback
          command: bin/rails db:migrate

      - if: ${{ !cancelled() }}
        run: echo "Release $ID is $STATE"
        env:
          ID: ${{ steps.release.outputs.id }}
          STATE: ${{ steps.release.outputs.state }}
