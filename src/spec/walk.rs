//! Bringing input into the exact form of its shape.
//!
//! A message repeats a value only where the shape shows that it cannot be a secret. Nor does it
//! repeat a key that may be part of one: in `{A: b,c}`, the end of the value is read as a key.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::excerpt::{excerpt, key_alone};
use super::names::{choose, fold, hint};
use super::shape::{Object, Shape};
use super::values::{arguments, boolean, child, entry, number, pairs, text};
use super::{Input, Problems, definition, time};

const MAX_SEVERAL: u64 = 200;

pub fn walk(shape: &Shape, input: &Input, path: &str, problems: &mut Problems) -> Value {
    let result = match shape {
        Shape::Text => text(input).map(|text| json!(text.trim())),
        Shape::Boolean => boolean(input),
        Shape::Whole { min, max } => whole(input, *min, *max),
        Shape::Duration { max_days } => duration(input, *max_days),
        Shape::Choice(choices) => text(input).and_then(|word| {
            choose(word, &choices.iter().map(String::as_str).collect::<Vec<_>>()).map(Value::from)
        }),
        Shape::Command if *input == Input::List(Vec::new()) => Err("may not be empty".into()),
        Shape::Command | Shape::Arguments => arguments(input, path, problems),
        Shape::Pairs => pairs(input, path, problems).map(Value::from_iter),
        Shape::OneOrSeveral => one_or_several(input, path, problems),
        Shape::Definition => definition::read(input, path, problems),
        Shape::List { item, min, max } => list(item, *min, *max, input, path, problems),
        Shape::Object(shape) => object(shape, input, path, problems),
    };
    problems.note(path, result).unwrap_or_else(|| shape.blank())
}

fn whole(input: &Input, min: u64, max: u64) -> Result<Value, String> {
    let word = number(input)?;
    let parsed = word.parse::<u64>().ok().filter(|number| (min..=max).contains(number));
    parsed.map(Value::from).ok_or_else(|| {
        format!("must be a whole number from {min} to {max}, not {}", excerpt(&word))
    })
}

fn duration(input: &Input, max_days: u64) -> Result<Value, String> {
    let word = number(input)?;
    match time::duration(&word).map(|it| it.as_secs().unsigned_abs()) {
        Some(seconds) if seconds > max_days * 86_400 => {
            Err(format!("{} is past the limit of {max_days} days", excerpt(&word)))
        }
        Some(seconds) => Ok(json!(seconds)),
        None => {
            Err(format!("must be whole seconds, or like 90s, 15m or 2h, not {}", excerpt(&word)))
        }
    }
}

/// A single item is not wrapped in a list, since an older stack takes only that form.
fn one_or_several(input: &Input, path: &str, problems: &mut Problems) -> Result<Value, String> {
    match input.items() {
        [one] if !one.is_absent() => Ok(walk(&Shape::Text, one, path, problems)),
        _ => list(&Shape::Text, 1, MAX_SEVERAL, input, path, problems),
    }
}

fn list(
    item: &Shape,
    min: u64,
    max: u64,
    input: &Input,
    path: &str,
    problems: &mut Problems,
) -> Result<Value, String> {
    let items = input.items();
    match items.len() as u64 {
        count if count > max => return Err(format!("has {count} items, and the limit is {max}")),
        count if count < min => return Err("may not be empty".into()),
        _ => {}
    }
    let values = items.iter().enumerate().map(|(index, input)| {
        let path = format!("{path}[{index}]");
        // Dropping it would turn an unset variable into a service that is silently left out.
        if input.is_absent() {
            problems.add(path, "is empty");
            return item.blank();
        }
        walk(item, input, &path, problems)
    });
    Ok(values.collect())
}

fn object(
    shape: &Object,
    input: &Input,
    path: &str,
    problems: &mut Problems,
) -> Result<Value, String> {
    let expanded;
    let entries = match (input, &shape.shorthand) {
        (Input::Map(entries), _) => entries,
        (Input::Text(_) | Input::Literal(_), Some(key)) => {
            expanded = vec![(key.clone(), input.clone())];
            &expanded
        }
        _ if path.is_empty() => return Err("the spec must be a map of keys to values".into()),
        _ => return Err("must be a map of keys to values".into()),
    };
    let mut map = Map::new();
    let mut given = BTreeSet::new();
    let fields: BTreeMap<_, _> =
        shape.fields.iter().map(|field| (fold(&field.key), field)).collect();
    // Where a map or a list was written as text, a comma may have cut that text short.
    let may_be_cut_short = entries.iter().any(|(key, value)| match fields.get(&fold(key)) {
        Some(field) => {
            matches!(field.shape, Shape::Pairs | Shape::Command | Shape::Arguments)
                && value.text().is_some()
        }
        None => key.contains([':', '=']),
    });
    for (number, (key, value)) in (1..).zip(entries) {
        let folded = fold(key);
        let Some(field) = fields.get(&folded) else {
            refuse_key(
                shape,
                key,
                (may_be_cut_short && *value == Input::Null).then_some(number),
                path,
                problems,
            );
            continue;
        };
        let path = child(path, &field.key);
        if !given.insert(folded) {
            problems.add(path, "is given twice");
        } else if !value.is_absent() {
            map.insert(field.key.clone(), walk(&field.shape, value, &path, problems));
        }
    }
    for field in shape.fields.iter().filter(|field| field.required) {
        map.entry(&field.key).or_insert_with(|| {
            problems.add(child(path, &field.key), "is required");
            field.shape.blank()
        });
    }
    Ok(map.into())
}

/// `position` is given if the key may be the tail of a secret value. The problem then names the key
/// by its position, unless it is a misspelling of a known key.
fn refuse_key(
    shape: &Object,
    key: &str,
    position: Option<usize>,
    path: &str,
    problems: &mut Problems,
) {
    let (key, known) = (key_alone(key), shape.fields.iter().map(|field| field.key.as_str()));
    // The search is slow, so it is left out for a problem that is only counted.
    let hint = if problems.is_full() { None } else { hint(key.trim_end_matches('…'), known) };
    let path = match position.filter(|_| hint.is_none()) {
        Some(number) => entry(path, number, None),
        None => child(path, &key),
    };
    problems.add(path, format!("unknown key{}", hint.unwrap_or_default()));
}
