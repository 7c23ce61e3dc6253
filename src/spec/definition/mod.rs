//! Reading a task definition as people have it: the console's JSON, the output of
//! `describe-task-definition`, or YAML. What comes out is a body for RegisterTaskDefinition.
//!
//! ECS ignores a field that it does not know, so a misspelt one would be lost without a word. But
//! ECS also gains fields. So a field that looks like a typo is refused, and any other is passed on.

mod blanks;
mod fields;
mod rules;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

pub use rules::{check, likely_refusals};
pub use secrets::check_secrets;

use super::excerpt::{excerpt, key_alone};
use super::names::{choose, hint, spells};
use super::values::{arguments, boolean, child, number, pairs, text};
use super::{Input, Problems, Spec};
use crate::model::{ADDED_BY_ECS, Document, to_json};
use blanks::{is_blank, is_left_out, without_blank_pairs};
use fields::{CONTAINER_FIELDS, Field, Kind, TASK, TASK_FIELDS};

/// What the console, an SDK or an editor leaves in a file.
const LEFT_BY_TOOLS: [&str; 3] = ["$schema", "ResponseMetadata", "statusString"];
/// ECS gains a field or two a year. A document with more unknown fields than this is probably not a
/// task definition.
const MOST_UNKNOWN: usize = 20;

impl Spec for Document {}

pub(super) fn read(input: &Input, path: &str, problems: &mut Problems) -> Result<Value, String> {
    // Nulls and ECS's own fields do not count towards the limit, so this is only a quick bound.
    if input.size() > 4 * Document::MAX_BYTES {
        return Err(too_large(input.size()));
    }
    let mut input = parsed(input)?.unwrap_or_else(|| input.clone());
    if input.text().is_some() {
        return Err(
            "must be a task definition, as a map or as JSON text; only the gatepost command \
             reads paths"
                .into(),
        );
    }
    for key in LEFT_BY_TOOLS {
        input.take(key);
    }
    let mut task = unwrapped(input)?;
    for key in ADDED_BY_ECS.into_iter().chain(LEFT_BY_TOOLS) {
        task.take(key);
    }
    let Value::Object(mut fields) = Reader::new(problems).value(&TASK, &task, path)? else {
        unreachable!("a task is an object");
    };
    let tags = fields.remove("tags").unwrap_or_default();
    let document = Document::described(fields, &tags);
    match document.bytes() {
        bytes if bytes > Document::MAX_BYTES => Err(too_large(bytes)),
        _ => Ok(to_json(document)),
    }
}

/// `input` if it is JSON as text, which Terraform's `jsonencode` and CloudFormation's `Fn::Sub`
/// give.
fn parsed(input: &Input) -> Result<Option<Input>, String> {
    let json = input.text().filter(|text| text.starts_with(['{', '[']));
    json.map(serde_json::from_str).transpose().map_err(|error| {
        format!("is not JSON, at line {} and column {}", error.line(), error.column())
    })
}

/// The paths of the fields in `document` that gatepost does not know.
pub fn unknown_fields(document: &Document) -> Vec<String> {
    let input = serde_json::from_value(to_json(document)).unwrap_or_default();
    let mut problems = Problems::default();
    let mut reader = Reader::new(&mut problems);
    reader.value_or_null(&TASK, &input, "");
    reader.unknown
}

fn too_large(bytes: usize) -> String {
    format!("has {bytes} bytes, and a task definition's limit is 64 KiB")
}

/// DescribeTaskDefinition answers with `{taskDefinition, tags}`.
fn unwrapped(mut input: Input) -> Result<Input, String> {
    if matches!(input, Input::List(_)) {
        return Err("is a list, but must be a whole task definition; wrap Terraform's list of \
                    containers as {\"family\": \"NAME\", \"containerDefinitions\": [...]}, and add \
                    the task's other settings"
            .into());
    }
    if input.get("taskDefinition").is_none() {
        return Ok(input);
    }
    let (mut task, tags) = (input.take("taskDefinition"), input.take("tags"));
    if input != Input::Map(Vec::new()) {
        return Err("may have only tags next to taskDefinition; move the other keys inside \
                    taskDefinition"
            .into());
    }
    if let Input::Map(entries) = &mut task
        && tags != Input::Null
        && !tags.items().is_empty()
    {
        entries.push(("tags".into(), tags));
    }
    Ok(task)
}

