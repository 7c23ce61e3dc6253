//! `--image`, which replaces the file's entry for its repository or name, and leaves the others.

use std::collections::BTreeSet;

use crate::cli::files::Sources;
use crate::model::{listed, printable, repository};
use crate::spec::{self, Input, excerpt};

/// `label` is the flag that they came from.
pub fn apply(
    label: &str,
    flags: &[String],
    spec: &mut Input,
    sources: &mut Sources,
) -> Result<(), String> {
    if flags.is_empty() {
        return Ok(());
    }
    let own = spec.get("Images").map(spec::read_pairs).transpose();
    let mut by_name = own.map_err(|why| format!("Images: {why}"))?.unwrap_or_default();
    let mut by_repository = spec.get("Image").map(Input::items).unwrap_or_default().to_vec();
    let named: Vec<_> = flags.iter().filter_map(|flag| flag.split_once('=')).collect();
    by_name.retain(|(name, _)| named.iter().all(|(given, _)| given != name));

    let (mut added, mut repositories) = (Vec::new(), BTreeSet::new());
    for image in flags.iter().filter(|flag| !flag.contains('=')) {
        if !repositories.insert(repository(image)) {
            return Err(format!(
                "--image gives a second image from {}; give each container its image by name, \
                 with --image NAME=IMAGE",
                excerpt(repository(image))
            ));
        }
        let is_replaced = |entry: &mut Input| entry.text().is_some_and(|it| is_akin(it, image));
        let replaced: Vec<_> = by_repository.extract_if(.., is_replaced).collect();
        let reaches_a_name = replace_named(image, &replaced, &mut by_name)?;
        if replaced.is_empty() && !reaches_a_name && is_a_placeholder(&by_repository) {
            by_repository.clear();
        }
        // The stack refuses an `Image` if `Images` leaves it no container.
        if !replaced.is_empty() || !reaches_a_name {
            added.push(Input::Text(image.clone()));
        }
    }
    if by_repository.is_empty() {
        sources.add_flag("Image", label);
    }
    if by_name.is_empty() {
        sources.add_flag("Images", label);
    }
    for image in added {
        sources.add_flag(format!("Image[{}]", by_repository.len()), label);
        by_repository.push(image);
    }
    let is_given = |(_, image): &&(String, String)| flags.contains(image);
    let given = by_name.iter().filter(is_given).map(|(name, _)| name.as_str());
    for name in given.chain(named.iter().map(|(name, _)| *name)) {
        sources.add_flag(format!("Images.{name}"), format!("{label} for {}", printable(name)));
    }
    by_name.extend(named.into_iter().map(|(name, image)| (name.into(), image.into())));

    let by_name: Vec<_> = by_name.into_iter().map(|(name, it)| (name, Input::Text(it))).collect();
    spec.set(
        "Image",
        if by_repository.is_empty() { Input::Null } else { Input::List(by_repository) },
    );
    spec.set("Images", if by_name.is_empty() { Input::Null } else { Input::Map(by_name) });
    Ok(())
}

fn is_akin(entry: &str, image: &str) -> bool {
    repository(entry) == repository(image)
}

/// As in `Image: ${IMAGE}`. With several, nothing tells which of them a flag stands for.
fn is_a_placeholder(entries: &[Input]) -> bool {
    let [entry] = entries else { return false };
    entry.text().is_some_and(hides_its_repository)
}

pub fn hides_its_repository(image: &str) -> bool {
    repository(image).contains(['$', '<', '%', '{'])
}

/// Gives `image` to the containers that the file gives one of its repository, and says whether
/// there are any. If the file has several images from there, they may be different programs.
fn replace_named(
    image: &str,
    replaced: &[Input],
    by_name: &mut [(String, String)],
) -> Result<bool, String> {
    let mut akin: Vec<_> = by_name.iter_mut().filter(|(_, it)| is_akin(it, image)).collect();
    let own = akin.iter().map(|(_, it)| it.as_str()).chain(replaced.iter().filter_map(Input::text));
    if !akin.is_empty() && own.collect::<BTreeSet<_>>().len() > 1 {
        let flags = akin.iter().map(|(name, _)| format!("--image {}=IMAGE", printable(name)));
        return Err(format!(
            "Images: has different images from {}, so --image must say which container gets \
             which: {}",
            excerpt(repository(image)),
            listed(flags)
        ));
    }
    for (_, own) in &mut akin {
        image.clone_into(own);
    }
    Ok(!akin.is_empty())
}
