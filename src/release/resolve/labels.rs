//! Reading the labels that a step's `RunIfChanged` names, from the images that it would run.

use std::collections::{BTreeMap, BTreeSet};

use super::Resolver;
use crate::model::{ContainerImages, Inspection, Platform, digest, quoted, without_registry};
use crate::release::record::Step;
use crate::release::spec::FullStep;

/// As many as Git shows of a hash.
const FEWEST_DIGITS: usize = 7;

/// How the hashes begin that a recipe gives when it finds no file. They would never change.
const OF_NOTHING: [&str; 9] = [
    // Of no input, of a line break, and of the line that the same program prints for no input.
    "d41d8cd 68b329d 886f420", // md5sum
    "da39a3e adc83b1 5cd3371", // sha1sum
    "d14a028 48837a7 66f97c5", // sha224sum
    "e3b0c44 01ba471 abcfa6a", // sha256sum
    "38b060a ec664e8 3a95b71", // sha384sum
    "cf83e13 be68883 7db7652", // sha512sum
    "786a02f ca6914d ad5bdf6", // b2sum
    // Git's empty file, line break and empty tree, with SHA-1 and with SHA-256.
    "e69de29 8b13789 4b825dc 473a0f4 4c0d52d 6ef19b4",
    "0000000",
];

impl Resolver<'_> {
    /// A digest of the step's labels, if it has `RunIfChanged` and they can be trusted. `named` has
    /// its code as it was asked for.
    pub(super) fn labels(
        &mut self,
        full: &FullStep,
        step: &Step,
        named: &ContainerImages,
        platform: &Platform,
    ) -> Option<String> {
        let labels = Some(full.labels()).filter(|labels| !labels.is_empty())?;
        let mut all = BTreeMap::new();
        for (container, image) in named {
            let found = hashes(self.inspections.get(&image.pinned()), labels, platform);
            match found {
                Err(flaw) if *container == step.overrides.container => {
                    let why = format!("the image {} {flaw}", without_registry(image.name()));
                    self.unlabelled.push((step.name.clone(), why));
                    return None;
                }
                // An image that lends the step a volume may hold its migrations. Without the
                // labels, only its digest shows that they are the same.
                found => all.insert(container, found.map_err(|_| step.code[container].digest())),
            };
        }
        Some(digest(&all))
    }
}

/// The values of the labels `names`, in whichever build of an image a task on `platform` would
/// pull. An error says what is wrong with the image.
fn hashes<'a>(
    image: Option<&Inspection>,
    names: &'a [String],
    platform: &Platform,
) -> Result<BTreeMap<&'a String, String>, String> {
    let image = image.and_then(Inspection::known).ok_or("could not be inspected")?;
    let read = |name: &'a String| {
        let values: BTreeSet<_> =
            image.builds_for(platform).map(|it| it.labels.get(name)).collect();
        let flaw = match Vec::from_iter(values)[..] {
            [Some(value)] => match check_hash(value) {
                Ok(()) => return Ok((name, value.to_ascii_lowercase())),
                Err(flaw) => flaw,
            },
            [] | [None] => return Err(format!("has no label {}", quoted(name))),
            _ => "another value for each platform",
        };
        Err(format!("has {flaw} in its label {}", quoted(name)))
    };
    names.iter().map(read).collect()
}

fn check_hash(value: &str) -> Result<(), &'static str> {
    if value.is_empty() {
        return Err("nothing");
    }
    if value.len() < FEWEST_DIGITS || !value.bytes().all(|it| it.is_ascii_hexdigit()) {
        return Err("something else than seven or more hexadecimal digits");
    }
    let mut known = OF_NOTHING.iter().flat_map(|it| it.split(' '));
    if known.any(|it| it.eq_ignore_ascii_case(&value[..FEWEST_DIGITS])) {
        return Err("the hash of empty input");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256, Sha512};

    use super::check_hash;

    #[test]
    fn only_a_hash_of_something_is_trusted() {
        for good in ["9f2c41d", "9F2C41D", &hex::encode(Sha256::digest("db/migrate"))] {
            assert_eq!(check_hash(good), Ok(()), "{good}");
        }
        let of_nothing = hex::encode(Sha256::digest(""));
        for bad in [
            "",
            "9f2c41",
            "HEAD:./db/migrate",
            "${MIGRATIONS}",
            "9f2c41d  -",
            "9f2c41é",
            "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
            &of_nothing,
            &of_nothing[..7].to_uppercase(),
            &hex::encode(Sha256::digest(format!("{of_nothing}  -\n"))),
            &hex::encode(Sha512::digest("\n")),
        ] {
            assert!(check_hash(bad).is_err(), "{bad}");
        }
    }
}
