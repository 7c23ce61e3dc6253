//! Releases as lines.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::names::{self, ImageNames, short_digest};
use super::{Line, StateWord, Tone, capitalized, heading, span, warning, widest};
use crate::api::{
    ErrorStatus, Open, ReleaseKind, ReleaseStatus, ServiceState, ServiceStatus, StepStatus,
};
use crate::model::{has_digest, listed, moment};

/// About what a line of a terminal holds.
const ONE_LINE: usize = 100;

pub fn noun(kind: &Open<ReleaseKind>) -> &'static str {
    match kind.known() {
        Some(ReleaseKind::Rollback) => "rollback",
        Some(ReleaseKind::Run) => "run",
        Some(ReleaseKind::Restart) => "restart",
        Some(ReleaseKind::Deploy) | None => "release",
    }
}

fn title(release: &ReleaseStatus) -> Line {
    let name = capitalized(&format!("{} {}", noun(&release.kind), release.id));
    let undone = release.rollback_of.iter().map(|id| format!(", of release {id}"));
    let lock = (!release.lock.is_empty()).then(|| format!(", on the lock {}", release.lock));
    heading(name).plain(undone.chain(lock).collect::<String>())
}

/// The title of a release and, for a rollback or a run that has yet to end, what it is about to do.
pub fn opening(release: &ReleaseStatus) -> Vec<Line> {
    let intent = |text: String| Line::new().plain("  ").prose(text);
    let (mut lines, names) = (vec![title(release)], image_names(release));
    if release.replayed {
        lines.push(intent("is a replay: its request id is known, so nothing new starts".into()));
    }
    lines.extend(fate(release).map(|fate| intent(format!("has since been {fate}"))));
    match release.kind.known().filter(|_| release.ended_at.is_none()) {
        Some(ReleaseKind::Rollback) => lines.extend(release.services.iter().map(|service| {
            let images =
                images(service, &names).map(|it| format!(", with {it}")).unwrap_or_default();
            intent(format!("{} goes back: {}{images}", service.name, revisions(service)))
        })),
        Some(ReleaseKind::Run) => {
            let images = release.steps.iter().filter_map(|step| step.image.as_ref());
            let definition = release.task_definition.name();
            lines.extend(
                images.map(|image| intent(format!("on {definition}, with {}", names.brief(image)))),
            );
        }
        Some(ReleaseKind::Deploy | ReleaseKind::Restart) | None => {}
    }
    lines
}

/// Those of a run.
pub fn commands(release: &ReleaseStatus) -> Option<String> {
    let all = release.steps.iter().map(|step| &step.inputs.command).filter(|it| !it.is_empty());
    let all: Vec<_> = all.map(|words| super::shell(words.iter().map(String::as_str))).collect();
    (!all.is_empty()).then(|| all.join("; "))
}

/// What a later release has made of it.
pub fn fate(release: &ReleaseStatus) -> Option<String> {
    let undone = release.undone_by.as_ref().map(|id| format!("undone by {id}"));
    undone.or_else(|| release.replaced_by.as_ref().map(|id| format!("replaced by {id}")))
}

fn image_names(release: &ReleaseStatus) -> ImageNames<'_> {
    let of_services = release.services.iter().flat_map(|service| service.images.values());
    ImageNames::of(of_services.chain(release.steps.iter().filter_map(|step| step.image.as_ref())))
}

/// The parts of its summary, less those that [`rows`] has shown. A stack older than 0.3 gives only
/// the whole.
pub fn clauses(release: &ReleaseStatus, has_rows: bool) -> Vec<&str> {
    if release.clauses.is_empty() {
        return vec![&release.summary];
    }
    let news = release.clauses.iter().filter(|clause| !(has_rows && clause.is_repeat));
    news.map(|clause| clause.text.as_str()).collect()
}

/// All on one line if they fit, and otherwise a line for each.
fn laid_out(clauses: &[&str]) -> Vec<String> {
    let whole = clauses.join("; ");
    if whole.len() > ONE_LINE {
        clauses.iter().map(|clause| (*clause).to_owned()).collect()
    } else {
        Vec::from_iter((!whole.is_empty()).then_some(whole))
    }
}

/// An error's message is easier to scan with the cause, the task and the advice on a line each.
pub fn error_lines(release: &ReleaseStatus, error: &ErrorStatus, has_rows: bool) -> Vec<String> {
    // A stack older than 0.3 gives only the whole message.
    let Some(advice) = &error.advice else { return vec![error.message.clone()] };
    let mut lines = laid_out(&clauses(release, has_rows));
    let count = lines.len();
    lines.iter_mut().zip(1..).for_each(|(line, n)| line.push(if n == count { '.' } else { ';' }));
    lines.extend(error.details.iter().chain([advice]).cloned());
    lines
}

