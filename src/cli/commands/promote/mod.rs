//! `gatepost deploy --promote`: releasing the very build that another environment runs.

mod choose;

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;

use self::choose::{Promotion, Wanted};
use super::flags::images::{self, hides_its_repository};
use super::live;
use crate::api::{LiveFamily, LiveService};
use crate::cli::args::ReleaseFlags;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{Draft, Reader, Text, at, images_of};
use crate::cli::session::Session;
use crate::cli::view::{Line, Tone};
use crate::model::{DefinitionArn, repository};
use crate::spec::Input;

/// What `status --json` has printed.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Source {
    #[serde(skip)]
    file: String,
    #[serde(default)]
    cluster: String,
    services: Vec<LiveService>,
    #[serde(default)]
    families: Vec<LiveFamily>,
}

impl Source {
    pub fn read(path: &Path) -> Outcome<Self> {
        let Text { name, content } = Text::read(path).map_err(Failure::usage)?;
        let source = serde_json::from_str(&content).map_err(|_| {
            let why = "is not what gatepost status --json prints for a cluster or an application";
            Failure::usage(at(&name, why))
        })?;
        Ok(Self { file: name, ..source })
    }

    /// Puts its version and images in the place of those in `drafts`.
    pub async fn promote(
        &self,
        session: &Session<'_>,
        reader: &Reader,
        flags: &ReleaseFlags,
        drafts: &mut [Draft],
    ) -> Outcome {
        let (mut all, mut shares) = (Wanted::default(), Vec::new());
        for draft in drafts.iter().filter(|draft| draft.is_release()) {
            let wanted = wanted(session, reader, flags, draft).await?;
            shares.push(wanted.repositories().cloned().collect::<BTreeSet<_>>());
            all.extend(wanted);
        }
        let refuse = |why: String| Failure::usage(at(&self.file, &why));
        let Promotion { version, images } =
            self.choose(&all, flags.version.as_ref()).map_err(refuse)?;
        let of = version.as_ref().map_or("the images".into(), |it| format!("version {it}"));
        let news = format!("Promoting {of} from {}", self.cluster);
        session.screen.aside([Line::new().toned(Tone::Quiet, news)]);

        for (draft, share) in drafts.iter_mut().filter(|draft| draft.is_release()).zip(shares) {
            let Draft { origin, input, sources, .. } = draft;
            // A gate that names no image runs the same code as the rest, as it would with --image.
            let is_its = |image: &&String| share.is_empty() || share.contains(repository(image));
            let own: Vec<_> = images.iter().filter(is_its).cloned().collect();
            drop_placeholders(input);
            images::apply("--promote", &own, input, sources)
                .map_err(|why| Failure::usage(at(origin, &why)))?;
            input.set("Version", version.clone().map_or(Input::Null, Input::Text));
        }
        Ok(())
    }
}

/// The repositories that the services of `draft` are to run, less those that `--image` settles.
async fn wanted(
    session: &Session<'_>,
    reader: &Reader,
    flags: &ReleaseFlags,
    draft: &Draft,
) -> Outcome<Wanted> {
    let given = match &flags.definitions[..] {
        [] => reader.peek_at(draft.input.get("Definitions").unwrap_or(&Input::Null)),
        paths => reader.peek_at(&Input::texts(paths)),
    };
    let given: Vec<_> = given.iter().map(|it| it.get("taskDefinition").unwrap_or(it)).collect();
    let text = |input: &Input, key| Some(input.get(key)?.text()?.to_owned());
    let containers =
        given.iter().filter_map(|it| it.get("containerDefinitions")).flat_map(Input::items);
    let mut runs: Vec<_> =
        containers.filter_map(|it| text(it, "name").zip(text(it, "image"))).collect();

    let services = draft.services()?;
    let cluster = match &flags.cluster {
        Some(cluster) => cluster.clone(),
        None => draft
            .texts("Cluster")?
            .pop()
            .ok_or_else(|| Failure::usage(at(&draft.origin, "Cluster: is required")))?,
    };
    for LiveService { live, .. } in live::services(session, &cluster, &services).await? {
        let family = live.task_definition.as_ref().map(DefinitionArn::family);
        let is_given = given.iter().any(|it| text(it, "family").as_deref() == family);
        let is_open = |(name, _): &(String, String)| {
            runs.iter().any(|(own, image)| own == name && hides_its_repository(image))
        };
        let more: Vec<_> = live.images.into_iter().filter(|it| !is_given || is_open(it)).collect();
        runs.extend(more);
    }

    let mut named = images_of(&draft.input);
    named.by_container.retain(|_, image| !hides_its_repository(image));
    let by_flag: Vec<_> =
        flags.images.iter().filter_map(|it| Some(it.split_once('=')?.0)).collect();
    named.by_container.retain(|name, _| !by_flag.contains(&name.as_str()));
    runs.retain(|(name, _)| {
        !named.by_container.contains_key(name) && !by_flag.contains(&name.as_str())
    });
    let open = |image: &String| {
        let is_settled = flags.images.iter().any(|flag| repository(flag) == repository(image));
        (!is_settled && !hides_its_repository(image)).then(|| repository(image).to_owned())
    };
    Ok(Wanted {
        services: services.into_iter().collect(),
        named: named.iter().filter_map(open).collect(),
        run: runs.iter().filter_map(|(_, image)| open(image)).collect(),
    })
}

/// Takes out each image that is only a variable, such as `${IMAGE}`.
fn drop_placeholders(spec: &mut Input) {
    let mut images = images_of(spec);
    if images.iter().any(|image| hides_its_repository(image)) {
        images.by_repository.0.retain(|image| !hides_its_repository(image));
        images.by_container.retain(|_, image| !hides_its_repository(image));
        let by_name = images.by_container.into_iter().map(|(name, it)| (name, Input::Text(it)));
        spec.set("Image", Input::texts(images.by_repository.0));
        spec.set("Images", Input::Map(by_name.collect()));
    }
}
