//! What putting variables into a document has left to be settled.
//!
//! A flag may yet replace a key, and an image a container's. So a gap is only noted at first, and
//! is refused if its text is still there in the end. A flag's text is never noted, and so is data.

use std::collections::BTreeMap;

use serde_json::Value;

use super::placeholders::{Filler, Gap};
use super::places::{self, Place, Spot};
use crate::model::{Images, printable};
use crate::spec::{Input, Problems};

#[derive(Default)]
pub struct Gaps(BTreeMap<(Place, String), Gap>);

/// Each environment value that has a variable in it as it was typed, by its name and its value.
#[derive(Default)]
pub struct Typed(BTreeMap<(String, String), String>);

/// `None` if the values do not fit in the filler's room.
pub fn fill(document: &mut Input, mut filler: Filler) -> Option<(Gaps, Typed)> {
    let (mut gaps, mut typed, mut fits) = (Gaps::default(), Typed::default(), true);
    places::visit(document, &mut |&Spot { place, owner, .. }, text| {
        let Some(result) = fits.then(|| filler.fill(text, place)).flatten() else {
            fits = false;
            return;
        };
        match (result.used, owner) {
            (Some(_), Some(name)) if place == Place::EnvironmentValue => {
                typed.0.insert((name.trim().to_owned(), result.text.clone()), text.clone());
            }
            // An empty key counts as left out, so the release would silently do something else. It
            // keeps its text, by which it is found again.
            (Some(name), _) if result.text.trim().is_empty() => {
                gaps.0.insert((place, text.clone()), Gap::Emptied(name));
                return;
            }
            _ => {}
        }
        *text = result.text;
        gaps.0.extend(result.gap.map(|gap| ((place, text.clone()), gap)));
    });
    fits.then_some((gaps, typed))
}

impl Gaps {
    pub fn has_name(&self, text: &str) -> bool {
        self.0.contains_key(&(Place::Name, text.to_owned()))
    }

    pub fn keep_only_names(&mut self) {
        self.0.retain(|(place, _), _| *place == Place::Name);
    }

    /// Refuses those that `document` still has, and that none of `images` will replace.
    pub fn check(&self, document: &mut Input, images: &Images) -> Result<(), Problems> {
        let mut problems = Problems::default();
        if self.0.is_empty() {
            return Ok(());
        }
        places::visit(document, &mut |&Spot { place, path, owner }, text| {
            let Some(gap) = self.0.get(&(place, text.clone())) else { return };
            match owner.filter(|_| place == Place::Name) {
                Some(container) if images.for_container(container, text).is_some() => {}
                Some(container) => {
                    let container = printable(container);
                    let advice =
                        format!("Or give this container its image: --image {container}=IMAGE");
                    problems.add(path, format!("{gap}. {advice}"));
                }
                None => problems.add(path, gap.to_string()),
            }
        });
        problems.or(())
    }
}

impl Typed {
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Takes the variables' values out of each environment in a spec that has been understood.
    pub fn restore(&self, spec: &mut Value) {
        match spec {
            Value::Array(items) => items.iter_mut().for_each(|item| self.restore(item)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    match (key.as_str(), field) {
                        ("Environment" | "SetEnvironment", Value::Object(values)) => {
                            values.iter_mut().for_each(|(name, it)| self.restore_one(name, it));
                        }
                        ("environment", Value::Array(pairs)) => {
                            for pair in pairs {
                                let name = pair["name"].as_str().unwrap_or_default().to_owned();
                                self.restore_one(&name, &mut pair["value"]);
                            }
                        }
                        (_, field) => self.restore(field),
                    }
                }
            }
            _ => {}
        }
    }

    fn restore_one(&self, name: &str, value: &mut Value) {
        let text = value.as_str().unwrap_or_default().to_owned();
        if let Some(typed) = self.0.get(&(name.trim().to_owned(), text)) {
            *value = typed.as_str().into();
        }
    }
}
