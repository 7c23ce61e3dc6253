//! YAML as [`Input`].
//!
//! Every scalar but null stays the text that was typed, so `1.10`, `0123456` and `no` mean just
//! that. Duplicate keys are kept, for the walk to refuse by their path. No message repeats a value.

use std::collections::{BTreeMap, BTreeSet};

use granit_parser::{Event, Marker, Parser, ScalarStyle, StructureStyle, Tag};

use super::Input;

/// Four times the deepest spec, and far from the end of the stack.
const MAX_DEPTH: usize = 32;
/// What all of a file's aliases may stand for.
const MAX_ALIASED_BYTES: usize = 1024 * 1024;
/// Room for a spec that holds twenty task definitions, each full of short variables.
const MAX_VALUES: usize = 300_000;

#[derive(Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl SyntaxError {
    fn at(marker: &Marker, message: String) -> Self {
        Self { line: marker.line(), column: marker.col() + 1, message }
    }

    /// Names causes that the parser notices only on a later line, or in other words.
    fn explained(mut self, text: &str) -> Self {
        let cause = (1..=self.line).zip(text.lines()).find_map(|(number, line)| {
            if line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}') {
                return Some(format!("; line {number} has a no-break space where a space belongs"));
            }
            let comment = line.trim_start().starts_with("//");
            comment.then(|| format!("; line {number} begins with //, but a comment begins with #"))
        });
        let line = text.lines().nth(self.line.saturating_sub(1)).unwrap_or_default();
        let has_variable = line.chars().take(self.column).collect::<String>().contains("${");
        let variable = "; inside [ ] or { }, a value that holds ${NAME} needs quotes";
        self.message.extend(cause.or(has_variable.then(|| variable.into())));
        self
    }
}

/// The documents in `text`, but for empty ones.
pub fn documents(text: &str) -> Result<Vec<Input>, SyntaxError> {
    let mut builder = Builder { aliased: aliased_anchors(text), ..Builder::default() };
    for event in Parser::new_from_str(text) {
        let (event, span) =
            event.map_err(|error| SyntaxError::at(error.marker(), error.info()).explained(text))?;
        builder.take(event).map_err(|message| SyntaxError::at(&span.start, message))?;
    }
    builder.documents.retain(|document| *document != Input::Null);
    Ok(builder.documents)
}

/// The anchors that some alias refers to. Only their values are copied, since copying every anchor
/// would take far too much memory for a file with nested anchors.
fn aliased_anchors(text: &str) -> BTreeSet<usize> {
    if !text.contains('*') {
        return BTreeSet::new();
    }
    let events = Parser::new_from_str(text).map_while(Result::ok);
    let anchors = events.filter_map(|(event, _)| match event {
        Event::Alias { anchor_id, .. } => Some(anchor_id),
        _ => None,
    });
    anchors.collect()
}

#[derive(Default)]
struct Builder {
    documents: Vec<Input>,
    /// The lists and maps that have begun and not ended, outermost first.
    open: Vec<Open>,
    anchors: BTreeMap<usize, Input>,
    /// The anchors whose first alias is yet to come.
    aliased: BTreeSet<usize>,
    aliased_bytes: usize,
    /// How many values the current document has so far.
    values: usize,
}

struct Open {
    anchor: usize,
    is_map: bool,
    /// It is in `[ ]` or `{ }`.
    is_flow: bool,
    /// For a map, keys and values in turn.
    items: Vec<Input>,
}

