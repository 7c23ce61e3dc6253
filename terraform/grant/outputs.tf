output "name" {
  description = "For the release module's `grant`, which then waits for the grant."
  value       = aws_lambda_alias.grant.name
  depends_on  = [aws_lambda_invocation.change]
}

output "arn" {
  description = "The alias to invoke."
  value       = aws_lambda_alias.grant.arn
  depends_on  = [aws_lambda_invocation.change]
}

output "policy" {
  description = "The IAM policy, as JSON, that lets its holder use the grant."
  value = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "lambda:InvokeFunction", Resource = aws_lambda_alias.grant.arn }]
  })
}
