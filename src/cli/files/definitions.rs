//! Task definitions that a release names by their paths.

use std::path::Path;

use super::gaps::{Gaps, Typed};
use super::sources::Sources;
use super::text::{Allowance, Text, at};
use super::variables::Variables;
use crate::model::Images;
use crate::spec::yaml::SyntaxError;
use crate::spec::{Input, json};

const KEY: &str = "Definitions";
/// The spec's reader refuses more, so no file of a longer list is opened.
const MAX_DEFINITIONS: usize = 20;

/// Parses each definition that `spec` gives as JSON text, so that variables go into its values.
pub fn parse_inline(spec: &mut Input) -> Result<(), String> {
    for (index, item) in items(spec).iter_mut().enumerate() {
        let Some(text) = item.text().filter(|it| it.starts_with(['{', '['])) else { continue };
        let documents = json::documents(text).map_err(|SyntaxError { line, column, .. }| {
            format!("{KEY}[{index}]: is not JSON, at line {line} and column {column}")
        })?;
        // Several stay as text, which the spec's reader refuses.
        if let Ok([parsed]) = <[Input; 1]>::try_from(documents) {
            *item = parsed;
        }
    }
    Ok(())
}

/// A spec's paths are relative to its file's `folder`. This makes them relative to the working
/// directory. One with a gap keeps its text, by which the gap is found.
pub fn anchor(spec: &mut Input, folder: &Path, gaps: &Gaps) {
    for item in items(spec) {
        let has_a_gap = matches!(item, Input::Text(text) if gaps.has_name(text));
        if let Some(path) = path_in(item).filter(|_| !has_a_gap) {
            *item = Input::Text(folder.join(path).to_string_lossy().into_owned());
        }
    }
}

/// Puts each file's definition in the place of its path.
pub fn load(
    spec: &mut Input,
    variables: &Variables,
    images: &Images,
    allowance: &mut Allowance,
    typed: &mut Typed,
    sources: &mut Sources,
) -> Result<(), String> {
    let mut complaints = Vec::new();
    let items = Some(items(spec)).filter(|it| it.len() <= MAX_DEFINITIONS).unwrap_or_default();
    for (index, item) in items.iter_mut().enumerate() {
        match path_in(item).map(|path| read(path, variables, images, allowance)).transpose() {
            Ok(Some((name, definition, its_typed))) => {
                *item = definition;
                typed.extend(its_typed);
                sources.add_file(format!("{KEY}[{index}]"), name);
            }
            Ok(None) => {}
            Err(complaint) => complaints.push(complaint),
        }
        if allowance.is_spent() {
            break;
        }
    }
    if complaints.is_empty() { Ok(()) } else { Err(complaints.join("\n")) }
}

/// The definition that `item` is or names, with whatever gaps it has.
pub fn peek(item: &Input, variables: &Variables) -> Option<Input> {
    let Some(path) = path_in(item) else { return Some(item.clone()) };
    let mut definition = Text::read(path).ok()?.documents().ok()?.pop()?;
    variables.apply(&mut definition).ok()?;
    Some(definition)
}

fn items(spec: &mut Input) -> &mut [Input] {
    match spec.get_mut(KEY) {
        Some(Input::List(items)) => items,
        Some(item) => std::slice::from_mut(item),
        None => &mut [],
    }
}

/// Text that looks like JSON or YAML is not taken for a path. A "cannot be read" error would print
/// it, and it may hold secrets.
fn path_in(item: &Input) -> Option<&Path> {
    let is_content =
        |text: &str| text.starts_with(['{', '[']) || text.contains('\n') || text.contains(": ");
    item.text().filter(|text| !text.is_empty() && !is_content(text)).map(Path::new)
}

fn read(
    path: &Path,
    variables: &Variables,
    images: &Images,
    allowance: &mut Allowance,
) -> Result<(String, Input, Typed), String> {
    let text = Text::read(path)?;
    let refuse = |why: &str| at(&text.name, why);
    allowance.take(text.content.len()).map_err(|why| refuse(&why))?;
    let mut documents = text.documents()?;
    let mut definition = match documents.pop() {
        Some(_) if !documents.is_empty() => {
            return Err(refuse("holds several documents; give each task definition its own file"));
        }
        Some(definition @ (Input::Map(_) | Input::List(_))) => definition,
        _ => return Err(refuse("holds no task definition")),
    };
    let (gaps, typed) = variables.apply(&mut definition).map_err(|why| refuse(&why))?;
    let growth = definition.size().saturating_sub(text.content.len());
    allowance.take(growth).map_err(|why| refuse(&why))?;
    // A list is refused as a whole, and that is the first thing to mend.
    if matches!(definition, Input::Map(_)) {
        gaps.check(&mut definition, images).map_err(|problems| refuse(&problems.to_string()))?;
    }
    Ok((text.name, definition, typed))
}
