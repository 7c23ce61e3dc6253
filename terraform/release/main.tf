# A module that runs a migration during `apply`, and fails the apply if the migration fails.
#
#   module "migrate" {
#     source          = "./gatepost/terraform/release"
#     cluster         = aws_ecs_cluster.prod.name
#     task_definition = aws_ecs_task_definition.web.arn
#     command         = ["bin/rails", "db:migrate"]
#     settings = {
#       LaunchType           = "FARGATE"
#       NetworkConfiguration = { AwsvpcConfiguration = { Subnets = var.subnets } }
#     }
#   }
#
#   resource "aws_ecs_service" "web" {
#     task_definition = module.migrate.task_definition # This makes the service wait.
#     ...
#   }
#
# For a service that Terraform does not update, use `settings = { Services = ["web"] }` instead.

terraform {
  required_version = ">= 1.4"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

locals {
  # A key that is not given is left out, since any change here makes a new release.
  release = jsonencode(merge(
    var.settings,
    { Cluster = var.cluster, TaskDefinition = var.task_definition },
    { for key, value in { Command = var.command, Pipeline = var.pipeline, Build = var.build } : key => value if value != null },
  ))

  # The release may hold secrets, and whoever may read a stack can read its template. So it goes in
  # NoEcho parameters, of 4,096 bytes at most. Base64 keeps CloudFormation from resolving any of it.
  # https://docs.aws.amazon.com/AWSCloudFormation/latest/UserGuide/cloudformation-limits.html
  encoded = base64encode(local.release)
  pieces = {
    for index, start in range(0, length(local.encoded), 4096) :
    format("Release%03d", index) => substr(local.encoded, start, 4096)
  }

  # By this, a policy can confine a caller to the stacks of its own grant.
  name_prefix = "${var.gatepost}-release-${substr(replace(var.grant == null ? "" : var.grant, "_", "-"), 0, 50)}--"
}

# A plan shows here what has changed.
resource "terraform_data" "release" {
  triggers_replace = { gatepost = var.gatepost, release = local.release }
}

# Fails at once if gatepost cannot be called, as through an alias that has no grant.
resource "aws_lambda_invocation" "release" {
  function_name = "${var.gatepost}-api"
  qualifier     = var.grant
  # Until the first change, a state from 0.2 keeps its own input here, which may hold secrets.
  input = sensitive(jsonencode({ Action = "GetVersion" }))

  lifecycle {
    ignore_changes       = all
    replace_triggered_by = [terraform_data.release]
  }
}

# One attempt at the release. The provider polls a stack, so no connection idles and no function runs
# meanwhile. A stack that fails is tainted, and so the next apply makes another.
resource "aws_cloudformation_stack" "release" {
  # An apply that is killed leaves its stack behind, and that must not be in the next one's way.
  name         = "${local.name_prefix}${substr(sha1(uuid()), 0, 16)}"
  iam_role_arn = var.service_role_arn
  tags         = var.tags
  on_failure   = "DO_NOTHING"
  parameters   = merge(sensitive(local.pieces), { StartBy = timeadd(timestamp(), "5m") })

  template_body = local.is_released_by_0_2 ? jsonencode(local.adoption) : jsonencode(local.template)

  timeouts {
    create = "13h"
  }

  lifecycle {
    # It is never updated. A new grant, role or tag waits for the next release.
    ignore_changes       = all
    replace_triggered_by = [terraform_data.release, aws_lambda_invocation.release]

    precondition {
      condition     = length(local.pieces) <= 100
      error_message = "The release has over 300 KiB of JSON. Register its Definitions with aws_ecs_task_definition instead."
    }

    # Terraform forgets a trigger once it has been applied, even if this stack was not replaced then.
    postcondition {
      condition     = try(self.outputs["Change"], null) == terraform_data.release.id
      error_message = "An earlier apply recorded a change, and stopped before it released it. Apply with -replace and the address of this module's aws_lambda_invocation.release."
    }
  }
}
