//! Learning which code the names of images mean.

mod locate;
mod reader;
mod reported;
#[cfg(test)]
#[cfg(feature = "cli")]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::{FutureExt, join_all};

use self::locate::locate;
use self::reader::Reader;
use crate::context::Context;
use crate::model::{Fault, Inspection, Inspections};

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
    cx: &Context,
    images: BTreeSet<String>,
    reported: Option<&Inspections>,
) -> Inspections {
    read(cx, images, reported).await.0
}

/// Leaves `found` with just `images`, and inspects only those that it lacks.
pub async fn inspect_rest(
    cx: &Context,
    images: &BTreeSet<String>,
    found: &mut Inspections,
    reported: Option<&Inspections>,
) {
    found.retain(|image, _| images.contains(image));
    let rest = images.iter().filter(|image| !found.contains_key(*image)).cloned().collect();
    found.extend(inspect(cx, rest, reported).await);
}

/// As [`inspect`], for a caller that would sooner try again than go on without ECR's answer.
pub async fn inspect_or_fail(cx: &Context, images: BTreeSet<String>) -> Result<Inspections, Fault> {
    match read(cx, images, None).await {
        (found, None) => Ok(found),
        (_, Some(outage)) => Err(outage),
    }
}

async fn read(
    cx: &Context,
    images: BTreeSet<String>,
    reported: Option<&Inspections>,
) -> (Inspections, Option<Fault>) {
    let places: Vec<_> = images.iter().map(|image| locate(image, &cx.config)).collect();
    let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
    for (repository, id) in places.iter().flatten().cloned() {
        wanted.entry(repository).or_default().insert(id);
    }
    let reader = Reader::new(&cx.ecr, wanted.keys());
    // Boxed, so that the SDK's large futures are no part of every caller's.
    let reads: Vec<_> =
        wanted.iter().map(|(repository, ids)| reader.read(repository, ids).boxed()).collect();
    let answers = join_all(reads).await;
    let found: BTreeMap<_, _> = wanted.keys().zip(answers).collect();

    let answers = images.into_iter().zip(places).map(|(image, place)| {
        let own = match place {
            Some((repository, id)) => found[&repository][&id].clone(),
            None => Inspection::Unknown("it is not in a private ECR registry".into()),
        };
        let answer = reported::settled(&image, own, reported.and_then(|it| it.get(&image)));
        (image, answer)
    });
    (answers.collect(), reader.outage.into_inner())
}

/// The unknown images that the sender has yet to try. One that reports nothing, not even an empty
/// map, cannot inspect images and is never asked.
pub fn to_ask_about(found: &Inspections, reported: Option<&Inspections>) -> Vec<String> {
    let is_untried = |image: &String| reported.is_some_and(|it| !it.contains_key(image));
    let unknown = found.iter().filter(|(_, found)| matches!(found, Inspection::Unknown(_)));
    unknown.map(|(image, _)| image.clone()).filter(is_untried).collect()
}