struct Reader<'a> {
    problems: &'a mut Problems,
    unknown: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(problems: &'a mut Problems) -> Self {
        Self { problems, unknown: Vec::new() }
    }

    fn value_or_null(&mut self, kind: &Kind, input: &Input, path: &str) -> Value {
        let result = self.value(kind, input, path);
        self.problems.note(path, result).unwrap_or_default()
    }

    fn value(&mut self, kind: &Kind, input: &Input, path: &str) -> Result<Value, String> {
        Ok(match kind {
            Kind::Text => json!(text(input)?.trim()),
            Kind::Whole => whole(input)?,
            Kind::Boolean => boolean(input)?,
            Kind::Choice(choices) => choose(text(input)?, choices)?.into(),
            Kind::OpenChoice(choices) => open_choice(text(input)?.trim(), choices)?,
            Kind::Arguments => arguments(input, path, self.problems)?,
            Kind::Map => (pairs(input, path, self.problems)?.into_iter())
                .filter(|(_, value)| !value.is_empty())
                .collect(),
            Kind::Pairs(key) => (pairs(&without_blank_pairs(input), path, self.problems)?
                .into_iter())
            .map(|(name, value)| json!({*key: name, "value": value}))
            .collect(),
            Kind::List(item) => (input.items().iter().enumerate())
                .filter(|(_, input)| !is_blank(item, input))
                .map(|(index, input)| self.value_or_null(item, input, &format!("{path}[{index}]")))
                .collect(),
            Kind::Object(fields, required) => self.object(fields, required, input, path)?,
            Kind::Any => as_typed(input),
        })
    }

    fn object(
        &mut self,
        fields: &[Field],
        required: &[&str],
        input: &Input,
        path: &str,
    ) -> Result<Value, String> {
        let Input::Map(entries) = input else {
            return Err("must be a map of keys to values".into());
        };
        let (mut map, mut given) = (Map::new(), BTreeSet::new());
        for (key, value) in entries {
            let (name, kind) = match fields.iter().find(|(name, _)| spells(key, name)) {
                Some((name, kind)) => (*name, kind),
                None if self.is_passed_on(fields, key, value, path) => (key.as_str(), &Kind::Any),
                None => continue,
            };
            let path = child(path, name);
            if !given.insert(name) {
                self.problems.add(path, "is given twice");
            } else if !is_left_out(kind, value) {
                map.insert(name.to_owned(), self.value_or_null(kind, value, &path));
            }
        }
        for name in required.iter().filter(|name| !map.contains_key(**name)) {
            self.problems.add(child(path, name), "is required");
        }
        Ok(map.into())
    }

    /// For a key that is not among `fields`. Refuses it, unless ECS may have gained it.
    fn is_passed_on(&mut self, fields: &[Field], key: &str, value: &Input, path: &str) -> bool {
        let could_be_a_field = key.chars().all(|c| c.is_ascii_alphanumeric())
            && key.contains(|c: char| c.is_ascii_lowercase());
        if could_be_a_field && *value == Input::Null {
            return false;
        }
        let has = |fields: &[Field], key| fields.iter().any(|(name, _)| spells(key, name));
        // A new field is often an old one's name with a word added, so a much longer key is not
        // taken for a typo.
        let names = fields.iter().map(|(name, _)| *name).filter(|name| key.len() <= name.len() + 2);
        // The key is refused if there is advice, even empty advice.
        let advice = if self.problems.is_full() || self.unknown.len() >= MOST_UNKNOWN {
            Some(String::new())
        } else if has(fields, "family") && has(CONTAINER_FIELDS, key) {
            Some("; it belongs in a container".into())
        } else if has(fields, "image") && has(TASK_FIELDS, key) {
            Some("; it belongs to the task, outside containerDefinitions".into())
        } else {
            hint(key, names).or((!could_be_a_field).then(String::new))
        };
        let path = child(path, &key_alone(key));
        match &advice {
            Some(advice) => self.problems.add(path, format!("unknown key{advice}")),
            None => self.unknown.push(path),
        }
        advice.is_none()
    }
}

fn whole(input: &Input) -> Result<Value, String> {
    let word = number(input)?;
    let parsed = word.parse::<i32>().map(Value::from);
    parsed.map_err(|_| format!("must be a whole number, not {}", excerpt(&word)))
}

fn open_choice(word: &str, choices: &[&str]) -> Result<Value, String> {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match choose(word, choices) {
        Err(_) if is_plain && hint(word, choices.iter().copied()).is_none() => Ok(json!(word)),
        chosen => chosen.map(Value::from),
    }
}

/// For a field of unknown type. A quoted value stays text, and a bare number or boolean stays one.
fn as_typed(input: &Input) -> Value {
    match input {
        Input::Null => Value::Null,
        Input::Text(text) => json!(text),
        Input::Literal(word) => word.parse().unwrap_or_default(),
        Input::Fraction(number) => json!(number),
        Input::List(items) => items.iter().map(as_typed).collect(),
        Input::Map(entries) => {
            entries.iter().map(|(key, it)| (key.clone(), as_typed(it))).collect()
        }
    }
}
