//! The cluster query expression that picks a daemon's hosts, and the texts that ECS is sent for it.
//!
//! ECS takes parentheses only where they group the parts of a compound expression.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::digest;

/// Only ECS evaluates it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Filter {
    /// Hosts' records know it by this.
    pub id: String,
    /// Its parts, each in parentheses, joined with `and`. It is never sent in this form.
    expression: String,
}

impl Filter {
    pub fn all_of<'a>(expressions: impl Iterator<Item = &'a String>) -> Option<Self> {
        let parts: BTreeSet<String> = expressions.map(|part| format!("({part})")).collect();
        let expression = Vec::from_iter(parts).join(" and ");
        (!expression.is_empty())
            .then(|| Self { id: digest(&expression)[..12].to_owned(), expression })
    }

    /// A part that closed a parenthesis which it had not opened would change the others' meaning.
    pub fn check_part(part: &str) -> Result<(), String> {
        let wrapped = format!("({part})");
        if is_enclosed(&wrapped) { Ok(()) } else { Err("has brackets that do not pair up".into()) }
    }

    /// Takes the test that `attribute` does not exist out of a constraint. Gives what is left of the
    /// constraint, which may be nothing, or `None` if that test is not one of its demands.
    pub fn without_absence_of(constraint: &str, attribute: &str) -> Option<Vec<String>> {
        let subject = format!("attribute:{attribute}");
        let is_test = |part: &str| {
            let words: Vec<_> = bare(part).split_whitespace().collect();
            matches!(words[..], [word, "not_exists" | "!exists"] if word == subject)
        };
        let constraint = bare(constraint);
        let outline = outline(constraint).to_ascii_lowercase();
        if outline.contains("||") || outline.split_whitespace().any(|word| word == "or") {
            return None;
        }
        let (tests, rest): (Vec<_>, Vec<_>) =
            parts(constraint).into_iter().partition(|part| is_test(part));
        (!tests.is_empty()).then(|| rest.into_iter().map(|part| part.trim().to_owned()).collect())
    }

    /// The query for the hosts that fit it, or for those that do not.
    pub fn query(&self, fits: bool) -> String {
        let joined = parts(&self.expression).into_iter().map(operand);
        let joined = joined.collect::<Vec<_>>().join(" and ");
        if fits { bare(&joined).to_owned() } else { format!("not({})", bare(&joined)) }
    }

    /// That query, in a form that can follow an `and`.
    pub fn operand(&self, fits: bool) -> String {
        operand(&self.query(fits))
    }
}

/// What is between the outermost `and`s of `expression`.
fn parts(expression: &str) -> Vec<&str> {
    let outline = outline(expression).to_ascii_lowercase();
    let mut joints: Vec<_> =
        outline.match_indices(" and ").chain(outline.match_indices("&&")).collect();
    joints.sort_unstable();
    let (mut parts, mut start) = (Vec::new(), 0);
    for (end, joint) in joints {
        parts.push(&expression[start..end]);
        start = end + joint.len();
    }
    parts.push(&expression[start..]);
    parts
}

fn operand(expression: &str) -> String {
    let expression = bare(expression);
    let outline = outline(expression).to_ascii_lowercase();
    let mut words = outline.split(|c: char| c.is_whitespace() || "()[]'\"".contains(c));
    let is_compound = outline.contains("&&")
        || outline.contains("||")
        || words.any(|word| matches!(word, "and" | "or"));
    if is_compound { format!("({expression})") } else { expression.to_owned() }
}

/// `expression` with no parentheses around the whole of it.
fn bare(expression: &str) -> &str {
    let mut expression = expression.trim();
    while is_enclosed(expression) {
        expression = expression[1..expression.len() - 1].trim();
    }
    expression
}

fn is_enclosed(expression: &str) -> bool {
    let outline = outline(expression);
    let inside = outline.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    inside.is_some_and(|inside| inside.chars().all(|c| c == '_'))
}

/// `expression` with an underscore for each byte that is inside brackets or quotes.
fn outline(expression: &str) -> String {
    let (mut outline, mut depth, mut quote) = (String::new(), 0_usize, None);
    for (at, c) in expression.char_indices() {
        let was_inside = depth > 0 || quote.is_some();
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None, '\'' | '"') if expression[at + 1..].contains(c) => quote = Some(c),
            (None, '(' | '[') => depth += 1,
            (None, ')' | ']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        if was_inside && (depth > 0 || quote.is_some()) {
            outline.extend(std::iter::repeat_n('_', c.len_utf8()));
        } else {
            outline.push(c);
        }
    }
    outline
}

#[cfg(test)]
mod tests {
    use super::Filter;

    #[test]
    fn only_a_compound_part_is_put_in_parentheses() {
        for (parts, query, operand) in [
            (&[" ((a == é)) "][..], "a == é", "a == é"),
            (&["a == 'x) and (y'"], "a == 'x) and (y'", "a == 'x) and (y'"),
            (
                &["a in [or, and]", "b exists"],
                "a in [or, and] and b exists",
                "(a in [or, and] and b exists)",
            ),
            (&["(a)OR(b)"], "(a)OR(b)", "((a)OR(b))"),
            (&["a||b", "not(c or d)"], "(a||b) and not(c or d)", "((a||b) and not(c or d))"),
        ] {
            let parts: Vec<String> = parts.iter().map(ToString::to_string).collect();
            let filter = Filter::all_of(parts.iter()).unwrap();
            assert_eq!([filter.query(true), filter.operand(true)], [query, operand]);
            assert_eq!(filter.operand(false), format!("not({query})"));
        }
    }

    #[test]
    fn the_test_for_a_canary_counts_only_where_the_constraint_demands_it() {
        for (constraint, rest) in [
            ("attribute:c not_exists", Some(&[][..])),
            (" ( attribute:c   !exists ) ", Some(&[])),
            ("a == 1 AND attribute:c not_exists && (b or d)", Some(&["a == 1", "(b or d)"])),
            ("a or b and attribute:c not_exists", None),
            ("not(attribute:c not_exists)", None),
            ("attribute:c exists", None),
            ("attribute:cc not_exists", None),
        ] {
            let rest = rest.map(|rest| rest.iter().map(ToString::to_string).collect());
            assert_eq!(Filter::without_absence_of(constraint, "c"), rest, "{constraint}");
        }
    }

    #[test]
    fn a_part_cannot_reach_out_of_its_parentheses() {
        assert!(Filter::check_part("a) or (b").is_err() && Filter::check_part("(a").is_err());
        assert_eq!(Filter::check_part("(a) or (b == ')')"), Ok(()));
    }
}
