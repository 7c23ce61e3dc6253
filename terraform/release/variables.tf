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

variable "grant" {
  description = "The grant to release under. Without one, the caller must be allowed the api function by its plain name."
  type        = string
  default     = null

  validation {
    condition     = var.grant == null || can(regex("^[\\w-]{1,128}$", var.grant))
    error_message = "A grant's name has 1 to 128 letters, digits, _ and -."
  }
}

variable "service_role_arn" {
  description = "A role for CloudFormation to act as. It must be allowed to invoke gatepost, as the caller is."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for the stack in which an apply waits."
  type        = map(string)
  default     = {}
}
