//! `--var` and `--vars`, which let one file serve staging and production.
//!
//! A value is put into a file only after the file has been parsed, so it cannot add a key, whatever
//! it holds. Values may be secrets, so no message repeats one.

use std::collections::{BTreeMap, BTreeSet};
use std::env::split_paths;

use super::dotenv::{self, Assignment, is_name};
use super::gaps::{self, Gaps, Typed};
use super::placeholders::{Filler, Gap};
use super::places::Place;
use super::text::{MAX_BYTES, Text, at};
use crate::cli::args::Vars;
use crate::cli::failure::{Failure, Outcome};
use crate::config::variable;
use crate::spec::{self, Input};

const NAME_RULE: &str = "a variable's name may hold only letters, digits, `_`, `-` and `.`";
const TOO_LARGE: &str = "the values of its variables add more than the limit of 2 MiB";

#[derive(Default)]
pub struct Variables {
    values: BTreeMap<String, String>,
    /// The names that `--var` gave, which no file changes.
    fixed: BTreeSet<String>,
    /// True even for a file of variables that is empty.
    were_given: bool,
}

impl Variables {
    pub fn read(args: &Vars) -> Outcome<Self> {
        let mut variables = Self { were_given: !args.pairs.is_empty(), ..Self::default() };
        for pair in &args.pairs {
            let wrong = || Failure::usage(format!("--var takes NAME=VALUE, and {NAME_RULE}"));
            let (name, value) =
                pair.split_once('=').filter(|it| is_name(it.0)).ok_or_else(wrong)?;
            variables.values.insert(name.into(), value.into());
            variables.fixed.insert(name.into());
        }
        let usual = variable("GATEPOST_VARS").filter(|_| args.variable_files.is_empty());
        for path in args.variable_files.iter().cloned().chain(usual.iter().flat_map(split_paths)) {
            Text::read(&path).and_then(|text| variables.add(&text)).map_err(Failure::usage)?;
        }
        Ok(variables)
    }

    pub fn parse(text: &Text) -> Result<Self, String> {
        let mut variables = Self::default();
        variables.add(text).map(|()| variables)
    }

    /// Replaces each `${NAME}` that was given, in every value of `document`.
    pub fn apply(&self, document: &mut Input) -> Result<(Gaps, Typed), String> {
        let filler = Filler { values: &self.values, is_strict: self.were_given, room: MAX_BYTES };
        gaps::fill(document, filler).ok_or_else(|| TOO_LARGE.into())
    }

    fn add(&mut self, text: &Text) -> Result<(), String> {
        self.were_given = true;
        let content = text.content.replace("\r\n", "\n").replace('\r', "\n");
        if !dotenv::is_dotenv(&content) {
            read_map(text)?.into_iter().for_each(|(name, value)| self.set(&name, value));
            return Ok(());
        }
        let on = |line: usize, why: &str| format!("{}:{line}: {why}", text.name);
        let assignments = dotenv::assignments(&content).map_err(|(line, why)| on(line, why))?;
        let (mut names, mut room) = (BTreeSet::new(), MAX_BYTES);
        for Assignment { line, name, mut value, is_literal } in assignments {
            if !names.insert(name) {
                return Err(on(line, &format!("{name} is given twice")));
            }
            if !is_literal && !self.fixed.contains(name) {
                value = self.expand(&value, &mut room).map_err(|why| on(line, &why))?;
            }
            self.set(name, value);
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: String) {
        if !self.fixed.contains(name) {
            self.values.insert(name.into(), value);
        }
    }

    /// A value of a `.env` file, with the variables that were given before it.
    fn expand(&self, value: &str, room: &mut usize) -> Result<String, String> {
        let mut filler = Filler { values: &self.values, is_strict: true, room: *room };
        let result = filler.fill(value, Place::Other).ok_or(TOO_LARGE)?;
        *room = filler.room;
        let why = match result.gap {
            None => return Ok(result.text),
            Some(Gap::Missing(name)) => format!(
                "${{{name}}} has no value yet; give it one on an earlier line or with --var \
                 {name}=VALUE"
            ),
            Some(gap) => gap.to_string(),
        };
        Err(format!("{why}. A value in single quotes stays as it is"))
    }
}

fn read_map(text: &Text) -> Result<Vec<(String, String)>, String> {
    let at = |why: &str| at(&text.name, why);
    let pairs = match &text.documents()?[..] {
        [] => Vec::new(),
        [Input::Text(_)] => {
            return Err(at("must be a map of names to values, or NAME=VALUE lines"));
        }
        [only] => spec::read_pairs(only).map_err(|problems| at(&problems.to_string()))?,
        _ => return Err(at("holds several YAML documents; put all the variables in one")),
    };
    if pairs.iter().all(|(name, _)| is_name(name)) { Ok(pairs) } else { Err(at(NAME_RULE)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(content: &str) -> Result<Variables, String> {
        Variables::parse(&Text { name: "vars".into(), content: content.into() })
    }

    #[test]
    fn every_form_of_file_gives_the_same_variables() {
        let expected = [("A", "1.10"), ("B", "x=y #z"), ("C", ""), ("D", "a#$HOME")];
        for file in [
            "A: 1.10\nB: 'x=y #z'\nC: ''\nD: a#$HOME\n",
            r#"{"A": 1.10, "B": "x=y #z", "C": "", "D": "a#$HOME"}"#,
            "# staging\r\n\r\nA=1.10 # note\r\nexport B=\"x=y #z\" # note\r\nC= # none\r\nD = 'a#$HOME'",
            "A=1.10\rB='x=y #z'\rC=\"\"\rD=a#$HOME\n",
        ] {
            let variables = parse(file).unwrap().values;
            let pairs = variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            assert_eq!(pairs.collect::<Vec<_>>(), expected, "{file}");
        }
    }

    #[test]
    fn a_doubtful_file_is_refused_by_its_place_and_not_by_its_values() {
        for (file, expected) in [
            ("A=1\ns3cret\n", "vars:2: must be NAME=VALUE"),
            ("A='1\n2'\nA=s3cret\n", "vars:3: A is given twice"),
            ("A='s3cret\nmore\n", "vars:1: the value's quotes never close"),
            ("A=\"s3\"cret\n", "vars:1: the value goes on after its closing quote"),
            ("A=\"s3\nB=\"cret\"\n", "vars:1: the value goes on after its closing quote"),
            ("A: [s3cret]\n", "vars: A: must be one value, not a list"),
            ("A:s3cret\n", "vars: must be a map of names to values, or NAME=VALUE lines"),
        ] {
            assert_eq!(parse(file).err().as_deref(), Some(expected));
        }
    }

    #[test]
    fn only_a_given_name_is_replaced_and_only_once() {
        let values = &parse("A='${B}'\nB=b\n").unwrap().values;
        let fill = |text, room| Filler { values, is_strict: true, room }.fill(text, Place::Shell);
        let result = fill("${A} ${B}${B} ${C} $B ${B:-x} ${C:-${B}} $${B} ${B", 99).unwrap();
        assert_eq!(result.text, "${B} bb ${C} $B ${B:-x} ${C:-b} ${B} ${B");
        assert!(fill("${A}${A}", 7).is_none());
    }
}
