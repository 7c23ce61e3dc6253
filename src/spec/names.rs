//! Matching the words in a spec: keys, choices and the names of things.

use super::excerpt;
use crate::model::listed;

/// What is said of a value that still has a `${NAME}`, and cannot be right with one.
pub(super) const UNREPLACED: &str = "holds a variable that nothing has replaced";

/// The spelling that `TaskDefinition`, `task_definition` and `TASK-DEFINITION` share.
pub fn fold(word: &str) -> String {
    letters(word).collect()
}

/// Whether both have the same [`fold`].
pub(super) fn spells(word: &str, known: &str) -> bool {
    letters(word).eq(letters(known))
}

fn letters(word: &str) -> impl Iterator<Item = char> {
    word.trim().chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase)
}

/// `; did you mean Command?`, if one of `known` is close to `word`.
pub(super) fn hint<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    let word = fold(word);
    let close = known.map(|known| (known, fold(known))).filter(|(_, known)| is_close(&word, known));
    let scored = close.map(|(known, folded)| (known, strsim::jaro_winkler(&word, &folded)));
    let (nearest, _) = scored.max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(format!("; did you mean {nearest}?"))
}

/// Whether two words are a few typos apart, or the same but for a short word at one end.
fn is_close(word: &str, known: &str) -> bool {
    let (short, long) = if word.len() < known.len() { (word, known) } else { (known, word) };
    let is_part = (short.len() >= 3 && long.starts_with(short))
        || (short.len() >= 4 && long.ends_with(short));
    let typos = long.len() / 3;
    (is_part && word.len() <= known.len() + 10)
        || (long.len() - short.len() <= typos && strsim::osa_distance(word, known) <= typos)
}

/// The one of `choices` that `word` spells.
pub fn choose<'a>(word: &str, choices: &[&'a str]) -> Result<&'a str, String> {
    choices.iter().copied().find(|choice| spells(word, choice)).ok_or_else(|| {
        let hint = hint(word, choices.iter().copied()).unwrap_or_default();
        format!("{} is not one of {}{hint}", excerpt(word), listed(choices))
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
    /// A family of task definitions, or a container.
    Family,
    /// An Auto Scaling group.
    Group,
    /// The name or ARN of an IAM role.
    Role,
    /// An alias of a function.
    Alias,
}

impl Name {
    pub const MAX_LABEL_BYTES: usize = 512;

    /// For a name in which `*` stands for any text.
    pub fn check_pattern(self, pattern: &str) -> Result<(), String> {
        let is_a_name = self.check(&pattern.replace('*', "x")).is_ok();
        if is_a_name {
            Ok(())
        } else {
            self.check(pattern).map_err(|why| why + "; `*` is any text")
        }
    }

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
            Self::Label => (
                Self::MAX_LABEL_BYTES,
                !name.contains(char::is_control),
                "may not hold control characters",
            ),
            Self::Group => (
                255,
                !name.contains(|c: char| c.is_control() || c == ':'),
                "is not the name of an Auto Scaling group; give the name, not the ARN",
            ),
            Self::Family => (
                255,
                name.chars().all(|c| ascii(c, "_-")),
                "may hold only letters, digits, `_` and `-`",
            ),
            Self::Role => (
                512,
                name.chars()
                    .all(|c| ascii(c, "_+=,.@-") || (name.starts_with("arn:") && ascii(c, ":/"))),
                "is not the name or ARN of a role",
            ),
            // https://docs.aws.amazon.com/lambda/latest/api/API_CreateAlias.html
            Self::Alias => (
                128,
                name.chars().all(|c| ascii(c, "_-")) && !name.chars().all(|c| c.is_ascii_digit()),
                "may hold only letters, digits, `_` and `-`, and not digits alone",
            ),
            Self::Image => (
                512,
                name.chars().all(|c| ascii(c, "_-.:/@"))
                    && !name.is_empty()
                    && !name.ends_with([':', '@', '/']),
                "is not an image, such as repo/web:9f2c",
            ),
        };
        if name.len() > limit {
            Err(format!("has {} bytes, and the limit is {limit}", name.len()))
        } else if fits {
            Ok(())
        } else if name.contains("${") {
            Err(format!("{} {UNREPLACED}", excerpt(name)))
        } else {
            Err(format!("{} {rule}", excerpt(name)))
        }
    }
}
