//! JSON that is as safe to print as a [`Line`](super::Line).

use std::fmt::Write;

use super::ci_commands::escape_commands_in_json;

/// JSON that means the same as `json`, and has no character that a terminal would act on or hide.
/// `serde_json` escapes only those below U+0020.
pub fn escape_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in escape_commands_in_json(json).chars() {
        // Rust's own test of what is printable knows every control, format and separator character.
        if c > '~' && c.escape_debug().len() > 1 {
            for unit in c.encode_utf16(&mut [0; 2]) {
                write!(safe, "\\u{unit:04x}").expect("a string takes any text");
            }
        } else {
            safe.push(c);
        }
    }
    safe
}
