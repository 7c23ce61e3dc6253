variable "gatepost" {
  description = "The name of the gatepost stack."
  type        = string
  default     = "gatepost"
}

variable "name" {
  description = "The name of the grant, and of its alias."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[\\w-]{1,128}$", var.name)) && can(regex("\\D", var.name)) && var.name != "read"
    error_message = "A name has 1 to 128 letters, digits, _ and -, and not only digits. The stack has the grant read already."
  }
}

variable "cluster" {
  description = "The cluster's name or ARN."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^(arn:[^/]+:cluster/)?[\\w-]{1,255}$", var.cluster))
    error_message = "Give one cluster's name or ARN."
  }
}

variable "services" {
  description = "Names, in which * stands for any text. By default, all of the cluster's."
  type        = list(string)
  default     = null

  validation {
    condition     = var.services == null ? true : length(var.services) > 0 && alltrue([for it in var.services : can(regex("^[\\w*-]{1,255}$", it))])
    error_message = "Give at least one service's name, in which * stands for any text. For all of the cluster's, leave services out."
  }
}

variable "families" {
  description = "Task definition families, besides those that the services run."
  type        = list(string)
  default     = null

  validation {
    condition     = var.families == null ? true : alltrue([for it in var.families : can(regex("^[\\w*-]{1,255}$", it))])
    error_message = "Give families' names with no revision, in which * stands for any text."
  }
}

variable "roles" {
  description = "Names of roles, besides those that the services have."
  type        = list(string)
  default     = null

  validation {
    condition     = var.roles == null ? true : alltrue([for it in var.roles : can(regex("^[\\w+=,.@/*-]+$", it))])
    error_message = "Give roles' names and not their ARNs, in which * stands for any text."
  }
}

variable "locks" {
  description = "Locks, besides the services' own."
  type        = list(string)
  default     = null

  validation {
    condition     = var.locks == null ? true : alltrue([for it in var.locks : can(regex("^\\S(.*\\S)?$", it))])
    error_message = "Give locks' names, in which * stands for any text."
  }
}

variable "allow" {
  description = "Some of Read, Release, Rollback, Run, Freeze and Daemons. By default, Read."
  type        = list(string)
  default     = null

  validation {
    condition     = var.allow == null ? true : length(var.allow) > 0 && length(setsubtract(var.allow, ["Read", "Release", "Rollback", "Run", "Freeze", "Daemons"])) == 0
    error_message = "Give one or more of Read, Release, Rollback, Run, Freeze and Daemons."
  }
}
