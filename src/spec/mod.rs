//! Reads any spec or request, as people really write it.
//!
//! A type's derived schema drives one walk over the input, which matches keys in any case, turns
//! text into numbers, and notes every problem with its path. What comes out always deserializes, so
//! the type's own rules are checked in the same go.
//!
//! Schemas may use these extensions:
//!
//! | Key | Meaning |
//! |---|---|
//! | `x-shape` | `duration`, `pairs`, `definition` and so on: see [`shape::Shape`] |
//! | `x-shorthand` | A bare value stands for an object with just this key |

mod command;
pub mod definition;
#[cfg(feature = "cli")]
pub mod editor;
mod excerpt;
mod images;
mod input;
#[cfg(feature = "cli")]
pub mod json;
mod names;
mod options;
mod problems;
mod script;
mod shape;
mod signal;
#[cfg(test)]
mod tests;
pub mod time;
mod values;
mod walk;
#[cfg(feature = "cli")]
pub mod yaml;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use command::Command;
#[cfg(feature = "cli")]
pub use excerpt::before_value;
pub use excerpt::excerpt;
pub use images::check_image_name;
pub use input::Input;
#[cfg(feature = "cli")]
pub use names::fold;
pub use names::{Name, choose};
pub use options::{IntendedTask, TaskOptions};
pub use problems::Problems;

use crate::model::{Author, clip, printable};
use shape::Shape;

const MAX_BYTES: usize = 64 * 1024;

pub trait Spec: DeserializeOwned + JsonSchema {
    /// A key whose value has limits of its own, and does not count towards the spec's.
    const KEY_WITH_OWN_LIMIT: Option<&str> = None;

    /// Rules beyond the shape. A value that could not be read is a placeholder here, and any
    /// further problem with it is dropped.
    fn check(&self, _problems: &mut Problems) {}
}

impl Spec for Author {
    fn check(&self, problems: &mut Problems) {
        problems.author(self);
    }
}

/// Takes `Actor` and `Note` out of `input`, for a caller that can send them only among a spec's
/// keys.
pub fn take_author(input: &mut Input) -> Result<Author, Problems> {
    read(&Input::Map(["Actor", "Note"].map(|key| (key.to_owned(), input.take(key))).into()))
}

pub fn read<T: Spec>(input: &Input) -> Result<T, Problems> {
    understand(input).map(|(spec, _)| spec)
}

/// The spec, and the keys that `input` gives: in their proper spelling, with no default filled in.
pub fn understand<T: Spec>(input: &Input) -> Result<(T, Value), Problems> {
    let mut problems = Problems::default();
    let apart = T::KEY_WITH_OWN_LIMIT.and_then(|key| input.get(key));
    let size = input.size() - apart.map_or(0, Input::size);
    if size > MAX_BYTES {
        problems.add("", format!("the spec has {size} bytes, and the limit is 64 KiB"));
        return Err(problems);
    }
    let value = walk::walk(&Shape::of::<T>(), input, "", &mut problems);
    let spec = T::deserialize(&value).expect("the walk gives what the schema describes");
    let mut broken_rules = Problems::default();
    spec.check(&mut broken_rules);
    problems.add_unrelated(broken_rules);
    problems.or((spec, value))
}

/// For the value of `key`, which a program has written: nothing is matched loosely or converted.
pub fn read_strictly<T: DeserializeOwned>(
    key: &str,
    input: &Input,
    max_bytes: usize,
) -> Result<T, Problems> {
    let size = input.size();
    if size > max_bytes {
        return Err(Problems::one(key, &format!("has {size} bytes, and the limit is {max_bytes}")));
    }
    let json = input.to_json().ok_or_else(|| Problems::one(key, "has a key twice"))?;
    T::deserialize(json).map_err(|it| Problems::one(key, &clip(&printable(&it.to_string()), 300)))
}

/// A map of names to text, read as `Environment` is.
#[cfg(feature = "cli")]
pub fn read_pairs(input: &Input) -> Result<Vec<(String, String)>, Problems> {
    let mut problems = Problems::default();
    let pairs = values::pairs(input, "", &mut problems);
    let pairs = problems.note("", pairs).unwrap_or_default();
    problems.or(pairs)
}

/// The path of `key` in the map at `path`, as a problem gives it.
#[cfg(feature = "cli")]
pub fn path_to(path: &str, key: &str) -> String {
    values::child(path, &excerpt::key_alone(key))
}
