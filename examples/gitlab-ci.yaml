# Jobs that show a release's plan in a merge request, and release each commit of the default branch.
#
# Copy them to .gitlab-ci.yml, after the job that pushes $IMAGE, and put in your own cluster, service
# and migration. Set the CI/CD variables AWS_REGION, PLAN_ROLE_ARN and RELEASE_ROLE_ARN, and
# GATEPOST_WHEEL to where you keep the wheel. Each role must trust GitLab's OIDC provider, and needs
# only ci-policy.json with its job's grant. Have the second trust only the default branch.

variables:
  IMAGE: $CI_REGISTRY_IMAGE:$CI_COMMIT_SHA

.gatepost:
  stage: deploy
  image: python:3.13-slim
  id_tokens:
    AWS_ID_TOKEN:
      aud: sts.amazonaws.com
  before_script:
    - pip install --quiet "$GATEPOST_WHEEL"
    # With this and AWS_ROLE_ARN, the command assumes the role by itself.
    - AWS_WEB_IDENTITY_TOKEN_FILE=$(mktemp) && export AWS_WEB_IDENTITY_TOKEN_FILE
    - printf %s "$AWS_ID_TOKEN" >"$AWS_WEB_IDENTITY_TOKEN_FILE"

plan:
  extends: .gatepost
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    AWS_ROLE_ARN: $PLAN_ROLE_ARN
    GATEPOST_GRANT: read
  script:
    - gatepost deploy --cluster prod --service web --image "$IMAGE" --dry-run -- bin/rails db:migrate

release:
  extends: .gatepost
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment: production
  variables:
    AWS_ROLE_ARN: $RELEASE_ROLE_ARN
    GATEPOST_GRANT: prod
  # gatepost's lock keeps releases apart. This also keeps the second job from using a runner meanwhile.
  resource_group: production
  script:
    # With --version, a retry of the job skips a migration that has passed.
    - >-
      gatepost deploy --cluster prod --service web --image "$IMAGE" --version "$CI_COMMIT_SHA"
      --note "$CI_JOB_URL" --json -- bin/rails db:migrate >release.json
  artifacts:
    when: always
    paths: [release.json]
