//! Spec files: reading them, putting in their variables and definitions, and saying where a problem
//! is.

mod definitions;
mod dotenv;
mod gaps;
mod kind;
mod placeholders;
mod places;
mod reader;
mod sources;
mod spec;
mod text;
mod variables;

pub use kind::Kind;
pub use reader::{Draft, Reader, Rules, images_of};
pub use sources::Sources;
pub use spec::{Spec, Target};
pub use text::{Text, at};
pub use variables::Variables;
