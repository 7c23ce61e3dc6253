//! Grants: what may be done through an alias of the `api` function. `docs/reference/security.md`
//! has the promises.
//!
//! Two pure functions in [`rules`] decide. One says whether a grant allows an action at all. The
//! other is given each [`Thing`] that the work would change, run or show, and finds the first that
//! is outside the grant. A [`Guard`] reads what it needs to know for that.

mod guard;
mod holdings;
mod powers;
mod rules;
mod store;
#[cfg(test)]
mod tests;
mod thing;

pub use guard::Guard;
pub use rules::{permit, require};
#[cfg(feature = "cli")]
pub use store::write;
pub use store::{delete, enter, list, put};
pub use thing::Thing;
