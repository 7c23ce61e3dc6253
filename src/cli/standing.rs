//! What a stack's status allows.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It has only a name, from a change set that was never executed. A create can use it.
    Empty,
    /// Its first create failed. CloudFormation cannot update it, only delete it.
    NeverWorked,
    Working,
    /// Something else is being done to it.
    Busy,
    /// It takes no update until this subcommand of `aws cloudformation` has been run, if any helps.
    Stuck(Option<&'static str>),
}

impl Standing {
    pub fn of(status: &str) -> Self {
        match status {
            "REVIEW_IN_PROGRESS" => Self::Empty,
            "CREATE_FAILED" | "ROLLBACK_COMPLETE" | "ROLLBACK_FAILED" => Self::NeverWorked,
            "CREATE_COMPLETE"
            | "UPDATE_COMPLETE"
            | "UPDATE_ROLLBACK_COMPLETE"
            | "IMPORT_COMPLETE"
            | "IMPORT_ROLLBACK_COMPLETE" => Self::Working,
            "UPDATE_FAILED" => Self::Stuck(Some("rollback-stack")),
            "UPDATE_ROLLBACK_FAILED" => Self::Stuck(Some("continue-update-rollback")),
            "DELETE_FAILED" => Self::Stuck(Some("delete-stack")),
            _ if status.ends_with("_IN_PROGRESS") => Self::Busy,
            _ => Self::Stuck(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_cloudformation::types::StackStatus;

    use super::*;

    #[test]
    fn only_a_stack_that_never_worked_is_one_to_delete() {
        let statuses = StackStatus::values().iter().copied();
        let doomed = statuses.filter(|it| Standing::of(it) == Standing::NeverWorked);
        assert_eq!(
            doomed.collect::<Vec<_>>(),
            ["CREATE_FAILED", "ROLLBACK_COMPLETE", "ROLLBACK_FAILED"]
        );
        assert_eq!(Standing::of("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"), Standing::Busy);
        assert_eq!(Standing::of("BRAND_NEW"), Standing::Stuck(None));
    }
}
