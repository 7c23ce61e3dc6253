//! The signals that a stop may become, and their names.

use crate::failure::{Failure, quoted};

#[derive(Clone, Copy)]
pub enum StopSignal {
    Hup,
    Int,
    Quit,
    Term,
    Usr1,
    Usr2,
    Winch,
    Abrt,
    Alrm,
    Pwr,
    Kill,
}

const NAMES: [(&str, StopSignal); 11] = [
    ("HUP", StopSignal::Hup),
    ("INT", StopSignal::Int),
    ("QUIT", StopSignal::Quit),
    ("TERM", StopSignal::Term),
    ("USR1", StopSignal::Usr1),
    ("USR2", StopSignal::Usr2),
    ("WINCH", StopSignal::Winch),
    ("ABRT", StopSignal::Abrt),
    ("ALRM", StopSignal::Alrm),
    ("PWR", StopSignal::Pwr),
    ("KILL", StopSignal::Kill),
];

impl StopSignal {
    /// Takes a name in any case, with or without `SIG`. Anything else is refused: a guess would
    /// go unnoticed until a task failed to drain.
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let upper = text.to_ascii_uppercase();
        let bare = upper.strip_prefix("SIG").unwrap_or(&upper);
        if let Some((_, signal)) = NAMES.iter().find(|(name, _)| *name == bare) {
            return Ok(*signal);
        }
        let names = NAMES.map(|(name, _)| name);
        let hint = nearest(bare, &names).map(|name| format!(" Did you mean SIG{name}?"));
        Err(Failure::new(format!(
            "{} is not a stop signal.{} The choices are {}.",
            quoted(text),
            hint.unwrap_or_default(),
            names.join(", ")
        )))
    }
}

/// The most similar name, unless none has anything in common with `typo`.
fn nearest<'a>(typo: &str, names: &[&'a str]) -> Option<&'a str> {
    let scored =
        names.iter().map(|name| (strsim::normalized_damerau_levenshtein(typo, name), name));
    let (score, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.0).then_some(*name)
}
