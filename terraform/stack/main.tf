# gatepost's stack, from a distribution's template and zip.
#
# It stays one CloudFormation stack, so that its resources are described in one place and
# `gatepost doctor` can check them. Upgrade it here, and not with `gatepost install`.

terraform {
  required_version = ">= 1.7"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

locals {
  zip = "${var.distribution}/functions-${var.architecture}.zip"

  # One that is null is left out, and so has the template's default.
  parameters = {
    AlarmTopicArn       = var.alarm_topic_arn
    Architecture        = var.architecture
    ClusterArns         = join(",", var.cluster_arns)
    FamilyPrefixes      = var.family_prefixes == null ? null : join(",", var.family_prefixes)
    Monitoring          = var.monitoring
    PermissionsBoundary = var.permissions_boundary
    RelayImage          = var.relay_image
    RetentionDays       = var.retention_days
    TaskRoleArns        = join(",", var.task_role_arns)
  }
}

# A new bucket blocks public access already, and some organizations deny the call that sets that.
# https://docs.aws.amazon.com/AmazonS3/latest/userguide/access-control-block-public-access.html
resource "aws_s3_bucket" "code" {
  bucket_prefix = "gatepost-"
  force_destroy = true
  tags          = var.tags
}

# A state from 0.2 has this. To destroy it would open the bucket's settings to public access.
removed {
  from = aws_s3_bucket_public_access_block.code
  lifecycle {
    destroy = false
  }
}

resource "aws_s3_object" "code" {
  bucket = aws_s3_bucket.code.bucket
  # CloudFormation updates a function only if its key changes.
  key    = "${filesha256(local.zip)}.zip"
  source = local.zip

  # The old zip stays until the stack's update has ended, since a rollback needs it.
  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_cloudformation_stack" "gatepost" {
  name         = var.name
  capabilities = ["CAPABILITY_AUTO_EXPAND", "CAPABILITY_IAM"]
  iam_role_arn = var.service_role_arn
  tags         = var.tags

  template_body = replace(
    file("${var.distribution}/template.yaml"),
    "CodeUri: .",
    "CodeUri: s3://${aws_s3_object.code.bucket}/${aws_s3_object.code.key}",
  )

  parameters = { for key, value in local.parameters : key => value if value != null }
}