impl Builder {
    fn take(&mut self, event: Event) -> Result<(), String> {
        check_tag(event.tag())?;
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let bare = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                if bare {
                    self.check_not_a_comment(&value)?;
                }
                let is_whole = value.parse::<i64>().is_ok_and(|number| number.to_string() == value);
                let scalar = match &*value {
                    "" | "~" | "null" | "Null" | "NULL" if bare => Input::Null,
                    "true" | "false" if bare => Input::Literal(value.into()),
                    _ if bare && is_whole => Input::Literal(value.into()),
                    _ => Input::Text(value.into()),
                };
                self.add(scalar, anchor_id)
            }
            Event::SequenceStart { anchor_id, style, .. } => self.begin(anchor_id, false, style),
            Event::MappingStart { anchor_id, style, .. } => self.begin(anchor_id, true, style),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Open { anchor, is_map, mut items, .. } =
                    self.open.pop().expect("ends follow starts");
                items.shrink_to_fit();
                self.add(if is_map { map(items)? } else { Input::List(items) }, anchor)
            }
            Event::Alias { anchor_id, .. } => self.repeat(anchor_id),
            _ => Ok(()),
        }
    }

    /// YAML has no such comments, and would take one for an argument or a variable's name.
    fn check_not_a_comment(&self, plain: &str) -> Result<(), String> {
        let Some(parent) = self.open.last() else { return Ok(()) };
        let is_key = parent.is_map && parent.items.len().is_multiple_of(2);
        let opens_one = |word: &str| word.starts_with("//") || word.starts_with("/*");
        if (parent.is_flow || is_key) && plain.split_whitespace().any(opens_one) {
            return Err(
                "this has // or /*, but in YAML a comment begins with #; if it is a value, \
                        put it in quotes"
                    .into(),
            );
        }
        Ok(())
    }

    fn begin(&mut self, anchor: usize, is_map: bool, style: StructureStyle) -> Result<(), String> {
        self.check_depth(1)?;
        let is_flow =
            style == StructureStyle::Flow || self.open.last().is_some_and(|it| it.is_flow);
        self.open.push(Open { anchor, is_map, is_flow, items: Vec::new() });
        Ok(())
    }

    fn repeat(&mut self, anchor: usize) -> Result<(), String> {
        let value = self.anchors.get(&anchor).ok_or("an alias stands inside its own anchor")?;
        self.check_depth(depth(value))?;
        let value = value.clone();
        // The first alias was counted when its anchor's value was copied.
        if !self.aliased.remove(&anchor) {
            self.count_aliased(&value)?;
        }
        self.add(value, 0)
    }

    fn count_aliased(&mut self, value: &Input) -> Result<(), String> {
        self.aliased_bytes += value.size();
        if self.aliased_bytes > MAX_ALIASED_BYTES {
            return Err("the file's aliases stand for more than the limit of 1 MiB".into());
        }
        Ok(())
    }

    fn check_depth(&self, more: usize) -> Result<(), String> {
        if self.open.len() + more > MAX_DEPTH {
            return Err(format!("this is nested more deeply than the limit of {MAX_DEPTH} levels"));
        }
        Ok(())
    }

    /// The parser numbers anchors from 1.
    fn add(&mut self, value: Input, anchor: usize) -> Result<(), String> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err("the spec is already too large at this point; the limit is 64 KiB".into());
        }
        if self.aliased.contains(&anchor) {
            self.count_aliased(&value)?;
            self.anchors.insert(anchor, value.clone());
        }
        let Some(parent) = self.open.last_mut() else {
            self.documents.push(value);
            self.values = 0;
            return Ok(());
        };
        if parent.is_map && parent.items.len().is_multiple_of(2) && value.text().is_none() {
            return Err("a key must be text; if this is a value, or a template such as \
                        {{ NAME }}, put it in quotes"
                .into());
        }
        parent.items.push(value);
        Ok(())
    }
}

/// To drop a tag would turn `!Ref Cluster` into the name `Cluster`.
fn check_tag(tag: Option<&Tag>) -> Result<(), String> {
    match tag.map(Tag::core_suffix) {
        None | Some(Some("str" | "int" | "float" | "bool" | "seq" | "map")) => Ok(()),
        Some(_) => Err("a tag, such as !Ref, means nothing in a spec; put a value that begins \
                        with ! in quotes"
            .into()),
    }
}

/// With `<<`, a map's own keys win over merged ones, and an earlier source over a later one.
fn map(items: Vec<Input>) -> Result<Input, String> {
    let mut items = items.into_iter();
    let (mut entries, mut sources) = (Vec::new(), None);
    while let (Some(Input::Text(key) | Input::Literal(key)), Some(value)) =
        (items.next(), items.next())
    {
        if key != "<<" {
            entries.push((key, value));
        } else if sources.replace(value).is_some() {
            return Err("the key << is given twice; merge several maps with <<: [*a, *b]".into());
        }
    }
    let sources = match sources {
        None => return Ok(Input::Map(entries)),
        Some(Input::List(sources)) => sources,
        Some(source) => vec![source],
    };
    let mut taken: BTreeSet<String> = entries.iter().map(|(key, _)| key.clone()).collect();
    for source in sources {
        let Input::Map(mut merged) = source else {
            return Err("<< takes a map, or a list of maps".into());
        };
        merged.retain(|(key, _)| !taken.contains(key));
        taken.extend(merged.iter().map(|(key, _)| key.clone()));
        entries.extend(merged);
    }
    Ok(Input::Map(entries))
}

fn depth(value: &Input) -> usize {
    match value {
        Input::Null | Input::Text(_) | Input::Literal(_) | Input::Fraction(_) => 0,
        Input::List(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Input::Map(entries) => 1 + entries.iter().map(|entry| depth(&entry.1)).max().unwrap_or(0),
    }
}
