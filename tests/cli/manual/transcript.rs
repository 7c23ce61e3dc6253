//! Comparing the output that a page shows with what a command has printed.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

const ANY_LINES: &str = "...";

/// Of a release or an instance.
static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[ri]-[0-9a-f]{17}\b").unwrap());
/// Dates, clocks, durations, ids and digests.
static CHANGING: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"(\d{4}-\d\d-\d\d[T ]|[A-Z][a-z]{2} \d\d )\d\d:\d\d[\d:.]*Z?";
    // A line of a service's log begins with its time and the start of its task's id.
    let origin = r"^\d\d:\d\d:\d\d [0-9a-f]{8}\b";
    let duration = r"\b(\d+ ?(h|m|min|s|seconds?|minutes?)\b ?)+";
    let id = r"\b([0-9a-f]{8}(-[0-9a-f]{4}){3}-)?[0-9a-f]{12,}\b";
    Regex::new(&format!(r"{date}|{origin}|\b\d+:\d\d\b|{duration}|{id}")).unwrap()
});
/// A follow's news and a step's output. Their order depends on when the command happens to look.
static PROGRESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^ +(\d+:\d\d |\|)").unwrap());
/// The last words of a success, and its clauses.
static RESULT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(Succeeded in [\w ]+)[.:](.*(\n  \w.*)*)").unwrap());

/// A command, and what the page shows under it.
pub struct Exchange {
    pub command: String,
    output: Vec<String>,
}

pub fn exchanges(block: &str) -> Vec<Exchange> {
    let mut found = Vec::<Exchange>::new();
    for line in block.replace("\\\n", "").lines() {
        match line.strip_prefix("$ ") {
            Some(command) => found.push(Exchange { command: command.into(), output: Vec::new() }),
            None => found.last_mut().expect("a session begins with $").output.push(line.into()),
        }
    }
    found
}

/// For each id that the page has shown, the one that was printed in its place.
#[derive(Default)]
pub struct Ids(BTreeMap<String, String>);

impl Ids {
    pub fn made_real(&self, command: &str) -> String {
        let real = |id: &Captures| self.0.get(&id[0]).map_or(&id[0], String::as_str).to_owned();
        ID.replace_all(command, real).into_owned()
    }

    fn learn(&mut self, shown: &str, printed: &str) {
        for (shown, real) in ID.find_iter(shown).zip(ID.find_iter(printed)) {
            self.0.entry(shown.as_str().into()).or_insert_with(|| real.as_str().into());
        }
    }
}

impl Exchange {
    pub fn check(&self, printed: &str, has_succeeded: bool, ids: &mut Ids) -> Result<(), String> {
        if has_succeeded == self.output.iter().any(|line| line.starts_with("error:")) {
            return Err(format!("it {}", if has_succeeded { "did not fail" } else { "failed" }));
        }
        let [shown, printed] = [&self.output.join("\n"), printed].map(with_result_as_progress);
        let (shown_progress, shown) = sorted(shown.lines());
        let (progress, printed) = sorted(printed.lines());
        let is_printed = |line: &str, among: &[&str]| among.iter().any(|it| is_same(line, it));
        let lacking = shown_progress.iter().find(|line| !is_printed(line, &progress));
        let lacking =
            lacking.or(shown.iter().find(|it| it.trim() != ANY_LINES && !is_printed(it, &printed)));
        if let Some(line) = lacking {
            return Err(format!("it did not print: {line}"));
        }
        let is_shown = !(shown.is_empty() && shown_progress.is_empty());
        if is_shown && !aligns(&shown, &printed, ids) {
            return Err("it printed more lines than are shown, or in another order".into());
        }
        Ok(())
    }
}

/// A result says only what no line of progress has, and that too depends on when the command looks.
fn with_result_as_progress(output: &str) -> String {
    let told = |result: &Captures| {
        let clauses = result[2].split([';', '\n']).map(str::trim).filter(|it| !it.is_empty());
        clauses.fold(result[1].to_owned(), |lines, clause| format!("{lines}\n  0:00  {clause}"))
    };
    RESULT.replace_all(output, told).into_owned()
}

/// The lines of progress, and the others. Blank lines are dropped.
fn sorted<'a>(lines: impl Iterator<Item = &'a str>) -> (Vec<&'a str>, Vec<&'a str>) {
    lines.filter(|line| !line.trim().is_empty()).partition(|line| PROGRESS.is_match(line))
}

fn aligns(shown: &[&str], printed: &[&str], ids: &mut Ids) -> bool {
    match (shown, printed) {
        ([first, rest @ ..], _) if first.trim() == ANY_LINES => {
            (0..=printed.len()).any(|skipped| aligns(rest, &printed[skipped..], ids))
        }
        ([first, rest @ ..], [real, real_rest @ ..]) => {
            let is_aligned = is_same(first, real) && aligns(rest, real_rest, ids);
            if is_aligned {
                ids.learn(first, real);
            }
            is_aligned
        }
        _ => shown.is_empty() && printed.is_empty(),
    }
}

fn is_same(shown: &str, printed: &str) -> bool {
    let [shown, printed] = [shown, printed].map(|line| CHANGING.replace_all(line, " * "));
    shown.split_whitespace().eq(printed.split_whitespace())
}

#[test]
fn a_page_may_differ_from_the_real_output_only_in_what_changes_from_run_to_run() {
    let printed =
        "Release r-000000000000000aa\n  0:01  starting\n  0:09  web is on web:2\nDone in 9s\n";
    for (rule, shown, is_right) in [
        (
            "other ids and times",
            "Release r-000000000000000bb\n  0:12  web is on web:2\nDone in 12s",
            true,
        ),
        ("lines left out", "...\nDone in 1m 2s", true),
        ("nothing shown", "", true),
        ("a line left out in silence", "Done in 9s", false),
        ("another revision", "...\n  0:09  web is on web:3", false),
        ("another order", "Done in 9s\nRelease r-000000000000000aa", false),
        ("a failure that did not happen", "...\nerror: no", false),
    ] {
        let exchange = exchanges(&format!("$ deploy\n{shown}")).remove(0);
        assert_eq!(exchange.check(printed, true, &mut Ids::default()).is_ok(), is_right, "{rule}");
    }

    let exchange = exchanges("$ deploy\nSucceeded in 9s: it passed; web is on web:2").remove(0);
    let is_like = |printed| exchange.check(printed, true, &mut Ids::default()).is_ok();
    assert!(is_like("  0:08  it passed\nSucceeded in 9s:\n  web is on web:2"));
    assert!(!is_like("  0:08  it passed\nSucceeded in 9s."));
}
