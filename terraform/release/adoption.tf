# In a state from 0.2, aws_lambda_invocation.release holds the last release that succeeded. To make
# that one again would run its migration again, and undo any rollback since. So the first stack only
# takes over its result.

locals {
  is_released_by_0_2 = (
    aws_lambda_invocation.release.function_name == "${var.gatepost}-api" &&
    try(jsonencode(jsondecode(aws_lambda_invocation.release.input).Spec), "") == local.release
  )

  adoption = merge(local.template, {
    # A stack must have a resource.
    Resources = { Handle = local.template.Resources.Handle }
    Outputs = merge(local.template.Outputs, {
      for key in ["Id", "TaskDefinition"] :
      key => { Value = try(jsondecode(aws_lambda_invocation.release.result)[key], null) }
    })
  })
}
