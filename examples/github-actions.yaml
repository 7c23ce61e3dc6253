# A job that releases an image, and fails if the migration or the deployment does.
#
# Copy it to .github/workflows/, and put in your own cluster, service and migration. Set the
# repository variables AWS_REGION and AWS_ROLE_ARN. The role must trust GitHub's OIDC provider for
# this repository, and needs only ci-policy.json, which lets it use the grant of the cluster prod.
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

      - name: Migrate and deploy
        shell: bash
        # Values come in through the environment: in the script, an expression would run as code.
        env:
          IMAGE: ${{ inputs.image }}
          # Every call of this attempt gets the same release, the CLI's own retries included.
          # Re-running the job starts a new one.
          REQUEST_ID: ${{ github.repository }}/${{ github.run_id }}/${{ github.run_attempt }}
        run: |
          jq --null-input '{
            Action: "Release",
            RequestId: env.REQUEST_ID,
            Wait: true,
            Spec: {
              Cluster: "prod",
              Services: ["web"],
              Image: env.IMAGE,
              Command: ["bin/rails", "db:migrate"]
            }
          }' >request.json

          while true; do
            # The function waits for up to 900 seconds; by default the CLI gives up after 60.
            error=$(aws lambda invoke --function-name gatepost-api:prod --payload fileb://request.json \
              --cli-read-timeout 910 --query FunctionError --output text answer.json)

            # The CLI exits with 0 after a function error too.
            if [[ $error == None ]]; then
              jq --raw-output .Summary answer.json
              exit 0
            fi
            jq --raw-output .errorMessage answer.json
            # Either a transient fault, or the function's time ran out while the release goes on.
            [[ $(jq --raw-output .errorType answer.json) == Gatepost.Unavailable ]] || exit 1
            sleep 5
          done