pub fn step_title(step: &StepStatus) -> String {
    format!("{} {}", if step.check { "check" } else { "step" }, step.name)
}

pub fn log_line(text: &str) -> Line {
    Line::new().toned(Tone::Quiet, "      | ").plain(text)
}

/// A row for each step, service and published family.
pub fn rows(release: &ReleaseStatus, with_digests: bool) -> Vec<Line> {
    let names = image_names(release);
    let steps = release.steps.iter().map(|step| Row {
        label: step_title(step),
        state: StateWord::of(&step.state),
        detail: step.reason.clone().unwrap_or_default(),
        notes: Vec::new(),
    });
    let services = release.services.iter().map(|service| {
        // Until the update is sent, the service is not on this revision, and with new images the
        // revision does not exist yet. So no details are shown.
        let is_sent = service.state != ServiceState::Untouched;
        let problem = service.problem.clone().map(|problem| (Tone::Bad, problem));
        let code = if with_digests {
            containers(service, &names).collect()
        } else {
            Vec::from_iter(images(service, &names).filter(|_| release.kind == ReleaseKind::Deploy))
        };
        let notes = code.into_iter().map(|it| (Tone::Quiet, it)).chain(problem);
        let is_whole = service.running == service.desired && service.failed_tasks.unwrap_or(0) == 0;
        let counts =
            counts(service).filter(|_| !(service.state == ServiceState::Deployed && is_whole));
        let detail = [Some(revisions(service)), counts].into_iter().flatten();
        Row {
            label: format!("service {}", service.name),
            state: StateWord::of(&service.state),
            detail: listed(detail.filter(|_| is_sent)),
            notes: notes.filter(|_| is_sent).collect(),
        }
    });
    let families = release.families.iter().map(|family| {
        let revision =
            family.task_definition.as_ref().map(|arn| format!("revision {}", names::revision(arn)));
        let is_published = revision.is_some() && !family.left_alone;
        let (text, tone) =
            if is_published { ("PUBLISHED", Tone::Good) } else { ("UNTOUCHED", Tone::Quiet) };
        Row {
            label: format!("family {}", family.name),
            state: StateWord { text: text.into(), tone },
            detail: revision.unwrap_or_default(),
            notes: Vec::new(),
        }
    });
    let rows: Vec<_> = steps.chain(services).chain(families).collect();
    let width = widest(rows.iter().map(|row| &row.label));
    let state_width = widest(rows.iter().map(|row| row.state.text.as_str()).chain(["DEPLOYING"]));
    rows.into_iter().flat_map(|row| row.lines(width, state_width)).collect()
}

struct Row {
    label: String,
    state: StateWord,
    detail: String,
    /// Each has a line of its own, below the row.
    notes: Vec<(Tone, String)>,
}

impl Row {
    fn lines(self, width: usize, state_width: usize) -> impl Iterator<Item = Line> {
        let Self { label, state, detail, notes } = self;
        let line = state.mark().cell(Tone::Plain, &label, width);
        let line = if detail.is_empty() {
            line.toned(state.tone, &state.text)
        } else {
            line.cell(state.tone, &state.text, state_width).prose(detail)
        };
        let note = |(tone, text)| {
            Line::new().toned(tone, if tone == Tone::Bad { "    ! " } else { "      " }).prose(text)
        };
        std::iter::once(line).chain(notes.into_iter().map(note))
    }
}

fn revisions(service: &ServiceStatus) -> String {
    let own = &service.task_definition;
    let Some(previous) = service.previous.as_ref().filter(|previous| *previous != own) else {
        return own.name().to_owned();
    };
    let (from, to) = if is_returning(service) { (own, previous) } else { (previous, own) };
    let to = if from.family() == to.family() { names::revision(to) } else { to.name().into() };
    format!("{} → {to}", from.name())
}

/// Whether its own release is rolling it back, or has.
fn is_returning(service: &ServiceStatus) -> bool {
    service.state == ServiceState::RollingBack || service.state == ServiceState::RolledBack
}

/// The images that the service runs, or is about to run.
fn images(service: &ServiceStatus, names: &ImageNames) -> Option<String> {
    let images =
        service.images.iter().map(|(name, image)| format!("{name}={}", names.brief(image)));
    Some(listed(images)).filter(|images| !images.is_empty() && !is_returning(service))
}

