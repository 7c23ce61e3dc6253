# Lets a pipeline's role release the service web, and nothing else. An administrator applies this.
# The pipeline then gives the release module `grant = "shop"`, or the command `--grant shop`.

variable "role" {
  description = "The name of the pipeline's role."
  type        = string
}

module "grant" {
  source   = "../../../terraform/grant"
  name     = "shop"
  cluster  = "prod"
  services = ["web"]
  allow    = ["Read", "Release", "Rollback"]
}

resource "aws_iam_role_policy" "use_the_grant" {
  name   = "use-the-grant"
  role   = var.role
  policy = module.grant.policy
}

# Only the release module needs this, for the stacks in which it waits.
resource "aws_iam_role_policy" "wait_for_releases" {
  name = "wait-for-releases"
  role = var.role
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect = "Allow"
      Action = [
        "cloudformation:CreateStack",
        "cloudformation:DeleteStack",
        "cloudformation:DescribeStackEvents",
        "cloudformation:DescribeStacks",
        "cloudformation:GetTemplate",
        "cloudformation:TagResource",
      ]
      Resource = "arn:*:cloudformation:*:*:stack/gatepost-release-shop--*"
    }]
  })
}

output "grant_arn" {
  value = module.grant.arn
}
