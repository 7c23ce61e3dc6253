variable "distribution" {
  description = "The folder share/gatepost of an unpacked tarball or an installed wheel."
  type        = string
}

variable "cluster_arns" {
  description = "The clusters that gatepost may act on."
  type        = list(string)
}

variable "task_role_arns" {
  description = "The task, execution and volume roles that gatepost may pass to ECS. An ARN may end in *."
  type        = list(string)
}

variable "name" {
  description = "The stack's name."
  type        = string
  default     = "gatepost"
}

variable "alarm_topic_arn" {
  description = "An SNS topic that is told when an alarm goes off, and when it ends."
  type        = string
  default     = ""
}

variable "monitoring" {
  description = "Full for a dashboard, every metric and the alarms; Alarms for the alarms alone; or None."
  type        = string
  default     = "Full"
}

variable "relay_image" {
  description = "An image of gatepost-relay that tasks can pull. Only StopSignal needs it."
  type        = string
  default     = ""
}

variable "architecture" {
  description = "The functions' processor: x86_64 or arm64."
  type        = string
  default     = "x86_64"
}

variable "tags" {
  description = "Tags for the bucket and the stack, which passes them on to its resources."
  type        = map(string)
  default     = {}
}

variable "permissions_boundary" {
  description = "The ARN of a policy to set as the permissions boundary of each of the stack's roles."
  type        = string
  default     = null
}

variable "service_role_arn" {
  description = "A role for CloudFormation to act as, in place of the caller. It must be able to read the bucket."
  type        = string
  default     = null
}

variable "family_prefixes" {
  description = "gatepost may register and run only the families that begin with one of these. By default, any."
  type        = list(string)
  default     = null

  validation {
    condition     = var.family_prefixes == null ? true : length(var.family_prefixes) > 0 && alltrue([for it in var.family_prefixes : can(regex("^[\\w-]+$", it))])
    error_message = "Give at least one prefix, of letters, digits, _ and -. To allow any family, leave family_prefixes out."
  }
}

variable "retention_days" {
  description = "How long gatepost keeps its records: 90 to 3650 days."
  type        = number
  default     = null

  validation {
    condition     = var.retention_days == null ? true : var.retention_days >= 90 && var.retention_days <= 3650 && var.retention_days % 1 == 0
    error_message = "Give a whole number from 90 to 3650."
  }
}
