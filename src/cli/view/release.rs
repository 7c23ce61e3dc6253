//! Releases as lines.

use jiff::Timestamp;

use super::{Line, StateWord, Tone, heading, span, warning, widest};
use crate::api::{ReleaseStatus, ServiceState};

pub fn title(release: &ReleaseStatus) -> Line {
    heading(format!("Release {}", release.id)).plain(format!(", on the lock {}", release.lock))
}

/// The clauses of `summary` that `before` did not have. Each tells of one step or service.
pub fn news<'a>(before: &str, summary: &'a str) -> Vec<&'a str> {
    summary.split("; ").filter(|clause| !before.split("; ").any(|old| old == *clause)).collect()
}

/// An error's message is easier to scan with the cause, the task and the advice on a line each.
pub fn sentences(message: &str) -> Vec<&str> {
    message.split_inclusive(". ").map(str::trim_end).collect()
}

pub fn log_line(text: &str) -> Line {
    Line::new().toned(Tone::Quiet, "      | ").plain(text)
}

/// A row for each step and service.
pub fn rows(release: &ReleaseStatus) -> Vec<Line> {
    let steps = release.steps.iter().map(|step| {
        (
            format!("step {}", step.name),
            StateWord::of(&step.state),
            step.reason.as_deref().unwrap_or_default(),
        )
    });
    let services = release.services.iter().map(|service| {
        // Until then it is the revision to come, and with `Image` not even that.
        let sent = service.state != ServiceState::Untouched;
        let revision = if sent { service.task_definition.name() } else { "" };
        (format!("service {}", service.name), StateWord::of(&service.state), revision)
    });
    let rows: Vec<_> = steps.chain(services).collect();
    let width = widest(rows.iter().map(|(label, ..)| label));
    let row = |(label, state, detail): &(String, StateWord, &str)| {
        let line = state.mark().cell(Tone::Plain, label, width);
        if detail.is_empty() {
            return line.toned(state.tone, &state.text);
        }
        line.cell(state.tone, &state.text, "DEPLOYING".len()).prose(detail)
    };
    rows.iter().map(row).collect()
}

/// The live block of a release that has not ended.
pub fn progress(release: &ReleaseStatus, now: Timestamp) -> Vec<Line> {
    let mut lines = rows(release);
    let age = format!("  {}  ", span(release.accepted_at, now));
    lines.push(Line::new().toned(Tone::Quiet, age).prose(&release.summary));
    lines
}

pub fn success(release: &ReleaseStatus) -> Line {
    let took = span(release.accepted_at, release.ended_at.unwrap_or(release.accepted_at));
    Line::new().toned(Tone::Good, format!("Succeeded in {took}: ")).prose(&release.summary)
}

/// All that is known of a release.
pub fn report(release: &ReleaseStatus, now: Timestamp) -> Vec<Line> {
    let accepted = release.accepted_at.strftime("%F %T UTC");
    let time = match release.ended_at {
        Some(end) => format!("after {}; accepted at {accepted}", span(release.accepted_at, end)),
        None => format!("accepted at {accepted}, {} ago", span(release.accepted_at, now)),
    };
    let state = StateWord::of(&release.state);
    let mut lines = vec![title(release), Line::new().cell(state.tone, &state.text, 0).prose(time)];
    lines.extend(rows(release));
    lines.extend(release.warnings.iter().map(|text| warning(text)));
    match &release.error {
        None => lines.push(Line::new().prose(&release.summary)),
        Some(error) => {
            lines.extend(error.log_tail.iter().map(|line| log_line(line)));
            lines.push(Line::new().toned(Tone::Bad, error.code.to_string()));
            let sentences = sentences(&error.message).into_iter();
            lines.extend(sentences.map(|sentence| Line::new().plain("  ").prose(sentence)));
        }
    }
    lines
}

/// A table crate would break a long word to fit its column, and a lock or an ARN must stay whole so
/// that it can be copied. So the columns are padded here, and only the last one wraps.
pub fn table(releases: &[ReleaseStatus], now: Timestamp) -> Vec<Line> {
    let header = (Tone::Plain, ["ID", "STATE", "AGE", "LOCK", "SUMMARY"].map(str::to_owned));
    let cells = releases.iter().map(|it| {
        let (state, age) = (StateWord::of(&it.state), span(it.accepted_at, now));
        (state.tone, [it.id.to_string(), state.text, age, it.lock.clone(), it.summary.clone()])
    });
    let rows: Vec<_> = [header].into_iter().chain(cells).collect();
    let widths = [0, 1, 2, 3].map(|column| widest(rows.iter().map(|(_, row)| &row[column])));
    let line = |(tone, [id, state, age, lock, summary]): &(Tone, [String; 5])| {
        let line = Line::new().cell(Tone::Plain, id, widths[0]).cell(*tone, state, widths[1]);
        line.cell(Tone::Plain, age, widths[2]).cell(Tone::Plain, lock, widths[3]).prose(summary)
    };
    rows.iter().map(line).collect()
}
