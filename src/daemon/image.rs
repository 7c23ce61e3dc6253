//! A daemon's `Image`, and its revision where that depends on what an image says.

use super::record::Revision;
use super::spec::DaemonSpec;
use crate::context::Context;
use crate::inspect::{Asked, inspect, to_ask_about};
use crate::model::{
    Definition, Image, Images, Inspection, Inspections, KnownImage, Platform, is_same_image,
    listed, repository,
};
use crate::spec::Problems;

/// What a put's sender has to do with its image.
#[derive(Default)]
pub struct Sender {
    /// What it has found out itself. `None` if it cannot inspect images.
    pub reported: Option<Inspections>,
    /// Whether it is a stack that is rolling back, which nothing about an image may hold up.
    pub is_rolling_back: bool,
}

/// By container of `definition`, the spec's `Image` with its digest. A host that joins next week
/// must get the code that the canary tried, whatever has been pushed over the tag by then.
pub async fn pinned_images(
    cx: &Context,
    spec: &DaemonSpec,
    definition: &Definition,
    sender: &Sender,
) -> Asked<Result<Images, Problems>> {
    let (images, name) = (spec.images(), definition.arn.name());
    let found = inspect(cx, images.iter().cloned().collect(), sender.reported.as_ref()).await;
    let untried = to_ask_about(&found, sender.reported.as_ref());
    if !untried.is_empty() {
        return Asked::Inspect(untried);
    }
    let (mut pins, mut problems) = (Images::default(), Problems::default());
    for (path, image) in images.listed() {
        let from = repository(image);
        let takers: Vec<_> =
            definition.containers.iter().filter(|it| repository(&it.image) == from).collect();
        match (&takers[..], &found[image]) {
            ([], _) => {
                problems.add(path, format!("no container of {name} has an image from {from}"))
            }
            ([first, rest @ ..], _)
                if rest.iter().any(|it| !is_same_image(&it.image, &first.image)) =>
            {
                problems.add(path, format!("could be meant for several containers of {name}, which have different images from {from}; register a revision with the new image"));
            }
            _ if sender.is_rolling_back => {}
            (_, Inspection::Missing) => problems.add_missing(
                path,
                format!(
                    "the image {image} does not exist; check its name, and that it has been pushed"
                ),
            ),
            (_, Inspection::Known(known))
                if known.build_for(&Platform::of(definition)).is_none() =>
            {
                problems.add_missing(
                    path,
                    format!("the image {image} has no build for the platform of {name}"),
                );
            }
            (_, Inspection::Known(_) | Inspection::Unknown(_)) => {}
        }
        let pinned = Image::new(image, None).inspected(found.get(image)).pinned();
        pins.by_container.extend(takers.iter().map(|it| (it.name.clone(), pinned.clone())));
    }
    Asked::Answer(problems.or(pins))
}

/// For tasks that gatepost starts.
pub async fn revision(
    cx: &Context,
    spec: &DaemonSpec,
    definition: &Definition,
    sender: &Sender,
) -> Asked<Result<Revision, Problems>> {
    let relay_image = cx.config.relay_image.as_deref();
    let blind = || Revision::resolve(spec, definition, relay_image, None);
    let container = definition.main_container(spec.container.as_deref()).ok();
    let Some(image) = container
        .filter(|container| spec.options.depend_on_image(container, spec.command.is_some()))
        .map(|container| &container.image)
    else {
        return Asked::Answer(blind());
    };
    let found = inspect(cx, [image.clone()].into(), sender.reported.as_ref()).await;
    let untried = to_ask_about(&found, sender.reported.as_ref());
    if !untried.is_empty() {
        return Asked::Inspect(untried);
    }
    let revision = match &found[image] {
        Inspection::Known(known) => of_known(spec, definition, relay_image, (image, known)),
        Inspection::Missing => {
            Err(missing(definition, &format!("{image}, which its registry does not have")))
        }
        Inspection::Unknown(why) => blind().map_err(|mut problems| {
            if spec.options.stop_signal.is_some() {
                problems.add("", format!("{image} could not be inspected, since {why}"));
            }
            problems
        }),
    };
    Asked::Answer(revision.or_else(|it| if sender.is_rolling_back { blind() } else { Err(it) }))
}

/// One copy of the definition serves every host, so the builds that hosts may pull must agree.
fn of_known(
    spec: &DaemonSpec,
    definition: &Definition,
    relay_image: Option<&str>,
    (image, known): (&str, &KnownImage),
) -> Result<Revision, Problems> {
    let mut platform = Platform::of(definition);
    let linux = Platform { system: Some("linux".into()), ..platform.clone() };
    // Many an index has a build for Windows too, which says nothing of the usual host.
    if platform.system.is_none() && known.build_for(&linux).is_some() {
        platform = linux;
    }
    let builds = known.builds.iter().filter(|it| platform.mismatch(&it.platform).is_none());
    let mut revisions = builds
        .map(|build| Revision::resolve(spec, definition, relay_image, Some((known, build))))
        .collect::<Result<Vec<_>, _>>()?;
    revisions.dedup();
    if revisions.len() > 1 {
        let why = format!(
            "{} runs {image}, whose builds differ in their entry point, command or stop signal; \
             give it a runtimePlatform",
            definition.arn.name()
        );
        return Err(Problems::one("TaskDefinition", &why));
    }
    revisions.pop().ok_or_else(|| {
        let stated = listed(platform.system.iter().chain(&platform.processor));
        missing(definition, &format!("{image}, which has no build for its platform ({stated})"))
    })
}

fn missing(definition: &Definition, what: &str) -> Problems {
    let mut problems = Problems::default();
    problems.add_missing("TaskDefinition", format!("{} runs {what}", definition.arn.name()));
    problems
}
