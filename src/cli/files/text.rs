//! A file's text, and the documents in it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::model::printable;
use crate::spec::yaml::{self, SyntaxError};
use crate::spec::{self, Input, json};

/// Room for a spec that holds twenty task definitions of the largest size.
pub const MAX_BYTES: usize = 2 * 1024 * 1024;

/// Room for a dozen such specs, or for a hundred whose definitions are of a usual size.
const MAX_TOTAL_BYTES: usize = 16 * 1024 * 1024;

pub struct Text {
    /// The file, as messages name it.
    pub name: String,
    pub content: String,
}

impl Text {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, String> {
        let from_stdin = path == Path::new("-");
        let name =
            if from_stdin { "standard input".into() } else { printable(&path.to_string_lossy()) };
        let source: io::Result<Box<dyn Read>> = if from_stdin {
            Ok(Box::new(io::stdin()))
        } else {
            File::open(path).map(|it| Box::new(it) as _)
        };
        let mut bytes = Vec::new();
        source
            .and_then(|source| source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            // An argument that names no file may be a stray `NAME=value`. The value may be a
            // secret, so it is left out of the message.
            .map_err(|error| format!("{}: cannot be read: {error}", spec::before_value(&name)))?;
        if bytes.len() > MAX_BYTES {
            return Err(format!(
                "{name}: is larger than the limit of 2 MiB for a file; each spec or task \
                 definition in it is limited to 64 KiB"
            ));
        }
        let (content, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
        if damaged {
            return Err(format!("{name}: is not UTF-8 text; save it as UTF-8"));
        }
        Ok(Self { content: content.into_owned(), name })
    }

    pub fn documents(&self) -> Result<Vec<Input>, String> {
        let extension = Path::new(&self.name).extension().unwrap_or_default().to_ascii_lowercase();
        let is_yaml = extension == "yaml" || extension == "yml";
        let is_json = !is_yaml && json::looks_like_json(&self.content);
        let read = if is_json { json::documents } else { yaml::documents };
        read(&self.content).map_err(|SyntaxError { line, column, message }| {
            format!("{}:{line}:{column}: {message}", self.name)
        })
    }
}

/// Counts what a file's specs come to. A short file can name a large one thousands of times.
#[derive(Default)]
pub struct Allowance {
    taken: usize,
}

impl Allowance {
    pub fn take(&mut self, bytes: usize) -> Result<(), String> {
        self.taken += bytes;
        if self.is_spent() {
            return Err("with this, the specs and their definitions come to more than the limit \
                        of 16 MiB; put the specs in several files"
                .into());
        }
        Ok(())
    }

    pub fn is_spent(&self) -> bool {
        self.taken > MAX_TOTAL_BYTES
    }
}

/// Each line of `problems`, after its origin. A spec that was made from flags has none.
pub fn at(origin: &str, problems: &str) -> String {
    if origin.is_empty() {
        return problems.to_owned();
    }
    problems.lines().map(|line| format!("{origin}: {line}")).collect::<Vec<_>>().join("\n")
}
