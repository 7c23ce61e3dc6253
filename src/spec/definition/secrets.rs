//! ECS's rules for the names of a container's secrets.

use std::collections::BTreeSet;

use crate::model::{Document, items};
use crate::spec::{Problems, excerpt};

/// Each secret becomes a variable, so it needs a name that nothing else in its container has.
pub fn check_secrets(document: &Document, path: &str, problems: &mut Problems) {
    for (index, container) in document.containers().iter().enumerate() {
        let names = |key| items(&container[key]).iter().map(|it| it["name"].as_str());
        let (variables, mut seen) =
            (names("environment").collect::<BTreeSet<_>>(), BTreeSet::new());
        for (number, name) in names("secrets").enumerate() {
            let why = if variables.contains(&name) {
                "is in environment too; take it out of one of them"
            } else if !seen.insert(name) {
                "is another secret's name too; keep one of them"
            } else {
                continue;
            };
            let at = format!("{path}.containerDefinitions[{index}].secrets[{number}].name");
            problems.add(at, format!("{} {why}", excerpt(name.unwrap_or_default())));
        }
    }
}
