# A stack that has failed has no outputs, and a destroy reads these all the same.

output "task_definition" {
  description = "The task definition's ARN, known once the release has succeeded."
  value       = try(aws_cloudformation_stack.release.outputs["TaskDefinition"], null)
}

output "release_id" {
  description = "For GetRelease and GetLogs."
  value       = try(aws_cloudformation_stack.release.outputs["Id"], null)
}
