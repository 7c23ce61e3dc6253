//! `gatepost logs` for a release, and keeping one's place in each step's output.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio::time::Instant;

use crate::api::{GetLogs, GetRelease, LogPage, ReleaseStatus, StepState, StepStatus};
use crate::cli::answer::Answer;
use crate::cli::args::Logs;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::session::Session;
use crate::cli::view::{Line, Tone};
use crate::model::{LOG_DELAY, TaskArn, listed, quoted};

/// Without a limit, a step that never stops printing would keep the command from checking the
/// release's status.
const MAX_PAGES_WHILE_RUNNING: usize = 10;

pub struct Tail {
    id: String,
    is_exact: bool,
    /// By task, since a step that is tried again has a new log.
    places: BTreeMap<TaskArn, Place>,
}

#[derive(Default)]
struct Place {
    token: Option<String>,
    /// When it was first read to its end after its step had ended.
    caught_up_at: Option<Instant>,
    /// No more lines can come.
    done: bool,
}

impl Tail {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), is_exact: false, places: BTreeMap::new() }
    }

    /// Asks for a run's lines just as they were printed.
    pub fn exact(id: &str) -> Self {
        Self { is_exact: true, ..Self::new(id) }
    }

    /// Whether a step that has ended may have lines that are still on their way to its log.
    pub fn may_grow(&self, steps: &[StepStatus]) -> bool {
        let mut tasks =
            steps.iter().filter(|it| it.has_ended()).filter_map(|it| it.task_arn.as_ref());
        tasks.any(|task| self.places.get(task).is_none_or(|place| !place.done))
    }

    /// Hands `show` the pages that are new, and says whether it has caught up.
    pub async fn read(
        &mut self,
        step: &StepStatus,
        ask: impl AsyncFn(&GetLogs) -> Outcome<Answer<LogPage>>,
        mut show: impl FnMut(&Answer<LogPage>),
    ) -> Outcome<bool> {
        let Some(task) = &step.task_arn else { return Ok(true) };
        let place = self.places.entry(task.clone()).or_default();
        if place.done {
            return Ok(true);
        }
        for _ in 0..if step.has_ended() { usize::MAX } else { MAX_PAGES_WHILE_RUNNING } {
            let request = GetLogs {
                id: Some(self.id.clone()),
                step: Some(step.name.clone()),
                exact: self.is_exact,
                next_token: place.token.clone(),
                ..GetLogs::default()
            };
            let page = ask(&request).await?;
            show(&page);
            // An empty page is not the end. The end is where the token comes back unchanged.
            if page.next_token.is_none() || page.next_token == place.token {
                place.done = step.has_ended()
                    && place.caught_up_at.get_or_insert_with(Instant::now).elapsed() >= LOG_DELAY;
                return Ok(true);
            }
            place.token.clone_from(&page.next_token);
        }
        Ok(false)
    }
}

pub async fn run(session: &Session<'_>, id: &str, args: &Logs) -> Outcome {
    let screen = session.screen;
    let request = GetRelease { id: id.to_owned() };
    let mut release = session.ask(&request).await?;
    let (mut tail, mut shown_step) = (Tail::new(release.id.as_str()), String::new());
    // For each step, why it has printed nothing. That becomes `None` once it prints a line.
    let mut silent = BTreeMap::new();
    let ask = async |request: &GetLogs| match (screen.is_closed(), args.follow) {
        (true, _) => Ok(Answer { read: LogPage::default(), json: Value::Null }),
        (false, true) => session.look(request).await,
        (false, false) => session.ask(request).await,
    };
    let mut has_waited = false;
    loop {
        let steps = chosen(&release, args.step.as_deref())?;
        for step in &steps {
            let why = silent.entry(step.name.clone()).or_insert(Some("It has not run.".to_owned()));
            let mut show = |page: &Answer<LogPage>| {
                if page.lines.is_empty() {
                    let message = page.message.as_deref().unwrap_or("It has logged nothing.");
                    *why = why.take().map(|_| message.to_owned());
                    return;
                }
                if steps.len() > 1 && shown_step != step.name {
                    screen.aside([
                        Line::new().toned(Tone::Strong, format!("==> step {}", step.name))
                    ]);
                    shown_step.clone_from(&step.name);
                }
                screen.answer(&page.json, page.lines.iter().map(|line| Line::new().plain(line)));
                *why = None;
            };
            while !tail.read(step, ask, &mut show).await? {}
        }
        let is_more_to_come = |step: &&StepStatus| {
            // The last lines of a step that has just ended can take some seconds to reach its log.
            may_print(&release, step) || (has_waited && tail.may_grow(std::slice::from_ref(step)))
        };
        if !args.follow || screen.is_closed() || !steps.iter().any(is_more_to_come) {
            break;
        }
        session.pause().await;
        has_waited = true;
        release = session.look(&request).await?;
    }
    let notes = silent.into_iter().filter_map(|(name, why)| Some(format!("step {name}: {}", why?)));
    screen.aside(notes.map(|note| Line::new().prose(note)));
    Ok(())
}

fn chosen<'a>(release: &'a ReleaseStatus, name: Option<&str>) -> Outcome<Vec<&'a StepStatus>> {
    let steps: Vec<_> =
        release.steps.iter().filter(|step| name.is_none_or(|name| step.name == name)).collect();
    match name {
        _ if release.steps.is_empty() => {
            Err(Failure::usage(format!("release {} has no steps", release.id)))
        }
        Some(name) if steps.is_empty() => Err(Failure::usage(format!(
            "release {} has no step {}; it has {}",
            release.id,
            quoted(name),
            listed(release.steps.iter().map(|step| &step.name))
        ))),
        _ => Ok(steps),
    }
}

/// Whether more output may come. A running step can outlive its release, but no step starts after
/// the release has ended.
fn may_print(release: &ReleaseStatus, step: &StepStatus) -> bool {
    step.state == StepState::Running || (!step.has_ended() && release.ended_at.is_none())
}
