//! Making other people's text safe to show, and naming data by its content.

use std::fmt::Display;

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// `text` with each control, line separator or direction-changing character spelled out, so that it
/// cannot move a cursor or forge a line.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let turns_text = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if turns_text || (c.is_control() && c != '\t') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// At most `bytes` bytes of `text`, ending in an ellipsis if any was cut.
pub fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end])
}

/// A user's word, as a message repeats it. Invisible characters show.
pub fn quoted(text: &str) -> String {
    format!("{:?}", clip(text, 160))
}

/// `a, b, c`
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_string(value).expect("plain data serializes").len()
}

pub fn to_json(value: impl Serialize) -> Value {
    serde_json::to_value(value).expect("plain data serializes")
}

/// 128 bits of the SHA-256 of `value`'s JSON, with keys sorted and null fields left out. Stored
/// keys hold these, so a digested type may gain an `Option`, but any other change to it needs a new
/// storage format.
pub fn digest(value: &impl Serialize) -> String {
    fn drop_nulls(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        } else if let Value::Array(items) = value {
            items.iter_mut().for_each(drop_nulls);
        }
    }
    let mut json = to_json(value);
    drop_nulls(&mut json);
    json.sort_all_objects();
    hex::encode(&Sha256::digest(json.to_string())[..16])
}

/// Whether `text` is a commit's whole hash.
pub fn is_a_commit(text: &str) -> bool {
    text.len() >= 40 && text.bytes().all(|it| it.is_ascii_hexdigit())
}

/// A commit's hash by its first eight digits, as Git hosts show it. Any other text stays whole.
pub fn abbreviated(text: &str) -> &str {
    if is_a_commit(text) { &text[..8] } else { text }
}

/// A list that is short enough to read, or nothing if there is nothing to list.
pub fn some_of(names: impl IntoIterator<Item = impl Display>) -> Option<String> {
    const MOST_NAMED: usize = 10;
    let names: Vec<_> = names.into_iter().collect();
    match names.len() {
        0 => None,
        1..=MOST_NAMED => Some(listed(names)),
        count => Some(format!("{} and {} more", listed(&names[..MOST_NAMED]), count - MOST_NAMED)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_line_breaks_stay_text() {
        assert_eq!(printable("\u{1b}[2Jé\r\n\u{202e}\t"), "\\u{1b}[2Jé\\r\\n\\u{202e}\t");
    }

    #[test]
    fn clipping_never_splits_a_character() {
        assert_eq!(clip("ééééé", 8), "éé…");
        assert_eq!(clip("ééééé", 10), "ééééé");
    }
}
