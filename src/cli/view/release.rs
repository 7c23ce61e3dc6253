//! Releases as lines.

use jiff::Timestamp;

use super::{Line, StateWord, Tone, heading, span, warning, widest};
use crate::api::{ReleaseStatus, ServiceState, ServiceStatus};
use crate::model::listed;

pub fn title(release: &ReleaseStatus) -> Line {
    heading(format!("Release {}", release.id)).plain(format!(", on the lock {}", release.lock))
}

/// An error's message is easier to scan with the cause, the task and the advice on a line each.
pub fn sentences(message: &str) -> Vec<&str> {
    let sentences = message.split_inclusive(". ");
    // The first tells of every step and service. With several, each gets its own line too.
    let parts = sentences.flat_map(|sentence| {
        let is_long = sentence.len() > 100;
        if is_long { sentence.split_inclusive("; ").collect() } else { vec![sentence] }
    });
    parts.map(str::trim_end).collect()
}

pub fn log_line(text: &str) -> Line {
    Line::new().toned(Tone::Quiet, "      | ").plain(text)
}

/// A row for each step, service and published family.
pub fn rows(release: &ReleaseStatus) -> Vec<Line> {
    let steps = release.steps.iter().map(|step| Row {
        label: format!("step {}", step.name),
        state: StateWord::of(&step.state),
        detail: step.reason.clone().unwrap_or_default(),
        notes: Vec::new(),
    });
    let services = release.services.iter().map(|service| {
        // Until then its revision is the one to come, and with new images not even that.
        let is_sent = service.state != ServiceState::Untouched;
        let problem = service.problem.clone().map(|problem| (Tone::Bad, problem));
        let notes = images(service).map(|images| (Tone::Quiet, images)).into_iter().chain(problem);
        let detail = [Some(revisions(service)), counts(service)].into_iter().flatten();
        Row {
            label: format!("service {}", service.name),
            state: StateWord::of(&service.state),
            detail: listed(detail.filter(|_| is_sent)),
            notes: notes.filter(|_| is_sent).collect(),
        }
    });
    let families = release.families.iter().map(|family| {
        let revision = family.task_definition.as_ref().map(|arn| arn.name().to_owned());
        let (text, tone) =
            if revision.is_some() { ("PUBLISHED", Tone::Good) } else { ("UNTOUCHED", Tone::Quiet) };
        Row {
            label: format!("family {}", family.name),
            state: StateWord { text: text.into(), tone },
            detail: revision.unwrap_or_default(),
            notes: Vec::new(),
        }
    });
    let rows: Vec<_> = steps.chain(services).chain(families).collect();
    let width = widest(rows.iter().map(|row| &row.label));
    rows.into_iter().flat_map(|row| row.lines(width)).collect()
}

struct Row {
    label: String,
    state: StateWord,
    detail: String,
    /// Each has a line of its own, below the row.
    notes: Vec<(Tone, String)>,
}

impl Row {
    fn lines(self, width: usize) -> impl Iterator<Item = Line> {
        let Self { label, state, detail, notes } = self;
        let line = state.mark().cell(Tone::Plain, &label, width);
        let line = if detail.is_empty() {
            line.toned(state.tone, &state.text)
        } else {
            line.cell(state.tone, &state.text, "DEPLOYING".len()).prose(detail)
        };
        let note = |(tone, text)| {
            Line::new().toned(tone, if tone == Tone::Bad { "    ! " } else { "      " }).prose(text)
        };
        std::iter::once(line).chain(notes.into_iter().map(note))
    }
}

fn revisions(service: &ServiceStatus) -> String {
    let name = service.task_definition.name();
    match service.previous.as_ref().filter(|previous| **previous != service.task_definition) {
        Some(previous) => format!("{} → {name}", previous.name()),
        None => name.to_owned(),
    }
}

fn images(service: &ServiceStatus) -> Option<String> {
    let images = service.images.iter().map(|(name, image)| format!("{name}={image}"));
    Some(listed(images)).filter(|images| !images.is_empty())
}

fn counts(service: &ServiceStatus) -> Option<String> {
    let running = format!("{} of {} running", service.running?, service.desired?);
    let failed = service.failed_tasks.filter(|count| *count > 0).map(|it| format!("{it} failed"));
    Some(listed([Some(running), failed, service.stage.clone()].into_iter().flatten()))
}

/// What there is to tell of a release, for a log that cannot be redrawn. Each item is told once for
/// as long as it holds.
pub fn facts(release: &ReleaseStatus) -> Vec<String> {
    let mut facts: Vec<_> = release.summary.split("; ").map(str::to_owned).collect();
    for service in release.services.iter().filter(|it| it.state == ServiceState::Deploying) {
        let name = &service.name;
        facts
            .extend(images(service).map(|it| format!("{name}: {}, with {it}", revisions(service))));
        facts.extend(counts(service).map(|counts| format!("{name}: {counts}")));
    }
    facts
}

/// The live block of a release that has not ended.
pub fn progress(release: &ReleaseStatus, now: Timestamp) -> Vec<Line> {
    let mut lines = rows(release);
    let age = format!("  {}  ", span(release.accepted_at, now));
    let problems = || release.services.iter().filter_map(|service| service.problem.as_ref());
    let is_in_a_row = |clause: &&str| problems().any(|problem| clause.ends_with(problem));
    let clauses: Vec<_> = release.summary.split("; ").filter(|it| !is_in_a_row(it)).collect();
    lines.push(Line::new().toned(Tone::Quiet, age).prose(clauses.join("; ")));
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
