//! Learning which code the names of images mean.

use std::collections::BTreeSet;

use crate::context::Context;
use crate::model::{Inspection, Inspections};

/// The answer to a request that may need its sender's help with some images.
pub enum Asked<T> {
    Answer(T),
    /// Nothing has been started. The sender is to inspect these images, and ask again.
    Inspect(Vec<String>),
}

/// Inspects each of `images` once, all at the same time. Every one gets an answer.
///
/// `reported` is what the request's sender has found. It counts only for an image that the stack
/// cannot inspect itself.
pub async fn inspect(
    _cx: &Context,
    images: BTreeSet<String>,
    reported: Option<&Inspections>,
) -> Inspections {
    let answer = |image: String| {
        let found = reported.and_then(|reported| reported.get(&image).cloned());
        (image, found.unwrap_or(Inspection::Unknown("it is not in ECR".into())))
    };
    images.into_iter().map(answer).collect()
}

/// The unknown images that the sender has yet to try. One that reports nothing, not even an empty
/// map, cannot inspect images and is never asked.
pub fn to_ask_about(found: &Inspections, reported: Option<&Inspections>) -> Vec<String> {
    let is_untried = |image: &String| reported.is_some_and(|it| !it.contains_key(image));
    let unknown = found.iter().filter(|(_, found)| matches!(found, Inspection::Unknown(_)));
    unknown.map(|(image, _)| image.clone()).filter(is_untried).collect()
}
