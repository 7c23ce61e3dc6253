//! A flag that stands for one key of a spec.

use crate::cli::files::Sources;
use crate::spec::{self, Input};

pub struct Setting {
    flag: &'static str,
    key: &'static str,
    /// `None` if the flag was not given.
    value: Option<Input>,
}

impl Setting {
    pub fn text(flag: &'static str, key: &'static str, text: Option<&String>) -> Self {
        Self { flag, key, value: text.cloned().map(Input::Text) }
    }

    pub fn list(flag: &'static str, key: &'static str, texts: &[String]) -> Self {
        Self { flag, key, value: (!texts.is_empty()).then(|| Input::texts(texts)) }
    }

    /// A flag that empties a list.
    pub fn none(flag: &'static str, key: &'static str, is_on: bool) -> Self {
        Self { flag, key, value: is_on.then(|| Input::List(Vec::new())) }
    }

    pub fn switch(flag: &'static str, key: &'static str, is_on: bool) -> Self {
        Self { flag, key, value: is_on.then(|| Input::Text("true".into())) }
    }

    pub fn command(words: &[String]) -> Self {
        Self::list("the command after --", "Command", words)
    }
}

pub fn overlay(settings: Vec<Setting>, spec: &mut Input, sources: &mut Sources) {
    for Setting { flag, key, value } in settings {
        let Some(value) = value else { continue };
        spec.set(key, value);
        sources.add_flag(key, flag);
    }
}

/// Adds each `NAME=VALUE` of a flag to the map at its key. A value may be a secret, so no message
/// repeats one.
pub fn variables(
    (flag, key): (&str, &str),
    given: &[String],
    spec: &mut Input,
    sources: &mut Sources,
) -> Result<(), String> {
    if given.is_empty() {
        return Ok(());
    }
    let own =
        spec.get(key).map(spec::read_pairs).transpose().map_err(|why| format!("{key}: {why}"))?;
    if own.is_none() {
        sources.add_flag(key, flag);
    }
    let mut all = own.unwrap_or_default();
    for pair in given {
        let pair = pair.split_once('=').filter(|(name, _)| !name.is_empty());
        let (name, value) = pair.ok_or_else(|| format!("{flag} takes NAME=VALUE"))?;
        all.retain(|(other, _)| other != name);
        all.push((name.into(), value.into()));
    }
    spec.set(key, Input::Map(all.into_iter().map(|(name, it)| (name, Input::Text(it))).collect()));
    Ok(())
}
