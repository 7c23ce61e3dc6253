//! A refusal as data, for a sender that says where in its own files each problem is.
//!
//! A function's error has only a name and a message, so this comes as an answer instead.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Action;
use crate::model::{Code, Error, Problem};
use crate::spec::{self, Input, Problems, Spec};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct RefusalOptions {
    /// Answers a spec that has problems with `Refused`, in place of an error.
    #[serde(default)]
    pub list_problems: bool,
}

impl Spec for RefusalOptions {}

impl RefusalOptions {
    pub const KEY: &str = "ListProblems";

    pub fn take(request: &mut Input) -> Result<Self, Problems> {
        spec::read(&Input::Map(vec![(Self::KEY.into(), request.take(Self::KEY))]))
    }
}

impl Action {
    /// Whether it takes [`RefusalOptions`].
    pub fn may_list_problems(self) -> bool {
        matches!(self, Self::Release | Self::Run)
    }
}

/// In place of an error, for a request that has `ListProblems`. Nothing has been started.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Refusal {
    refused: Reasons,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct Reasons {
    code: Code,
    message: String,
    /// The first 100.
    problems: Vec<Problem>,
}

impl From<Error> for Refusal {
    fn from(Error { code, message, problems, .. }: Error) -> Self {
        Self { refused: Reasons { code, message, problems } }
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { refused: Reasons { code, message, problems } }: Refusal) -> Self {
        Self { problems, ..Self::new(code, message) }
    }
}