/// Each container's image, and as much of its digest as Docker shows. The JSON has all of it.
fn containers(service: &ServiceStatus, names: &ImageNames) -> impl Iterator<Item = String> {
    let all: BTreeSet<_> = service.images.keys().chain(service.digests.keys()).collect();
    all.into_iter().filter(|_| !is_returning(service)).map(|name| {
        let image = service.images.get(name);
        let digest = service.digests.get(name).filter(|_| image.is_none_or(|it| !has_digest(it)));
        let digest = digest.map(|it| format!(" ({})", short_digest(it)));
        let image = image.map(|image| format!("={}", names.short(image)));
        format!("{name}{}{}", image.unwrap_or_default(), digest.unwrap_or_default())
    })
}

fn counts(service: &ServiceStatus) -> Option<String> {
    let running = format!("{} of {} running", service.running?, service.desired?);
    let failed = service.failed_tasks.filter(|count| *count > 0).map(|it| format!("{it} failed"));
    Some(listed([Some(running), failed, service.stage.clone()].into_iter().flatten()))
}

/// The release's progress as separate facts, for a log that cannot be redrawn. The caller prints
/// each fact when it first appears.
pub fn facts(release: &ReleaseStatus) -> Vec<String> {
    let names = image_names(release);
    let mut facts: Vec<_> = clauses(release, false).into_iter().map(str::to_owned).collect();
    let is_moving = |it: &&ServiceStatus| {
        it.state == ServiceState::Deploying || it.state == ServiceState::RollingBack
    };
    for service in release.services.iter().filter(is_moving) {
        let name = &service.name;
        // For a rollback, `opening` has shown the images already.
        let images = images(service, &names).filter(|_| release.kind == ReleaseKind::Deploy);
        facts.extend(images.map(|it| format!("{name}: {}, with {it}", revisions(service))));
        facts.extend(counts(service).map(|counts| format!("{name}: {counts}")));
    }
    facts
}

/// The live block of a release that has not ended.
pub fn progress(release: &ReleaseStatus, now: Timestamp) -> Vec<Line> {
    let mut lines = rows(release, false);
    let age = format!("  {}  ", span(release.accepted_at, now));
    lines.push(Line::new().toned(Tone::Quiet, age).prose(clauses(release, true).join("; ")));
    lines
}

/// `news` are the clauses that have not been shown in any form.
pub fn success(release: &ReleaseStatus, news: &[&str]) -> Vec<Line> {
    let took = span(release.accepted_at, release.ended_at.unwrap_or(release.accepted_at));
    let lead = |end| Line::new().toned(Tone::Good, format!("Succeeded in {took}{end}"));
    match &laid_out(news)[..] {
        [] => vec![lead(".")],
        [all] => vec![lead(": ").prose(all)],
        clauses => {
            let clauses = clauses.iter().map(|clause| Line::new().plain("  ").prose(clause));
            std::iter::once(lead(":")).chain(clauses).collect()
        }
    }
}

/// All that is known of a release.
pub fn report(release: &ReleaseStatus, now: Timestamp) -> Vec<Line> {
    let accepted = moment(release.accepted_at);
    let time = match release.ended_at {
        Some(end) => format!("after {}; accepted at {accepted}", span(release.accepted_at, end)),
        None => format!("accepted at {accepted}, {} ago", span(release.accepted_at, now)),
    };
    let state = StateWord::of(&release.state);
    let mut lines = vec![title(release), Line::new().cell(state.tone, &state.text, 0).prose(time)];
    let (actor, note) = (&release.author.actor, &release.author.note);
    let variables = Some(listed(&release.variables_set)).filter(|it| !it.is_empty());
    let overrides = Some(listed(&release.overrides)).filter(|it| !it.is_empty());
    for (label, value) in [
        ("actor", actor),
        ("grant", &release.via.grant),
        ("version", &release.version),
        ("command", &commands(release)),
        ("sets", &variables),
        ("with", &overrides),
        ("note", note),
    ] {
        let line = Line::new().plain("  ").cell(Tone::Quiet, label, "version".len());
        lines.extend(value.as_ref().map(|value| line.prose(value)));
    }
    lines.extend(fate(release).map(|fate| Line::new().plain("  ").prose(fate)));
    lines.extend(rows(release, true));
    lines.extend(release.warnings.iter().map(|text| warning(text)));
    match &release.error {
        None => {
            lines.extend(laid_out(&clauses(release, true)).iter().map(|it| Line::new().prose(it)))
        }
        Some(error) => {
            lines.extend(error.log_tail.iter().map(|line| log_line(line)));
            lines.push(Line::new().toned(Tone::Bad, error.code.to_string()));
            let sentences = error_lines(release, error, true).into_iter();
            lines.extend(sentences.map(|sentence| Line::new().plain("  ").prose(sentence)));
        }
    }
    lines
}
