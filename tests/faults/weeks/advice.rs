//! Reading a refusal as a person does: for the words to type next.

use crate::frame::dice::pick;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Advice {
    IgnoreFreeze,
    Base(&'static str),
    Lock,
    RollBack(String),
    /// The revisions that it names, such as `web:7`, and whether it offers `--image`.
    Code {
        revisions: Vec<String>,
        offers_image: bool,
    },
}

impl Advice {
    pub fn from(message: &str) -> Option<Self> {
        let mut bases = vec![("--base service", "Service"), ("--base latest", "Latest")];
        bases.retain(|(flag, _)| message.contains(flag));
        let after = message.split_once("gatepost rollback r-").map(|(_, rest)| rest);
        let revisions: Vec<_> =
            words(message).filter(|word| is_revision(word)).map(String::from).collect();
        let offers_image = message.contains("--image");
        if message.contains("--ignore-freeze") {
            Some(Self::IgnoreFreeze)
        } else if !bases.is_empty() {
            Some(Self::Base(pick(&bases).1))
        } else if let Some(rest) = after {
            Some(Self::RollBack(format!("r-{}", words(rest).next()?)))
        } else if message.contains("--lock") {
            Some(Self::Lock)
        } else {
            (offers_image || revisions.len() > 1).then_some(Self::Code { revisions, offers_image })
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::IgnoreFreeze => "ignore-freeze",
            Self::Base(_) => "base",
            Self::Lock => "lock",
            Self::RollBack(_) => "rollback",
            Self::Code { .. } => "code",
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !":-".contains(c));
    words.map(|word| word.trim_end_matches(':'))
}

fn is_revision(word: &str) -> bool {
    word.split_once(':').is_some_and(|(family, number)| {
        family.chars().all(char::is_alphabetic) && number.parse::<u32>().is_ok()
    })
}
