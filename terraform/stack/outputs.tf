output "name" {
  description = "For the release module's `gatepost`, which then waits for the stack."
  value       = aws_cloudformation_stack.gatepost.name
}

output "api_arn" {
  description = "The function to invoke. Whoever may invoke it can run any command in the clusters."
  value       = aws_cloudformation_stack.gatepost.outputs["ApiArn"]
}

output "read_arn" {
  description = "The alias of the grant `read`, which may read and plan in every cluster. Null for a distribution of 0.2."
  value       = lookup(aws_cloudformation_stack.gatepost.outputs, "ReadArn", null)
}

output "service_token" {
  description = "The ServiceToken of gatepost's custom resources."
  value       = aws_cloudformation_stack.gatepost.outputs["ServiceToken"]
}

output "hook_arn" {
  description = "The target of a service's PRE_SCALE_UP lifecycle hook."
  value       = aws_cloudformation_stack.gatepost.outputs["HookArn"]
}

output "hook_role_arn" {
  description = "The role with which ECS invokes that hook."
  value       = aws_cloudformation_stack.gatepost.outputs["HookRoleArn"]
}

output "step_log_group_arn" {
  description = "The log group of CaptureLogs, for your execution roles' policies."
  value       = aws_cloudformation_stack.gatepost.outputs["StepLogGroupArn"]
}
