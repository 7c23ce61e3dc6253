//! JSON files as [`Input`], with what people add to them: comments, commas at the ends of lists,
//! and variables with no quotes. As in YAML, a number stays the text that was typed.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Deserializer, Value};

use super::Input;
use super::yaml::SyntaxError;

/// Space, comments and YAML's marks between documents.
const FILLER: &str = r"(?:\s|---|(?://|#)[^\r\n]*[\r\n]|/\*(?:[^*]|\*+[^*/])*\*+/)*";

/// A map whose first key is in double quotes, alone or in a list.
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r#"^{FILLER}(?:\[{FILLER})?\{{{FILLER}["}}]"#)));

/// Whatever opens also matches if it never closes, so that no text is searched twice.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) "(?:[^"\\\n]|\\.)*"?
        | (?://|\#)[^\r\n]* | (?s:/\*.*?(?:\*/|$)) | (?m:^---)
        | \{\{[^}\n]*\}?\}? | (?:\$\{[^}\n]*\}?|[\w.+$-])+
        | [\]}]"#,
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Whether each of its documents begins as JSON does. YAML in braces has keys with no quotes.
pub fn looks_like_json(text: &str) -> bool {
    let mut parts = text.split("\n---").filter(|part| !part.trim().is_empty()).peekable();
    parts.peek().is_some() && parts.all(|part| OPENING.is_match(part))
}

pub fn documents(text: &str) -> Result<Vec<Input>, SyntaxError> {
    match parse(text) {
        // The usual file needs no second pass, which is many times slower.
        Ok(documents) if !documents.iter().any(has_fraction) => Ok(documents),
        _ => parse(&made_strict(text)).map_err(|error| explained(&error, text)),
    }
}

fn parse(text: &str) -> serde_json::Result<Vec<Input>> {
    Deserializer::from_str(text).into_iter().collect()
}

fn has_fraction(input: &Input) -> bool {
    match input {
        Input::Fraction(_) => true,
        Input::Null | Input::Text(_) | Input::Literal(_) => false,
        Input::List(items) => items.iter().any(has_fraction),
        Input::Map(entries) => entries.iter().any(|(_, value)| has_fraction(value)),
    }
}

/// Everything stays on its line, so that an error's line is the file's.
fn made_strict(text: &str) -> String {
    let (mut strict, mut done) = (String::with_capacity(text.len()), 0);
    for found in TOKEN.find_iter(text) {
        strict.push_str(&text[done..found.start()]);
        done = found.end();
        let token = found.as_str();
        if is_comment(token) {
            strict.extend(token.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        } else if needs_quotes(token) {
            strict.push_str(&Value::from(token).to_string());
        } else {
            let end = strict.trim_end().len();
            if matches!(token, "]" | "}") && strict[..end].ends_with(',') {
                strict.replace_range(end - 1..end, " ");
            }
            strict.push_str(token);
        }
    }
    strict + &text[done..]
}

fn is_comment(token: &str) -> bool {
    let is_block = token.strip_prefix("/*").is_some_and(|rest| rest.ends_with("*/"));
    is_block || token.starts_with("//") || token.starts_with('#') || token == "---"
}

fn needs_quotes(token: &str) -> bool {
    if token.starts_with(['"', '/']) {
        return false;
    }
    let is_number = token.ends_with(|c: char| c.is_ascii_digit()) && token.parse::<f64>().is_ok();
    let keeps_its_spelling = token.parse::<i64>().is_ok_and(|whole| whole.to_string() == token);
    let is_placeholder = (token.contains("${") || token.starts_with("{{")) && token.contains('}');
    is_placeholder || (is_number && !keeps_its_spelling)
}

/// A syntax error of `serde_json`'s repeats nothing from the text.
fn explained(error: &serde_json::Error, text: &str) -> SyntaxError {
    let (line, column) = (error.line(), error.column());
    let cause = error.to_string().replace(&format!(" at line {line} column {column}"), "");
    let advice = match text.lines().nth(line.saturating_sub(1)).unwrap_or_default() {
        it if it.contains("{{") => "; write a template such as {{ must_env \"NAME\" }} as ${NAME}",
        it if it.contains('\u{a0}') => "; this line has a no-break space where a space belongs",
        _ => "; write a variable as ${NAME}, and name the file .yaml if it is YAML",
    };
    SyntaxError { line, column, message: format!("this is not JSON: {cause}{advice}") }
}
