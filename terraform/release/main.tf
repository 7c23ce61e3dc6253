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
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

variable "gatepost" {
  description = "The name of the gatepost stack."
  type        = string
  default     = "gatepost"
}

variable "cluster" {
  description = "The cluster's name or ARN."
  type        = string
}

variable "task_definition" {
  description = "With its revision, since Terraform acts only when the input changes. Just the family if settings.Definitions has it."
  type        = string
}

variable "command" {
  description = "The migration. Leave it out if settings.Steps has the commands."
  type        = list(string)
  default     = null
}

variable "pipeline" {
  description = "With build: what makes the builds, such as a repository and branch."
  type        = string
  default     = null
}

variable "build" {
  description = "A whole number or an RFC 3339 time. It is refused if a later build of the pipeline is live."
  type        = string
  default     = null
}

variable "settings" {
  description = "Any other keys of the release spec."
  type        = any
  default     = {}
}

# Leave `lifecycle_scope` at its default. Under "CRUD" a failed update is never retried, so gatepost
# refuses it.
resource "aws_lambda_invocation" "release" {
  function_name = "${var.gatepost}-api"

  # A key that is not given is left out, since any change to the input makes a new release.
  input = jsonencode(merge(
    { for key, value in { Pipeline = var.pipeline, Build = var.build } : key => value if value != null },
    {
      Action = "Release"
      Wait   = true
      Spec = merge(
        var.settings,
        { Cluster = var.cluster, TaskDefinition = var.task_definition },
        { for key, value in { Command = var.command } : key => value if value != null },
      )
    },
  ))
}

output "task_definition" {
  description = "The task definition's ARN, known once the release has succeeded."
  value       = jsondecode(aws_lambda_invocation.release.result).TaskDefinition
}

output "release_id" {
  description = "For GetRelease and GetLogs."
  value       = jsondecode(aws_lambda_invocation.release.result).Id
}
