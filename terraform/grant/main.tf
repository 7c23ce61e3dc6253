# A grant: a narrower way into gatepost, through an alias of its api function.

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
  spec = {
    Name     = var.name
    Cluster  = var.cluster
    Services = var.services
    Families = var.families
    Roles    = var.roles
    Locks    = var.locks
    Allow    = var.allow
  }
  request = jsonencode({
    Action = "PutGrant"
    Spec   = { for key, value in local.spec : key => value if value != null }
  })
}

# This comes first. It fails if the name is taken, before somebody else's grant is overwritten.
resource "aws_lambda_alias" "grant" {
  name             = var.name
  function_name    = "${var.gatepost}-api"
  function_version = "$LATEST"
}

# Creates the grant, and deletes it. It makes no changes, because under CRUD a failed one is never
# retried, and the grant would stay wider than the state says.
# https://github.com/hashicorp/terraform-provider-aws/issues/43447
resource "aws_lambda_invocation" "grant" {
  function_name   = "${var.gatepost}-api"
  lifecycle_scope = "CRUD"
  input           = local.request
  triggers        = { alias = aws_lambda_alias.grant.arn }

  lifecycle {
    ignore_changes = [input]
  }
}

# Makes each change. One that fails is tried again by the next apply.
resource "aws_lambda_invocation" "change" {
  function_name = "${var.gatepost}-api"
  input         = local.request
  triggers      = { grant = aws_lambda_invocation.grant.id }
}
