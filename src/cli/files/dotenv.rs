//! Files of `NAME=VALUE` lines.
//!
//! We parse these ourselves because crates for `.env` files expand `$NAME` from the environment,
//! which would make a release depend on the machine that sends it.

pub struct Assignment<'a> {
    pub line: usize,
    pub name: &'a str,
    pub value: String,
    /// It was in single quotes, so nothing in it is a variable.
    pub is_literal: bool,
}

pub fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// Whether the first line that says anything is an assignment.
pub fn is_dotenv(content: &str) -> bool {
    let mut lines = content.lines().map(str::trim);
    lines.find(|line| !is_blank(line)).is_none_or(|line| split(line).is_some())
}

/// The lines of `content` end in `\n`. An error has its line.
pub fn assignments(content: &str) -> Result<Vec<Assignment<'_>>, (usize, &'static str)> {
    let (mut found, mut rest, mut line) = (Vec::new(), content, 1);
    while !rest.is_empty() {
        let (first, mut after) = first_line(rest);
        if !is_blank(first) {
            let (name, start) = split(first).ok_or((line, "must be NAME=VALUE"))?;
            let typed = &rest[first.len() - start.len()..];
            let value;
            (value, after) = read_value(typed).map_err(|why| (line, why))?;
            let is_literal = start.trim_start().starts_with('\'');
            found.push(Assignment { line, name, value, is_literal });
        }
        line += rest[..rest.len() - after.len()].matches('\n').count();
        rest = after;
    }
    Ok(found)
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

fn split(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start();
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    is_name(name.trim()).then_some((name.trim(), value))
}

/// The value with which `text` begins, and the lines after it. It is in quotes, or else it goes up
/// to a comment.
fn read_value(text: &str) -> Result<(String, &str), &'static str> {
    let start = text.trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
    let (value, rest) = if let Some(inside) = start.strip_prefix('"') {
        double_quoted(inside)?
    } else if let Some(inside) = start.strip_prefix('\'') {
        let (value, rest) = inside.split_once('\'').ok_or("the value's quotes never close")?;
        (value.to_owned(), rest)
    } else {
        let (line, after) = first_line(text);
        let comments = [" #", "\t#"].map(|mark| line.find(mark).unwrap_or(line.len()));
        return Ok((line[..comments[0].min(comments[1])].trim().to_owned(), after));
    };
    let (tail, after) = first_line(rest);
    if is_blank(tail) {
        Ok((value, after))
    } else {
        Err("the value goes on after its closing quote")
    }
}

/// Its escapes are JSON's.
fn double_quoted(inside: &str) -> Result<(String, &str), &'static str> {
    let mut is_escaped = false;
    let end = inside.find(|c| {
        let closes = c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    });
    let end = end.ok_or("the value's quotes never close")?;
    let stray = "the value holds a stray \\; write \\\\, or put the value in single quotes";
    if inside[..end].replace("\\\\", "").contains("\\\n") {
        return Err(stray);
    }
    let json = format!("\"{}\"", inside[..end].replace('\n', "\\n").replace('\t', "\\t"));
    Ok((serde_json::from_str(&json).map_err(|_| stray)?, &inside[end + 1..]))
}
