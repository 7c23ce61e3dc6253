//! Matching the words in a spec: keys, choices and the names of things.

use crate::model::{listed, quoted};

/// The spelling that `TaskDefinition`, `task_definition` and `TASK-DEFINITION` share.
pub(super) fn fold(word: &str) -> String {
    word.trim().chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase).collect()
}

pub(super) fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = fold(word).chars().take(64).collect();
    let likeness = |candidate: &str| strsim::jaro_winkler(&word, &fold(candidate));
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// The one of `choices` that `word` spells.
pub fn choose<'a>(word: &str, choices: &[&'a str]) -> Result<&'a str, String> {
    let folded = fold(word);
    choices.iter().copied().find(|choice| fold(choice) == folded).ok_or_else(|| {
        let nearest = nearest(word, choices.iter().copied()).unwrap_or_default();
        format!("{} is not one of {}; did you mean {nearest}?", quoted(word), listed(choices))
    })
}

/// What a name may look like. Checking this keeps stray text out of keys, requests and messages.
#[derive(Clone, Copy)]
pub enum Name {
    /// A step or a daemon.
    Word,
    /// A name or ARN in ECS.
    Reference,
    /// A lock, a version or a request id.
    Label,
    Image,
    /// An Auto Scaling group.
    Group,
}

impl Name {
    pub fn check(self, name: &str) -> Result<(), String> {
        let ascii = |c: char, more: &str| c.is_ascii_alphanumeric() || more.contains(c);
        let (limit, fits, rule) = match self {
            Self::Word => (
                64,
                name.chars().all(|c| ascii(c, "_-.")),
                "may hold only letters, digits, `_`, `-` and `.`",
            ),
            Self::Reference => {
                (512, name.chars().all(|c| ascii(c, "_-:/")), "is not an ECS name or ARN")
            }
            Self::Label => {
                (512, !name.contains(char::is_control), "may not hold control characters")
            }
            Self::Group => (
                255,
                !name.contains(|c: char| c.is_control() || c == ':'),
                "is not the name of an Auto Scaling group; an ARN will not do",
            ),
            Self::Image => (
                512,
                name.chars().all(|c| ascii(c, "_-.:/@")) && !name.ends_with([':', '@', '/']),
                "is not an image, such as repo/web:9f2c",
            ),
        };
        if name.len() > limit {
            Err(format!("has {} bytes, and the limit is {limit}", name.len()))
        } else if fits {
            Ok(())
        } else {
            Err(format!("{} {rule}", quoted(name)))
        }
    }
}
