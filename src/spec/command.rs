//! A command in a spec.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A program and its arguments. No shell reads them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-shape" = "command"))]
pub struct Command(pub Vec<String>);
