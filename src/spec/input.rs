//! A JSON or YAML document, before it is checked against a type.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::names::spells;
use crate::model::digest;

/// Unlike `serde_json::Value` it keeps duplicate keys, so that they can be refused, and it has no
/// `Debug`, since it holds secrets.
#[derive(Clone, Default, PartialEq)]
pub enum Input {
    #[default]
    Null,
    Text(String),
    /// A boolean or a whole number with no quotes. Wherever the type is known it is read as text,
    /// since CloudFormation sends it as text in any case.
    Literal(String),
    /// A number whose spelling is lost: `1.10` and `1.1` look the same here.
    Fraction(f64),
    List(Vec<Input>),
    Map(Vec<(String, Input)>),
}

impl Input {
    pub fn is_absent(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Text(text) => text.trim().is_empty(),
            Self::Literal(_) | Self::Fraction(_) | Self::List(_) | Self::Map(_) => false,
        }
    }

    pub fn text(&self) -> Option<&str> {
        self.exact_text().map(str::trim)
    }

    pub(super) fn exact_text(&self) -> Option<&str> {
        if let Self::Text(text) | Self::Literal(text) = self { Some(text) } else { None }
    }

    /// The items of a list. One item may be given without its list.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// The value of `key`, in any spelling, unless it is absent.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(entries) = self else { return None };
        entries.iter().find(|(name, value)| spells(name, key) && !value.is_absent()).map(|e| &e.1)
    }

    #[cfg(feature = "cli")]
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Map(entries) = self else { return None };
        entries.iter_mut().find(|(name, _)| spells(name, key)).map(|(_, value)| value)
    }

    /// Removes `key`, in any spelling. A duplicate stays behind, for the reader to refuse.
    pub fn take(&mut self, key: &str) -> Self {
        let Self::Map(entries) = self else { return Self::Null };
        let found = entries.iter().position(|(name, _)| spells(name, key));
        found.map_or(Self::Null, |index| entries.remove(index).1)
    }

    /// Gives a map's `key` this value, or removes it for null.
    #[cfg(feature = "cli")]
    pub fn set(&mut self, key: &str, value: Self) {
        self.take(key);
        if let (Self::Map(entries), false) = (self, value == Self::Null) {
            entries.push((key.to_owned(), value));
        }
    }

    #[cfg(feature = "cli")]
    pub fn texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::List(texts.into_iter().map(|text| Self::Text(text.as_ref().into())).collect())
    }

    /// Adds a key to a map. An absent input becomes a map first.
    pub fn insert(&mut self, key: &str, text: &str) {
        if self.is_absent() {
            *self = Self::Map(Vec::new());
        }
        if let Self::Map(entries) = self {
            entries.push((key.to_owned(), Self::Text(text.to_owned())));
        }
    }

    /// The same for the same content, whatever the order of its keys.
    pub fn digest(&self) -> String {
        match self {
            Self::Null => digest(&()),
            Self::Text(text) | Self::Literal(text) => digest(text),
            Self::Fraction(number) => digest(number),
            Self::List(items) => digest(&items.iter().map(Self::digest).collect::<Vec<_>>()),
            Self::Map(entries) => digest(
                &entries
                    .iter()
                    .map(|(key, value)| (key, value.digest()))
                    .collect::<BTreeMap<_, _>>(),
            ),
        }
    }

    /// `None` if a map has a key twice.
    pub(super) fn to_json(&self) -> Option<Value> {
        Some(match self {
            Self::Null => Value::Null,
            Self::Text(text) => text.as_str().into(),
            Self::Literal(text) => text.parse().unwrap_or_else(|_| text.as_str().into()),
            Self::Fraction(number) => (*number).into(),
            Self::List(items) => items.iter().map(Self::to_json).collect::<Option<_>>()?,
            Self::Map(entries) => {
                let entry = |(key, value): &(String, Self)| Some((key.clone(), value.to_json()?));
                let map: Map<_, _> = entries.iter().map(entry).collect::<Option<_>>()?;
                (map.len() == entries.len()).then_some(map)?.into()
            }
        })
    }

    /// Its size as compact JSON, but for escapes, so that layout and comments do not count.
    pub fn size(&self) -> usize {
        match self {
            Self::Null | Self::Fraction(_) => 4,
            Self::Text(text) | Self::Literal(text) => text.len() + 2,
            Self::List(items) => 1 + items.iter().map(|item| item.size() + 1).sum::<usize>(),
            Self::Map(entries) => {
                1 + entries.iter().map(|(key, value)| key.len() + 4 + value.size()).sum::<usize>()
            }
        }
    }
}

impl<'de> Deserialize<'de> for Input {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Anything)
    }
}

struct Anything;

impl<'de> Visitor<'de> for Anything {
    type Value = Input;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Input, E> {
        Ok(Input::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Input, E> {
        Ok(Input::Literal(value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Input, E> {
        Ok(Input::Literal(value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Input, E> {
        Ok(Input::Literal(value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Input, E> {
        Ok(Input::Fraction(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Input, E> {
        Ok(Input::Text(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Input, A::Error> {
        std::iter::from_fn(|| seq.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Input::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Input, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Input::Map)
    }
}
